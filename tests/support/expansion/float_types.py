"""Which float type each value has. ONNX's own inference stops at the runtime's operators."""

import onnx
from onnx import TensorProto

FloatTypes = dict[str, int]
FLOATS = {TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.DOUBLE}
GIVE_NO_FLOATS = {
    *("Shape", "Size", "NonZero", "ArgMax", "ArgMin", "QuantizeLinear", "IsNaN", "IsInf"),
    *("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"),
}


def float_types(graph: onnx.GraphProto, outer: FloatTypes) -> FloatTypes:
    """A result has the type of its first float input, unless the node says otherwise."""
    types = outer | {tensor.name: tensor.data_type for tensor in graph.initializer}
    types |= {value.name: value.type.tensor_type.elem_type for value in graph.input}
    for node in graph.node:
        types |= dict(zip(node.output, _output_types(node, types), strict=False))
    return types


def _output_types(node: onnx.NodeProto, types: FloatTypes) -> list[int]:
    for attribute in node.attribute:
        if attribute.HasField("g"):
            inner = float_types(attribute.g, types)
            return [inner.get(value.name, 0) for value in attribute.g.output][-len(node.output) :]
        if attribute.name == "to":
            return [attribute.i]
        if attribute.HasField("t"):
            return [attribute.t.data_type]
        if attribute.name.startswith("value_float"):
            return [TensorProto.FLOAT]
    sources = node.input[1:] if node.op_type == "CastLike" else node.input
    found = [types[name] for name in sources if name and types.get(name) in FLOATS]
    return [] if node.op_type in GIVE_NO_FLOATS else found[:1] * len(node.output)
