"""What the original model computes, and whether that is steady enough to compare against.

Nothing here sees an optimized model.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from tests.differential.leeway import Leeway, Shaker, has_softmax
from tests.differential.padding import is_mask
from tests.differential.values import FLOATS
from tests.support import releases
from tests.support.expansion import ContractError
from tests.support.feeds import Feed
from tests.support.models import copy_of
from tests.support.runtime import open_session

Outputs = list[NDArray[Any]]

REFUSALS = (*releases.REFUSALS, ContractError)
DRAWS = 3
# Fills of masks are far above this. They must not widen the tolerance of the values beside them.
ORDINARY = 5000
# An output of nearly nothing is what is left of sums of inputs near 1, and has their rounding.
SMALLEST_SCALE = 0.1

# Why a feed has no reference.
REFUSED = "refused by the original"
UNSTEADY = "ill-conditioned"


@dataclass(frozen=True)
class Precision:
    tolerance: float  # As for a whole export, relative to an output's largest value.
    nudge: float  # The relative change of the inputs,
    steady: float  # and how far it may move an output.


SINGLE = Precision(1e-4, 2e-6, 5e-5)
HALF = Precision(1e-2, 1e-3, 5e-3)


@dataclass
class Reference:
    feed: Feed
    outputs: Outputs
    leeway: Leeway

    def distances(self, outputs: Outputs) -> list[float]:
        return [distance(*each) for each in zip(self.outputs, outputs, self.leeway, strict=True)]


def distance(want: NDArray[Any], got: NDArray[Any], leeway: Any = 0.0) -> float:
    """Relative to the largest ordinary value. Infinite for another shape, type, integer or NaN."""
    if (want.shape, want.dtype) != (got.shape, got.dtype):
        return np.inf
    if np.array_equal(want, got):
        return 0
    leeway = np.broadcast_to(leeway, want.shape)
    rounds = np.isfinite(want) & (want.dtype.kind == "f")
    exact = ~rounds & (leeway == 0)
    if not np.array_equal(want[exact], got[exact], equal_nan=True):
        return np.inf
    want, got = want[rounds].astype(np.float64), got[rounds].astype(np.float64)
    if not np.isfinite(got).all():
        return np.inf
    size = np.abs(want)
    scale = np.maximum(size, size[size < ORDINARY].max(initial=SMALLEST_SCALE))
    return float(((np.abs(got - want) - leeway[rounds]) / scale).max(initial=0))


class Original:
    def __init__(self, model: onnx.ModelProto, precision: Precision, seed: int) -> None:
        self._model, self._precision = model, precision
        self._probe, self._tables = _with_tables_as_inputs(model)
        self._numbers = np.random.default_rng(seed)

    def reference(self, template: Feed) -> Reference | str:
        """Draws the floats anew until a nudge either way leaves the outputs, or says why not."""
        for draw in range(DRAWS):
            feed = template | {k: self._redrawn(x, draw) for k, x in _data(template).items()}
            try:
                want, *near = (self._session.run(None, each) for each in self._nudged(feed))
            except REFUSALS:
                return REFUSED
            reference = Reference(feed, want, self._leeway(feed, want))
            if all(max(reference.distances(got)) <= self._precision.steady for got in near):
                return reference
        return UNSTEADY

    @cached_property
    def _session(self) -> onnxruntime.InferenceSession:
        return open_session(self._probe)

    @cached_property
    def _shaker(self) -> Shaker:
        return Shaker(self._model, self._precision == HALF)

    def _leeway(self, feed: Feed, outputs: Outputs) -> Leeway:
        if has_softmax(self._model):
            shaker = self._shaker
            # Its own nodes may refuse empty scores or unequal names. Then nothing is left open.
            with suppress(*REFUSALS):
                return shaker.leeway(feed)
        return [np.zeros(x.shape) for x in outputs]

    def _redrawn(self, x: NDArray[Any], draw: int) -> NDArray[Any]:
        return np.asarray(self._numbers.normal(0, 1.2 / (1 + draw), x.shape), x.dtype)

    def _nudged(self, feed: Feed) -> list[Feed]:
        """The feed itself, then with each float moved one way, then the other."""
        feed, nudge = feed | self._tables, self._precision.nudge
        steps = {
            k: x * self._numbers.uniform(-nudge, nudge, x.shape) for k, x in _data(feed).items()
        }
        return [
            feed | {k: np.asarray(feed[k] + way * steps[k], feed[k].dtype) for k in steps}
            for way in (0, 1, -1)
        ]


def _data(feed: Feed) -> Feed:
    return {name: x for name, x in feed.items() if x.dtype.kind == "f" and not is_mask(name)}


def _with_tables_as_inputs(model: onnx.ModelProto) -> tuple[onnx.ModelProto, Feed]:
    """Ids cannot be nudged, so the tables that they index are."""
    probe = copy_of(model)
    graph = probe.graph
    looked_up = {node.input[0] for node in graph.node if node.op_type == "Gather"}
    looked_up -= {value.name for value in graph.input}
    tables = [t for t in graph.initializer if t.name in looked_up and t.data_type in FLOATS]
    graph.input.extend(helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in tables)
    return probe, {tensor.name: numpy_helper.to_array(tensor) for tensor in tables}
