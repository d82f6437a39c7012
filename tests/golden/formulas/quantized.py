"""Symmetric int8 operators. Scales are powers of two, so that results can be compared exactly."""

from functools import partial

import numpy as np
from onnx import TensorProto

from tests.golden.draft import Dims, Draft
from tests.golden.formulas.formula import Formula
from tests.golden.formulas.parts import TOKENS, WIDTH

LENGTH, HEADS, HEAD_SIZE = 16, 2, 16
HIDDEN = HEADS * HEAD_SIZE


def quantization(d: Draft, op_type: str, x: str, scale: float | list[float], axis: int = -1) -> str:
    """Scales are powers of two, so that no sum is rounded and results can be compared exactly."""
    scales = d.unless(np.array(scale), np.array(scale) * 2, np.resize([0.25, 0.5], WIDTH))
    zero = np.full(scales.shape, d.unless(0, 3))
    dtype = np.int8 if op_type == "QuantizeLinear" else np.float32
    return d.op(op_type, x, d.constant(scales), d.constant(zero, np.int8), axis=axis, dtype=dtype)


def int8_weight(d: Draft) -> str:
    values = [[d.random.randint(-8, 8) for _ in range(WIDTH)] for _ in range(WIDTH)]
    per_column = [d.any_of(0.125, 0.25) for _ in range(WIDTH)]
    scale = per_column if d.any_of(True, False) else 0.125
    x = d.constant(values, np.int8)
    if d.any_of(True, False):
        x = d.op("Transpose", quantization(d, "DequantizeLinear", x, scale, d.unless(0, 1)))
        if d.any_of(True, False):
            return x
        x = quantization(d, "QuantizeLinear", x, scale)
    return quantization(d, "DequantizeLinear", x, scale, d.unless(1, 0))


def qordered_matmul(with_bias: bool, with_residual: bool, d: Draft) -> str:
    a = quantization(d, "DequantizeLinear", d.input(TOKENS, np.int8), 0.0625)
    if d.any_of(True, False):
        a = d.op("Reshape", a, d.ints([0, -1, WIDTH]))
    if d.unless(False, True):
        a = d.with_axes("Unsqueeze", a, [0])
    terms = [d.op("MatMul", a, int8_weight(d))]
    if with_bias:
        terms.append(d.constant(np.arange(d.unless(WIDTH, 1)) - 2))
    if with_residual:
        dims: Dims = d.unless(d.any_of(TOKENS, [1, *TOKENS[1:]]), ["B", 1, WIDTH], [1, *TOKENS])
        terms.append(quantization(d, "DequantizeLinear", d.input(dims, np.int8), 0.125))
    return quantization(d, "QuantizeLinear", d.combine(d.unless("Add", "Sub"), *terms), 0.5)


def activation(d: Draft, dims: Dims) -> str:
    return quantization(d, "DequantizeLinear", d.input(dims, np.int8), 0.03125)


def gelu(d: Draft) -> str:
    x = activation(d, TOKENS)
    if d.any_of(True, False):
        x = d.op("Transpose", x, perm=[1, 0, 2])
    erf_form = "Gelu" if d.opset >= 20 else "ms.Gelu"
    return quantization(d, "QuantizeLinear", d.op(d.unless(erf_form, "ms.FastGelu"), x), 0.0625)


def layer_norm(d: Draft) -> str:
    x = activation(d, d.unless(TOKENS, TOKENS[1:], [1, *TOKENS]))
    parameters = [d.weight(WIDTH) for _ in range(d.any_of(1, 2))]
    epsilon = d.any_of(1e-5, 0.5)
    y = d.op("LayerNormalization", x, *parameters, axis=d.unless(-1, -2), epsilon=epsilon)
    return quantization(d, "QuantizeLinear", y, 0.03125)


def rounded(d: Draft, x: str, scale: float) -> str:
    """Its flaws: no rounding, a zero point, and a DQ with another scale."""
    if d.unless(False, True):
        return x
    zero = d.constant(d.unless(0, 3), np.int8)
    stored = d.op("QuantizeLinear", x, d.constant(scale), zero, dtype=np.int8)
    scale = d.unless(scale, 2 * scale)
    return d.op("DequantizeLinear", stored, d.constant(scale), zero, dtype=np.float32)


def linear(d: Draft, x: str, columns: int, is_gemm: bool) -> str:
    values = np.array([[d.random.randint(-8, 8) for _ in range(columns)] for _ in range(WIDTH)])
    scale = d.constant(d.any_of(0.03125, [d.any_of(0.03125, 0.015625) for _ in range(columns)]))
    is_transposed = is_gemm and d.any_of(True, False)
    stored = d.constant(values.T if is_transposed else values, np.int8)
    weight = d.op("DequantizeLinear", stored, scale, axis=int(not is_transposed), dtype=np.float32)
    eighths = np.array([d.random.randint(-8, 8) for _ in range(columns)])
    if is_gemm:
        stored = d.constant(eighths, np.int32)
        bias = d.op("DequantizeLinear", stored, d.constant(0.125), dtype=np.float32)
        y = d.op("Gemm", x, weight, bias, transB=int(is_transposed), alpha=d.unless(1.0, 2.0))
        return d.op("Reshape", y, d.ints([-1, LENGTH, columns]))
    y = d.op("MatMul", x, weight)
    if d.unless(False, True):
        y = rounded(d, y, 0.25)
    return d.combine("Add", y, d.constant(eighths / 8)) if d.any_of(True, True, False) else y


def projections(d: Draft, packing: str) -> list[str]:
    """Each as [batch, length, heads, size]."""
    x = activation(d, ["B", LENGTH, WIDTH])
    is_gemm = d.any_of(True, False)
    if is_gemm:
        x = d.op("Reshape", x, d.ints([-1, WIDTH]))
    by_head = d.ints([0, 0, HEADS, -1])
    if packing == "apart":
        return [d.op("Reshape", linear(d, x, HIDDEN, is_gemm), by_head) for _ in range(3)]
    packed = linear(d, x, 3 * HIDDEN, is_gemm)
    size = HIDDEN
    if packing == "interleaved":
        packed, size = d.op("Reshape", packed, by_head), HEAD_SIZE
    bounds = [(d.ints([i * size]), d.ints([(i + 1) * size])) for i in range(3)]
    parts = [d.op("Slice", packed, *each, d.ints([-1])) for each in bounds]
    return [d.op("Reshape", part, by_head) for part in parts]


def operand(d: Draft, x: str, order: list[int], factor: float) -> str:
    """It is rounded before the Transpose, after it, or both."""
    before, after = d.any_of((True, False), (False, True), (True, True))
    x = d.op("Transpose", rounded(d, x, 0.0625) if before else x, perm=order)
    if factor != 1:
        x = d.combine("Mul", x, d.constant(factor))
    return rounded(d, x, 0.0625 * factor) if after else x


def masked(d: Draft, scores: str) -> str:
    kind = d.any_of("none", "fill", "add")
    if kind == "none":
        return scores
    ids = d.input(["B", LENGTH], np.int64)
    seen = d.op("Cast", ids, to=TensorProto.BOOL, dtype=bool)
    seen = d.with_axes("Unsqueeze", seen, d.unless([1, 2], [1, 3]))
    low = d.constant(-1e9)
    if kind == "fill":
        return d.op("Where", seen, scores, low, dtype=np.float32)
    bias = d.op("Where", seen, d.constant(d.unless(0, 1)), low, dtype=np.float32)
    return d.combine("Add", scores, bias)


def attention(packing: str, d: Draft) -> str:
    q, k, v = projections(d, packing)
    q = operand(d, q, [0, 2, 1, 3], d.any_of(1, 0.5))
    k = operand(d, k, [0, 2, 3, 1], d.any_of(1, 0.5))
    v = operand(d, v, [0, 2, 1, 3], 1)
    scores = d.op("Div", rounded(d, d.op("MatMul", q, k), 0.25), d.constant(d.any_of(2, 4)))
    weights = d.op("Softmax", masked(d, scores), axis=d.unless(-1, 2))
    y = d.op("MatMul", rounded(d, weights, 2**-7), v)
    if d.any_of(True, False):
        y = rounded(d, y, 0.03125)
    y = d.op("Reshape", d.op("Transpose", y, perm=[0, 2, 1, 3]), d.ints([0, 0, HIDDEN]))
    scale = d.constant(d.unless(0.03125, 0.0625))
    return d.op("QuantizeLinear", y, scale, d.constant(0, np.int8), dtype=np.int8)


# What computes the key mask, and an idle pair of Reshapes around flattened rows.
AROUND_ATTENTION = (
    "Cast? Cast? Unsqueeze? Squeeze? Where? Equal? Expand? Shape? Gather? Slice? Concat? "
    + "Reshape? " * 2
)

FORMULAS: dict[str, Formula] = {
    **{
        f"qordered_matmul{'_bias' * bias}{'_residual' * residual}": Formula(
            "qordered_matmul",
            partial(qordered_matmul, bias, residual),
            "Reshape? QOrderedMatMul",
            "cuda",
        )
        for bias in (False, True)
        for residual in (False, True)
    },
    "qordered_gelu": Formula("qordered_gelu", gelu, "Transpose? QOrderedGelu", "cuda"),
    "qordered_layer_norm": Formula(
        "qordered_layer_norm", layer_norm, "QOrderedLayerNormalization", "cuda"
    ),
    **{
        f"qordered_attention_{packing}": Formula(
            "qordered_attention",
            partial(attention, packing),
            AROUND_ATTENTION + "QOrderedAttention",
            "cuda",
        )
        for packing in ("apart", "packed", "interleaved")
    },
}
