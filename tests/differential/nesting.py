"""Move a run of a graph's nodes into an If, a Loop, a Scan or a local function."""

from random import Random
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node

from tests.differential.values import (
    FLOATS,
    declared,
    defined,
    element_types,
    opset_of,
    reads,
    rename,
)
from tests.support.feeds import Feed


class Nest:
    """The run becomes `body`, which captures what it reads. Each form returns its stand-in."""

    def __init__(self, random: Random, model: onnx.ModelProto, feeds: list[Feed], tag: str) -> None:
        self.random, self.model, self.feeds, self.tag = random, model, feeds, tag
        graph = model.graph
        self.types = element_types(graph)
        everything = list(graph.node)
        start = random.choice([0, random.randrange(len(everything))])
        end = random.choice([len(everything), random.randint(start + 1, len(everything))])
        self.before, run, self.after = everything[:start], everything[start:end], everything[end:]
        self.body = helper.make_graph(run, tag, [], [])
        own = defined(self.body)
        self.needed = {*reads(self.after), *(value.name for value in graph.output)}
        self.results = sorted(own & self.needed)
        self.captured = [name for name in reads(run) if name not in own]
        self.body.output.extend(declared(name, self.types[name]) for name in self.results)
        rename(self.body, {name: f"{tag}_{name}" for name in own})
        graph.ClearField("value_info")

    def as_if(self) -> list[onnx.NodeProto]:
        other = onnx.GraphProto()
        other.CopyFrom(self.body)
        for value in other.output:
            if value.type.tensor_type.elem_type == TensorProto.FLOAT:
                other.node.append(make_node("Neg", [value.name], [f"{value.name}_other"]))
                value.name += "_other"
        switch, flag = f"{self.tag}_switch", self.random.choice([True, False])
        if self.random.random() < 0.3:
            self._store(switch, True)
        else:
            self.model.graph.input.append(
                helper.make_tensor_value_info(switch, TensorProto.BOOL, [])
            )
            for turn, feed in enumerate(self.feeds):
                feed[switch] = np.array(flag == bool(turn))
        return [make_node("If", [switch], self.results, then_branch=self.body, else_branch=other)]

    def as_loop(self) -> list[onnx.NodeProto]:
        tag, body = self.tag, self.body
        first, state = self._varying()
        going = helper.make_tensor_value_info(f"{tag}_going", TensorProto.BOOL, [])
        body.input.extend([helper.make_tensor_value_info(f"{tag}_i", TensorProto.INT64, []), going])
        body.input.append(state)
        body.node.append(make_node("Tanh", [state.name], [f"{tag}_next"]))
        body.node.append(make_node("Identity", [going.name], [f"{tag}_goes"]))
        body.output.insert(0, declared(f"{tag}_next", self.types[first]))
        body.output.insert(0, declared(f"{tag}_goes", TensorProto.BOOL))
        inputs = [self._store(f"{tag}_trips", 2), self._store(f"{tag}_go", True), first]
        stacks, picks = self._last_rounds()
        return [make_node("Loop", inputs, [f"{tag}_last", *stacks], body=body), *picks]

    def as_scan(self) -> list[onnx.NodeProto]:
        tag = self.tag
        first, state = self._varying()
        self.body.input.append(state)
        rows = [f"{tag}_row0", f"{tag}_row1"]
        if opset_of(self.model) < 13:
            row = make_node("Unsqueeze", [first], rows[1:], axes=[0])
        else:
            row = make_node("Unsqueeze", [first, self._store(f"{tag}_axes", [0])], rows[1:])
        stacks, picks = self._last_rounds()
        return [
            row,
            make_node("Abs", rows[1:], rows[:1]),
            make_node("Concat", rows, [f"{tag}_rows"], axis=0),
            make_node("Scan", [f"{tag}_rows"], stacks, body=self.body, num_scan_inputs=1),
            *picks,
        ]

    def as_function(self) -> list[onnx.NodeProto]:
        """One node takes its attributes from the call."""
        call = make_node(self.tag, self.captured, self.results, domain="local")
        node = self.random.choice(self.body.node)
        for each in node.attribute:
            if not each.HasField("g") and node.op_type != "Softmax":
                call.attribute.append(each)
                each.CopyFrom(helper.make_attribute_ref(each.name, each.type))
                each.ref_attr_name = each.name
        imports = self.model.opset_import
        if "local" not in {each.domain for each in imports}:
            imports.append(helper.make_opsetid("local", 1))
        outputs = [value.name for value in self.body.output]
        names = [each.name for each in call.attribute]
        self.model.functions.append(
            helper.make_function(
                "local", self.tag, self.captured, outputs, self.body.node, imports, names
            )
        )
        # Nothing else tells a further nesting the types of the call's results.
        self.model.graph.value_info.extend(declared(x, self.types[x]) for x in self.results)
        self.model.ir_version = max(self.model.ir_version, 8)
        return [call]

    def take_weights(self) -> None:
        """Those that only the body reads become its own."""
        graph = self.model.graph
        outside = self.needed | {*reads(self.before), *(value.name for value in graph.input)}
        for tensor in list(graph.initializer):
            if tensor.name in self.captured and tensor.name not in outside:
                self.body.initializer.append(tensor)
                self.captured.remove(tensor.name)
                graph.initializer.remove(tensor)

    def _varying(self) -> tuple[str, onnx.ValueInfoProto]:
        """A float from outside, and the input that takes its place in the body."""
        names = [name for name in self.captured if self.types[name] in FLOATS]
        if names:
            name = self.random.choice([names[0], self.random.choice(names)])
        else:
            name = self._store(f"{self.tag}_idle", np.float32(1))
            self.types[name] = TensorProto.FLOAT
        rename(self.body, {name: f"{self.tag}_state"})
        return name, declared(f"{self.tag}_state", self.types[name])

    def _last_rounds(self) -> tuple[list[str], list[onnx.NodeProto]]:
        last = self._store(f"{self.tag}_round", 1)
        stacks = [f"{self.tag}_all_{name}" for name in self.results]
        pairs = zip(stacks, self.results, strict=True)
        return stacks, [make_node("Gather", [stack, last], [name]) for stack, name in pairs]

    def _store(self, name: str, value: Any) -> str:
        self.model.graph.initializer.append(numpy_helper.from_array(np.array(value), name))
        return name


def nest(random: Random, model: onnx.ModelProto, feeds: list[Feed], tag: str) -> str:
    n = Nest(random, model, feeds, tag)
    if not n.results:
        return "nothing nested"
    form = random.choice([Nest.as_if, Nest.as_if, Nest.as_loop, Nest.as_scan, Nest.as_function])
    if form is not Nest.as_function and random.random() < 0.5:
        n.take_weights()
    replaced = helper.make_graph([*n.before, *form(n), *n.after], "", [], [])
    model.graph.ClearField("node")
    model.graph.node.extend(replaced.node)
    return f"nested {form.__name__}"
