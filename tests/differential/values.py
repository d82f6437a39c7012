"""Names and element types of the values in a graph."""

from collections.abc import Iterable, Mapping

import onnx
from onnx import TensorProto, helper

from tests.support.models import graphs, nodes

FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE)
TESTS = "Equal Less Greater LessOrEqual GreaterOrEqual IsNaN IsInf"
FIXED_TYPES = {
    **dict.fromkeys(TESTS.split(), TensorProto.BOOL),
    **dict.fromkeys(("Shape", "Size", "ArgMax", "NonZero"), TensorProto.INT64),
    "DynamicQuantizeLinear": TensorProto.UINT8,
    "MatMulInteger": TensorProto.INT32,
}
# The input whose type the result has, where it is not the first.
TYPE_SOURCES = {"Where": 1, "CastLike": 1, "DequantizeLinear": 1, "QuantizeLinear": -1}


def element_types(graph: onnx.GraphProto, outer: Mapping[str, int] | None = None) -> dict[str, int]:
    """Unlike onnx.shape_inference, it gets past the runtime's own operators."""
    stated = {value.name: value.type.tensor_type.elem_type for value in graph.value_info}
    types = dict(outer or {})
    types |= {value.name: value.type.tensor_type.elem_type for value in graph.input}
    types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
    for node in graph.node:
        types |= zip(node.output, _result_types(node, types), strict=False)
        types |= {name: stated[name] for name in node.output if name in stated}
    return types


def _result_types(node: onnx.NodeProto, types: Mapping[str, int]) -> list[int]:
    for attribute in node.attribute:
        if attribute.name == "to":
            return [attribute.i]
        if attribute.name == "value":
            return [attribute.t.data_type]
        if attribute.name.startswith("value_"):
            return [TensorProto.INT64 if "int" in attribute.name else TensorProto.FLOAT]
        if attribute.HasField("g"):
            results = attribute.g.output[-len(node.output) :]
            return [value.type.tensor_type.elem_type for value in results]
    if node.op_type == "DynamicQuantizeLinear":
        return [TensorProto.UINT8, TensorProto.FLOAT, TensorProto.UINT8]
    source = node.input[TYPE_SOURCES.get(node.op_type, 0)]
    return [FIXED_TYPES.get(node.op_type) or types.get(source, 0)] * len(node.output)


def declared(name: str, element: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, element, None)


def reads(some: Iterable[onnx.NodeProto]) -> list[str]:
    """In order of first use, with what their subgraphs take from outside."""
    names: list[str] = []
    for node in some:
        names += node.input
        for inner in (each.g for each in node.attribute if each.HasField("g")):
            own = defined(inner)
            names += [name for name in reads(inner.node) if name not in own]
    return [name for name in dict.fromkeys(names) if name]


def defined(graph: onnx.GraphProto) -> set[str]:
    names = {value.name for value in graph.input} | {tensor.name for tensor in graph.initializer}
    return names | {name for node in graph.node for name in node.output}


def rename(graph: onnx.GraphProto, new: Mapping[str, str]) -> None:
    for node in nodes(graph):
        for names in (node.input, node.output):
            names[:] = [new.get(name, name) for name in names]
    for each in graphs(graph):
        for value in (*each.input, *each.output, *each.value_info):
            value.name = new.get(value.name, value.name)
        for tensor in each.initializer:
            tensor.name = new.get(tensor.name, tensor.name)


def tensors(graph: onnx.GraphProto) -> dict[str, TensorProto]:
    """Initializers, and the values of Constant and ConstantOfShape nodes."""
    found = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        found.update((node.output[0], each.t) for each in node.attribute if each.name == "value")
    return found


def opset_of(model: onnx.ModelProto) -> int:
    return next(int(each.version) for each in model.opset_import if each.domain == "")
