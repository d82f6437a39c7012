"""Where values go in a graph. Subgraphs are merged into it, so a walk crosses If and Loop."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import onnx
from onnx import NodeProto, helper, numpy_helper

Use = tuple[NodeProto, int]

CONVERSIONS = {"Identity", "Cast", "CastLike", "QuantizeLinear", "DequantizeLinear"}
# These hand on the elements of their first input; Concat hands on those of all.
MOVES = CONVERSIONS | {
    *("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Expand", "Tile", "Slice"),
    *("Split", "Gather", "GatherND", "GatherElements", "Pad", "Concat"),
}
RANDOM = {
    *("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"),
    *("Bernoulli", "Multinomial"),
}


def attribute(node: NodeProto, name: str, default: Any = None) -> Any:
    return next((helper.get_attribute_value(a) for a in node.attribute if a.name == name), default)


def subgraphs(node: NodeProto) -> list[onnx.GraphProto]:
    return [each.g for each in node.attribute if each.HasField("g")]


class Flow:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: dict[str, onnx.TensorProto] = {}
        self.producers: dict[str, NodeProto] = {}
        self.uses: dict[str, list[Use]] = defaultdict(list)
        self._add_graph(graph)

    def _add_graph(self, graph: onnx.GraphProto) -> None:
        self.constants.update((tensor.name, tensor) for tensor in graph.initializer)
        for node in graph.node:
            for body in subgraphs(node):
                self._link(reversed(node.input), (value.name for value in body.input[::-1]))
                self._add_graph(body)
                self._link((value.name for value in body.output[::-1]), reversed(node.output))
            if node.op_type == "Constant" and (tensor := attribute(node, "value")) is not None:
                self.constants[node.output[0]] = tensor
            self._add_node(node)

    def _link(self, sources: Iterable[str], targets: Iterable[str]) -> None:
        for source, target in zip(sources, targets, strict=False):
            self._add_node(helper.make_node("Identity", [source], [target]))

    def _add_node(self, node: NodeProto) -> None:
        self.nodes.append(node)
        self.producers.update((name, node) for name in node.output)
        for slot, name in enumerate(node.input):
            if name:
                self.uses[name].append((node, slot))

    def reach(self, name: str, through: Collection[str] = MOVES) -> Iterator[Use]:
        """The uses of a value, and of what the operators in `through` make of it."""
        seen, pending = {name}, [name]
        while pending:
            for node, slot in self.uses[pending.pop()]:
                yield node, slot
                is_data = slot == 0 or node.op_type == "Concat" or node.op_type not in MOVES
                if node.op_type in through and is_data:
                    pending += [each for each in node.output if each not in seen]
                    seen.update(node.output)

    def constant(self, name: str) -> onnx.TensorProto | None:
        """The constant that a value is, perhaps in another type."""
        for _ in range(8):
            node = self.producers.get(name)
            if name in self.constants or node is None or node.op_type not in CONVERSIONS:
                break
            name = node.input[0]
        return self.constants.get(name)

    def dims(self, node: NodeProto, slot: int) -> list[int]:
        """The dims of a node's constant input; none if it is not constant."""
        tensor = self.constant(node.input[slot]) if slot < len(node.input) else None
        return [] if tensor is None else list(tensor.dims)

    def scalar(self, name: str) -> float | None:
        tensor = self.constant(name)
        if tensor is None or math.prod(tensor.dims) != 1 or tensor.external_data:
            return None
        try:
            return float(numpy_helper.to_array(tensor).item())
        except (TypeError, ValueError):
            return None

    def random_values(self) -> set[str]:
        """The values that depend on a random draw."""
        pending = [name for node in self.nodes if self._draws(node) for name in node.output]
        found = set(pending)
        while pending:
            for node, _ in self.uses[pending.pop()]:
                if node.op_type not in ("Shape", "Size"):
                    pending += [name for name in node.output if name not in found]
                    found.update(node.output)
        return found

    def _draws(self, node: NodeProto) -> bool:
        if node.op_type == "Dropout" and len(node.input) > 2 and node.input[2]:
            return self.scalar(node.input[2]) != 0 and self.scalar(node.input[1]) != 0
        return node.op_type in RANDOM

    def total_stride(self, name: str) -> int:
        """By how much the convolutions and poolings after a value shrink it at most."""
        strides = {name: 1}
        for node in self.nodes:
            before = [strides[each] for each in node.input if each in strides]
            if before:
                own = 1 if node.op_type == "ConvTranspose" else max(attribute(node, "strides", [1]))
                strides.update((each, max(before) * own) for each in node.output)
        return max(1, *strides.values())
