"""Spellings for conv_fold, gemm, merge_chains and freeze_initializers."""

from functools import partial
from typing import Any

import numpy as np
from onnx import numpy_helper

from tests.golden.draft import Dims, Draft
from tests.golden.formulas.formula import Formula

END = 2**63 - 1


def convolve(d: Draft, op: str, x: str, spatial: int, **attributes: Any) -> tuple[str, int]:
    """Of 6 input channels. Also returns the number of output channels."""
    groups = d.any_of(1, 2, 3, 6)
    channels = groups * d.any_of(2, 3)
    kernel = [d.any_of(1, 2, 3) for _ in range(spatial)]
    dims = (channels, 6 // groups) if op == "Conv" else (6, channels // groups)
    weight = d.weight(*dims, *kernel)
    if d.unless(False, True):
        d.output(d.op("Neg", weight))
    bias = [d.weight(channels)] * d.any_of(0, 1)
    return d.op(op, x, weight, *bias, group=groups, **attributes), channels


def positive(d: Draft, *dims: int) -> str:
    return d.constant(np.reshape([d.random.uniform(0.5, 2) for _ in range(np.prod(dims))], dims))


def scaled_convolution(op: str, d: Draft) -> str:
    spatial = d.any_of(1, 2, 3)
    y, channels = convolve(d, op, d.input(["B", 6, *[4] * spatial]), spatial)
    per_channel = [channels] + [1] * spatial
    for step in d.random.choices(["norm", "norm", "Add", "Mul", "Sub", "Div"], k=d.any_of(1, 3, 9)):
        if step == "norm":
            scale, shift, mean = (d.weight(channels) for _ in range(3))
            y = d.op(
                "BatchNormalization", y, scale, shift, mean, positive(d, channels), epsilon=0.1
            )
            continue
        dims = d.unless(d.any_of(per_channel, [1, *per_channel], [1]), [1, 1, *per_channel])
        operands = [y, positive(d, *dims)]
        # Dividing by a result near 0 would magnify its rounding, so Div keeps its order.
        flips = d.unless(False, True) if step == "Sub" else step != "Div" and d.any_of(False, True)
        y = d.op(step, *(operands[::-1] if flips else operands))
        if len(dims) > spatial + 2:
            break
    return y


def padded_convolution(op: str, d: Draft) -> str:
    spatial = d.any_of(1, 2, 3)
    before, after = ([d.any_of(0, 1) for _ in range(spatial)] for _ in range(2))
    before[0] = d.unless(1, -1, 2)
    widths = d.ints([d.unless(0, 1), 0, *before, 0, 0, *after])
    fill = d.unless(d.any_of([], [d.constant(0)]), [d.constant(1)])
    x = d.input(["B", 6, *[7] * spatial])
    x = d.op("Pad", x, widths, *fill, mode=d.unless("constant", "edge"))
    strides = [d.any_of(1, 2) for _ in range(spatial)]
    pads = [d.any_of(2, 3) for _ in range(2 * spatial)]
    padding: dict[str, Any] = d.unless({"pads": pads}, {"auto_pad": "SAME_UPPER"})
    return convolve(d, op, x, spatial, strides=strides, **padding)[0]


def linear_layer(d: Draft) -> str:
    x = d.input(d.unless(["B", 4], ["S", "B", 4], [4]))
    weight = d.weight(4, 4)
    if d.any_of(False, True):
        weight = d.op(
            "Transpose", weight, **d.unless(d.any_of({}, {"perm": [1, 0]}), {"perm": [0, 1]})
        )
    addend: Dims = d.unless(d.any_of([], [4], [1, 4], ["B", 1], ["B", 4]), [2, 1, 4])
    return d.combine("Add", d.op("MatMul", x, weight), d.input(addend))


def scaled_product(op: str, d: Draft) -> str:
    """The weight is square, so that scaling the wrong axis still gives a valid model."""
    weight = d.weight(4, 4)
    if d.unless(False, True):
        d.output(d.op("Neg", weight))
    bias = d.weight(*d.unless(d.any_of([4], [1, 4], [1]), [4, 1]))
    if op == "Gemm":
        attributes = {"alpha": 0.5, "beta": d.any_of(1.0, 2.0), "transB": d.any_of(0, 1)}
        y = d.op(op, d.input([4, 4]), weight, *[bias] * d.any_of(0, 1), **attributes)
    else:
        y = d.op(op, d.input(["B", 4, 4]), weight)
        y = d.combine("Add", y, bias) if d.any_of(False, True) else y
    for step in d.random.choices(["norm", "Add", "Mul", "Sub", "Div"], k=d.any_of(1, 3)):
        if step == "norm" and d.unless(op == "Gemm", True):
            y = d.op("BatchNormalization", y, *(positive(d, 4) for _ in range(4)), epsilon=0.1)
        elif step != "norm":
            y = d.op(step, y, positive(d, *d.unless(d.any_of([4], [1, 4], [1]), [4, 1])))
    return d.combine("Mul", y, positive(d, 4))


def sequence_parts(d: Draft) -> str:
    x = d.input(["B", 6, 6])
    axis = d.any_of(1, -1)
    sizes = d.any_of(None, 2, 4, [1, 2, 3])
    if sizes is None:
        parts = d.op("SplitToSequence", x, axis=axis, keepdims=d.any_of(0, 1))
    else:
        parts = d.op("SplitToSequence", x, d.ints(sizes), axis=axis)
    if d.graph.output:
        del d.graph.output[:]  # A sequence cannot be declared as a tensor.
    index = d.any_of(0, 1) if isinstance(sizes, int) else d.any_of(0, 2, -1, -3)
    return d.op("SequenceAt", parts, d.ints(d.unless(index, -2)))


def slices(d: Draft) -> str:
    y = d.input(d.any_of(["B", "S", 40], [9, 11, 40]))
    for turn in range(d.any_of(2, 3)):
        axes = d.any_of([2], [-1], [2, turn % 2])
        starts = [d.unless(d.any_of(0, 1, -12), 50), d.unless(d.any_of(0, 1), -2)]
        ends = [d.any_of(END, 30, 9, -1), d.unless(d.any_of(END, 5), -1)]
        steps = [d.unless(d.any_of(1, 2), -1), d.any_of(1, 2)]
        lists = (each[: len(axes)] for each in (starts, ends, axes, steps))
        y = d.op("Slice", y, *map(d.ints, lists))
    return y


def concats(d: Draft) -> str:
    a, b, c, e = (d.input(["B", 2]) for _ in range(4))
    axis = d.unless(d.any_of(1, -1), 0)
    left = d.op("Concat", a, b, axis=axis)
    right = d.op("Concat", c, e, axis=axis)
    return d.op("Concat", *d.any_of([left, right], [right, left]), axis=d.any_of(1, -1))


def reshapes(d: Draft) -> str:
    x = d.input(["B", "S", 6])
    x = d.op("Flatten", x, axis=2) if d.any_of(False, True) else d.with_axes("Unsqueeze", x, [0])
    return d.op("Reshape", x, d.ints(d.unless([-1, 2, 3], [0, -1, 3])))


def squeezes(d: Draft) -> str:
    x = d.with_axes("Squeeze", d.input([1, "B", 1, "S", 1]), [0, d.any_of(2, -1)])
    return d.with_axes("Unsqueeze", x, [d.unless(0, 1)])


def listed_weight(d: Draft) -> str:
    weight = d.input([4, 4])
    if d.unless(True, False):
        d.graph.initializer.append(numpy_helper.from_array(np.tri(4, dtype=np.float32), weight))
    return d.op("MatMul", d.input(["B", 4]), weight)


FORMULAS = {
    **{
        f"{spell.__name__}_{op}": Formula("conv_fold", partial(spell, op), op)
        for spell in (scaled_convolution, padded_convolution)
        for op in ("Conv", "ConvTranspose")
    },
    "linear_layer": Formula("gemm", linear_layer, "Gemm"),
    "scaled_gemm": Formula("gemm", partial(scaled_product, "Gemm"), "Gemm"),
    "scaled_mat_mul": Formula("gemm", partial(scaled_product, "MatMul"), "MatMul Add? Sub?"),
    "sequence_parts": Formula("merge_chains", sequence_parts, "Unsqueeze? Gather? Slice?"),
    "slices": Formula("merge_chains", slices, "Slice? Identity?"),
    "concats": Formula("merge_chains", concats, "Concat"),
    "reshapes": Formula("merge_chains", reshapes, "Reshape"),
    "squeezes": Formula("merge_chains", squeezes, "Squeeze"),
    "listed_weight": Formula("freeze_initializers", listed_weight, "MatMul"),
}
