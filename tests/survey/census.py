"""Counts what a model spells out, from its nodes alone and without the optimizer's report.

Each kind is known by the one step that no spelling of it can do without.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import onnx

from tests.support.models import graphs

LAYOUT = {"Cast", "CastLike", "Expand", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"}
ARITHMETIC = {"Add", "Clip", "Div", "Max", "Mul", "Reciprocal", "Relu", "Sub", "Sum"}
MEANS = {"GlobalAveragePool", "ReduceMean", "ReduceSum", "ReduceSumSquare"}


class Census(NamedTuple):
    attentions: int = 0
    gelus: int = 0
    norms: int = 0


class Wiring:
    """The nodes of one graph or function, and which of them feeds which."""

    def __init__(self, nodes: Iterable[onnx.NodeProto]) -> None:
        self.nodes = list(nodes)
        self._writers = {name: node for node in self.nodes for name in node.output if name}
        self._readers: dict[str, list[onnx.NodeProto]] = defaultdict(list)
        for node in self.nodes:
            for name in node.input:
                self._readers[name].append(node)

    def sources(self, value: str, through: set[str]) -> set[str]:
        """The nearest operators before a value that are not among `through`."""
        found, seen, pending = set(), set(), [value]
        while pending:
            name = pending.pop()
            if name in seen or name not in self._writers:
                continue
            seen.add(name)
            node = self._writers[name]
            if node.op_type in through:
                pending += node.input
            else:
                found.add(node.op_type)
        return found

    def uses(self, value: str) -> set[str]:
        """The operators that read a value, in any layout."""
        found = set()
        for node in self._readers[value]:
            found |= self.uses(node.output[0]) if node.op_type in LAYOUT else {node.op_type}
        return found


def is_attention(node: onnx.NodeProto, wiring: Wiring) -> bool:
    """Any softmax but a router's, which stands before or after the choice of the experts."""
    if node.op_type == "Exp":
        return "ReduceSum" in wiring.uses(node.output[0])
    if node.op_type != "Softmax":
        return False
    return "TopK" not in wiring.uses(node.output[0]) | wiring.sources(node.input[0], LAYOUT)


def is_gelu(node: onnx.NodeProto, wiring: Wiring) -> bool:
    """The Tanh of a GELU has 1 added to it, unlike that of a soft cap or a pooler."""
    if node.op_type == "Tanh":
        return not wiring.uses(node.output[0]).isdisjoint({"Add", "Sum"})
    return node.op_type in ("Erf", "Erfc")


def is_norm(node: onnx.NodeProto, wiring: Wiring) -> bool:
    """The root of a mean, which Keras 2 leaves to a BatchNormalization."""
    if node.op_type == "BatchNormalization":
        variance = node.input[4]
    elif node.op_type == "Sqrt":
        variance = node.input[0]
    else:
        return False
    return not wiring.sources(variance, LAYOUT | ARITHMETIC).isdisjoint(MEANS)


def spelled_out(model: onnx.ModelProto) -> Census:
    bodies = [Wiring(graph.node) for graph in graphs(model.graph)]
    bodies += [Wiring(function.node) for function in model.functions]
    return Census(
        *(
            sum(is_kind(node, body) for body in bodies for node in body.nodes)
            for is_kind in (is_attention, is_gelu, is_norm)
        )
    )
