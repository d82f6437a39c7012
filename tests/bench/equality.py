"""Judges whether an optimized model computes what its original does, in ONNX Runtime."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from . import drift
from .feeds import Array, Batch, make_feed
from .models import Model

TOLERANCE = 1e-4
HALF_TOLERANCE = 1e-2
LOG_FATAL_ONLY = 4

BATCHES = (
    Batch("one row", rows=1, sequence=16),
    Batch("right-padded batch", rows=3, sequence=9, padding="right"),
    Batch("left-padded batch", rows=3, sequence=9, padding="left"),
)
BATCHES_WITHOUT_MASK = (BATCHES[0], Batch("two rows", rows=2, sequence=16))
BATCHES_WITH_CACHE = (
    Batch("tokens after a past", rows=1, sequence=4, past=7),
    Batch("left-padded decode step", rows=3, sequence=1, past=11, padding="left"),
    Batch("left-padded tokens after a past", rows=2, sequence=4, past=7, padding="left"),
)


@dataclass(frozen=True)
class Verdict:
    """Whether the outputs were equal, and the evidence in a few words."""

    equal: bool
    detail: str

    def __str__(self) -> str:
        return f"{'yes' if self.equal else '**no**'} ({self.detail})"


def open_session(path: Path) -> Any:
    options = onnxruntime.SessionOptions()
    # The runtime's own fusions would blur the difference between the two files.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = LOG_FATAL_ONLY
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def relative_error(expected: Array, actual: Array, compared: Array) -> float:
    """Returns the largest difference over the largest expected value; infinity for a misfit."""
    if actual.shape != expected.shape or not np.isfinite(actual).all():
        return np.inf
    difference = np.abs(actual - expected).max(where=compared, initial=0)
    return float(difference / np.abs(expected).max(where=compared, initial=0))


def batches_for(inputs: Sequence[Any], causal: bool) -> tuple[Batch, ...]:
    if not any(tensor.name == "attention_mask" for tensor in inputs):
        return BATCHES_WITHOUT_MASK
    return BATCHES + BATCHES_WITH_CACHE if causal else BATCHES


class Reference:
    """The outputs of an original model, to compare results with."""

    def __init__(self, model: Model, more_batches: Iterable[Batch] = ()) -> None:
        session = open_session(model.path)
        inputs = session.get_inputs()
        self.causal = any("past" in tensor.shape for tensor in inputs)
        self.axes = {tensor.name: tensor.shape for tensor in session.get_outputs()}
        batches = (*batches_for(inputs, self.causal), *more_batches)
        self.feeds = {batch: make_feed(inputs, batch, model) for batch in batches}
        self.expected = {batch: session.run(None, feed) for batch, feed in self.feeds.items()}

    def judge(self, path: Path, tolerance: float = TOLERANCE) -> Verdict:
        try:
            return self.compare(open_session(path), self.feeds, tolerance)
        except Exception as error:  # The runtime's errors share no other base.
            return Verdict(equal=False, detail=f"does not run: {error}")

    def judge_drift(self, path: Path, tolerance: float) -> Verdict:
        """Judges a quantized result, by the largest relative drift of its first output."""
        try:
            session = open_session(path)
            # On a random cache, any rounding moves a trained decoder far.
            worst = np.max([self.drift(session, batch) for batch in self.feeds if not batch.past])
        except Exception as error:  # The runtime's errors share no other base.
            return Verdict(equal=False, detail=f"does not run: {error}")
        return Verdict(equal=bool(worst <= tolerance), detail=f"drift {worst:#.2g}")

    def drift(self, session: Any, batch: Batch) -> float:
        name, expected = next(iter(self.axes)), self.expected[batch][0]
        [actual] = session.run([name], self.feeds[batch])
        compared = np.broadcast_to(self.compared(name, expected, batch), expected.shape)
        return drift.relative(expected[compared], actual[compared])

    def compare(
        self, session: Any, batches: Iterable[Batch], tolerance: float = TOLERANCE
    ) -> Verdict:
        errors = {batch.name: self.error(session, batch) for batch in batches}
        # The batches go from simple to hard, so the first to differ says most about the cause.
        for name, difference in errors.items():
            if difference > tolerance:
                return Verdict(equal=False, detail=f"{difference:.0e}, {name}")
        worst = max(errors.values())
        return Verdict(equal=True, detail=f"{worst:.0e}" if worst else "0")

    def error(self, session: Any, batch: Batch) -> float:
        results = session.run(list(self.axes), self.feeds[batch])
        return max(
            relative_error(expected, actual, self.compared(name, expected, batch))
            for name, expected, actual in zip(self.axes, self.expected[batch], results, strict=True)
        )

    def compared(self, name: str, output: Array, batch: Batch) -> Array:
        """Marks the elements of an output that must be equal.

        Under a causal mask, a padding token on the left sees no key at all. Its attention may
        then take any finite value, and so may all that is computed at its position.
        """
        if not (self.causal and batch.padding == "left"):
            return np.array(True)
        axis = next(n for n, dim in enumerate(self.axes[name]) if dim in ("sequence", "total"))
        real = batch.mask()[:, -output.shape[axis] :] == 1
        return np.expand_dims(real, [n for n in range(1, output.ndim) if n != axis])
