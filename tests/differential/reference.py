"""What the original model computes, and whether that is steady enough to compare against.

Nothing here sees an optimized model.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from tests.differential.values import FLOATS, opset_of
from tests.support.expansion import ContractError
from tests.support.feeds import Feed
from tests.support.models import copy_of
from tests.support.runtime import open_session

Outputs = list[NDArray[Any]]

REFUSALS = (
    errors.Fail,
    errors.InvalidArgument,
    errors.InvalidGraph,
    errors.NotImplemented,
    errors.RuntimeException,
    ContractError,
)
DRAWS = 3
# Fills of masks are far above this. They must not widen the tolerance of the values beside them.
ORDINARY = 5000
# An output of nearly nothing is what is left of sums of inputs near 1, and has their rounding.
SMALLEST_SCALE = 0.1


@dataclass(frozen=True)
class Precision:
    tolerance: float  # As for a whole export, relative to an output's largest value.
    nudge: float  # The relative change of the inputs,
    steady: float  # and how far it may move an output.
    peak: float  # Beyond this, a row of scores is masked, or its rounding decides the Softmax.


SINGLE = Precision(1e-4, 2e-6, 5e-5, ORDINARY)
HALF = Precision(1e-2, 1e-3, 5e-3, 64)


class InvalidError(Exception):
    """The runtime refuses the original."""


class UnsteadyError(Exception):
    """No inputs were found on which rounding barely matters."""


@dataclass
class Reference:
    feeds: list[Feed]
    outputs: list[Outputs]
    precision: Precision


def distance(want: NDArray[Any], got: NDArray[Any]) -> float:
    """Relative to the largest ordinary value. Infinite for another shape, type, integer or NaN."""
    if (want.shape, want.dtype) != (got.shape, got.dtype):
        return np.inf
    if np.array_equal(want, got):
        return 0
    finite = np.isfinite(want)
    if want.dtype.kind != "f" or not np.array_equal(want[~finite], got[~finite]):
        return np.inf
    want, got = want[finite].astype(np.float64), got[finite].astype(np.float64)
    size = np.abs(want)
    scale = np.maximum(size, size[size < ORDINARY].max(initial=SMALLEST_SCALE))
    return float(np.nan_to_num(np.abs(got - want) / scale, nan=np.inf).max())


def make_reference(
    model: onnx.ModelProto, feeds: list[Feed], precision: Precision, seed: int
) -> Reference:
    """Draws the float inputs of each feed anew, until a nudge either way leaves the outputs."""
    numbers = np.random.default_rng(seed)
    probe, tables = _probe(model, precision.peak)
    reference = Reference([], [], precision)
    try:
        session = open_session(probe)
        for template in feeds:
            for draw in range(DRAWS):
                feed = {name: _redrawn(numbers, x, draw) for name, x in template.items()}
                want, *near = (
                    session.run(None, each) for each in _nudged(numbers, feed | tables, precision)
                )
                pairs = (pair for got in near for pair in zip(want, got, strict=True))
                if all(distance(*pair) <= precision.steady for pair in pairs):
                    break
            else:
                raise UnsteadyError
            reference.feeds.append(feed)
            reference.outputs.append(want)
    except REFUSALS as error:
        raise (UnsteadyError if "masked_row" in str(error) else InvalidError)(error) from error
    return reference


def _redrawn(numbers: np.random.Generator, x: NDArray[Any], draw: int) -> NDArray[Any]:
    if x.dtype.kind != "f":
        return x
    return np.asarray(numbers.normal(0, 1.2 / (1 + draw), x.shape), x.dtype)


def _nudged(numbers: np.random.Generator, feed: Feed, precision: Precision) -> list[Feed]:
    """The feed itself, then with each float moved one way, then the other."""
    steps = {
        name: x * numbers.uniform(-precision.nudge, precision.nudge, x.shape)
        for name, x in feed.items()
        if x.dtype.kind == "f"
    }
    return [
        feed
        | {name: np.asarray(feed[name] + way * steps[name], feed[name].dtype) for name in steps}
        for way in (0, 1, -1)
    ]


def _probe(model: onnx.ModelProto, peak: float) -> tuple[onnx.ModelProto, Feed]:
    """The same function. Its tables can be fed, as ids cannot be nudged, and masked rows fail."""
    probe = copy_of(model)
    graph = probe.graph
    looked_up = {node.input[0] for node in graph.node if node.op_type == "Gather"}
    looked_up -= {value.name for value in graph.input}
    tables = [t for t in graph.initializer if t.name in looked_up and t.data_type in FLOATS]
    graph.input.extend(helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in tables)
    for body in (graph, *probe.functions):
        _guard_rows(body, opset_of(model), peak)
    return probe, {tensor.name: numpy_helper.to_array(tensor) for tensor in tables}


def _guard_rows(body: onnx.GraphProto | onnx.FunctionProto, opset: int, peak: float) -> None:
    """A row's maximum that is subtracted before the Softmax would hide that the row is masked."""
    subtracted = {node.input[1] for node in body.node if node.op_type == "Sub"}
    for at in reversed(range(len(body.node))):
        node = body.node[at]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _guard_rows(attribute.g, opset, peak)
        steadies = node.op_type == "ReduceMax" and node.output[0] in subtracted
        if node.op_type == "Softmax" or steadies:
            for each in reversed(_row_guard(node, opset, peak)):
                body.node.insert(at, each)


def _row_guard(reader: onnx.NodeProto, opset: int, peak: float) -> list[onnx.NodeProto]:
    """Nothing is promised for a fully masked row or a NaN score. They make this Gather fail."""
    made: list[onnx.NodeProto] = []

    def op(op_type: str, *inputs: str, **attributes: Any) -> str:
        name = f"{reader.output[0]}_masked_row{len(made)}"
        made.append(helper.make_node(op_type, inputs, [name], name, **attributes))
        return name

    def constant(value: Any) -> str:
        return op("Constant", value=numpy_helper.from_array(np.array(value)))

    scores = op("Cast", reader.input[0], to=TensorProto.FLOAT)
    if opset < 18:
        peaks = op("ReduceMax", scores, axes=[-1])
    else:
        peaks = op("ReduceMax", scores, constant([-1]))
    is_masked = op(
        "Less", constant(np.float32(peak)), op("ReduceMax", op("Abs", peaks), keepdims=0)
    )
    is_nan = op("IsNaN", op("ReduceSum", op("Softmax", scores, axis=-1), keepdims=0))
    is_free = op("Cast", op("Or", is_masked, is_nan), to=TensorProto.INT64)
    one = op("Gather", constant([[1]]), is_free)
    reader.input[0] = op("Expand", reader.input[0], one)
    return made
