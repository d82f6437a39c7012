"""The QOrdered operators."""

from collections.abc import Callable

import numpy as np
from onnx import TensorProto

from tests.support.expansion.base import MICROSOFT, Expansion


def _qordered_matmul(e: Expansion) -> None:
    a, scale_a, b, scale_b, scale_y, bias, c, scale_c = e.inputs(8)
    orders = [e.attributes.get(f"order_{name}") for name in "ABY"]
    e.require(orders == [1, 0, 1], "only B is column-major")
    _require_rank_2_or_3(e, a, "A")
    y = e.op("MatMul", _dequantize(e, a, scale_a, "A"), _column_major_weight(e, b, scale_b))
    if bias:
        e.require_constant(bias, np.float32, "bias")
        e.require(e.constants[bias].shape == e.constants[b].shape[1:], "bias must be per column")
        y = e.op("Add", y, bias)
    if c:
        y = _add_residual(e, y, _dequantize(e, c, scale_c, "C"))
    _quantize(e, y, scale_y, "Y")


def _require_rank_2_or_3(e: Expansion, name: str, role: str) -> None:
    ranks = (e.op("Equal", e.rank(name), e.constant(rank)) for rank in (2, 3))
    e.require_at_run(e.op("Or", *ranks), f"{role} must have rank 2 or 3")


def _require_tensor_scale(e: Expansion, name: str, role: str) -> None:
    scale = e.require_constant(name, np.float32, f"scale_{role}")
    e.require(scale.ndim == 0 and bool(scale > 0), f"scale_{role} must be positive and of rank 0")


def _dequantize(e: Expansion, name: str, scale: str, role: str) -> str:
    """With this zero point the model loads only if the data is int8."""
    _require_tensor_scale(e, scale, role)
    return e.op("DequantizeLinear", name, scale, e.constant(0, np.int8))


def _column_major_weight(e: Expansion, name: str, scale_name: str) -> str:
    weight = e.require_constant(name, np.int8, "B")
    scale = e.require_constant(scale_name, np.float32, "scale_B")
    e.require(weight.ndim == 2, "B must be a matrix")
    e.require(scale.shape in ((), weight.shape[1:]), "scale_B must be a scalar or per column")
    return e.constant(weight.reshape(weight.shape[::-1]).T * scale, np.float32)


def _add_residual(e: Expansion, y: str, residual: str) -> str:
    _require_rank_2_or_3(e, residual, "C")
    for axis in (-2, -1):
        e.require_equal(e.dim(residual, axis), e.dim(y, axis), "C must have Y's rows and columns")
    total = e.op("Add", y, residual)
    for measure in (e.rank, lambda name: e.op("Size", name)):
        e.require_equal(measure(total), measure(y), "C must have Y's batch or 1")
    return total


def _quantize(e: Expansion, name: str, scale: str, role: str) -> str:
    _require_tensor_scale(e, scale, role)
    return e.op("QuantizeLinear", name, scale, e.constant(0, np.int8))


def _round(e: Expansion, name: str, scale: str, role: str) -> str:
    return _dequantize(e, _quantize(e, name, scale, role), scale, role)


def _require_multiple(e: Expansion, dim: str, step: int, role: str) -> None:
    e.require_equal(e.op("Mod", dim, e.constant(step)), 0, f"{role} must divide by {step}")


def _qordered_gelu(e: Expansion) -> None:
    x, scale_x, scale_y = e.inputs(3)
    e.require(e.attributes.get("order_X") == e.attributes.get("order_Y"), "orders must be equal")
    _quantize(e, e.op("Gelu", _dequantize(e, x, scale_x, "X"), domain=MICROSOFT), scale_y, "Y")


def _qordered_layer_norm(e: Expansion) -> None:
    x, scale_x, gain, bias, scale_y = e.inputs(5)
    orders = [e.attributes.get(f"order_{name}", 1) for name in "XY"]
    e.require(orders == [1, 1], "X and Y must be row-major")
    e.require(e.attributes.get("axis", -1) in (-1, 2), "the axis must be the last")
    e.require_equal(e.rank(x), 3, "X must have rank 3")
    _require_multiple(e, e.dim(x, -1), 4, "the width")
    parameters = list(filter(None, [gain, bias]))
    for name in parameters:
        e.require_equal(e.op("Size", name), e.dim(x, -1), "scale and B must have X's width")
    real = _dequantize(e, x, scale_x, "X")
    y = e.op("LayerNormalization", real, *parameters, epsilon=e.attributes.get("epsilon", 1e-5))
    _quantize(e, y, scale_y, "Y")


def _qordered_attention(e: Expansion) -> None:
    x, scale_x, *operands, scale_scores, scale_weights, scale_y, mask, past, bias = e.inputs(20)
    e.require(not past and not bias, "past and attention_bias are ignored")
    head_size = _head_size(e)
    _require_input_and_mask(e, x, mask)
    real = _dequantize(e, x, scale_x, "input")
    q, k, v = (_project(e, real, head_size, *operands[i::3]) for i in range(3))
    scores = e.op("MatMul", q, e.op("Transpose", k, perm=[0, 1, 3, 2]))
    scores = _round(e, scores, scale_scores, "QKT_gemm")
    scores = e.op("Div", scores, e.constant(np.sqrt(head_size), np.float32))
    seen = e.op("Reshape", e.op("Cast", mask, to=TensorProto.BOOL), e.constant([0, 1, 1, -1]))
    scores = e.op("Where", seen, scores, e.constant(-np.inf, np.float32))
    weights = _round(e, e.op("Softmax", scores, axis=3), scale_weights, "QKT_softmax")
    y = e.op("Transpose", e.op("MatMul", weights, v), perm=[0, 2, 1, 3])
    _quantize(e, e.op("Reshape", y, e.constant([0, 0, -1])), scale_y, "values_gemm")


def _head_size(e: Expansion) -> int:
    orders = [e.attributes.get(f"order_{name}") for name in ("input", "weight", "output")]
    e.require(orders == [1, 0, 1], "only the weights are column-major")
    e.require(not e.attributes.get("unidirectional"), "unidirectional is ignored")
    widths, heads = e.attributes.get("qkv_hidden_sizes", []), e.attributes["num_heads"]
    e.require(len(widths) == 3 and len(set(widths)) == 1, "it needs three equal hidden sizes")
    e.require(widths[0] % (16 * heads) == 0, "the head size must divide by 16")
    return int(widths[0] // heads)


def _require_input_and_mask(e: Expansion, x: str, mask: str) -> None:
    e.require_equal(e.rank(x), 3, "the input must have rank 3")
    _require_multiple(e, e.dim(x, 1), 16, "the length")
    e.require_at_run(e.op("Less", e.dim(x, 1), e.constant(2049)), "the length is at most 2048")
    e.require(bool(mask), "the mask is always read")
    # The sum loads only if the mask is int32.
    e.require_equal(e.rank(e.op("Add", mask, e.constant(0, np.int32))), 2, "the mask is a matrix")
    for axis in (0, 1):
        e.require_equal(e.dim(mask, axis), e.dim(x, axis), "the mask must be [batch, length]")


def _project(
    e: Expansion, x: str, head_size: int, scale: str, weight: str, weight_scale: str, bias: str
) -> str:
    """As [batch, heads, length, head_size]."""
    product = e.op("MatMul", x, _column_major_weight(e, weight, weight_scale))
    columns = (e.attributes["qkv_hidden_sizes"][0],)
    e.require(e.constants[weight].shape[1:] == columns, "a weight must have the hidden size")
    e.require(e.require_constant(bias, np.float32, "bias").shape == columns, "bias is per column")
    rounded = _round(e, e.op("Add", product, bias), scale, "gemm")
    heads = e.op("Reshape", rounded, e.constant([0, 0, -1, head_size]))
    return e.op("Transpose", heads, perm=[0, 2, 1, 3])


EXPANSIONS: dict[str, Callable[[Expansion], None]] = {
    "QOrderedAttention": _qordered_attention,
    "QOrderedGelu": _qordered_gelu,
    "QOrderedLayerNormalization": _qordered_layer_norm,
    "QOrderedMatMul": _qordered_matmul,
}
