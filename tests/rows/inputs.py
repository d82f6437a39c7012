"""Batches of ids with their masks."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper

from tests.support.feeds import Feed

Mask = NDArray[Any]

VOCABULARY = 40


def drawn(*rows: str) -> Mask:
    return np.array([[mark == "x" for mark in row] for row in rows])


MIXED = drawn("xxxx...", "..xxxxx", "x.x..x.", ".......", "xxxxxxx", "...x...")
RIGHT = drawn("xxxxx", "xx...", "x....")
MASKS = [
    MIXED,
    RIGHT,
    drawn("xxxx", "xxxx"),
    drawn("...", "..."),
    drawn(".xx.x"),
    drawn("x"),
    drawn("x", ".", "x"),
]
# The ids' shape and a mask that need not have it. These count only where the original runs.
ODD = [
    ((0, 4), np.ones((0, 4))),
    ((2, 0), np.ones((2, 0))),
    ((3, 5), drawn("xxx..")),
    ((3, 5), drawn("x", ".", "x")),
    ((3, 5), drawn("x")),
    ((3, 4), RIGHT),
    ((1, 5), RIGHT),
    ((3, 1), RIGHT),
]


def mask_of(feed: Feed) -> Mask:
    """A model without a mask takes the id 0 for padding."""
    return np.asarray(feed.get("attention_mask", feed.get("mask", feed["input_ids"])) != 0)


def make_feed(model: onnx.ModelProto, mask: Mask, shape: tuple[int, ...], past: int = 0) -> Feed:
    """Padded tokens have ids of their own where the model allows it, so that a leak shows."""
    random = np.random.default_rng([*shape, past])
    ids = random.integers(2, VOCABULARY, shape)
    if not any(value.name.endswith("mask") for value in model.graph.input):
        ids = ids * mask if mask.shape == shape else ids
    known = {
        "input_ids": ids,
        "mask": mask,
        "attention_mask": mask,
        "token_type_ids": random.integers(2, size=shape),
        "position_ids": np.broadcast_to(past + np.arange(shape[1]), shape),
    }
    feed = {}
    for value in model.graph.input:
        tensor = value.type.tensor_type
        array = known.get(value.name)
        if array is None:
            _, heads, _, size = (dim.dim_value for dim in tensor.shape.dim)
            array = random.normal(size=(shape[0], heads, past, size))
        feed[value.name] = array.astype(helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    return feed


def has_cache(model: onnx.ModelProto) -> bool:
    return any(value.name.startswith("past") for value in model.graph.input)


def usual_feeds(model: onnx.ModelProto) -> list[Feed]:
    if any(dim.dim_value for dim in model.graph.input[0].type.tensor_type.shape.dim):
        return [make_feed(model, mask, mask.shape) for mask in (MIXED, np.ones_like(MIXED))]
    feeds = [make_feed(model, mask, mask.shape) for mask in MASKS]
    if has_cache(model):
        batch, total = MIXED.shape
        feeds += [make_feed(model, MIXED, (batch, total - past), past) for past in (3, total - 1)]
    return feeds


def odd_feeds(model: onnx.ModelProto) -> list[Feed]:
    return [make_feed(model, mask, shape) for shape, mask in ODD]


def with_other_padding(feed: Feed) -> Feed:
    """Only the ids of padded tokens differ."""
    ids = feed["input_ids"]
    return feed | {"input_ids": np.where(mask_of(feed), ids, VOCABULARY + 1 - ids)}
