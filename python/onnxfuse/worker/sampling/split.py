"""Part the samples, so that drift is judged on some that nothing was fitted to."""

import hashlib
from dataclasses import dataclass
from functools import partial

import numpy as np

from onnxfuse.worker.roles import Input
from onnxfuse.worker.sampling.sets import MisfitError, Set
from onnxfuse.worker.trial import Feed, Trial

FEWEST_EXAMPLES = 4
# Each part gets sets from all through the file, which may be sorted.
TURNS = ("calibration", "held_out", "search", "calibration", "held_out", "calibration")


@dataclass(frozen=True)
class Split:
    calibration: list[Set]
    search: list[Set]
    held_out: list[Set]


def split(sets: list[Set], inputs: list[Input]) -> Split:
    """The same file always parts alike, which a plan relies on."""
    pieces = _distinct(sets)
    if len(pieces) < len(TURNS):
        pieces = _distinct([piece for make in pieces for piece in _cut(make, inputs)])
    if len(pieces) < FEWEST_EXAMPLES:
        raise MisfitError(
            f"The samples hold {len(pieces)} different example{'s' * (len(pieces) != 1)}, too few"
            f" to judge drift on some that the search has not seen. Send at least"
            f" {FEWEST_EXAMPLES}, and better 100, as sets or as the rows of a batch."
        )
    parts: dict[str, list[Set]] = {name: [] for name in TURNS}
    for index, piece in enumerate(pieces):
        parts[TURNS[index % len(TURNS)]].append(piece)
    return Split(**parts)


def examples_in(feed: Feed, inputs: list[Input]) -> int:
    batched = _batched(feed, inputs)
    return len(feed[batched[0]]) if batched else 1


def _batched(feed: Feed, inputs: list[Input]) -> list[str]:
    """The inputs whose first axis is the batch. Empty unless all that have two axes agree."""
    fed = [value for value in inputs if value.name in feed and not value.has_default]
    if any(value.is_sequence for value in fed):
        return []
    free = [v for v in fed if np.ndim(feed[v.name]) and not (v.dims and isinstance(v.dims[0], int))]
    sizes = {len(feed[v.name]) for v in free if feed[v.name].ndim > 1}
    return [v.name for v in free if {len(feed[v.name])} == sizes]


def _cut(make: Set, inputs: list[Input]) -> list[Set]:
    feed = make().feed
    count = min(examples_in(feed, inputs), len(TURNS))
    if count < 2:
        return [make]
    return [partial(_rows, make, _batched(feed, inputs), first, count) for first in range(count)]


def _rows(make: Set, names: list[str], first: int, step: int) -> Trial:
    whole = make()
    rows = {name: np.ascontiguousarray(whole.feed[name][first::step]) for name in names}
    return Trial(f"{whole.name} (part {first + 1} of its rows)", whole.feed | rows)


def _distinct(sets: list[Set]) -> list[Set]:
    by_content: dict[bytes, Set] = {}
    for make in sets:
        by_content.setdefault(_digest(make().feed), make)
    return list(by_content.values())


def _digest(feed: Feed) -> bytes:
    digest = hashlib.blake2b()
    for value in feed.values():
        array = np.asarray(value)
        digest.update(str(array.shape).encode())
        digest.update((array.astype(str) if array.dtype.kind == "O" else array).tobytes())
    return digest.digest()
