"""Replace each If by the branch that it takes, so that the values in there can be outputs."""

import onnx
from onnx import GraphProto, NodeProto, helper

from onnxfuse.worker.flow import attribute, subgraphs


def take_branches(conditions: dict[str, bool], model: onnx.ModelProto) -> None:
    """An If inside such a branch stays."""
    graph = model.graph
    for index in reversed(range(len(graph.node))):
        node = graph.node[index]
        if node.op_type != "If":
            continue
        branch = attribute(node, "then_branch" if conditions[node.input[0]] else "else_branch")
        # Other branches may have the same names.
        own = [tensor.name for tensor in branch.initializer]
        own += [name for inner in branch.node for name in inner.output if name]
        _rename(branch, {name: f"{node.output[0]}/{name}" for name in own})
        graph.initializer.extend(branch.initializer)
        for offset, added in enumerate([*branch.node, *_links(branch, node)], 1):
            graph.node.insert(index + offset, added)
        del graph.node[index]


def _links(branch: GraphProto, node: NodeProto) -> list[NodeProto]:
    pairs = zip(branch.output, node.output, strict=True)
    return [helper.make_node("Identity", [value.name], [name]) for value, name in pairs if name]


def _rename(graph: GraphProto, names: dict[str, str]) -> None:
    for each in (*graph.input, *graph.initializer, *graph.output):
        each.name = names.get(each.name, each.name)
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
        for body in subgraphs(node):
            _rename(body, names)
