"""The channels-last passes. With equal sizes, a misplaced axis still gives a valid model."""

from functools import partial

import numpy as np

from tests.golden.draft import Dims, Draft
from tests.golden.formulas.formula import Formula

FIRST, LAST = [0, 3, 1, 2], [0, 2, 3, 1]
CUBE: Dims = ("B", 4, 4, 4)


def per_channel(d: Draft) -> str:
    return d.weight(*d.unless(d.any_of([4, 1, 1], [1, 4, 1, 1]), [4], [4, 1], [1, 1, 4, 1, 1]))


def maybe_silu(d: Draft, x: str) -> str:
    form = d.any_of("none", "spelled", "fused")
    if form == "spelled":
        return d.combine(d.unless("Mul", "Add"), x, d.op(d.unless("Sigmoid", "Tanh"), x))
    return d.op("ms.QuickGelu", x, alpha=d.unless(1.0, 1.702)) if form == "fused" else x


def spelled_group_norm(scaled: bool, shifted: bool, d: Draft) -> str:
    x = d.input(CUBE)
    groups = d.unless(d.any_of(1, 2), 4, 8)
    grouped = d.op("Reshape", x, d.ints([d.unless(0, 1), groups, -1]))
    scale, bias = (d.constant([d.unless(fill, 0.5)] * groups) for fill in (1.0, 0.0))
    unit = d.op("InstanceNormalization", grouped, scale, bias, epsilon=d.any_of(None, 0.5))
    shape = d.op("Shape", x, dtype=np.int64) if d.any_of(True, False) else d.ints([-1, 4, 4, 4])
    y = d.op("Reshape", unit, shape)
    y = d.combine("Mul", y, per_channel(d)) if scaled else y
    return maybe_silu(d, d.combine(d.unless("Add", "Sub"), y, per_channel(d)) if shifted else y)


def standard_group_norm(d: Draft) -> str:
    d.opset = 21
    x = d.input(d.unless(["B", 4, "H", "W"], ["B", 4, "H"]))
    groups = d.unless(d.any_of(1, 2), 4)
    y = d.op("GroupNormalization", x, d.weight(4), d.weight(4), num_groups=groups, epsilon=0.01)
    return maybe_silu(d, y)


def skip_group_norm(is_last: bool, has_bias: bool, d: Draft) -> str:
    pixel: Dims = ("B", 1, 1, 4) if is_last else ("B", 4, 1, 1)
    skip = d.unless(d.any_of(CUBE, pixel), (1, 4, 4, 4), ("B", 1, 4, 1), (4, 4), (1, *pixel[1:]))
    terms = [d.input(CUBE), d.input(skip)]
    if has_bias:
        terms.append(d.weight(*d.unless([4], [4, 1, 1])) if is_last else per_channel(d))
    x = d.combine(d.unless("Add", "Sub"), *terms)
    if not is_last:
        x = d.op("Transpose", x, perm=d.unless(LAST, FIRST))
    if d.any_of(True, False):
        d.output(x)
    return d.op("ms.GroupNorm", x, d.weight(4), d.weight(4), groups=2, activation=d.any_of(0, 1))


def bias_split_gelu(d: Draft) -> str:
    half = d.unless(1280, 640)
    x = d.input(d.unless(["B", "S", 2 * half], ["S", 2 * half], ["B", "S", 1]))
    bias = d.weight(*d.any_of([2 * half], [1, 2 * half]))
    total = d.combine(d.unless("Add", "Sub"), x, bias)
    left, right = (
        d.op("Slice", total, d.ints([start]), d.ints([start + half]), d.ints([-1]))
        for start in (d.unless(0, 1, half), d.unless(half, 0))
    )
    return d.combine("Mul", left, d.op(d.unless("ms.Gelu", "ms.FastGelu"), right))


def nhwc_conv(d: Draft) -> str:
    x = d.op("Transpose", d.input(CUBE), perm=d.unless(FIRST, LAST))
    group = d.any_of(1, 2)
    weight = d.weight(6, 4 // group, *d.any_of((1, 1), (2, 3), (3, 3)))
    return d.op(
        "Conv",
        x,
        d.op("Neg", weight) if d.unless(False, True) else weight,
        *[d.weight(6) for _ in range(d.any_of(0, 1))],
        group=group,
        pads=d.unless([1, 2, 1, 2], [1, 1, 2, 2]),
        strides=d.any_of(None, [2, 1]),
        dilations=d.any_of(None, [1, 2]),
    )


def region(d: Draft) -> str:
    """Elementwise operators and Concat on operands of every kind, between inverse Transposes."""
    order = d.any_of(FIRST, LAST, [1, 0, 2, 3], [3, 2, 1, 0])
    back = np.argsort(order).tolist()

    def entering() -> str:
        return d.op("Transpose", d.input([4] * 4), perm=d.unless(order, [2, 0, 3, 1]))

    x = entering()
    for _ in range(d.any_of(1, 2, 4)):
        kind = d.any_of("unary", "entering", "vector", "scalar")
        if kind == "unary":
            x = d.op(d.unless(d.any_of("Tanh", "Neg", "Abs"), "Softmax"), x)
            continue
        dims = d.unless(d.any_of([4], [4, 1], [4, 1, 1]), [4, 4]) if kind == "vector" else []
        other = entering() if kind == "entering" else d.weight(*dims)
        x = d.combine(d.any_of("Add", "Sub", "Mul", "Max"), x, other)
    if d.any_of(True, False):
        x = d.op("Concat", x, entering(), axis=d.any_of(0, 1, -1, -2))
    return d.op("Transpose", x, perm=d.unless(back, [1, 3, 0, 2]))


NORM = "Transpose GroupNorm Transpose"

FORMULAS = {
    **{
        f"group_norm{'_scaled' * scaled}{'_shifted' * shifted}": Formula(
            "group_norm", partial(spelled_group_norm, scaled, shifted), NORM, "cuda"
        )
        for scaled in (False, True)
        for shifted in (False, True)
    },
    "standard_group_norm": Formula("group_norm", standard_group_norm, NORM, "cuda"),
    **{
        f"skip_group_norm{'_last' * is_last}{'_bias' * has_bias}": Formula(
            "skip_group_norm",
            partial(skip_group_norm, is_last, has_bias),
            "SkipGroupNorm" + " Transpose Transpose? Reshape?" * (not is_last),
            "cuda",
        )
        for is_last in (False, True)
        for has_bias in (False, True)
    },
    "bias_split_gelu": Formula("bias_split_gelu", bias_split_gelu, "BiasSplitGelu", "cuda"),
    "nhwc_conv": Formula("nhwc_conv", nhwc_conv, "NhwcConv Transpose", "cuda"),
    "region": Formula("transpose", region, "Tanh? Neg? Abs? Add? Sub? Mul? Max? " * 4 + "Concat?"),
}
