"""Read and write the padding masks of a feed. Their last axis is the keys'."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tests.support.feeds import Feed

Visible = NDArray[np.bool_]

FILLS = (float(np.finfo(np.float32).min), -1e4, -1e9, -np.inf)


def is_mask(name: str) -> bool:
    """Every generator and export calls its masks so."""
    return name.endswith("mask")


def masks(feed: Feed) -> dict[str, Visible]:
    """A float mask is added to the scores, and any other holds 1 for a real token."""
    return {
        name: x == 0 if x.dtype.kind == "f" else x != 0
        for name, x in feed.items()
        if is_mask(name) and x.size
    }


def as_mask(visible: Visible, dtype: np.dtype[Any], fill: float) -> NDArray[Any]:
    if dtype.kind != "f":
        return visible.astype(dtype)
    lowest = fill if np.isinf(fill) else max(fill, float(np.finfo(dtype).min))
    return np.where(visible, 0, lowest).astype(dtype)


def has_blind_sample(feed: Feed) -> bool:
    """One with no visible key."""
    return any((~each.any(-1)).any() for each in masks(feed).values())


def has_padding(feed: Feed) -> bool:
    """In a sequence that has a real token."""
    return any((each.any(-1) & ~each.all(-1)).any() for each in masks(feed).values())


def has_left_padding(feed: Feed) -> bool:
    return any((each.any(-1) & ~each[..., 0]).any() for each in masks(feed).values())
