"""Which axes of one name to give a size apart from the others.

Only the original can say whether they may differ, and there are too many subsets to ask it about
each. So the likely ones come first.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations

from onnxfuse.worker.flow import Flow
from onnxfuse.worker.roles import Input, Role
from onnxfuse.worker.sizes import Axis

Part = frozenset[Axis]

MAX_LOOKALIKES = 4  # More inputs of one form than this are one thing, held layer by layer.


class Sharing:
    def __init__(self, inputs: list[Input], flow: Flow) -> None:
        self._leaders = _leaders(inputs)
        self._branches = _branches(self._leaders, flow)

    def parts(self, axes: list[Axis]) -> Iterator[Part]:
        """Proper subsets of the axes, each once."""
        seen = {frozenset(), frozenset(axes)}
        for part in self._likely_parts(axes):
            if part not in seen:
                seen.add(part)
                yield part

    def _likely_parts(self, axes: list[Axis]) -> Iterator[Part]:
        by_leader: dict[Axis, set[Axis]] = defaultdict(set)
        for axis in axes:
            by_leader[Axis(self._leaders[axis.input], axis.position)].add(axis)
        singles = [frozenset(each) for each in by_leader.values()]
        yield from singles
        for branch in self._branches:
            yield frozenset(axis for axis in axes if self._leaders[axis.input] in branch)
        for position in sorted({axis.position for axis in axes}):
            yield frozenset(axis for axis in axes if axis.position == position)
        yield from (one | other for one, other in combinations(singles, 2))


def _leaders(inputs: list[Input]) -> dict[str, str]:
    """For each input, the first of those whose sizes change with its own."""
    forms = {value.name: (value.role, tuple(value.dims or ())) for value in inputs}
    counts = Counter(forms.values())
    firsts: dict[object, str] = {}
    return {
        name: firsts.setdefault(form, name)
        if form[0] == Role.CACHE or counts[form] > MAX_LOOKALIKES
        else name
        for name, form in forms.items()
    }


def _branches(leaders: dict[str, str], flow: Flow) -> list[frozenset[str]]:
    """Each set of inputs that some value is made of, such as one tower's ids and mask."""
    sources = {name: frozenset([leader]) for name, leader in leaders.items()}
    for node in flow.nodes:
        found = frozenset[str]().union(*(sources.get(name, ()) for name in node.input))
        sources.update((name, found) for name in node.output if name)
    return list(dict.fromkeys(sources.values()))
