"""Sets that a rewrite is apt to forget: a sample with no visible key, and unusual sizes.

The models declare nothing about these, so a set counts wherever the original runs it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from onnxfuse.worker.flow import Flow
from onnxfuse.worker.generated import BLANK, PLANS, Generator, Plan, Runs, first_that_runs
from onnxfuse.worker.promises import masks_follow_keys
from onnxfuse.worker.roles import Role
from onnxfuse.worker.sharing import Part, Sharing
from onnxfuse.worker.sizes import Axis, Shapes, Sizes
from onnxfuse.worker.trial import Trial

# A size apart is 1 or 2 less than these, and so equals none of the others.
BASE, BASE_PAST = Plan(Sizes(3, 7, other=11), "right"), 6
SEED = 100
# These bound the time. The last two count for one name and one kind of size.
MAX_NAMES, MAX_TRIES, MAX_SETS = 8, 12, 4
MAX_LISTED = 3

Variants = list[tuple[str, Shapes]]


def edge_sets(generator: Generator, flow: Flow, runs: Runs) -> Iterator[Trial]:
    """The sets that the original ran, and a skipped one for each kind of which it ran none."""
    for plan in _blank_plans(generator):
        yield first_that_runs(_candidates(generator, plan), runs)
    sharing = Sharing(generator.inputs, flow)
    for plan in _base_plans(generator):
        yield from _resized_sets(generator, plan, sharing, runs)


def _blank_plans(generator: Generator) -> Iterator[Plan]:
    # Under that promise, each row of a mask starts with a real token.
    if "right_padding" in generator.assume:
        return
    is_additive = any(value.is_additive for value in generator.inputs)
    if not is_additive and Role.MASK not in generator.roles:
        return
    pasts = (0, 5) if Role.CACHE in generator.roles else (0,)
    for past in pasts:
        plan = Plan(Sizes(2, 7, past, other=9), BLANK)
        yield plan
        if is_additive:
            yield replace(plan, fill=-np.inf)


def _base_plans(generator: Generator) -> Iterator[Plan]:
    """A switch picks another graph, so both of its settings get their sets."""
    has_cache, has_switch = Role.CACHE in generator.roles, Role.SWITCH in generator.roles
    if has_cache or has_switch:
        yield replace(_with_sizes(BASE, past=BASE_PAST if has_cache else 0), switch=True)
    if has_switch or not has_cache:
        yield BASE


def _with_sizes(plan: Plan, **sizes: Any) -> Plan:
    return replace(plan, sizes=replace(plan.sizes, **sizes))


def _fittings(generator: Generator, plan: Plan) -> Iterator[tuple[Plan, Shapes]]:
    """A traced model may run at just one length, which a usual set can have hit."""
    tried = []
    for length in dict.fromkeys(each.sizes.length for each in (plan, *PLANS)):
        for fitted, shapes in generator.fittings(_with_sizes(plan, length=length)):
            if shapes not in tried:
                tried.append(shapes)
                yield fitted, shapes


def _candidates(generator: Generator, plan: Plan) -> Iterator[Trial]:
    for fitted, shapes in _fittings(generator, plan):
        yield replace(generator.trial(fitted, shapes, SEED), is_edge=True)


def _resized_sets(
    generator: Generator, plan: Plan, sharing: Sharing, runs: Runs
) -> Iterator[Trial]:
    refusal = None
    for fitted, shapes in _fittings(generator, plan):
        trial = replace(generator.trial(fitted, shapes, SEED), is_edge=True)
        if runs(trial):
            yield from Base(generator, fitted, shapes, runs).variants(sharing)
            return
        refusal = refusal or trial.skipped
    yield Trial("unequal and empty sizes", {}, is_edge=True, skipped=refusal)


@dataclass(frozen=True)
class Base:
    """Sizes that the original runs. Each variant changes those of one name."""

    generator: Generator
    plan: Plan
    shapes: Shapes
    runs: Runs

    def variants(self, sharing: Sharing) -> Iterator[Trial]:
        layout = self.generator.layout
        for name, axes in islice(layout.axes_by_name().items(), MAX_NAMES):
            if not (layout.is_batch(name) and "batch_1" in self.generator.assume):
                yield from self._variants_of(name, self._alike(axes), sharing)

    def _alike(self, axes: list[Axis]) -> list[Axis]:
        """Without those of empty inputs, or of a mask that has grown by the cache."""
        filled = [axis for axis in axes if all(self.shapes[axis.input])]
        return [axis for axis in filled if self._size(axis) == self._size(filled[0])]

    def _variants_of(self, name: str, axes: list[Axis], sharing: Sharing) -> Iterator[Trial]:
        if not axes:
            return
        layout, size = self.generator.layout, self._size(axes[0])
        parts = list(islice(sharing.parts(axes), MAX_TRIES))

        def label(new: int, part: Part) -> str:
            return f"{name} = {size}, but {new} in {_listed(part, axes)}"

        def apart(new: int, among: Iterable[Part]) -> Variants:
            return [(label(new, part), self._resized(part, new)) for part in among]

        other = layout.size_apart(axes[0], size)
        unequal = self._those_that_run(f"unequal sizes of {name}", apart(other, parts))
        ran = {trial.name for trial in unequal}
        yield from unequal
        floats = {label(1, part) for part in parts if self._has_only_floats(part)}
        for trial in self._those_that_run(f"1 against more of {name}", apart(1, parts)):
            trial.repeats_floats = trial.name in map(self._named, floats)
            yield trial
        # The runtime checks few shapes of an empty tensor, and then gives memory that it never
        # wrote. So only axes that have proved free of the others are emptied alone.
        free = [part for part in parts if self._named(label(other, part)) in ran]
        empty = [(f"{name} = 0", layout.shapes(self.plan.sizes, empty=name))]
        yield from self._those_that_run(f"{name} = 0", empty + apart(0, free))

    def _has_only_floats(self, part: Part) -> bool:
        floats = {
            v.name for v in self.generator.inputs if v.dtype is not None and v.dtype.kind == "f"
        }
        return all(axis.input in floats for axis in part)

    def _size(self, axis: Axis) -> int:
        return self.shapes[axis.input][axis.position]

    def _resized(self, part: Part, size: int) -> Shapes:
        return {
            name: tuple(size if (name, at) in part else old for at, old in enumerate(shape))
            for name, shape in self.shapes.items()
        }

    def _those_that_run(self, title: str, variants: Variants) -> list[Trial]:
        ran: list[Trial] = []
        refusal = None
        for name, shapes in variants:
            if len(ran) == MAX_SETS or shapes == self.shapes or not self._is_allowed(shapes):
                continue
            feed = self.generator.trial(self.plan, shapes, SEED).feed
            trial = Trial(self._named(name), feed, is_edge=True)
            if self.runs(trial):
                ran.append(trial)
            refusal = refusal or trial.skipped
        return ran or ([Trial(self._named(title), {}, skipped=refusal)] if refusal else [])

    def _named(self, name: str) -> str:
        if Role.SWITCH not in self.generator.roles:
            return name
        return f"{name}, switches {'on' if self.plan.switch else 'off'}"

    def _is_allowed(self, shapes: Shapes) -> bool:
        is_promised = "right_padding" in self.generator.assume
        return not is_promised or masks_follow_keys(self.generator.inputs, self.shapes, shapes)


def _listed(part: Part, axes: list[Axis]) -> str:
    counts = Counter(axis.input for axis in axes)
    names = [
        axis.input if counts[axis.input] == 1 else f"axis {axis.position} of {axis.input}"
        for axis in axes
        if axis in part
    ]
    if len(names) > MAX_LISTED:
        return f"{names[0]} and {len(names) - 1} more"
    return " and ".join(names)
