"""What cleanup and the two folding passes remove."""

import numpy as np
from onnx import TensorProto, helper

from tests.golden.draft import Draft
from tests.golden.formulas.formula import Formula
from tests.golden.formulas.parts import TOKENS, WIDTH, scaled


def idle_nodes(d: Draft) -> str:
    x = d.input(TOKENS)
    x = d.cast(d.cast(x, d.unless(d.any_of(np.float32, np.float64), np.int32)), np.float32)
    d.op("Exp", x)
    return d.op("Relu", d.op(d.any_of("Identity", "Dropout"), x))


def repeated_work(d: Draft) -> str:
    x, other = d.input(TOKENS), d.input(TOKENS)
    op_type = d.unless(d.any_of("Add", "Mul"), "Sub")
    twins = (d.op(op_type, x, other), d.op(op_type, *d.any_of((x, other), (other, x))))
    return d.op("Max", *(d.op("Softmax", twin, axis=d.unless(-1, 1)) for twin in twins))


def neutral_operand(d: Draft) -> str:
    op_type, value = d.any_of(("Add", 0), ("Sub", 0), ("Mul", 1), ("Div", 1))
    operands = [d.input(TOKENS), d.number(value)]
    if d.unless(op_type in ("Add", "Mul") and d.any_of(True, False), True):
        operands.reverse()
    return d.op("Relu", d.op(op_type, *operands))


def constant_operand(d: Draft) -> str:
    weight = d.op("Reshape", d.weight(1000 * WIDTH), d.ints(d.any_of([WIDTH, -1], [WIDTH, 1000])))
    factor = d.op("Sqrt", d.op("Abs", scaled(d, 3, d.number(5))))
    return d.op("MatMul", d.combine("Mul", d.input(TOKENS), factor), weight)


def decided_if(d: Draft) -> str:
    x = d.input(TOKENS)
    dim = d.op("Gather", d.op("Shape", x, dtype=np.int64), d.ints(d.unless(d.any_of(2, -1), 0, 1)))
    is_less = d.op("Less", dim, d.ints(d.unless(WIDTH + 1, 3)), dtype=np.bool_)
    result = helper.make_tensor_value_info("r", TensorProto.FLOAT, None)
    branches = {
        name: helper.make_graph([helper.make_node(op_type, [x], ["r"])], name, [], [result])
        for name, op_type in (("then_branch", "Relu"), ("else_branch", "Neg"))
    }
    return d.op("If", is_less, dtype=np.float32, **branches)


def split_heads(d: Draft) -> str:
    x = d.input(TOKENS)
    shape = d.op("Shape", x, dtype=np.int64)
    axes = d.unless(d.any_of((0, 1), (-3, -2)), (1, 0))
    dims = [d.with_axes("Unsqueeze", d.op("Gather", shape, d.ints(i)), [0]) for i in axes]
    return d.op("Reshape", x, d.op("Concat", *dims, d.ints([2, d.any_of(4, -1)]), axis=0))


def grid(d: Draft) -> str:
    """x[i, j] for every i and j."""
    line = d.input(["S", 1])
    x = d.op("MatMul", line, d.op("Transpose", d.op("Neg", line)))
    length = d.op("Gather", d.op("Shape", x, dtype=np.int64), d.ints(0))
    steps = d.op("Range", d.ints(0), length, d.ints(1))
    columns = d.op("Neg", steps) if d.unless(False, True) else steps
    shape = d.op("Concat", d.op("Shape", x, dtype=np.int64), d.ints([1]), axis=0)
    axes = d.unless(([1, 2], [0, 2]), ([0, 2], [1, 2]), ([1, 2], [1, 2]))
    parts = [
        d.op("Expand", d.with_axes("Unsqueeze", each, where), shape)
        for each, where in zip((steps, columns), axes, strict=True)
    ]
    return d.op("Relu", d.op("GatherND", x, d.op("Concat", *parts, axis=-1)))


def selected_token(d: Draft) -> str:
    rows = d.op("MatMul", d.input(["B", 6, 4]), d.weight(4, 4))
    rows = d.op("Softmax", rows, axis=d.unless(-1, 1))
    return d.op("Gather", rows, d.ints(d.any_of(0, -1)), axis=d.unless(1, 2))


FORMULAS = {
    "idle_nodes": Formula("cleanup", idle_nodes, "Relu"),
    "repeated_work": Formula("cleanup", repeated_work, "Add? Mul? Softmax Max"),
    "neutral_operand": Formula("constant_fold", neutral_operand, "Relu"),
    "constant_operand": Formula("constant_fold", constant_operand, "Mul MatMul"),
    "decided_if": Formula("shape_fold", decided_if, "Relu"),
    "split_heads": Formula("shape_fold", split_heads, "Reshape"),
    "grid": Formula("shape_fold", grid, "Neg Transpose MatMul Relu"),
    "selected_token": Formula(
        "sink_slices", selected_token, "Gather MatMul Softmax Squeeze? Reshape? Gather?"
    ),
}
