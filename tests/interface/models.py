"""Small models with several outputs, and inputs for them."""

from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from tests.support.models import parse
from tests.support.program import ROOT

ZOO = ROOT / "tests/models/zoo"
WEIGHTS = {"table": (50, 6), "places": (16, 6), "w": (6, 6), "head": (6, 2)}


def model_of(signature: str, body: str, opset: int = 17) -> onnx.ModelProto:
    """The body may use WEIGHTS."""
    model = parse(f'<ir_version: 8, opset_import: ["" : {opset}]> g {signature} {{ {body} }}')
    read = {name for node in model.graph.node for name in node.input}
    random = np.random.default_rng(0)
    for name, shape in WEIGHTS.items():
        values = random.standard_normal(shape, np.float32)
        if name in read:
            model.graph.initializer.append(numpy_helper.from_array(values, name))
    return model


def encoder(hidden: str = "Identity(full)", pooled: str = "masked") -> onnx.ModelProto:
    """The arguments choose among `full`, `masked` (zeros as padding) and the rest, `dropped`."""
    return model_of(
        """(int64[batch, sequence] ids, int64[batch, sequence] mask)
        => (float[batch, sequence, 6] hidden, float[batch, width] pooled,
            float[batch, 2] logits)""",
        f"""
        zero = Constant<value = int64 {{0}}>()
        one = Constant<value = int64 {{1}}>()
        axis_1 = Constant<value = int64[1] {{1}}>()
        axis_2 = Constant<value = int64[1] {{2}}>()
        shape = Shape(ids)
        length = Gather(shape, one)
        positions = Range(zero, length, one)
        words = Gather(table, ids)
        where = Gather(places, positions)
        embedded = Add(words, where)
        full = MatMul(embedded, w)
        real = Cast<to = 1>(mask)
        weights = Unsqueeze(real, axis_2)
        masked = Mul(full, weights)
        {"dropped = Sub(full, masked)" if "dropped" in hidden else ""}
        hidden = {hidden}
        pooled = ReduceSum<keepdims = 0>({pooled}, axis_1)
        logits = MatMul(pooled, head)""",
    )


def text(batch: int, length: int) -> dict[str, Any]:
    ids = np.random.default_rng(1).integers(0, 50, (batch, length))
    mask = np.ones_like(ids)
    mask[1:, length // 2 :] = 0
    return {"ids": ids, "mask": mask}


def dims(value: onnx.ValueInfoProto) -> list[int | str]:
    return [
        dim.dim_value if dim.HasField("dim_value") else dim.dim_param
        for dim in value.type.tensor_type.shape.dim
    ]
