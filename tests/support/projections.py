"""Attention blocks whose weights are stored as MatMul reads them, or as [out, in]."""

from collections.abc import Callable

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from tests.support.models import parse

HEAD_SIZE = 64


def block_text(layer: int, transposed: bool) -> str:
    orders = {"q": "0,2,1,3", "k": "0,2,3,1", "v": "0,2,1,3"}
    lines = []
    for part, order in orders.items():
        weight = f"w{part}@"
        if transposed:
            lines.append(f"t{part}@ = Transpose<perm = [1,0]>({weight})")
            weight = f"t{part}@"
        lines += [
            f"p{part}@ = MatMul(x@, {weight})",
            f"r{part}@ = Reshape(p{part}@, split)",
            f"{part}@ = Transpose<perm = [{order}]>(r{part}@)",
        ]
    lines += [
        "s@ = MatMul(q@, k@)",
        "d@ = Div(s@, root)",
        "a@ = Softmax<axis = -1>(d@)",
        "c@ = MatMul(a@, v@)",
        "m@ = Transpose<perm = [0,2,1,3]>(c@)",
        f"x{layer + 1} = Reshape(m@, joined)",
    ]
    return "\n".join(lines).replace("@", str(layer))


def blocks(
    width: int, transposed: bool, layers: int, weight: Callable[[str], TensorProto]
) -> onnx.ModelProto:
    model = parse(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        g (float[B,S,{width}] x0) => (float[B,S,{width}] x{layers})
        <int64[4] split = {{0,0,{width // HEAD_SIZE},{HEAD_SIZE}}},
         int64[3] joined = {{0,0,{width}}}, float root = {{{HEAD_SIZE**0.5}}}>
        {{ {" ".join(block_text(layer, transposed) for layer in range(layers))} }}""")
    model.graph.initializer.extend(weight(f"w{p}{n}") for n in range(layers) for p in "qkv")
    return model


def one_block(width: int, transposed: bool) -> onnx.ModelProto:
    """Both forms compute the same."""
    random = np.random.default_rng(0)

    def weight(name: str) -> TensorProto:
        values = random.standard_normal((width, width), np.float32) * np.float32(width**-0.5)
        return numpy_helper.from_array(values.T if transposed else values, name)

    return blocks(width, transposed, 1, weight)
