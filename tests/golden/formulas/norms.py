"""Layer and RMS norms, and the sums before them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from tests.golden.draft import Dims, Draft
from tests.golden.formulas.formula import Formula
from tests.golden.formulas.parts import (
    TOKENS,
    WIDTH,
    added,
    difference,
    power,
    same,
    scaled,
    vector,
)

SKIP, SKIP_RMS = "SkipLayerNormalization", "SkipSimplifiedLayerNormalization"
NORM, RMS = "LayerNormalization", "SimplifiedLayerNormalization"


def mean(d: Draft, x: str) -> str:
    form = d.any_of("plain", "pool", "sum", "transposed")
    if form == "pool":
        return d.op(d.unless("GlobalAveragePool", "GlobalMaxPool"), x)
    if form == "sum":
        return scaled(d, 1 / WIDTH, d.with_axes("ReduceSum", x, [-1]))
    if form == "transposed":
        x = d.with_axes("ReduceMean", d.op("Transpose", x, perm=[2, 0, 1]), [0])
        return d.op("Transpose", x, perm=[1, 2, 0])
    return d.with_axes("ReduceMean", x, d.unless(d.any_of([-1], [2]), [1], [1, 2]))


def deviation(d: Draft, x: str) -> str:
    variance = mean(d, power(d, x, 2))
    epsilon = d.constant(d.any_of(1e-5, 0.01, 0.5))
    if d.unless(False, True):
        return d.combine("Add", d.op("Sqrt", variance), epsilon)
    return d.op("Sqrt", d.combine("Add", variance, epsilon))


def inverse(d: Draft, x: str) -> str:
    return d.op("Reciprocal", x) if d.any_of(True, False) else d.op("Div", d.number(1), x)


def norm(centred: bool, parameters: int, d: Draft) -> str:
    x = d.input(TOKENS)
    if centred:
        x = d.op(d.unless("Sub", "Add"), x, mean(d, same(d, x)))
    root = deviation(d, x)
    factors = [d.op("Div", x, root)] if d.any_of(True, False) else [x, inverse(d, root)]
    y = d.combine("Mul", *factors, *([vector(d)] if parameters else []))
    return d.combine("Add", y, vector(d)) if parameters == 2 else y


def standardized(d: Draft, x: str, average: Callable[[str], str], moments: bool) -> str:
    centre = average(same(d, x))
    centred = difference(d, x, centre)
    variance = average(power(d, x if moments else centred, 2))
    if moments:
        variance = difference(d, variance, d.op("Mul", centre, centre))
    if moments and d.any_of(True, False):
        variance = d.combine("Max", variance, d.number(0))
    # It is large, since a difference of moments has few digits.
    return d.op("Div", centred, d.op("Sqrt", added(d, variance, d.constant(0.5))))


def norm_from_moments(d: Draft) -> str:
    y = standardized(d, d.input(TOKENS), partial(mean, d), moments=True)
    return added(d, d.combine("Mul", y, vector(d)), vector(d))


def norm_with_statistics(d: Draft) -> str:
    x = d.input(TOKENS)
    centre = mean(d, x)
    centred = d.op("Sub", x, centre)
    root = deviation(d, centred)
    scale = d.op("Reciprocal", root)
    d.output(centre)
    d.output(scale)
    return d.op("Div", centred, root) if d.any_of(True, False) else d.op("Mul", centred, scale)


def image_norm(channels: int, axes: list[int], d: Draft) -> str:
    def average(x: str) -> str:
        return d.with_axes("ReduceMean", x, d.unless(axes, [0, *axes], [3]))

    def parameter() -> str:
        return d.weight(*d.unless(d.any_of([channels, 1, 1], [1, channels, 1, 1]), [1] * 5))

    d.opset = max(d.opset, 14)
    y = standardized(d, d.input(["B", channels, "H", "W"]), average, d.any_of(True, False))
    count = d.any_of(0, 1, 2)
    y = d.combine("Mul", y, parameter()) if count else y
    return added(d, y, parameter()) if count == 2 else y


def short_channel_norm(d: Draft) -> str:
    """Few enough nodes to come through whole when each may take a flaw."""
    x = d.input(["B", 16, "S"])
    x = d.op("Sub", x, d.with_axes("ReduceMean", x, [1]))
    variance = d.with_axes("ReduceMean", d.op("Mul", x, x), [1])
    return d.op("Div", x, d.op("Sqrt", d.op("Add", variance, d.constant(0.01))))


def batch_form(d: Draft) -> str:
    d.opset = d.any_of(13, 17)
    x = d.input([2, 3, WIDTH])
    count = d.unless(6, 3, 12)
    rows = d.op("Reshape", x, d.ints([1, count, -1, 1]))
    centre = d.op("ReduceMean", same(d, rows), axes=[0, 2, 3])
    squares = power(d, d.op("Sub", rows, centre), 2)
    variance = d.op("ReduceMean", squares, axes=[0, 2, 3], keepdims=0)
    fills = [d.constant([d.unless(fill, 2)] * count) for fill in (1, 0)]
    centre = d.with_axes("Squeeze", centre, [0, 2, 3])
    y = d.op("BatchNormalization", rows, *fills, centre, variance, epsilon=0.01)
    y = d.op("Reshape", y, d.ints(d.unless([2, 3, WIDTH], [6, WIDTH])))
    return added(d, d.combine("Mul", y, vector(d)), vector(d))


def keras_norm(d: Draft) -> str:
    x = d.input(TOKENS)
    centre = mean(d, x)
    scale = d.combine("Mul", inverse(d, deviation(d, d.op("Sub", x, centre))), vector(d))
    shift = d.op(d.unless("Sub", "Add"), vector(d), d.combine("Mul", centre, scale))
    return d.combine("Add", d.combine("Mul", same(d, x), scale), shift)


def skip_norm(op_type: str, d: Draft) -> str:
    d.opset = 23 if op_type == "RMSNormalization" else 17
    x = d.input(d.unless(TOKENS, [1, *TOKENS], ["B", 1, WIDTH]))
    fitting: Dims = d.any_of(TOKENS, TOKENS[1:], [1, *TOKENS[1:]])
    skip = d.input(d.unless(fitting, ("B", 1, WIDTH), (1, 1, WIDTH), ("B", "S", 1)))
    total = d.combine(d.unless("Add", "Sub"), x, skip)
    if d.any_of(True, False):
        d.output(total)
    count = d.any_of(1, 2) if op_type == "LayerNormalization" else 1
    parameters = [d.weight(d.unless(WIDTH, 1)) for _ in range(count)]
    axis = d.unless(d.any_of(-1, 2), 1)
    return d.op(op_type, total, *parameters, axis=axis, epsilon=d.any_of(1e-5, 0.5))


def biased(d: Draft, dims: Dims = TOKENS) -> str:
    x = d.input(d.unless(dims, [*dims[:-1], 1]))
    return d.combine(d.unless("Add", "Sub"), x, d.weight(*d.unless([WIDTH], [1, 1, WIDTH])))


def bias_skip_norm(slot: int, op_type: str, d: Draft) -> str:
    operands = [d.input(TOKENS), d.input(TOKENS)]
    operands[slot] = biased(d, d.any_of(TOKENS, TOKENS[slot:]))
    operands[1 - slot] = d.unless(operands[1 - slot], operands[slot])
    most = 2 if op_type == "ms.SkipLayerNormalization" else 1
    count = d.unless(d.any_of(1, most), most + 1)
    return d.op(op_type, *operands, *[d.weight(WIDTH) for _ in range(count)], epsilon=0.01)


def embedding_norm(tables: int, d: Draft) -> str:
    d.opset = 17
    rows = []
    for _ in range(tables):
        ids = d.input(d.unless(["B", "S"], ["B", 1], ["S"]), np.int32)
        ids = d.op("Neg", ids) if d.unless(False, True) else ids
        rows.append(d.op("Gather", d.weight(4, d.unless(WIDTH, 1)), ids))
    total = d.combine("Add", *rows)
    return d.op(NORM, total, d.weight(WIDTH), d.weight(WIDTH), axis=d.unless(-1, 1), epsilon=0.01)


FORMULAS = {
    **{f"layer_norm_{n}": Formula("layer_norm", partial(norm, True, n), NORM) for n in range(3)},
    "norm_from_moments": Formula("layer_norm", norm_from_moments, NORM),
    "norm_with_statistics": Formula("layer_norm", norm_with_statistics, NORM),
    "batch_form": Formula("layer_norm", batch_form, NORM),
    "instance_norm": Formula(
        "instance_norm",
        partial(image_norm, 4, [2, 3]),
        "Shape Mul Max Reshape InstanceNormalization Reshape",
    ),
    "channel_norm": Formula(
        "channel_norm", partial(image_norm, 16, [1]), f"Transpose {NORM} Transpose"
    ),
    "short_channel_norm": Formula(
        "channel_norm", short_channel_norm, f"Transpose {NORM} Transpose"
    ),
    "keras_norm": Formula("layer_norm", keras_norm, NORM),
    **{f"rms_norm_{n}": Formula("rms_norm", partial(norm, False, n), RMS) for n in range(2)},
    **{
        f"skip_{op}": Formula("skip_layer_norm", partial(skip_norm, op), fused)
        for op, fused in ((NORM, SKIP), (RMS, SKIP_RMS), ("RMSNormalization", SKIP_RMS))
    },
    **{
        f"bias_{op}_{slot}": Formula(
            "bias_skip_layer_norm", partial(bias_skip_norm, slot, f"ms.{op}"), op, runtime=runtime
        )
        for op, runtime in ((SKIP, ""), (SKIP_RMS, "1.20.1"))
        for slot in (0, 1)
    },
    **{
        f"embedding_norm_{n}": Formula(
            "embed_layer_norm", partial(embedding_norm, n), "EmbedLayerNormalization"
        )
        for n in (2, 3)
    },
}
