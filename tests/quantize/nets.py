"""Small models with weights that are wide enough to be quantized."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper

from tests.attention.sketch import Sketch
from tests.support.feeds import Feed

WIDTH, INNER, VOCABULARY, HEADS = 96, 160, 800, 4


class Net(Sketch):
    def __init__(self, opset: int = 17, half: bool = False) -> None:
        super().__init__("net", opset, half)
        self.shapes: dict[str, Sequence[int | str]] = {}

    def given(self, name: str, *dims: int | str, dtype: Any = None) -> str:
        self.shapes[name] = dims
        return self.named_input(name, dims, dtype)

    def rows(self, width: int = WIDTH) -> str:
        return self.given("x", "B", "S", width)

    def matrix(self, *dims: int) -> str:
        return self.stored(self.numbers.normal(0, 0.1, dims))

    def linear(self, x: str, inputs: int = WIDTH, outputs: int = WIDTH, bias: bool = False) -> str:
        y = self.op("MatMul", x, self.matrix(inputs, outputs))
        return self.op("Add", y, self.noise(outputs)) if bias else y

    def norm(self, x: str, loud: float = 1) -> str:
        """Two channels are `loud` times as large as the others."""
        gain = self.numbers.uniform(0.5, 1.5, WIDTH)
        gain[[3, 50]] *= loud
        return self.op("LayerNormalization", x, self.stored(gain), self.noise(WIDTH))

    def branch(self, write: Callable[[], str]) -> onnx.GraphProto:
        """The nodes that `write` adds, whose constants stay outside."""
        first = len(self.graph.node)
        result = write()
        body = helper.make_graph(self.graph.node[first:], result, [], [self.declare(result)])
        del self.graph.node[first:]
        return body

    def finish(self, y: str, rank: int = 3) -> "Net":
        self.named_output(f"y{len(self.graph.output)}", y, rank)
        return self

    def feed(self, seed: int = 0, **sizes: int) -> Feed:
        random = np.random.default_rng(seed)
        sizes = {"B": 3, "S": 7} | sizes
        feed: Feed = {}
        for name, dims in self.shapes.items():
            shape = [sizes[dim] if isinstance(dim, str) else dim for dim in dims]
            values: NDArray[Any]
            if name == "attention_mask":
                values = np.arange(shape[1]) < random.integers(1, max(2, shape[1]), (shape[0], 1))
            elif self.types[name].kind == "f":
                values = random.normal(size=shape)
            else:
                values = random.integers(2 if name == "flag" else VOCABULARY, size=shape)
            feed[name] = np.asarray(values, self.types[name])
        return feed


def self_attention(net: Net, x: str, bias: str) -> str:
    def heads(*order: int) -> str:
        return net.transpose(
            net.reshape(net.linear(x, bias=True), 0, 0, HEADS, WIDTH // HEADS), *order
        )

    scores = net.op("MatMul", heads(0, 2, 1, 3), heads(0, 2, 3, 1))
    scores = net.op("Add", net.op("Mul", scores, net.like(x, (WIDTH / HEADS) ** -0.5)), bias)
    mixed = net.op("MatMul", net.op("Softmax", scores, axis=-1), heads(0, 2, 1, 3))
    return net.linear(net.reshape(net.transpose(mixed, 0, 2, 1, 3), 0, 0, WIDTH), bias=True)


def gelu(net: Net, x: str) -> str:
    erf = net.op("Erf", net.op("Div", x, net.like(x, 2**0.5)))
    return net.op("Mul", net.op("Mul", x, net.like(x, 0.5)), net.op("Add", erf, net.like(x, 1)))


def encoder(opset: int = 17, half: bool = False) -> Net:
    """One block with a table and six products, and a masked sum of its tokens."""
    net = Net(opset, half)
    ids = net.given("input_ids", "B", "S", dtype=np.int64)
    mask = net.given("attention_mask", "B", "S", dtype=np.int64)
    x = net.norm(net.op("Gather", net.matrix(VOCABULARY, WIDTH), ids), loud=3)
    seen = net.cast(net.unsqueeze(mask, 1, 2), np.bool_)
    bias = net.where(seen, net.like(x, 0), net.like(x, -1e4))
    x = net.norm(net.op("Add", x, self_attention(net, x, bias)))
    inner = gelu(net, net.linear(x, WIDTH, INNER, bias=True))
    x = net.norm(net.op("Add", x, net.linear(inner, INNER, WIDTH, bias=True)))
    x = net.op("Mul", x, net.cast(net.unsqueeze(mask, -1), net.real))
    return net.finish(net.op("ReduceSum", x, net.ints([1]), keepdims=0), 2)
