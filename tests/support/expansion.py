"""Expand operators that have no CPU kernel into ones that do, so that a model can be run.

The expansions and their checks follow a reading of ONNX Runtime's GPU kernels, not a run of them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from tests.support.models import copy_of, nodes

MICROSOFT = "com.microsoft"
Constants = dict[str, NDArray[Any]]


class ContractError(Exception):
    """The real kernel would refuse the node."""


class Expansion:
    """The nodes that stand in for one node. The last gives its result."""

    def __init__(self, node: onnx.NodeProto, constants: Constants) -> None:
        self.node = node
        self.constants = constants
        self.attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        self.nodes: list[onnx.NodeProto] = []

    def inputs(self, count: int) -> list[str]:
        self.require(len(self.node.input) <= count, f"it takes at most {count} inputs")
        return [*self.node.input, *[""] * count][:count]

    def op(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        name = f"{self.node.output[0]}/expanded{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [name], **attributes))
        return name

    def constant(self, value: Any, dtype: type = np.int64) -> str:
        return self.op("Constant", value=numpy_helper.from_array(np.asarray(value, dtype)))

    def rank(self, name: str) -> str:
        return self.op("Size", self.op("Shape", name))

    def dim(self, name: str, axis: int) -> str:
        return self.op("Gather", self.op("Shape", name), self.constant(axis))

    def require(self, condition: bool, rule: str) -> None:
        if not condition:
            raise ContractError(f"{self.node.op_type}: {rule}")

    def require_at_run(self, condition: str, rule: str) -> None:
        """Shapes are known only in a run, which then fails at a node named after the rule."""
        index = self.op("Cast", self.op("Not", condition), to=TensorProto.INT64)
        check = self.op("Gather", self.constant([0]), index)
        self.nodes[-1].name = f"{check}: {rule}"

    def require_equal(self, found: str, wanted: str | int, rule: str) -> None:
        wanted = self.constant(wanted) if isinstance(wanted, int) else wanted
        self.require_at_run(self.op("Equal", found, wanted), rule)

    def require_constant(self, name: str, dtype: type, role: str) -> NDArray[Any]:
        self.require(name in self.constants, f"{role} must be a constant")
        self.require(self.constants[name].dtype == dtype, f"{role} must be {dtype.__name__}")
        return self.constants[name]


def expand(model: onnx.ModelProto) -> onnx.ModelProto:
    copy = copy_of(model)
    _expand_graph(copy.graph, {}, copy.ir_version)
    return copy


def _expand_graph(graph: onnx.GraphProto, outer: Constants, ir_version: int) -> None:
    if not any(_needs_expansion(node) for node in nodes(graph)):
        return
    constants = outer | _constants(graph, ir_version)
    expanded: list[onnx.NodeProto] = []
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _expand_graph(attribute.g, constants, ir_version)
        expanded += _expand_node(node, constants) if _needs_expansion(node) else [node]
    graph.ClearField("node")
    graph.node.extend(expanded)


def _needs_expansion(node: onnx.NodeProto) -> bool:
    return node.domain == MICROSOFT and node.op_type in EXPANSIONS


def _expand_node(node: onnx.NodeProto, constants: Constants) -> list[onnx.NodeProto]:
    expansion = Expansion(node, constants)
    EXPANSIONS[node.op_type](expansion)
    expansion.nodes[-1].output[0] = node.output[0]
    return expansion.nodes


def _constants(graph: onnx.GraphProto, ir_version: int) -> Constants:
    overridable = {value.name for value in graph.input if ir_version >= 4}
    tensors = {each.name: each for each in graph.initializer if each.name not in overridable}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            tensors[node.output[0]] = node.attribute[0].t
        elif node.op_type == "Constant" and node.attribute[0].name.startswith("value_float"):
            value = np.array(helper.get_attribute_value(node.attribute[0]), np.float32)
            tensors[node.output[0]] = numpy_helper.from_array(value)
    return {name: numpy_helper.to_array(tensor) for name, tensor in tensors.items()}


def _gemm_fast_gelu(e: Expansion) -> None:
    x, weight, bias = e.inputs(3)
    e.require_at_run(e.op("Not", e.op("Equal", e.rank(x), e.constant(1))), "X must not be a vector")
    e.require_equal(e.rank(weight), 2, "W must be a matrix")
    # The CPU's FastGelu has the same demands on the bias.
    e.op("FastGelu", e.op("MatMul", x, weight), *filter(None, [bias]), domain=MICROSOFT)


def _group_norm(e: Expansion) -> None:
    """No pass writes it, but insert_transpose needs one in the model. float32 only."""
    x, gamma, beta = e.inputs(3)
    e.require(e.attributes.get("channels_last", 1) == 1, "channels must be last")
    groups = e.attributes["groups"]
    image = e.op("Transpose", x, perm=[0, 3, 1, 2])
    unit = e.op(
        "InstanceNormalization",
        e.op("Reshape", image, e.constant([0, groups, -1])),
        e.constant(np.ones(groups), np.float32),
        e.constant(np.zeros(groups), np.float32),
        epsilon=e.attributes.get("epsilon", 1e-5),
    )
    unit = e.op("Transpose", e.op("Reshape", unit, e.op("Shape", image)), perm=[0, 2, 3, 1])
    y = e.op("Add", e.op("Mul", unit, gamma), beta)
    if e.attributes["activation"]:
        e.op("Mul", y, e.op("Sigmoid", y))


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


EXPANSIONS: dict[str, Callable[[Expansion], None]] = {
    "GemmFastGelu": _gemm_fast_gelu,
    "GroupNorm": _group_norm,
    "QOrderedMatMul": _qordered_matmul,
}
