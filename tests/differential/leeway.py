"""Which outputs a query without a visible key leaves open, and how far.

The scores of such rows are shaken in a copy of the original. What then moves depends on them,
however many layers lie between. Nothing here sees an optimized model.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, inliner, numpy_helper

from tests.differential import padding
from tests.differential.values import element_types, opset_of
from tests.support.feeds import Feed
from tests.support.models import copy_of, nodes
from tests.support.runtime import open_session

Leeway = list[NDArray[np.float64]]  # For each output, the further error allowed in each element.

SWITCHES = ("shake_free", "shake_rounded", "has_padding", "has_blind_sample")
PHASES = (0.7, -0.7, 1.9, -2.6)
MARGIN = 3  # A few shakes do not find the largest move.
WILD = 3.0  # Noise that gives a Softmax any result.
# Beyond these, a row of scores is masked, or its rounding decides the Softmax.
SINGLE_PEAK, HALF_PEAK = 5000, 64


def has_softmax(model: onnx.ModelProto) -> bool:
    return any(
        n.op_type == "Softmax" for body in (model.graph, *model.functions) for n in nodes(body)
    )


class Shaker:
    def __init__(self, model: onnx.ModelProto, is_half: bool) -> None:
        probe = inliner.inline_local_functions(model) if model.functions else copy_of(model)
        probe.graph.input.extend(
            helper.make_tensor_value_info(name, TensorProto.BOOL, []) for name in SWITCHES
        )
        probe.graph.input.append(
            helper.make_tensor_value_info("shake_phase", TensorProto.FLOAT, [])
        )
        peaks = {node.output[0] for node in nodes(probe.graph) if node.op_type == "ReduceMax"}
        _add_shakes(probe.graph, {}, peaks, opset_of(probe), is_half)
        self._session = open_session(probe)

    def leeway(self, feed: Feed) -> Leeway:
        """Infinite where any finite value will do."""
        still = self._run(feed)
        free, rounded = (self._moves(feed, still, switch) for switch in SWITCHES[:2])
        return [
            np.where(_rows(a), np.inf, np.where(_rows(b), MARGIN * b.max(initial=0), 0))
            for a, b in zip(free, rounded, strict=True)
        ]

    def _moves(self, feed: Feed, still: list[NDArray[Any]], switch: str) -> Leeway:
        moves = [np.zeros(x.shape) for x in still]
        for phase in PHASES:
            shaken = zip(moves, still, self._run(feed, switch, phase), strict=True)
            moves = [np.maximum(most, _gap(a, b)) for most, a, b in shaken]
            if not any(each.any() for each in moves):
                break
        return moves

    def _run(self, feed: Feed, switch: str = "", phase: float = 0) -> list[NDArray[Any]]:
        switches: dict[str, Any] = {name: name == switch for name in SWITCHES}
        switches["shake_phase"] = np.float32(phase)
        switches["has_padding"] = padding.has_padding(feed)
        switches["has_blind_sample"] = padding.has_blind_sample(feed)
        return list(self._session.run(None, feed | {k: np.array(v) for k, v in switches.items()}))


def _gap(a: NDArray[Any], b: NDArray[Any]) -> NDArray[np.float64]:
    a, b = a.astype(np.float64), b.astype(np.float64)
    with np.errstate(invalid="ignore"):
        gap = np.nan_to_num(np.abs(a - b), nan=np.inf, posinf=np.inf)
    return np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, gap)


def _rows(moves: NDArray[np.float64]) -> NDArray[np.bool_]:
    """A token's whole row, as an activation may hold single elements of it still."""
    moved = moves > 0
    return np.broadcast_to(moved.any(-1, keepdims=True), moved.shape) if moved.ndim > 1 else moved


def _add_shakes(
    graph: onnx.GraphProto, outer: Mapping[str, int], peaks: set[str], opset: int, is_half: bool
) -> None:
    """Before each Softmax, and where a row's maximum is subtracted, which hides its fill."""
    types = element_types(graph, outer)
    for at in reversed(range(len(graph.node))):
        node = graph.node[at]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _add_shakes(attribute.g, types, peaks, opset, is_half)
        steadies = node.op_type == "Sub" and node.input[1] in peaks
        if node.op_type == "Softmax" or steadies:
            axis = next((each.i for each in node.attribute if each.name == "axis"), -1)
            shake = _Shake(node.output[0], axis, opset, is_half)
            is_guarded = steadies or _is_guarded(graph, node.output[0])
            scores, is_shaken = shake.write(node.input[0], types[node.input[0]], is_guarded)
            node.input[0] = scores
            if steadies:
                node.input[1] = shake.zero_where(is_shaken, node.input[1], types[node.input[1]])
            for each in reversed(shake.nodes):
                graph.node.insert(at, each)


def _is_guarded(graph: onnx.GraphProto, name: str) -> bool:
    """Also if another graph may hold the guard."""
    readers = [node.op_type for node in nodes(graph) if name in node.input]
    return "IsNaN" in readers or not readers


class _Shake:
    """The nodes that add noise to the open rows of one tensor of scores."""

    def __init__(self, stem: str, axis: int, opset: int, is_half: bool) -> None:
        self.stem, self.axis, self.opset, self.is_half = stem, axis, opset, is_half
        self.nodes: list[onnx.NodeProto] = []

    def write(self, scores: str, element: int, is_guarded: bool) -> tuple[str, str]:
        """The new scores, and which rows were shaken."""
        op = self.op
        x = op("Cast", scores, to=TensorProto.FLOAT)
        peak = self.largest(x, self.axis)
        size = op("Abs", peak)
        is_blind = op("Less", self.number(HALF_PEAK if self.is_half else SINGLE_PEAK), size)
        is_free = op("And", is_blind, self.is_padding(is_blind))
        if not is_guarded:  # The original has no number to keep there.
            is_free = op("Or", is_free, op("IsInf", peak))
        below = op("Sub", x, peak)
        step = op(
            "Mul", size, self.number(np.finfo(np.float16 if self.is_half else np.float32).eps)
        )
        is_rounded = op("And", is_blind, self.rounding_shows(below, step))
        is_free, is_rounded = (
            op("And", is_free, "shake_free"),
            op("And", is_rounded, "shake_rounded"),
        )
        noise = self.noise(x)
        wild = op("Mul", noise, self.number(WILD))
        rounded = op("Add", below, op("Mul", noise, op("Min", step, self.number(WILD))))
        is_wild = op("Or", is_free, op("Less", self.number(WILD), step))
        is_shaken = op("Or", is_free, is_rounded)
        shaken = op("Where", is_shaken, op("Where", is_wild, wild, rounded), x)
        return op("Cast", shaken, to=element), is_shaken

    def is_padding(self, is_blind: str) -> str:
        """Beside a sample with no key, one with a real token is known by a query that sees one."""
        sees = self.op("Cast", self.op("Not", is_blind), to=TensorProto.FLOAT)
        sees = self.op("Add", sees, self.number([[0]]))
        has_token = self.op("Less", self.number(0), self.largest(sees, -2))
        has_token = self.op("Or", has_token, self.op("Not", "has_blind_sample"))
        return self.op("And", "has_padding", has_token)

    def rounding_shows(self, below: str, step: str) -> str:
        """Not where a fill has replaced the scores or swallowed them whole: that is exact."""
        op = self.op
        if self.is_half:  # The runtime may or may not round between two nodes.
            return op("Not", op("IsInf", step))
        reach = op("Add", op("Mul", step, self.number(4)), self.number(30))
        is_near = op("And", op("Less", below, self.number(0)), op("Less", op("Neg", reach), below))
        near = self.largest(op("Cast", is_near, to=TensorProto.FLOAT), self.axis)
        return op("Less", self.number(0), near)

    def noise(self, x: str) -> str:
        """Another for each key and each `shake_phase`. Not every opset has a random kernel."""
        ones = self.op("Expand", self.number(1), self.op("Shape", x))
        places = self.op("CumSum", ones, self.number(self.axis, np.int64))
        return self.op("Sin", self.op("Mul", self.op("Mul", places, places), "shake_phase"))

    def zero_where(self, condition: str, x: str, element: int) -> str:
        x = self.op("Cast", x, to=TensorProto.FLOAT)
        return self.op("Cast", self.op("Where", condition, self.number(0), x), to=element)

    def largest(self, x: str, axis: int) -> str:
        if self.opset < 18:
            return self.op("ReduceMax", x, axes=[axis])
        return self.op("ReduceMax", x, self.number([axis], np.int64))

    def number(self, value: Any, dtype: Any = np.float32) -> str:
        return self.op("Constant", value=numpy_helper.from_array(np.array(value, dtype)))

    def op(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        name = f"{self.stem}_shake{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [name], **attributes))
        return name
