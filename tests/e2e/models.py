"""Small models whose fusions are known."""

import itertools
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from tests.support.models import parse


def gelu_model(half: float = 0.5, width: int = 8) -> onnx.ModelProto:
    """Two products and a GELU, which is a near miss unless `half` is 0.5."""
    model = parse(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        g (float[B,{width}] x) => (float[B,{width}] y)
        <float half = {{{half}}}, float one = {{1.0}}, float root2 = {{1.4142135}}> {{
          p = MatMul(x, first)
          q = MatMul(p, second)
          h = Mul(half, q)
          d = Div(q, root2)
          e = Erf(d)
          s = Add(one, e)
          y = Mul(s, h)
        }}""")
    random = np.random.default_rng(0)
    for name in ("first", "second"):
        weight = random.normal(0, width**-0.5, (width, width)).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(weight, name))
    return model


def long_chain(length: int) -> bytes:
    """gelu_model() and then many nodes, which keep a worker busy."""
    model = gelu_model()
    names = ["y", *(f"v{i}" for i in range(length))]
    for source, result in itertools.pairwise(names):
        model.graph.node.add(op_type="Sin", input=[source], output=[result])
    model.graph.output[0].name = names[-1]
    return model.SerializeToString()


def near_misses(count: int, name_length: int, prefix: str = "") -> bytes:
    """So many GELUs in a row that are declined, each at a node with a long name."""
    model = gelu_model(half=0.6)
    block = list(model.graph.node)[2:]
    del model.graph.node[2:]
    last = "q"
    for index in range(count):
        names = {"q": last} | {name: f"{name}{index}" for name in "hdesy"}
        for node in block:
            inputs = [names.get(name, name) for name in node.input]
            model.graph.node.add(op_type=node.op_type, input=inputs, output=[names[node.output[0]]])
        model.graph.node[-1].name = f"{prefix}{index}".ljust(name_length, "n")
        last = names["y"]
    model.graph.output[0].name = last
    return model.SerializeToString()


def with_external_data(first: str, second: str) -> tuple[bytes, dict[str, bytes]]:
    """gelu_model() with its weights at two locations, and the content of each."""
    model = gelu_model()
    files = {}
    for tensor, location in zip(model.graph.initializer[-2:], (first, second), strict=True):
        files[location] = tensor.raw_data
        tensor.ClearField("raw_data")
        tensor.data_location = onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value=location)
    return model.SerializeToString(), files


def weights_of(model: bytes) -> dict[str, bytes]:
    tensors = onnx.load_from_string(model).graph.initializer
    return {t.name: t.raw_data for t in tensors if t.name in ("first", "second")}


def op_types(model: bytes | Path) -> list[str]:
    data = model.read_bytes() if isinstance(model, Path) else model
    return [node.op_type for node in onnx.load_from_string(data).graph.node]


GELU = gelu_model().SerializeToString()
FUSED_OPS = ["MatMul", "MatMul", "Gelu"]
