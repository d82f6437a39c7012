"""Takes the rounding of activations out of a dynamically quantized model.

Such a model turns a difference of one float32 step into a whole quantization step, so its outputs
cannot tell a rounding from a fault. Without that rounding they can, at the float32 tolerance.
"""

import onnx
from onnx import helper


def rounds_activations(model: onnx.ModelProto) -> bool:
    return any(node.op_type == "DynamicQuantizeLinear" for node in model.graph.node)


def in_float(node: onnx.NodeProto) -> list[onnx.NodeProto]:
    """The activations pass unrounded, with a scale of 1. The weights keep their integer values."""
    if node.op_type == "DynamicQuantizeLinear":
        return [
            helper.make_node("Identity", [node.input[0]], [node.output[0]]),
            helper.make_node("Constant", [], [node.output[1]], value=one()),
        ]
    if node.op_type != "MatMulInteger":
        return [node]
    activations, weight, _, zero_point = node.input
    stored, zero, centred = (f"{node.output[0]}/{part}" for part in ("stored", "zero", "centred"))
    return [
        helper.make_node("Cast", [weight], [stored], to=onnx.TensorProto.FLOAT),
        helper.make_node("Cast", [zero_point], [zero], to=onnx.TensorProto.FLOAT),
        helper.make_node("Sub", [stored, zero], [centred]),
        helper.make_node("MatMul", [activations, centred], node.output),
    ]


def one() -> onnx.TensorProto:
    return helper.make_tensor("one", onnx.TensorProto.FLOAT, [], [1.0])


def unrounded(model: onnx.ModelProto) -> onnx.ModelProto:
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    del copy.graph.node[:], copy.graph.value_info[:]
    copy.graph.node.extend(new for node in model.graph.node for new in in_float(node))
    return copy
