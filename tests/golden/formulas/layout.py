"""Transposes that cancel, or that a runtime can cancel."""

from functools import partial

import numpy as np

from tests.golden.draft import Dims, Draft
from tests.golden.formulas.formula import Formula


def transposes(across_cast: bool, d: Draft) -> str:
    rank = d.any_of(2, 3, 4)

    def transpose(x: str) -> str:
        return d.op("Transpose", x, perm=d.any_of(None, *[d.random.sample(range(rank), rank)] * 3))

    dims: Dims = ("B", "S", 4, 4)
    x = transpose(d.input(dims[:rank]))
    if d.unless(False, True):
        x = d.op("CumSum", x, d.ints(0))
    return transpose(d.cast(x, d.any_of(np.int32, np.float64)) if across_cast else x)


def embedding_before_group_norm(steps: int, d: Draft) -> str:
    """All sizes are equal, so that every misplaced axis still gives a valid model."""
    d.opset = d.any_of(11, 13, 18)
    x = d.op("Gemm", d.input([4, 3]), d.weight(3, 4))
    if steps == 1:
        x = d.with_axes("Unsqueeze", x, d.unless(d.any_of([2, 3], [-1, -2]), [0, 3], [1, 3]))
    else:
        x = d.with_axes("Unsqueeze", x, d.unless(d.any_of([2], [-1]), [0], [1]))
        x = d.with_axes("Unsqueeze", x, d.unless(d.any_of([2], [3], [-1]), [0], [1]))
    total = d.combine("Add", x, d.input([4, 4, 4, 4]))
    last = d.op("Transpose", total, perm=d.unless([0, 2, 3, 1], [0, 3, 1, 2], [1, 2, 3, 0]))
    return d.op("ms.GroupNorm", last, d.weight(4), d.weight(4), groups=2, activation=d.any_of(0, 1))


def along_axes(op: str, d: Draft) -> str:
    """All sizes are equal, so that every misplaced axis still gives a valid model."""
    order = d.any_of([0, 2, 3, 1], [0, 3, 1, 2], [2, 1, 0, 3], [3, 2, 1, 0])
    x = d.op("Transpose", d.input([4, 4, 4, 4]), perm=order)
    axis = d.any_of(0, 1, 2, -1)
    axes = [axis, d.any_of(*{0, 1, 2} - {axis})]
    if op == "Pad":
        listed = d.opset >= 18 and d.any_of(False, True)
        widths = d.ints([d.any_of(0, 1, 2) for _ in range(4 if listed else 8)])
        rest = [d.constant(3), d.ints(axes)] if listed else []
        x = d.op(op, x, widths, *rest, mode=d.any_of("constant", "edge", "reflect"))
    elif op == "Slice":
        dtype = d.any_of(np.int32, np.int64)
        lists = [[1, 3], [3, 0], axes, [1, -1]] if d.any_of(False, True) else [[1, 0], [4, 2]]
        x = d.op(op, x, *(d.constant(each, dtype) for each in lists))
    elif op == "Split":
        x = d.op(op, x, d.ints([2, 2]), axis=axis)
        d.graph.node[-1].output.append(x + "_rest")
        d.types[x + "_rest"] = d.types[x]
        x = d.op("Sub", x, x + "_rest")
    else:
        x = d.op(op, x, axis=axis) if op == "Softmax" else d.with_axes(op, x, axes)
    back = [order.index(each) for each in range(4)]
    return d.op("Transpose", x, perm=d.unless(back, [1, 0, 3, 2]))


def pooled_channels_last(d: Draft) -> str:
    x = d.op("Transpose", d.input(["B", 4, 4, 4]), perm=[0, 2, 3, 1])
    axes = d.ints(d.unless(d.any_of([1, 2], [-2, 1], [3], [0, 1, 2]), [1], [0]))
    return d.op("ReduceSum", x, axes, keepdims=d.unless(0, 1))


FORMULAS = {
    **{
        f"transposes_around_{op}": Formula("transpose", partial(along_axes, op), f"Cast? {op} Sub?")
        for op in ("Pad", "Slice", "Split", "Softmax", "ReduceMean")
    },
    "pooled_channels_last": Formula("transpose", pooled_channels_last, "ReduceSum"),
    "transposes": Formula("transpose", partial(transposes, False), "Transpose? Identity?"),
    "transposes_across_cast": Formula("transpose", partial(transposes, True), "Cast Transpose?"),
    **{
        f"insert_transpose_{steps}": Formula(
            "insert_transpose",
            partial(embedding_before_group_norm, steps),
            "Gemm Unsqueeze Transpose Add Transpose GroupNorm",
            "cuda",
        )
        for steps in (1, 2)
    },
}
