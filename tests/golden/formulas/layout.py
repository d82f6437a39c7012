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
        x = d.op("Softmax", x)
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


FORMULAS = {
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
