"""Write sample.onnx: a small transformer encoder with random weights, in which nothing is fused."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser

LAYERS = 2
VOCABULARY = 64
HEADS = 2
HEAD_SIZE = 16
WIDTH = HEADS * HEAD_SIZE
HIDDEN = 64

START = f"""
<ir_version: 7, opset_import: ["" : 14], producer_name: "onnxfuse examples">
encoder (int64[batch, sequence] input_ids, int64[batch, sequence] attention_mask)
  => (float[batch, sequence, {WIDTH}] last_hidden_state)
<float half = {{0.5}}, float one = {{1.0}}, float two = {{2.0}}, float root2 = {{1.4142135}},
 float epsilon = {{1e-5}}, float lowest = {{-10000.0}}, float root_size = {{{HEAD_SIZE**0.5}}},
 int64[2] axes12 = {{1, 2}},
 int64[4] split = {{0, 0, {HEADS}, {HEAD_SIZE}}}, int64[3] joined = {{0, 0, {WIDTH}}}> {{
  embedded = Gather(words, input_ids)
  mask = Cast<to = 1>(attention_mask)
  keys = Unsqueeze(mask, axes12)
  hidden_keys = Sub(one, keys)
  mask_bias = Mul(hidden_keys, lowest)
"""


class Encoder:
    """Each method adds nodes in ONNX's text syntax, and returns the name of their result."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.weights: dict[str, tuple[int, ...]] = {"words": (VOCABULARY, WIDTH)}

    def node(self, name: str, call: str) -> str:
        self.lines.append(f"{name} = {call}")
        return name

    def linear(self, name: str, x: str, inputs: int = WIDTH, outputs: int = WIDTH) -> str:
        self.weights |= {f"{name}_weight": (inputs, outputs), f"{name}_bias": (outputs,)}
        product = self.node(f"{name}_product", f"MatMul({x}, {name}_weight)")
        return self.node(name, f"Add({product}, {name}_bias)")

    def heads(self, name: str, x: str, order: str) -> str:
        split = self.node(f"{name}_split", f"Reshape({self.linear(name, x)}, split)")
        return self.node(f"{name}_heads", f"Transpose<perm = [{order}]>({split})")

    def attention(self, name: str, x: str) -> str:
        q = self.heads(f"{name}_q", x, "0, 2, 1, 3")
        k = self.heads(f"{name}_k", x, "0, 2, 3, 1")
        v = self.heads(f"{name}_v", x, "0, 2, 1, 3")
        y = self.node(f"{name}_scores", f"MatMul({q}, {k})")
        y = self.node(f"{name}_scaled", f"Div({y}, root_size)")
        y = self.node(f"{name}_masked", f"Add({y}, mask_bias)")
        y = self.node(f"{name}_softmax", f"Softmax<axis = -1>({y})")
        y = self.node(f"{name}_mixed", f"MatMul({y}, {v})")
        y = self.node(f"{name}_tokens", f"Transpose<perm = [0, 2, 1, 3]>({y})")
        return self.linear(name, self.node(f"{name}_joined", f"Reshape({y}, joined)"))

    def feed_forward(self, name: str, x: str) -> str:
        up = self.linear(f"{name}_up", x, outputs=HIDDEN)
        y = self.node(f"{name}_argument", f"Div({up}, root2)")
        y = self.node(f"{name}_erf", f"Erf({y})")
        y = self.node(f"{name}_gate", f"Add({y}, one)")
        y = self.node(f"{name}_gated", f"Mul({up}, {y})")
        return self.linear(name, self.node(f"{name}_gelu", f"Mul({y}, half)"), inputs=HIDDEN)

    def residual_norm(self, name: str, x: str, skip: str) -> str:
        self.weights |= {f"{name}_gamma": (WIDTH,), f"{name}_beta": (WIDTH,)}
        x = self.node(f"{name}_sum", f"Add({x}, {skip})")
        y = self.node(f"{name}_mean", f"ReduceMean<axes = [-1]>({x})")
        centered = self.node(f"{name}_centered", f"Sub({x}, {y})")
        y = self.node(f"{name}_squared", f"Pow({centered}, two)")
        y = self.node(f"{name}_variance", f"ReduceMean<axes = [-1]>({y})")
        y = self.node(f"{name}_padded", f"Add({y}, epsilon)")
        y = self.node(f"{name}_deviation", f"Sqrt({y})")
        y = self.node(f"{name}_unit", f"Div({centered}, {y})")
        y = self.node(f"{name}_scaled", f"Mul({y}, {name}_gamma)")
        return self.node(name, f"Add({y}, {name}_beta)")


def sample() -> onnx.ModelProto:
    encoder = Encoder()
    x = "embedded"
    for i in range(LAYERS):
        x = encoder.residual_norm(f"norm{i}", encoder.attention(f"attention{i}", x), x)
        name = "last_hidden_state" if i == LAYERS - 1 else f"layer{i}"
        x = encoder.residual_norm(name, encoder.feed_forward(f"dense{i}", x), x)
    model = parser.parse_model("\n".join([START, *encoder.lines, "}"]))
    random = np.random.default_rng(0)
    for name, shape in encoder.weights.items():
        weight = random.standard_normal(shape, np.float32)
        if name.endswith("_weight"):  # So that a product keeps the size of its input.
            weight /= shape[0] ** 0.5
        model.graph.initializer.append(numpy_helper.from_array(weight, name))
    onnx.checker.check_model(model, full_check=True)
    return model


if __name__ == "__main__":
    onnx.save(sample(), Path(__file__).with_name("sample.onnx"))
