"""The QOrdered operators."""

from collections.abc import Callable

import numpy as np

from tests.support.expansion.base import Expansion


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
    _require_tensor_scale(e, scale_y, "Y")
    e.op("QuantizeLinear", y, scale_y, e.constant(0, np.int8))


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


EXPANSIONS: dict[str, Callable[[Expansion], None]] = {"QOrderedMatMul": _qordered_matmul}
