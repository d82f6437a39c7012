"""Gather a candidate's drift as its sets run."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from onnxfuse.worker.drift import Drift, Figures, Sums, largest, rows_of
from onnxfuse.worker.original import Original
from onnxfuse.worker.roles import Role
from onnxfuse.worker.trend import Trend
from onnxfuse.worker.trial import Array, Mode, Trial


@dataclass
class Reading:
    """Of one mode. Each key is or ends with an output's name."""

    drift: Drift = field(default_factory=Drift)
    by_set: dict[tuple[str, str], Sums] = field(default_factory=lambda: defaultdict(Sums))
    # The first key tells whether the sets are those that `drift` pools.
    trends: dict[tuple[bool, str], Trend] = field(default_factory=lambda: defaultdict(Trend))
    decisions: Counter[str] = field(default_factory=Counter)
    flips: Counter[str] = field(default_factory=Counter)


class Gauge:
    def __init__(self, original: Original) -> None:
        self._original = original
        self.readings = {mode: Reading() for mode in Mode}
        usual = [trial for trial in original.trials if not trial.skipped and not trial.is_edge]
        real = [trial for trial in usual if not self._has_random_cache(trial)]
        self.pooled = {trial.name for trial in real or usual}

    def _has_random_cache(self, trial: Trial) -> bool:
        """No model makes such keys and values, and on them 8 bits can move logits by half."""
        caches = [value for value in self._original.inputs if value.role == Role.CACHE]
        return not self._original.setup.inputs and any(np.size(trial.feed[v.name]) for v in caches)

    def add(self, trial: Trial, mode: Mode) -> None:
        run = trial.runs[mode]
        if trial.is_edge:
            return
        for name in run.expected:
            if name in run.actual and name not in self._original.random_values:
                for expected, actual in tensor_pairs(run.expected[name], run.actual[name]):
                    self._add_tensor(self.readings[mode], trial, name, expected, actual)

    def _add_tensor(
        self, reading: Reading, trial: Trial, name: str, expected: Array, actual: Array
    ) -> None:
        is_pooled = trial.name in self.pooled
        padded = self._original.padded[trial.name].get(name)
        if expected.dtype.kind == "f":
            for rows in rows_of(expected, actual, padded):
                sums = Sums.of(rows)
                reading.by_set[trial.name, name].add(sums)
                reading.trends[is_pooled, name].add(rows)
                if is_pooled and name not in self._original.kinds.caches:
                    reading.drift.outputs[name].add(sums)
        elif is_pooled:
            fits = padded is not None and padded.shape == expected.shape
            real = ~padded if padded is not None and fits else np.ones(expected.shape, bool)
            reading.decisions[name] += int(real.sum())
            reading.flips[name] += int(((expected != actual) & real).sum())

    def figures(self) -> Figures | None:
        """The worse of the two modes."""
        return largest([f for each in self.readings.values() if (f := each.drift.figures())])


def tensor_pairs(expected: Any, actual: Any) -> Iterator[tuple[Array, Array]]:
    """Those of an output that agree in shape and type. The comparison speaks of the others."""
    if isinstance(expected, list) and isinstance(actual, list):
        for one, other in zip(expected, actual, strict=False):
            yield from tensor_pairs(one, other)
    elif isinstance(expected, dict) and isinstance(actual, dict):
        if expected.keys() == actual.keys():
            yield np.array(list(expected.values())), np.array([actual[key] for key in expected])
    elif (
        isinstance(expected, np.ndarray)
        and isinstance(actual, np.ndarray)
        and (expected.shape, expected.dtype) == (actual.shape, actual.dtype)
    ):
        yield expected, actual
