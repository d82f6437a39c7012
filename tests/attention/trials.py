"""Inputs for a block, each with what must hold for each row of the result."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from tests.attention.design import LOWEST, WINDOW, Design
from tests.attention.masks import DIAGONALS
from tests.support.feeds import Feed, make_feeds
from tests.support.releases import INSTALLED, release

# Batch, queries, past, and the length of the memory.
Size = tuple[int, int, int, int]
SIZES = [(1, 1, 0, 1), (2, 1, 3, 4), (3, 5, 0, 2), (2, 3, 4, 7), (1, 6, 2, 3), (1, 1, 5, 6)]
EMPTY_SIZES = [(0, 3, 2, 4), (2, 0, 3, 4), (2, 0, 0, 0), (2, 3, 0, 0)]
MASK_FLAWS = ("mild_fill", "mask_after_softmax", "cap_after_mask", "fills_the_others")


@dataclass
class Trial:
    feed: Feed
    # [batch, queries] of y. A free row need only be finite.
    free: NDArray[np.bool_] | None = None
    # Rows whose scores all had a fill added, and lost as much as `rounding` of themselves to it.
    blind: NDArray[np.bool_] | None = None
    rounding: float = 0
    is_unusual: bool = False  # It counts only if the original runs it.


def trials(model: onnx.ModelProto, design: Design, assume: str = "") -> list[Trial]:
    sides = ["none", "right", "left", "all"] if design.padding else ["none"]
    if "right_padding" in assume:
        sides = sides[:2]
    sizes = [each for each in SIZES if each[0] == 1 or "batch_1" not in assume]
    if design.flaw == "wider_batch":
        sizes = [each for each in sizes if each[0] == 1]
    usual = _feeds(model, design, sizes, sides, assume)
    found = [_trial(design, feed, "right_padding" in assume) for feed in usual]
    if assume or design.flaw:
        return found
    unusual = _feeds(model, design, EMPTY_SIZES, ["none"], assume)
    unusual += _with_one_row(design, _feeds(model, design, [(3, 2, 0, 4)], sides[:2], assume))
    return found + [replace(_trial(design, feed, False), is_unusual=True) for feed in unusual]


def _feeds(
    model: onnx.ModelProto, design: Design, sizes: list[Size], sides: list[str], assume: str
) -> list[Feed]:
    givens = [
        given
        for size, side in product(sizes, sides)
        for given in _givens(design, size, side, "right_padding" in assume)
    ]
    known = {value.name for value in model.graph.input}
    known |= {dim.dim_param for v in model.graph.input for dim in v.type.tensor_type.shape.dim}
    return make_feeds(model, [{k: v for k, v in g.items() if k in known} for g in givens])


def _with_one_row(design: Design, feeds: list[Feed]) -> list[Feed]:
    """Some inputs have a batch of 1, although their axis is named like the others'."""
    parts = [["mask"], ["memory"], ["memory", "mask"], ["past_key", "past_value"]]
    # Between the Reshapes of folded heads, the names settle that the mask adds no rows.
    parts += [] if design.folded else [["x"], ["x", "memory"]]
    return [
        feed | {name: feed[name][:1] for name in part}
        for feed, part in product(feeds, parts)
        if feed.keys() >= set(part)
    ]


def _givens(design: Design, size: Size, side: str, covers_keys: bool) -> Iterator[dict[str, Any]]:
    batch, queries, past, memory = size
    keys = memory if design.cross else queries + past * design.cache
    lengths = {1 if design.mask_length == "one" else keys}
    if not covers_keys and design.mask_length == "sliced":
        lengths.add(keys + 2)
    if not covers_keys and design.mask_length != "exact":
        lengths.add(1)
    for length in sorted(lengths):
        mask = _mask(3 if design.flaw == "wider_batch" else batch, length, side)
        yield {"B": batch, "S": queries, "P": past, "L": memory, "mask": mask}


def _mask(batch: int, length: int, side: str) -> NDArray[np.int64]:
    mask = np.ones((batch, length), np.int64)
    if side == "all":
        mask[0] = 0
    elif side != "none":
        for row in range(batch):
            mask[row, max(1, length - 2 + row) :] = 0
    return mask[:, ::-1] if side == "left" else mask


def _trial(design: Design, feed: Feed, real_only: bool) -> Trial:
    if design.layout == "windows" or design.flaw in MASK_FLAWS:
        return Trial(feed)
    sees_a_key, mask = _visibility(design, feed)
    is_real = np.ones_like(sees_a_key)
    if not design.cross:
        is_real = np.broadcast_to(mask[:, mask.shape[1] - is_real.shape[1] :], is_real.shape)
    if design.clearing or design.sinks:
        return Trial(feed, ~is_real & real_only, ~sees_a_key)
    free = ~is_real if real_only else ~is_real & ~sees_a_key & mask.any(axis=1, keepdims=True)
    if design.standard and release("1.24") > INSTALLED:
        # That kernel gives NaN where a bool mask hides a whole row, and later ones give numbers.
        free = free | ~sees_a_key
    return Trial(feed, free, ~sees_a_key, _rounding(design))


def _rounding(design: Design) -> float:
    """Of a score to which the fill is added. A fill that replaces the score rounds nothing."""
    hows = [design.padding] + ([design.order] if design.causal and design.order != "joined" else [])
    if all(how in ("where", "product", "") for how in hows) and not design.relative:
        return 0
    # There the rounding of the sum is as large as the scores, and decides the Softmax.
    if design.half or (design.fill == -1e9 and design.scale in ("late", "none")):
        return np.inf
    # Two fills overflow before they are scaled down, and not after.
    if design.fill == LOWEST and design.scale == "late" and len(hows) > 1:
        return np.inf
    return float(np.spacing(np.float32(1e4))) if design.fill == -1e4 else 0


def _visibility(design: Design, feed: Feed) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which queries see a key, and which keys are real."""
    queries = feed["x"].shape[1]
    past = feed["past_key"].shape[2] if design.cache else 0
    keys = feed["memory"].shape[1] if design.cross else past + queries
    mask = feed.get("mask", np.ones((1, 1)))[:, : max(keys, 1)] != 0
    mask = np.broadcast_to(mask, (len(mask), keys))
    seen = mask[:, :, None] if design.flaw == "masks_queries" else mask[:, None, :]
    first = 0 if design.flaw == "forgets_the_past" else past
    ahead = np.arange(keys) - np.arange(first, first + queries)[:, None]
    seen = seen & (ahead <= (DIAGONALS.get(design.flaw, 0) if design.causal else keys))
    seen = seen & (ahead > -WINDOW if design.sliding else True)
    if design.flaw == "holed_table":
        seen = seen & ~((ahead == -3) & (np.arange(keys) == 1))
    return np.asarray(np.broadcast_to(seen, (len(mask), queries, keys)).any(axis=2)), mask
