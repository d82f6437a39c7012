"""What rounding the weights may do to each output, judged by how the graph makes it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import onnx
from onnx import NodeProto, TensorProto

from onnxfuse.worker.flow import CONVERSIONS, MOVES, Flow
from onnxfuse.worker.kept import appended_caches
from onnxfuse.worker.roles import CACHE_SLOTS, Input

FLOATS = {TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.DOUBLE}
PRODUCTS = {"MatMul", "Gemm", "Einsum", "Conv", "ConvTranspose"}
BOUNDED = {"Sigmoid", "HardSigmoid", "Softmax", "Tanh"}
# The values of their inputs decide the sizes of their outputs.
SELECTIONS = {
    *("NonZero", "NonMaxSuppression", "Compress", "Unique"),
    *("Loop", "BeamSearch", "GreedySearch", "WhisperBeamSearch"),
}
SIZES = {"Shape", "Size"}


@dataclass(frozen=True)
class Kinds:
    caches: set[str]
    bounded: set[str]  # Between -1 and 1, so that an error has a size of its own.
    rounded: set[str]  # They depend on a weight. If they are not floats, they are decisions.
    hidden: set[str]  # Those of them that do so other than through a float output.
    resizable: set[str]  # A decision sets their sizes.

    @staticmethod
    def of(outputs: list[onnx.ValueInfoProto], inputs: list[Input], flow: Flow) -> "Kinds":
        names = {output.name for output in outputs}
        floats = {each.name for each in outputs if each.type.tensor_type.elem_type in FLOATS}
        weighed = _made_by(node for node in flow.nodes if _is_weighed(node, flow))
        rounded = _downstream(weighed, flow)
        selected = _made_by(
            node
            for node in flow.nodes
            if node.op_type in SELECTIONS and rounded.intersection([*node.input, *node.output])
        )
        caches = appended_caches(inputs, flow) | _first_caches(outputs, flow)
        return Kinds(
            caches=caches & names if floats - caches else set(),
            bounded={name for name in names if _is_bounded(name, flow)},
            rounded=rounded & names,
            hidden=_downstream(weighed, flow, ends=floats) & names,
            resizable=_downstream(selected, flow, skipped=()) & names,
        )


def _made_by(nodes: Iterable[NodeProto]) -> set[str]:
    return {name for node in nodes for name in node.output if name}


def _is_weighed(node: NodeProto, flow: Flow) -> bool:
    constants = [tensor for name in node.input if (tensor := flow.constant(name)) is not None]
    has_matrix = any(each.data_type in FLOATS and len(each.dims) > 1 for each in constants)
    return node.op_type in PRODUCTS or (has_matrix and node.op_type not in SIZES)


def _downstream(
    sources: set[str], flow: Flow, ends: Collection[str] = (), skipped: Collection[str] = SIZES
) -> set[str]:
    found, pending = set(sources), list(sources)
    while pending:
        if (name := pending.pop()) not in ends:
            readers = (node for node, _ in flow.uses[name] if node.op_type not in skipped)
            made = _made_by(readers) - found
            found |= made
            pending += made
    return found


def _source(name: str, flow: Flow, through: Collection[str]) -> tuple[str, NodeProto | None]:
    """The value that those operators make this one from, and its producer."""
    seen = set()
    while (node := flow.producers.get(name)) and node.op_type in through and name not in seen:
        seen.add(name)  # Subgraphs are merged, and may reuse names.
        name = node.input[0]
    return name, node


def _is_bounded(name: str, flow: Flow) -> bool:
    _, node = _source(name, flow, MOVES - {"Concat"})
    return node is not None and node.op_type in BOUNDED


def _first_caches(outputs: list[onnx.ValueInfoProto], flow: Flow) -> set[str]:
    """Keys and values that are appended to nothing, or by a fused operator."""
    found = set()
    for output in outputs:
        if len(output.type.tensor_type.shape.dim) != 4:
            continue
        name, node = _source(output.name, flow, CONVERSIONS)
        is_present = node is not None and node.op_type in CACHE_SLOTS and name != node.output[0]
        readers = flow.reach(name, MOVES | {"Mul"})
        if is_present or any(each.op_type == "MatMul" and slot == 1 for each, slot in readers):
            found.add(output.name)
    return found
