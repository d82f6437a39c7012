"""A model of any size for the service's measurements: layers of MatMul and an unfused GELU."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from .feeds import Array

DATA_NAME = "weights.bin"
CONSTANTS = {"half": 0.5, "one": 1.0, "root2": 2**0.5}


def layer_nodes(index: int) -> list[onnx.NodeProto]:
    x, w, p, h, d, e, s = (f"{letter}{index}" for letter in "xwphdes")
    return [
        helper.make_node("MatMul", [x, w], [p]),
        helper.make_node("Mul", ["half", p], [h]),
        helper.make_node("Div", [p, "root2"], [d]),
        helper.make_node("Erf", [d], [e]),
        helper.make_node("Add", ["one", e], [s]),
        helper.make_node("Mul", [s, h], [f"x{index + 1}"]),
    ]


def without_weights(layers: int, width: int) -> onnx.ModelProto:
    first, last = (
        helper.make_tensor_value_info(f"x{index}", TensorProto.FLOAT, ["batch", width])
        for index in (0, layers)
    )
    nodes = [node for index in range(layers) for node in layer_nodes(index)]
    constants = [numpy_helper.from_array(np.array(v, np.float32), k) for k, v in CONSTANTS.items()]
    graph = helper.make_graph(nodes, "layers", [first], [last], constants)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def random_weight(width: int, seed: int) -> Array:
    """Scaled so that values neither vanish nor overflow from layer to layer."""
    random = np.random.default_rng(seed)
    return random.standard_normal((width, width), np.float32) * np.float32(1.5 / width**0.5)


def in_one_file(layers: int, width: int, seed: int = 0) -> bytes:
    model = without_weights(layers, width)
    weight = random_weight(width, seed)
    for index in range(layers):
        model.graph.initializer.append(numpy_helper.from_array(weight, f"w{index}"))
    return bytes(model.SerializeToString())


def save_with_data(folder: Path, layers: int, width: int) -> Path:
    """Each layer's rows are rolled differently, so a weight at a wrong offset shows."""
    model = without_weights(layers, width)
    weight = random_weight(width, 0)
    with (folder / DATA_NAME).open("wb") as data:
        for index in range(layers):
            tensor = model.graph.initializer.add(
                name=f"w{index}", data_type=TensorProto.FLOAT, dims=weight.shape
            )
            tensor.data_location = TensorProto.EXTERNAL
            place = {"location": DATA_NAME, "offset": data.tell(), "length": weight.nbytes}
            for key, value in place.items():
                tensor.external_data.add(key=key, value=str(value))
            data.write(np.roll(weight, index, axis=0).data)
    path = folder / "model.onnx"
    path.write_bytes(model.SerializeToString())
    return path
