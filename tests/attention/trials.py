"""Inputs for a block, each with the rows of the result that have to stay equal."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from tests.attention.design import WINDOW, Design
from tests.attention.masks import DIAGONALS
from tests.support.feeds import Feed, make_feeds

# Batch, queries, past, and the length of the memory.
SIZES = [(1, 1, 0, 1), (2, 1, 3, 4), (3, 5, 0, 2), (2, 3, 4, 7), (1, 6, 2, 3), (1, 1, 5, 6)]


@dataclass
class Trial:
    feed: Feed
    rows: NDArray[np.bool_] | None = None  # [batch, queries] of y. None stands for all.


def trials(model: onnx.ModelProto, design: Design, assume: str = "") -> list[Trial]:
    sides = ["none", "right", "left", "all"] if design.padding else ["none"]
    if "right_padding" in assume:
        sides = sides[:2]
    sizes = [each for each in SIZES if each[0] == 1 or "batch_1" not in assume]
    if design.flaw == "wider_batch":
        sizes = [each for each in sizes if each[0] == 1]
    givens = [
        given
        for size, side in product(sizes, sides)
        for given in _givens(design, size, side, "right_padding" in assume)
    ]
    known = {value.name for value in model.graph.input}
    known |= {dim.dim_param for v in model.graph.input for dim in v.type.tensor_type.shape.dim}
    feeds = make_feeds(model, [{k: v for k, v in g.items() if k in known} for g in givens])
    return [Trial(feed, _rows(design, feed, "right_padding" in assume)) for feed in feeds]


def _givens(
    design: Design, size: tuple[int, ...], side: str, covers_keys: bool
) -> Iterator[dict[str, Any]]:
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


def _rows(design: Design, feed: Feed, real_only: bool) -> NDArray[np.bool_] | None:
    """Those that see a key. Under a promise about padding, only the real tokens among them."""
    if design.layout == "windows" or design.flaw in ("mild_fill", "mask_after_softmax"):
        return None
    queries = feed["x"].shape[1]
    past = feed["past_key"].shape[2] if design.cache else 0
    keys = feed["memory"].shape[1] if design.cross else past + queries
    mask = feed.get("mask", np.ones((len(feed["x"]), 1)))[:, :keys] != 0
    mask = np.broadcast_to(mask, (len(mask), keys))
    seen = mask[:, :, None] if design.flaw == "masks_queries" else mask[:, None, :]
    first = 0 if design.flaw == "forgets_the_past" else past
    ahead = np.arange(keys) - np.arange(first, first + queries)[:, None]
    seen = seen & (ahead <= (DIAGONALS.get(design.flaw, 0) if design.causal else keys))
    seen = seen & (ahead > -WINDOW if design.sliding else True)
    if design.flaw == "holed_table":
        seen = seen & ~((ahead == -3) & (np.arange(keys) == 1))
    rows: NDArray[np.bool_] = np.asarray(seen.any(axis=2))
    return rows & mask[:, past:] if real_only and not design.cross else rows
