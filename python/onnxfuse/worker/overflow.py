"""Name the node at which a lossy result leaves the finite numbers.

The CPU provider runs most float16 nodes in float32, and drops the Casts between them. So the first
infinity may show long after the first value that float16 cannot hold. Each value's range is
therefore measured, and held against its declared type.
"""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper

from onnxfuse.worker.branches import take_branches
from onnxfuse.worker.comparison import NOT_FINITE, PADDING_NOT_FINITE
from onnxfuse.worker.editing import Edit
from onnxfuse.worker.failures import MismatchError, UnverifiableError, failing_as
from onnxfuse.worker.findings import Difference, differences
from onnxfuse.worker.flow import MOVES, Flow, subgraphs
from onnxfuse.worker.outline import read_outline
from onnxfuse.worker.pair import Pair
from onnxfuse.worker.trial import Feed, Mode, Trial

PREFIX = "onnxfuse.range/"
HALF, HALF_MAX = "tensor(float16)", float(np.finfo(np.float16).max)
FLOATS = {HALF, "tensor(float)"}
# A mask may be minus infinity on its way through the former to the latter.
MASK_CARRIERS = MOVES | {"Add", "Sub", "Mul", "Where", "Min"}
MASK_READERS = {"Softmax", "Max", "Clip", "Attention", "MultiHeadAttention"}


@dataclass(frozen=True)
class Range:
    is_half: bool
    low: float
    high: float
    has_nan: bool

    def exceeds(self, is_mask: bool) -> bool:
        limit = HALF_MAX if self.is_half else float(np.finfo(np.float32).max)
        return self.has_nan or self.high > limit or (self.low < -limit and not is_mask)


def refuse_overflow(pair: Pair, trials: list[Trial], mode: Mode) -> None:
    """Raises MismatchError if the result is not finite where the original is."""
    found = [
        each
        for each in differences(trials)
        if each.mode == mode and each.finding.note in (NOT_FINITE, PADDING_NOT_FINITE)
    ]
    if not found:
        return
    pair.notes.hold(str(found[0]))
    try:
        with failing_as(UnverifiableError, "Its node cannot be traced"):
            culprit = _trace(pair, found[0])
    except UnverifiableError as error:
        culprit = str(error)
    raise MismatchError(f"{found[0]} {culprit}".strip())


@contextlib.contextmanager
def naming_overflow(pair: Pair, trials: list[Trial]) -> Iterator[None]:
    """A norm can make zeros of an infinity, so finite outputs may differ by an overflow too."""
    try:
        yield
    except MismatchError as mismatch:
        found = [each for each in differences(trials) if each.finding.error is not None]
        if not found or not pair.candidate.halved:
            raise
        pair.notes.hold(str(mismatch))
        culprit = ""
        with contextlib.suppress(UnverifiableError), failing_as(UnverifiableError, "No trace"):
            culprit = _trace(pair, found[0])
        raise MismatchError(f"{mismatch} {culprit}".strip()) from mismatch


def _trace(pair: Pair, difference: Difference) -> str:
    pair.notes.announce("result")
    model, feed = read_outline(pair.candidate.path), difference.trial.feed
    edits: list[Edit] = []
    while conditions := [node.input[0] for node in model.graph.node if node.op_type == "If"]:
        outputs = pair.session(Mode.PLAIN, [*edits, partial(_expose, conditions)]).run(feed)
        edits.append(partial(take_branches, {name: bool(outputs[name]) for name in conditions}))
        edits[-1](model)
    ranges = _measure(pair, model.graph, edits, feed)
    found = _first_excess(model.graph, ranges, difference.output)
    return _sentence(pair, *found, model.graph) if found else ""


def _measure(pair: Pair, graph: onnx.GraphProto, edits: list[Edit], feed: Feed) -> dict[str, Range]:
    """Only the runtime knows the types behind its own operators, so a first session tells them."""
    names = [name for node in graph.node for name in node.output if name]
    types = pair.session(Mode.PLAIN, [*edits, partial(_expose, names)]).output_types
    floats = [name for name in names if types[name] in FLOATS]
    outputs = pair.session(Mode.PLAIN, [*edits, partial(_add_probes, set(floats))]).run(feed)
    ranges = {}
    for name in floats:
        low, high, total = (float(outputs[probe]) for probe in _probe_names(name))
        ranges[name] = Range(types[name] == HALF, low, high, math.isnan(total))
    return ranges


def _expose(names: list[str], model: onnx.ModelProto) -> None:
    known = {output.name for output in model.graph.output}
    new = [name for name in dict.fromkeys(names) if name not in known]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in new)


def _probe_names(name: str) -> list[str]:
    return [f"{PREFIX}{name}/{part}" for part in ("low", "high", "total")]


def _add_probes(names: set[str], model: onnx.ModelProto) -> None:
    probed = [name for node in model.graph.node for name in node.output if name in names]
    model.graph.node.extend(node for name in probed for node in _probes(name))
    _expose([probe for name in probed for probe in _probe_names(name)], model)


def _probes(name: str) -> Iterator[NodeProto]:
    """Only a sum is sure to hand on a NaN, and a sum of magnitudes makes none."""
    make = helper.make_node
    wide, sizes = f"{PREFIX}{name}/wide", f"{PREFIX}{name}/sizes"
    low, high, total = _probe_names(name)
    yield make("Cast", [name], [wide], to=TensorProto.FLOAT)
    yield make("Abs", [wide], [sizes])
    yield make("ReduceMin", [wide], [low], keepdims=0)
    yield make("ReduceMax", [wide], [high], keepdims=0)
    yield make("ReduceSum", [sizes], [total], keepdims=0)


def _first_excess(
    graph: onnx.GraphProto, ranges: dict[str, Range], output: str
) -> tuple[NodeProto, Range] | None:
    """Of the values that the output is made from.

    The original may have infinities of its own in float32, so there only those count that reach it.
    """
    flow = Flow(graph)

    def exceeds(name: str) -> bool:
        if name not in ranges or not ranges[name].exceeds(is_mask=False):
            return False
        is_mask = any(node.op_type in MASK_READERS for node, _ in flow.reach(name, MASK_CARRIERS))
        return ranges[name].exceeds(is_mask)

    needed, tainted, first = {output}, {output}, None
    for node in reversed(graph.node):
        if needed.isdisjoint(node.output):
            continue
        read = set(_names_read(node))
        for name in filter(exceeds, needed.intersection(node.output)):
            if name in tainted or ranges[name].is_half:
                first = node, ranges[name]
                tainted |= read
        needed |= read
    return first


def _names_read(node: NodeProto) -> Iterator[str]:
    yield from filter(None, node.input)
    for body in subgraphs(node):
        for inner in body.node:
            yield from _names_read(inner)


def _sentence(pair: Pair, node: NodeProto, found: Range, graph: onnx.GraphProto) -> str:
    if not found.is_half:
        advice = " The option quantize_keep leaves a product in float32."
        return f"It begins at {_described(node)}.{advice if pair.candidate.quantized else ''}"
    if node.op_type == "Cast":  # It is there for its reader's sake.
        node = next((each for each in graph.node if node.output[0] in _names_read(each)), node)
    peak = max(found.high, -found.low)
    size = f", with {peak:.2g}" if math.isfinite(peak) else ""
    return (
        f"The first to overflow float16 is {_described(node)}{size}. The option float16_keep"
        " keeps it in float32, and samples would keep all such nodes."
    )


def _described(node: NodeProto) -> str:
    if node.name:
        return f"node {node.name} ({node.op_type})"
    return f"the {node.op_type} that makes {node.output[0]}"
