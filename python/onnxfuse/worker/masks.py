"""What the masks of a set hide. A sample is blank if a mask hides all of its keys."""

import numpy as np

from onnxfuse.worker.roles import HIDING_SCORE, Input, Role
from onnxfuse.worker.trial import Array, Feed


def has_padding(feed: Feed, inputs: list[Input]) -> bool:
    return any(not _visible(value, feed[value.name]).all() for value in _masks(inputs))


def has_blank_sample(feed: Feed, inputs: list[Input]) -> bool:
    return any(_blank_samples(value, feed[value.name]).any() for value in _masks(inputs))


def without_blank_samples(feed: Feed, inputs: list[Input]) -> Feed:
    """Such samples see every key instead."""
    changed = dict(feed)
    for value in _masks(inputs):
        changed[value.name] = mask = feed[value.name].copy()
        mask[_blank_samples(value, mask)] = not (value.marks_padding or value.is_additive)
    return changed


def visible_keys(feed: Feed, inputs: list[Input]) -> list[Array]:
    """For each mask, [batch, keys]: whether any query sees the key."""
    masks = [_visible(value, feed[value.name]) for value in _masks(inputs)]
    return [np.asarray(m.any(axis=tuple(range(1, m.ndim - 1)))) for m in masks if m.ndim >= 2]


def without_padding(feed: Feed, inputs: list[Input]) -> Feed:
    masks = [value for value in _masks(inputs) if not value.is_additive]
    return feed | {v.name: np.full_like(feed[v.name], not v.marks_padding) for v in masks}


def _masks(inputs: list[Input]) -> list[Input]:
    return [v for v in inputs if (v.role == Role.MASK or v.is_additive) and not v.is_sequence]


def _visible(value: Input, mask: Array) -> Array:
    return np.asarray(mask > HIDING_SCORE if value.is_additive else value.real_tokens(mask))


def _blank_samples(value: Input, mask: Array) -> Array:
    return np.asarray(~_visible(value, mask).any(axis=tuple(range(1, mask.ndim))))
