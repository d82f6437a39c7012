"""Whether inputs keep what the caller has promised with `assume`."""

from collections.abc import Collection

import numpy as np

from onnxfuse.worker.roles import Input, Role
from onnxfuse.worker.sizes import Shapes
from onnxfuse.worker.trial import Feed


def broken_promise(feed: Feed, inputs: list[Input], assume: Collection[str]) -> str | None:
    for value in inputs:
        array = feed.get(value.name)
        if not isinstance(array, np.ndarray) or array.ndim < 2:
            continue
        if "batch_1" in assume and value.role in (Role.IDS, Role.MASK) and len(array) > 1:
            return f"Input {value.name} breaks the promise batch_1."
        if "right_padding" in assume and value.role == Role.MASK:
            real = value.real_tokens(array)
            if (real[..., 1:] > real[..., :-1]).any():
                return f"Input {value.name} breaks the promise right_padding."
    return None


def masks_follow_keys(inputs: list[Input], before: Shapes, after: Shapes) -> bool:
    """Whether each mask still has a column for each key, as `right_padding` promises."""
    masks = [value.name for value in inputs if value.role == Role.MASK]
    return all(_follows_keys(mask, inputs, before, after) for mask in masks)


def _follows_keys(mask: str, inputs: list[Input], before: Shapes, after: Shapes) -> bool:
    old, new = before[mask][-1], after[mask][-1]
    if new != old and new <= 1:  # One column would be spread over the keys, and none is no token.
        return False
    caches = [(v.name, v.cache_axis) for v in inputs if v.role == Role.CACHE]
    pasts = [(0, 0), *((before[name][at], after[name][at]) for name, at in caches)]
    lengths = [
        pair
        for value in inputs
        if value.role in (Role.IDS, Role.DATA)
        for pair in zip(before[value.name][1:], after[value.name][1:], strict=True)
    ]
    # What the lengths that added up to the mask's add up to now.
    keys = {past[1] + now for past in pasts for was, now in lengths if past[0] + was == old}
    return new in keys if keys else new == old
