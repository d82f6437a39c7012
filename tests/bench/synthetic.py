"""A transformer of any depth with tiny weights, spelled out as the TorchScript exporter does."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

HEADS = 2
WIDTH = 8


class Transformer:
    """Collects nodes and weights. Each method returns the name of its result."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self.layers = 0
        self._random = np.random.default_rng(0)

    def op(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        name = f"/encoder/layer.{self.layers:04}/{op_type}_{len(self.nodes):06}"
        output = f"{name}_output_0"
        self.nodes.append(helper.make_node(op_type, inputs, [output], name, **attributes))
        return output

    def constant(self, value: Any, dtype: type = np.int64) -> str:
        return self.op("Constant", value=numpy_helper.from_array(np.array(value, dtype)))

    def real(self, value: float) -> str:
        return self.constant(value, np.float32)

    def weight(self, *dims: int) -> str:
        name = f"weight.{len(self.weights):06}"
        values = self._random.normal(0, WIDTH**-0.5, dims).astype(np.float32)
        self.weights.append(numpy_helper.from_array(values, name))
        return name

    def linear(self, x: str, rows: int = WIDTH, columns: int = WIDTH) -> str:
        return self.op(
            "Add", self.weight(columns), self.op("MatMul", x, self.weight(rows, columns))
        )

    def norm(self, x: str) -> str:
        centred = self.op("Sub", x, self.op("ReduceMean", x, axes=[-1]))
        variance = self.op("ReduceMean", self.op("Pow", centred, self.real(2)), axes=[-1])
        deviation = self.op("Sqrt", self.op("Add", variance, self.real(1e-5)))
        scaled = self.op("Mul", self.op("Div", centred, deviation), self.weight(WIDTH))
        return self.op("Add", scaled, self.weight(WIDTH))

    def gelu(self, x: str) -> str:
        erf = self.op("Erf", self.op("Div", x, self.real(2**0.5)))
        return self.op("Mul", self.op("Mul", x, self.op("Add", erf, self.real(1))), self.real(0.5))

    def size(self, x: str, axis: int) -> str:
        size = self.op("Gather", self.op("Shape", x), self.constant(axis), axis=0)
        return self.op("Unsqueeze", size, self.constant([0]))

    def view(self, x: str, *last_dims: int) -> str:
        sizes = [self.size(x, 0), self.size(x, 1), *(self.constant([dim]) for dim in last_dims)]
        return self.op("Reshape", x, self.op("Concat", *sizes, axis=0))

    def heads(self, x: str, *order: int) -> str:
        return self.op("Transpose", self.view(self.linear(x), HEADS, WIDTH // HEADS), perm=order)

    def attention(self, x: str, mask: str) -> str:
        scores = self.op("MatMul", self.heads(x, 0, 2, 1, 3), self.heads(x, 0, 2, 3, 1))
        scaled = self.op("Div", scores, self.real((WIDTH // HEADS) ** 0.5))
        shares = self.op("Softmax", self.op("Add", scaled, mask), axis=-1)
        context = self.op("MatMul", shares, self.heads(x, 0, 2, 1, 3))
        return self.linear(self.view(self.op("Transpose", context, perm=[0, 2, 1, 3]), WIDTH))

    def layer(self, x: str, mask: str) -> str:
        self.layers += 1
        x = self.norm(self.op("Add", self.attention(x, mask), x))
        hidden = self.gelu(self.linear(x, columns=2 * WIDTH))
        return self.norm(self.op("Add", self.linear(hidden, rows=2 * WIDTH), x))


def transformer(least_nodes: int) -> onnx.ModelProto:
    """Returns the shallowest model that has so many nodes."""
    built = Transformer()
    x = "x"
    while len(built.nodes) < least_nodes:
        x = built.layer(x, "mask")
    hidden: list[str | int] = ["batch", "sequence", WIDTH]
    inputs = [
        helper.make_tensor_value_info("x", TensorProto.FLOAT, hidden),
        helper.make_tensor_value_info("mask", TensorProto.FLOAT, ["batch", 1, 1, "sequence"]),
    ]
    output = helper.make_tensor_value_info(x, TensorProto.FLOAT, hidden)
    graph = helper.make_graph(built.nodes, "transformer", inputs, [output], built.weights)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 14)])
