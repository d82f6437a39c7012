"""Small random changes to the main graph of any model. The result may be invalid."""

from collections.abc import Callable
from random import Random
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from tests.differential.values import FLOATS, declared, element_types, tensors

# Changing these gives mostly invalid models, or casts whose result is undefined.
FIXED_ATTRIBUTES = {"to", "value", "stash_type", "kernel_shape", "saturate", "num_outputs"}
FAMILIES = (
    *("Add Sub Mul Max", "Div Mul", "Tanh Erf Sigmoid Neg", "Cos Sin", "And Or"),
    *("Less Greater Equal", "ReduceMean ReduceMax", "Softmax LogSoftmax"),
)


class Mutator:
    """Each mutation returns what it did, or nothing where the graph gave it no place."""

    def __init__(self, random: Random, graph: onnx.GraphProto) -> None:
        self.random, self.graph = random, graph
        self.types = element_types(graph)
        self.nodes = [node for node in graph.node if node.op_type != "Constant"]

    def change_constant(self) -> str:
        found = tensors(self.graph)
        names = [name for node in self.nodes for name in node.input if name in found]
        if not names:
            return ""
        name = self.random.choice(names)
        array = numpy_helper.to_array(found[name]).copy()
        if not array.size:
            return ""
        if self.random.random() < 0.15:
            array = array[None]
        else:
            at: Any = self.random.choice([..., self.random.randrange(array.size)])
            with np.errstate(over="ignore"):  # Bytes may wrap around.
                array.flat[at] = self._other(array.flat[at])
        found[name].CopyFrom(numpy_helper.from_array(array, found[name].name))
        return f"changed {name}"

    def _other(self, old: Any) -> Any:
        if old.dtype.kind == "b":
            return ~old
        if old.dtype.kind == "f":
            return self.random.choice([old * 0.98, old * 0.5, -old, old + 1, 0, 1])
        if np.abs(old).max() > 100:  # An open end, which must not wrap around.
            return self.random.choice([0, 1, 2])
        return self.random.choice([old + 1, old - 1, -old, old * 0, old * 0 + 1])

    def change_attribute(self) -> str:
        kinds = (AttributeProto.INT, AttributeProto.INTS, AttributeProto.FLOAT)
        places = [
            (node, each)
            for node in self.nodes
            for each in node.attribute
            if each.type in kinds and each.name not in FIXED_ATTRIBUTES
        ]
        if not places:
            return ""
        node, attribute = self.random.choice(places)
        did = f"changed {attribute.name} of {node.output[0]}"
        if self.random.random() < 0.15 and attribute.name != "groups":
            node.attribute.remove(attribute)
        elif attribute.type == AttributeProto.FLOAT:
            attribute.f = self.random.choice([attribute.f * 0.5, 0.25, 1.0])
        elif attribute.type == AttributeProto.INT:
            axes = [-2, -1, 0, 1, 2] if attribute.name == "axis" else [0, 1]
            attribute.i = self.random.choice([each for each in axes if each != attribute.i])
        elif attribute.name == "perm":
            attribute.ints[:] = self.random.sample(list(attribute.ints), len(attribute.ints))
        elif attribute.ints:
            attribute.ints[self.random.randrange(len(attribute.ints))] += self.random.choice(
                [-1, 1]
            )
        return did

    def change_operator(self) -> str:
        places = [(n, f.split()) for n in self.nodes for f in FAMILIES if n.op_type in f.split()]
        if not places:
            return ""
        node, family = self.random.choice(places)
        node.op_type = self.random.choice([each for each in family if each != node.op_type])
        return f"made {node.output[0]} a {node.op_type}"

    def swap_operands(self) -> str:
        places = [
            (node, slot)
            for node in self.nodes
            for slot in range(1, len(node.input))
            if self.types.get(node.input[slot - 1]) == self.types.get(node.input[slot])
        ]
        if not places:
            return ""
        node, slot = self.random.choice(places)
        node.input[slot - 1], node.input[slot] = node.input[slot], node.input[slot - 1]
        return f"swapped operands of {node.output[0]}"

    def rewire(self) -> str:
        """To a value of the same type that a node shortly before reads or writes."""
        at = self.random.randrange(len(self.nodes))
        node, near = self.nodes[at], self.nodes[max(0, at - 6) : at]
        slot = self.random.randrange(len(node.input))
        old = node.input[slot]
        names = [name for each in near for name in (*each.input, *each.output) if name != old]
        names = [name for name in names if name and self.types[name] == self.types.get(old)]
        if not names:
            return ""
        node.input[slot] = self.random.choice(names)
        return f"rewired {node.output[0]} to {node.input[slot]}"

    def expose(self) -> str:
        """As an output, or through a further reader."""
        name = self.random.choice(self.nodes).output[0]
        element = self.types[name]
        if reader := self.random.choice(["", "", "Identity", "Shape"]):
            seen = f"seen{len(self.graph.node)}"
            self.graph.node.append(helper.make_node(reader, [name], [seen]))
            name, element = seen, TensorProto.INT64 if reader == "Shape" else element
        if name in (value.name for value in self.graph.output):
            return ""
        self.graph.output.append(declared(name, element))
        return f"exposed {name}"

    def insert_node(self) -> str:
        at = self.random.randrange(len(self.graph.node))
        node = self.graph.node[at]
        slots = [slot for slot, name in enumerate(node.input) if self.types.get(name) in FLOATS]
        if not slots:
            return ""
        slot, name = self.random.choice(slots), f"new{len(self.graph.node)}"
        detour = self._detour(node.input[slot], name)
        node.input[slot] = name
        for each in reversed(detour):
            self.graph.node.insert(at, each)
        return f"inserted {detour[-1].op_type} {name}"

    def _detour(self, x: str, y: str) -> list[onnx.NodeProto]:
        make, between, element = helper.make_node, f"{y}_", self.types[x]
        dims = self.random.choice([[], [], [1], [1, 1, 1]])
        number = helper.make_tensor("", element, dims, [self.random.choice([0, 1, 1, 0.5, -1, 2])])
        arithmetic = [
            make("Constant", [], [between], value=number),
            make(self.random.choice(["Add", "Mul", "Mul", "Sub"]), [x, between], [y]),
        ]
        wide = TensorProto.DOUBLE
        return self.random.choice(
            [
                arithmetic,
                arithmetic,
                [make(self.random.choice(["Identity", "Neg", "Relu", "Abs", "Dropout"]), [x], [y])],
                [make("Transpose", [x], [between]), make("Transpose", [between], [y])],
                [make("Cast", [x], [between], to=wide), make("Cast", [between], [y], to=element)],
                [make("Shape", [x], [between]), make("Expand", [x, between], [y])],
            ]
        )


MUTATIONS: list[Callable[[Mutator], str]] = [
    Mutator.change_constant,
    Mutator.change_constant,
    Mutator.change_attribute,
    Mutator.change_operator,
    Mutator.swap_operands,
    Mutator.rewire,
    Mutator.expose,
    Mutator.insert_node,
]


def mutate(random: Random, graph: onnx.GraphProto) -> str:
    """What the graph declares about inner values and outputs may no longer hold, so it goes."""
    graph.ClearField("value_info")
    for value in graph.output:
        value.type.tensor_type.ClearField("shape")
    mutator = Mutator(random, graph)
    while not (did := random.choice(MUTATIONS)(mutator)):
        pass
    return did
