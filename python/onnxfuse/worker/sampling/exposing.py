"""Edit a model so that its only outputs tell of some of its values, even from inside an If."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import onnx
from onnx import GraphProto, NodeProto, TensorProto, helper

from onnxfuse.worker.flow import subgraphs

PREFIX = "onnxfuse.samples/"
NOTHING, ZERO, FLAT = (PREFIX + name for name in ("nothing", "zero", "flat"))
ORIGIN_STEPS = 64

Producers = Mapping[str, NodeProto]
Outputs = dict[str, list[str]]  # By the value that they tell of.


class Tap:
    """Makes the nodes that follow one value."""

    def __init__(self, value: str, producers: Producers) -> None:
        self.value = value
        self.producers = producers
        self.nodes: list[NodeProto] = []

    def add(self, op: str, *inputs: str, **attributes: Any) -> str:
        output = f"{PREFIX}{len(self.nodes)}/{self.value}"
        self.nodes.append(helper.make_node(op, inputs, [output], **attributes))
        return output

    def floats(self, name: str) -> str:
        return self.add("Cast", name, to=TensorProto.FLOAT)


View = Callable[[Tap], list[str]]  # Gives float32 values. Each is empty if its branch did not run.


def size(tap: Tap) -> list[str]:
    return [tap.floats(tap.add("Reshape", tap.add("Size", tap.value), FLAT))]


def extremes(tap: Tap) -> list[str]:
    """The size, and the ends of the range. It needs opset 9."""
    # The zero also keeps an empty value from the reductions, which old runtimes refuse.
    flat = tap.add("Concat", tap.add("Reshape", tap.floats(tap.value), FLAT), ZERO, axis=0)
    numbers = tap.add("Where", tap.add("IsNaN", flat), ZERO, flat)
    ends = [tap.add(op, numbers) for op in ("ReduceMin", "ReduceMax")]
    return [tap.add("Concat", *size(tap), *ends, axis=0)]


def whole(tap: Tap) -> list[str]:
    """The value, and the shape of what was last reshaped on the way to it."""
    return [tap.floats(tap.value), tap.floats(tap.add("Shape", _origin(tap)))]


def _origin(tap: Tap) -> str:
    node = tap.producers.get(tap.value)
    for _ in range(ORIGIN_STEPS):
        if node is None:
            break
        if node.op_type in ("Reshape", "Flatten"):
            return str(node.input[0])
        node = next((tap.producers[name] for name in node.input if name in tap.producers), None)
    return tap.value


def expose(model: onnx.ModelProto, views: Mapping[str, View]) -> Outputs:
    """A value in a Loop or a Scan gets no outputs."""
    graph = model.graph
    outputs = _expose_in(graph, views, {})
    del graph.output[:]
    graph.output.extend(_declared(name for names in outputs.values() for name in names))
    _set_nodes(graph, [*_constants(), *graph.node])
    defaults = {tensor.name for tensor in graph.initializer}
    dropped = defaults - _prune(graph)
    _keep(graph.input, [value.name not in dropped for value in graph.input])
    return outputs


def _constants() -> Iterator[NodeProto]:
    for name, kind, values in [
        (NOTHING, TensorProto.FLOAT, []),
        (ZERO, TensorProto.FLOAT, [0]),
        (FLAT, TensorProto.INT64, [-1]),
    ]:
        tensor = helper.make_tensor(name, kind, [len(values)], values)
        yield helper.make_node("Constant", [], [name], value=tensor)


def _declared(names: Iterable[str]) -> list[onnx.ValueInfoProto]:
    return [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]


def _expose_in(graph: GraphProto, views: Mapping[str, View], outer: Producers) -> Outputs:
    """A tap comes right after its value, so that the runtime can free the value early."""
    producers = dict(outer)
    outputs: Outputs = {}
    nodes = []
    for node in graph.node:
        nodes.append(node)
        if _is_if(node):
            outputs |= _thread_out(node, views, producers)
        elif node.op_type != "Constant":
            producers.update((name, node) for name in node.output)
        for name in filter(views.__contains__, node.output):
            tap = Tap(name, producers)
            outputs[name] = views[name](tap)
            nodes += tap.nodes
    _set_nodes(graph, nodes)
    return outputs


def _is_if(node: NodeProto) -> bool:
    return node.op_type == "If" and node.domain in ("", "ai.onnx")


def _thread_out(node: NodeProto, views: Mapping[str, View], outer: Producers) -> Outputs:
    outputs: Outputs = {}
    branches = subgraphs(node)
    for branch, other in zip(branches, branches[::-1], strict=True):
        for value, names in _expose_in(branch, views, outer).items():
            outputs[value] = [f"{name}/out" for name in names]
            blanks = [f"{name}/blank" for name in outputs[value]]
            other.node.extend(helper.make_node("Identity", [NOTHING], [each]) for each in blanks)
            branch.output.extend(_declared(names))
            other.output.extend(_declared(blanks))
            node.output.extend(outputs[value])
    return outputs


def _prune(graph: GraphProto) -> set[str]:
    """Drops what no output needs, such as later layers. Gives the names that are still read."""
    needed = {value.name for value in graph.output}
    kept = []
    for node in reversed(graph.node):
        if needed.isdisjoint(filter(None, node.output)):
            continue
        kept.append(node)
        if _is_if(node):
            wanted = [name in needed for name in node.output]
            for outputs in (node.output, *(branch.output for branch in subgraphs(node))):
                _keep(outputs, wanted)
        needed.update(filter(None, node.input), *map(_prune, subgraphs(node)))
    _set_nodes(graph, kept[::-1])
    _keep(graph.initializer, [tensor.name in needed for tensor in graph.initializer])
    return needed


def _keep(items: Any, wanted: list[bool]) -> None:
    for index in reversed(range(len(wanted))):
        if not wanted[index]:
            del items[index]


def _set_nodes(graph: GraphProto, nodes: list[NodeProto]) -> None:
    del graph.node[:]
    graph.node.extend(nodes)
