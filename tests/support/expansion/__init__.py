"""Expand operators that have no CPU kernel into ones that do, so that a model can be run.

The expansions and their checks follow a reading of ONNX Runtime's GPU kernels, not a run of them.
"""

from collections.abc import Callable

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tests.support.expansion import diffusion, quantized
from tests.support.expansion.base import MICROSOFT, Constants, ContractError, Expansion
from tests.support.expansion.float_types import FloatTypes, float_types
from tests.support.models import copy_of, nodes

__all__ = ["ContractError", "expand"]


def expand(model: onnx.ModelProto) -> onnx.ModelProto:
    copy = copy_of(model)
    _expand_graph(copy.graph, {}, {}, copy.ir_version)
    return copy


def _expand_graph(
    graph: onnx.GraphProto, outer: Constants, outer_types: FloatTypes, ir_version: int
) -> None:
    if not any(_needs_expansion(node) for node in nodes(graph)):
        return
    constants = outer | _constants(graph, ir_version)
    types = float_types(graph, outer_types)
    expanded: list[onnx.NodeProto] = []
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _expand_graph(attribute.g, constants, types, ir_version)
        expanded += _expand_node(node, constants, types) if _needs_expansion(node) else [node]
    graph.ClearField("node")
    graph.node.extend(expanded)


def _needs_expansion(node: onnx.NodeProto) -> bool:
    return node.domain == MICROSOFT and node.op_type in EXPANSIONS


def _expand_node(
    node: onnx.NodeProto, constants: Constants, types: FloatTypes
) -> list[onnx.NodeProto]:
    expansion = Expansion(node, constants, types)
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


EXPANSIONS: dict[str, Callable[[Expansion], None]] = {
    "GemmFastGelu": _gemm_fast_gelu,
    **diffusion.EXPANSIONS,
    **quantized.EXPANSIONS,
}
