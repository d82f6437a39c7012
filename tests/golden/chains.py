"""Random chains of shape arithmetic and layout operators."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import (
    Fail,
    InvalidArgument,
    InvalidGraph,
    RuntimeException,
)

from tests.golden.draft import Draft
from tests.support.feeds import Feed, make_feeds
from tests.support.runtime import run

# An empty cache, sizes of 1 that broadcast, and sizes that are all different.
SIZES = ({"B": 2, "S": 3, "P": 5}, {"B": 1, "S": 1, "P": 0}, {"B": 3, "S": 7, "P": 0})
STEPS = 14
MAX_ELEMENTS = 4096
MAX_RANK = 5
FAR = 2**63 - 1


class UnfitError(Exception):
    """The node fails, or its result is too large, at one of the sizes."""


class Chain(Draft):
    """Runs each node as it is added, so that blind guesses can be kept only if they are valid."""

    def __init__(self, seed: str, opset: int = 0) -> None:
        super().__init__(seed)
        self.opset = opset or self.any_of(11, 13, 14, 15, 21)
        x, past = self.input(["B", "S", 4]), self.input(["B", "P", 4])
        self.feeds: list[Feed] = make_feeds(self.model(), SIZES)
        self.samples = {name: [feed[name] for feed in self.feeds] for name in (x, past)}
        self.tensors = [x, past, self.op("Concat", past, x, axis=1), self.weight(2, 1, 4)]

    def constant(self, value: Any, dtype: Any = np.float32) -> str:
        name = super().constant(value, dtype)
        self.samples[name] = [np.asarray(value, dtype)] * len(SIZES)
        return name

    def op(self, op_type: str, *inputs: str, dtype: Any = None, **attributes: Any) -> str:
        name = super().op(op_type, *inputs, dtype=dtype, **attributes)
        try:
            self.samples[name] = self._run(self.graph.node[-1])
        except UnfitError:
            del self.graph.node[-1]
            raise
        return name

    def _run(self, node: onnx.NodeProto) -> list[NDArray[Any]]:
        names = list(dict.fromkeys(node.input))
        inputs = [self.declare(name) for name in names]
        graph = helper.make_graph([node], "step", inputs, [self.declare(node.output[0])])
        feeds = [{name: self.samples[name][i] for name in names} for i in range(len(SIZES))]
        try:
            results = [outputs[0] for outputs in run(self.model(graph), feeds)]
        except (Fail, InvalidArgument, InvalidGraph, RuntimeException) as error:
            raise UnfitError from error
        if any(each.size > MAX_ELEMENTS or each.ndim > MAX_RANK for each in results):
            raise UnfitError
        return results

    def rank(self, x: str) -> int:
        return self.samples[x][0].ndim

    def axis(self, x: str, added: int = 0) -> int:
        rank = self.rank(x) + added
        if not rank:
            raise UnfitError
        return self.random.randrange(-rank, rank)


def dim(c: Chain, x: str, axis: int) -> str:
    """As a vector of one element."""
    axis %= c.rank(x)
    if c.opset >= 15 and c.any_of(True, False):
        return c.op("Shape", x, start=axis, end=axis + 1, dtype=np.int64)
    shape = c.op("Shape", x, dtype=np.int64)
    if c.any_of(True, False):
        return c.op("Slice", shape, c.ints([axis]), c.ints([axis + 1]))
    return c.with_axes("Unsqueeze", c.op("Gather", shape, c.ints(axis - c.rank(x))), [0])


def size(c: Chain, depth: int = 2) -> str:
    form = c.any_of("number", "dim", "dim", *["binary", "divided", "chosen"] * (depth > 0))
    if form == "number":
        return c.ints([c.random.randint(-3, 4)])
    if form == "dim":
        x = c.any_of(*c.tensors)
        return dim(c, x, c.axis(x))
    left = size(c, depth - 1)
    if form == "divided":
        return c.op(c.any_of("Div", "Mod"), left, c.ints([c.any_of(2, 3, -2)]))
    right = size(c, depth - 1)
    if form == "binary":
        return c.op(c.any_of("Add", "Sub", "Mul", *["Min", "Max"] * (c.opset > 11)), left, right)
    test = c.op(c.any_of("Equal", "Less", "Greater"), left, right, dtype=np.bool_)
    return c.op("Where", test, size(c, 0), left, dtype=np.int64)


def reshape(c: Chain, x: str) -> str:
    """Its own dims, perhaps merged, moved or padded, with some written as 0 or -1."""
    dims = [dim(c, x, axis) for axis in range(c.rank(x))]
    change = c.any_of("none", "merge", "shuffle", "pad")
    at = c.random.randrange(len(dims) + 1)
    if change == "merge" and at + 1 < len(dims):
        dims[at : at + 2] = [c.op("Mul", dims[at], dims[at + 1])]
    elif change == "shuffle":
        c.random.shuffle(dims)
    elif change == "pad" or not dims:
        dims.insert(at, c.ints([1]))
    for special in c.any_of([], [], [0], [-1], [0, -1]):
        dims[c.random.randrange(len(dims))] = c.ints([special])
    allowzero = c.any_of(None, 1) if c.opset >= 14 else None
    target = c.op("Concat", *dims, axis=0)
    for data, wanted in zip(c.samples[x], c.samples[target], strict=True):
        copied = [data.shape[i] for i in range(min(data.ndim, len(wanted))) if wanted[i] == 0]
        if -1 in wanted and 0 in (wanted if allowzero else copied):
            raise UnfitError  # Any size would do for the -1. The runtime guesses one.
    return c.op("Reshape", x, target, allowzero=allowzero)


def concat(c: Chain, x: str) -> str:
    other, axis = c.any_of(x, *c.tensors), c.axis(x)
    try:
        # The runtime does not check the dims of an empty input.
        for pair in zip(c.samples[x], c.samples[other], strict=True):
            np.concatenate(pair, axis)
    except ValueError as error:
        raise UnfitError from error
    return c.op("Concat", x, other, axis=axis)


def slice_of(c: Chain, x: str) -> str:
    axis, step = c.axis(x), c.any_of(1, 1, 1, 2, -1)
    start = size(c, 1) if c.any_of(True, False) else c.ints([0 if step > 0 else -1])
    end = size(c, 1) if c.any_of(True, False) else c.ints([FAR if step > 0 else -FAR])
    return c.op("Slice", x, start, end, c.ints([axis]), c.ints([step]))


def expand(c: Chain, x: str) -> str:
    dims = [dim(c, x, i) if c.any_of(True, False) else c.ints([1]) for i in range(c.rank(x))]
    dims.insert(0, size(c, 0))
    return c.op("Expand", x, c.op("Concat", *dims, axis=0))


def filled_like(c: Chain, x: str) -> str:
    value = numpy_helper.from_array(np.array([c.any_of(0, 1, 2)], np.float32))
    shape = c.op("Shape", c.any_of(x, *c.tensors), dtype=np.int64)
    filled = c.op("ConstantOfShape", shape, value=value, dtype=np.float32)
    return c.combine(c.any_of("Add", "Mul"), x, filled)


LAYOUT_STEPS: list[Callable[[Chain, str], str]] = [
    reshape,
    reshape,
    reshape,
    slice_of,
    slice_of,
    expand,
    concat,
    filled_like,
    lambda c, x: c.with_axes("Unsqueeze", x, [c.axis(x, added=1)]),
    lambda c, x: c.with_axes("Squeeze", x, [c.axis(x)]),
    lambda c, x: c.op("Flatten", x, axis=c.axis(x)),
    lambda c, x: c.op("Transpose", x, perm=c.random.sample(range(c.rank(x)), c.rank(x)) or None),
    lambda c, x: c.op("Gather", x, c.ints(c.any_of(0, -1, [0, -1])), axis=c.axis(x)),
    lambda c, x: c.op("Tile", x, c.ints([c.any_of(1, 1, 2) for _ in range(c.rank(x))])),
]


def random_chain(seed: str) -> tuple[onnx.ModelProto, list[Feed]]:
    c = Chain(seed)
    # A cache is known by the Concat that appends to it, which must therefore stay in the model.
    c.output(c.tensors[2])
    for _ in range(STEPS):
        try:
            x = c.any_of(*c.tensors, *c.tensors[-1:] * len(c.tensors))
            c.tensors.append(c.any_of(*LAYOUT_STEPS)(c, x))
            if c.any_of(True, False, False):
                c.output(size(c))
        except UnfitError:
            continue
    read = {name for node in c.graph.node if node.op_type != "Shape" for name in node.input}
    for name in c.tensors[4:]:
        if name not in read:
            c.output(name)
    return c.model(), c.feeds
