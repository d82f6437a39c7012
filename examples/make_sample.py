"""Write sample.onnx: a feed-forward block with its layer norm and GELU spelled out."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser

WIDTH = 8
HIDDEN = 16
BLOCK = f"""
<ir_version: 7, opset_import: ["" : 14], producer_name: "onnxfuse examples">
feed_forward (float[batch, sequence, {WIDTH}] x) => (float[batch, sequence, {WIDTH}] y)
<float two = {{2.0}}, float epsilon = {{1e-5}}, float root2 = {{1.4142135}},
 float one = {{1.0}}, float half = {{0.5}}> {{
  mean = ReduceMean<axes = [-1]>(x)
  centered = Sub(x, mean)
  squared = Pow(centered, two)
  variance = ReduceMean<axes = [-1]>(squared)
  padded = Add(variance, epsilon)
  deviation = Sqrt(padded)
  unit = Div(centered, deviation)
  scaled = Mul(unit, gamma)
  normalized = Add(scaled, beta)

  projected = MatMul(normalized, up)
  hidden = Add(projected, bias)
  argument = Div(hidden, root2)
  erf = Erf(argument)
  gate = Add(erf, one)
  gated = Mul(hidden, gate)
  activated = Mul(gated, half)
  y = MatMul(activated, down)
}}
"""
WEIGHT_SHAPES = {
    "gamma": (WIDTH,),
    "beta": (WIDTH,),
    "up": (WIDTH, HIDDEN),
    "bias": (HIDDEN,),
    "down": (HIDDEN, WIDTH),
}


def sample() -> onnx.ModelProto:
    model = parser.parse_model(BLOCK)
    random = np.random.default_rng(0)
    for name, shape in WEIGHT_SHAPES.items():
        weight = random.standard_normal(shape, np.float32)
        model.graph.initializer.append(numpy_helper.from_array(weight, name))
    onnx.checker.check_model(model, full_check=True)
    return model


if __name__ == "__main__":
    onnx.save(sample(), Path(__file__).with_name("sample.onnx"))
