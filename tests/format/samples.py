"""Models that several of the format tests start from."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tests.format.wire import delimited, model_around
from tests.support.models import parse

ELEMENT_TYPES = [name for name, number in TensorProto.DataType.items() if number]


def model(text: str) -> onnx.ModelProto:
    return parse('<ir_version: 10, opset_import: ["" : 21]>' + text)


def relu() -> onnx.ModelProto:
    return model("g (float[N] x) => (float[N] y) { y = Relu(x) }")


def tensor_of(type_name: str, size: int, *, raw: bool) -> TensorProto:
    """A vector named `w`, stored in raw_data or in the field for its type."""
    data_type = TensorProto.DataType.Value(type_name)
    if type_name == "STRING":
        return helper.make_tensor("w", data_type, [size], np.arange(size).astype(str))
    values = np.random.default_rng(0).integers(-100, 100, size)
    array = values.astype(helper.tensor_dtype_to_np_dtype(data_type))
    if raw:
        return numpy_helper.from_array(array, "w")
    return helper.make_tensor("w", data_type, [size], array)


def holding(tensor: TensorProto, place: str = "initializer") -> onnx.ModelProto:
    """A model whose output is the tensor, kept as an "initializer" or a "constant" node."""
    result = model("g () => () { y = Identity(w) }")
    result.graph.output.append(helper.make_tensor_value_info("y", tensor.data_type, None))
    if place == "initializer":
        result.graph.initializer.append(tensor)
    else:
        result.graph.node.insert(0, helper.make_node("Constant", [], ["w"], value=tensor))
    return result


def nested_sequences(depth: int) -> bytes:
    """The TypeProto of a sequence of sequences, and so on."""
    type_proto: bytes = relu().graph.input[0].type.SerializeToString()
    for _ in range(depth):
        type_proto = delimited(4, delimited(1, type_proto))
    return type_proto


def nested_ifs(depth: int) -> bytes:
    """A model with `depth` levels of subgraphs, past what the protobuf library would nest."""
    graph = _graph("g () => (float[N] y0) { y0 = Relu(x) }")
    for level in range(1, depth + 1):
        inputs = "float[N] x, bool c" if level == depth else ""
        node = model(f"""g () => () {{
            y{level} = If(c) <else_branch = e () => (float[N] z) {{ z = Neg(x) }}> }}""").graph.node
        branch = onnx.AttributeProto(name="then_branch", type=onnx.AttributeProto.GRAPH)
        attribute = branch.SerializeToString() + delimited(6, graph)
        graph = _graph(f"g ({inputs}) => (float[N] y{level}) {{ }}")
        graph += delimited(1, node[0].SerializeToString() + delimited(5, attribute))
    return model_around(graph)


def _graph(text: str) -> bytes:
    return bytes(model(text).graph.SerializeToString())
