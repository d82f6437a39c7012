"""Small encoders and decoders, around the attention blocks of tests/attention."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import helper

from tests.attention.block import Block
from tests.attention.design import WIDTH, Design
from tests.attention.masks import LONGEST, Lengths
from tests.attention.projections import STEP, Projections
from tests.attention.sketch import Sketch
from tests.rows.heads import Heads
from tests.rows.inputs import MIXED, VOCABULARY

LAYERS = 2
INNER = 20
# Steps between the layers. These keep the tokens apart, though some depend on a token's place.
APART = ("add_places", "add_sequence_bias", "scale_by_mask", "swap_halves")
# These let a padded token reach a real one.
MIXING = (
    "convolve",
    "accumulate",
    "reverse",
    "shift",
    "center_tokens",
    "center_batch",
    "softmax_tokens",
)
# And so do these, in the last attention.
LEAKS = ("mild_fill", "masks_queries", "mask_after_softmax", "no_mask")


@dataclass(frozen=True)
class Body:
    attention: Design
    mask_type: Any = np.int64  # None stands for a mask that is made of the ids.
    norm_first: bool = False
    gated: bool = False
    length_first: bool = False  # Within a layer, values are [sequence, batch, width].
    step: str = ""
    leak: str = ""
    dims: tuple[int | str, int | str] = ("B", "S")


FIXED = MIXED.shape


def build(seed: str, body: Body, heads: Sequence[str]) -> onnx.ModelProto:
    """The head `tokens` exposes the states themselves."""
    s = Sketch(seed, body.attention.opset, body.attention.half)
    writer = Writer(s, body)
    states = writer.states()
    Heads(s, states, WIDTH, "input_ids", writer.token_mask()).write(
        [name for name in heads if name != "tokens"]
    )
    if "tokens" in heads:
        s.named_output("tokens", states, 3)
    for name, value in writer.caches.items():
        s.named_output(name, value, 4)
    return s.model()


class Attention(Block):
    """A block that reads any value, and has a cache of its own."""

    def __init__(self, s: Sketch, design: Design, x: str, layer: int) -> None:
        self.s, self.design, self.projections = s, design, Projections(s, design)
        self.x, self.layer, self.factor = x, layer, design.size**-0.5
        self.outputs = {}
        past = s.dim("past.0.key", 2) if design.cache else 0
        queries = s.dim(x, 1)
        self.n = Lengths(s.dim(x, 0), queries, s.op("Add", s.vector(past), queries), past)

    def result(self) -> str:
        q, k, v = self.projections.heads(self.x, self.factor)
        k = self.repeat(self.append("key", self.between(k)), self.design.size)
        v = self.repeat(self.append("value", v), self.design.value_size)
        scores = self.masked(self.scores(self.between(q), k))
        return self.merge(self.mix(self.probabilities(scores), v))

    def between(self, x: str) -> str:
        if self.design.between == "unit":  # Without an epsilon, so a row of zeros becomes NaN.
            return self.s.op("Div", x, self.s.reduce("ReduceL2", x))
        return super().between(x)

    def append(self, name: str, x: str) -> str:
        if self.design.cache:
            x = self.s.op("Concat", f"past.{self.layer}.{name}", x, axis=2)
            self.outputs[f"present.{self.layer}.{name}"] = x, 4
        return x


class Writer:
    def __init__(self, s: Sketch, body: Body) -> None:
        self.s, self.body, self.design = s, body, body.attention
        self.caches: dict[str, str] = {}
        s.named_input("input_ids", body.dims, np.int64)
        self.declare_mask()
        for layer in range(LAYERS * self.design.cache):
            for name, size in (("key", self.design.size), ("value", self.design.value_size)):
                s.named_input(f"past.{layer}.{name}", ["B", self.design.key_heads, "P", size])

    def declare_mask(self) -> None:
        s, (batch, length) = self.s, self.body.dims
        if self.body.mask_type:
            s.named_input("mask", [batch, "M" if self.is_cut() else length], self.body.mask_type)
            return
        s.types["mask"] = np.dtype(np.bool_)
        is_padding = s.test("Equal", "input_ids", s.ints(0))
        s.graph.node.append(helper.make_node("Not", [is_padding], ["mask"]))

    def is_cut(self) -> bool:
        return self.design.cache or self.design.mask_length == "sliced"

    def token_mask(self) -> str:
        s = self.s
        if not self.is_cut():
            return "mask"
        past = s.dim("past.0.key", 2) if self.design.cache else s.vector(0)
        return s.slice("mask", 1, past, s.op("Add", past, s.dim("input_ids", 1)))

    def states(self) -> str:
        s = self.s
        x = s.op("Gather", s.stored(s.numbers.normal(size=(VOCABULARY, WIDTH))), "input_ids")
        x = self.layer(x, 0, self.design)
        if self.body.step:
            x = getattr(self, self.body.step)(x)
        leak = {"padding": ""} if self.body.leak == "no_mask" else {"flaw": self.body.leak}
        x = self.layer(x, 1, replace(self.design, **leak))  # type: ignore[arg-type]
        return self.norm(x) if self.body.norm_first else x

    def layer(self, x: str, index: int, design: Design) -> str:
        x = self.turned(x)
        attention = Attention(self.s, design, self.turned(self.before(x)), index)
        mixed = self.turned(attention.result())
        x = self.after(x, self.linear(mixed, design.heads * design.value_size, WIDTH))
        self.caches |= {name: value for name, (value, _) in attention.outputs.items()}
        return self.turned(self.after(x, self.feed_forward(self.before(x))))

    def turned(self, x: str) -> str:
        """Cancels against the Transposes of an attention whose layout is `sequence_first`."""
        return self.s.transpose(x, 1, 0, 2) if self.body.length_first else x

    def before(self, x: str) -> str:
        return self.norm(x) if self.body.norm_first else x

    def after(self, x: str, change: str) -> str:
        x = self.s.combine("Add", x, change)
        return x if self.body.norm_first else self.norm(x)

    def norm(self, x: str) -> str:
        s = self.s
        if not self.body.norm_first:
            x = s.op("Sub", x, s.reduce("ReduceMean", x))
        variance = s.reduce("ReduceMean", s.op("Mul", x, x))
        x = s.op("Div", x, s.op("Sqrt", s.op("Add", variance, s.like(x, 1e-3))))
        x = s.op("Mul", x, s.stored(s.numbers.uniform(0.5, 1.5, WIDTH)))
        return x if self.body.norm_first else s.op("Add", x, s.noise(WIDTH))

    def feed_forward(self, x: str) -> str:
        s = self.s
        inner = self.linear(x, WIDTH, INNER)
        if self.body.gated:
            inner = s.combine("Mul", inner, s.op("Sigmoid", inner), self.linear(x, WIDTH, INNER))
        else:
            inner = s.op("Tanh", inner)
        return self.linear(inner, INNER, WIDTH)

    def linear(self, x: str, rows: int, columns: int) -> str:
        s, how = self.s, self.design.projection
        if how == "gemm":
            y = s.op("Gemm", s.reshape(x, -1, rows), s.noise(rows, columns), s.noise(columns))
            return s.reshape(y, s.dim(x, 0), s.dim(x, 1), columns)
        if how == "matmul":
            return s.combine("Add", s.op("MatMul", x, s.noise(rows, columns)), s.noise(columns))
        codes = s.stored(s.numbers.integers(-60, 60, (rows, columns)), np.int8)
        if how == "dynamic":
            return Projections(s, self.design).integer_product(x, codes)
        step, zero = s.constant(8 * STEP), s.constant(128, np.uint8)
        x = s.op("QuantizeLinear", x, step, zero, dtype=np.uint8)
        x = s.op("DequantizeLinear", x, step, zero, dtype=np.float32)
        weight = s.op("DequantizeLinear", codes, s.constant(STEP), dtype=np.float32)
        return s.op("MatMul", x, weight)

    def add_places(self, x: str) -> str:
        s = self.s
        return s.op("Add", x, s.slice(s.noise(LONGEST, WIDTH), 0, 0, s.dim(x, 1)))

    def add_sequence_bias(self, x: str) -> str:
        s = self.s
        return s.op("Add", x, s.slice(s.noise(LONGEST, 1, WIDTH), 0, 0, s.dim(x, 0)))

    def scale_by_mask(self, x: str) -> str:
        s = self.s
        return s.op("Mul", x, s.cast(s.unsqueeze(self.token_mask(), -1), s.real))

    def swap_halves(self, x: str) -> str:
        return self.s.op("Concat", *self.s.split(x, -1, [5, WIDTH - 5])[::-1], axis=-1)

    def convolve(self, x: str) -> str:
        s = self.s
        y = s.op("Conv", s.transpose(x, 0, 2, 1), s.noise(WIDTH, WIDTH, 3), pads=[1, 1])
        return s.transpose(y, 0, 2, 1)

    def accumulate(self, x: str) -> str:
        s = self.s
        sums = s.op("CumSum", s.cast(x, np.float32), s.ints(1), reverse=1)
        return self.norm(s.cast(sums, s.real))

    def reverse(self, x: str) -> str:
        return self.s.slice(x, 1, -1, -(2**62), -1)

    def shift(self, x: str) -> str:
        """A Pad that keeps the shape. Old runtimes leave it unwritten if it cuts off all rows."""
        s = self.s
        longer = s.op("Pad", x, s.ints([0, 0, 0, 0, 1, 0]))
        return s.slice(s.op("Pad", longer, s.ints([0, -1, 0, 0, 1, 0])), 1, 0, -1)

    def center_tokens(self, x: str) -> str:
        return self.s.op("Sub", x, self.s.with_axes("ReduceMean", x, [1]))

    def center_batch(self, x: str) -> str:
        return self.s.op("Sub", x, self.s.with_axes("ReduceMean", x, [0]))

    def softmax_tokens(self, x: str) -> str:
        """Before opset 13 it spans the width too."""
        return self.s.op("Add", x, self.s.op("Softmax", x, axis=1))
