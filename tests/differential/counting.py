"""Graphs that compute with their inputs' sizes, as a model does that may get no detections."""

from collections.abc import Callable

import numpy as np
from onnx import helper

from tests.attention.sketch import Sketch


def compute_with_sizes(s: Sketch) -> str:
    """No node makes the two inputs' sizes agree, whatever their names."""
    inputs = [s.input(["B", "S", 4]), s.input(s.any_of(["B", "S", 4], ["S", "H", 4]))]
    sizes = [s.dim(s.any_of(*inputs), s.any_of(0, 1)) for _ in range(2)]
    if s.any_of(True, False, False):
        sizes[0] = s.vector(s.unsqueeze(s.op("Size", inputs[0], dtype=np.int64), 0))
    for _ in range(s.random.randint(1, 3)):
        sizes.append(_step(s, sizes[-1], s.any_of(*sizes)))
    return _use(s, s.any_of(*inputs), sizes[-1], s.any_of(*sizes))


def _compare(s: Sketch, n: str, other: str) -> str:
    operands = s.random.sample([n, s.any_of(s.ints([0]), s.ints([0]), s.ints([1]), other)], 2)
    return s.test(s.any_of("Equal", "Equal", "Less", "Greater"), *operands)


def _step(s: Sketch, n: str, other: str) -> str:
    """Another size."""
    one = s.ints([1])
    steps: list[Callable[[], str]] = [
        lambda: s.combine(s.any_of("Max", "Min"), n, s.any_of(one, one, other)),
        lambda: s.combine(s.any_of("Add", "Mul"), n, s.any_of(one, other)),
        lambda: s.op("Clip", n, s.ints(1), s.ints(s.any_of(1, 4, 2**62))),
        lambda: s.op("Abs", s.op("Sub", n, s.any_of(one, other))),
        lambda: s.op("Sign", n),
        lambda: s.op("Div", s.op("Mul", n, other), s.op("Max", other, one)),
        lambda: s.cast(s.cast(n, s.any_of(np.bool_, np.bool_, np.float32, np.int32)), np.int64),
        lambda: s.cast(_compare(s, n, other), np.int64),
        lambda: s.where(_compare(s, n, other), s.any_of(one, other), n),
    ]
    return s.any_of(*steps)()


def _use(s: Sketch, x: str, n: str, other: str) -> str:
    total = s.op("ReduceSum", x, keepdims=0)
    uses: list[Callable[[], str]] = [
        lambda: s.op("Div", total, s.cast(s.op("Max", n, s.ints([1])), np.float32)),
        lambda: s.op("Add", total, s.cast(n, np.float32)),
        lambda: s.op("Expand", total, s.vector(n, other)),
        lambda: s.slice(x, s.any_of(0, 1), s.any_of(s.ints([0]), s.ints([0]), other), n),
        lambda: s.op("Add", total, s.cast(s.range(0, n), np.float32)),
        lambda: _branch(s, _compare(s, n, other), total),
        lambda: _branch(s, s.cast(n, np.bool_), total),
    ]
    return s.any_of(*uses)()


def _branch(s: Sketch, condition: str, x: str) -> str:
    outer, branches = s.graph, {}
    for name, op_type in (("then_branch", "Cos"), ("else_branch", "Sin")):
        s.graph = branches[name] = helper.make_graph([], name, [], [])
        s.output(s.op(op_type, x))
    s.graph = outer
    return s.op("If", condition, dtype=np.float32, **branches)
