"""The original's outputs on the samples, and a candidate's drift from them."""

import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from onnxfuse.worker.drift import Drift, rows_of
from onnxfuse.worker.failures import failing_as
from onnxfuse.worker.flow import subgraphs
from onnxfuse.worker.gauge import tensor_pairs
from onnxfuse.worker.generated import Generator
from onnxfuse.worker.original import Original
from onnxfuse.worker.roles import Role
from onnxfuse.worker.runner import Runner
from onnxfuse.worker.sampling.session import UnloadableError
from onnxfuse.worker.sampling.sets import (
    Interface,
    MisfitError,
    Set,
    generated_sets,
    given_sets,
    stray_ids,
)
from onnxfuse.worker.sampling.split import Split, examples_in, split
from onnxfuse.worker.timing.bench import Bench
from onnxfuse.worker.timing.workload import from_middle
from onnxfuse.worker.trial import Array, Feed, Mode, Run, Trial, brief

# A part takes sets until it has this many rows of output, or the original this many seconds.
HELD_OUT_ROWS, HELD_OUT_S = 4096, 20.0
SEARCH_ROWS, SEARCH_S = 512, 10.0
# The same for the many runs that tell which sites cause the drift.
GLANCE_ROWS, GLANCE_NUMBERS = 32, 128
FRESH_SEED = 1 << 16  # Past those of the sets that calibrate.
TIMED_SETS = 32


class FaultError(Exception):
    """A candidate does not load or run, or gives what no rounding explains."""


class LimitError(FaultError):
    """A candidate is past one of the search's limits."""


@dataclass
class Reading:
    drift: Drift = field(default_factory=Drift)
    decisions: Counter[str] = field(default_factory=Counter)
    flips: Counter[str] = field(default_factory=Counter)

    def figure(self, measure: str) -> float:
        """An output of decisions has no other measure than the share that differs."""
        floats = (self.drift.figures() or {}).get(measure, 0.0)
        return max([floats, *(self.flips[name] / n for name, n in self.decisions.items() if n)])


class Reference:
    """`splits` is false if no candidate will be fitted to the samples."""

    def __init__(self, original: Original, bench: Bench, splits: bool, room_bytes: int) -> None:
        self._original, self._bench = original, bench
        with failing_as(UnloadableError, "ONNX Runtime does not load the original"):
            _ = bench.runner
        sets, parts = self._parted(splits)
        self.held_out = self._take(_shuffled(parts.held_out), HELD_OUT_ROWS, HELD_OUT_S, room_bytes)
        self.search = self._take(
            _shuffled(parts.search) + _shuffled(parts.calibration),
            SEARCH_ROWS,
            SEARCH_S,
            room_bytes,
        )
        for index, trial in enumerate(self.held_out + self.search):
            trial.name = f"{trial.name} ({index})" if not original.setup.inputs else trial.name
            original.trials.append(trial)
        self.glance = self._glance()
        self.examples = {"search": self._count(self.search), "held_out": self._count(self.held_out)}
        if parts.calibration:
            self.examples["calibration"] = self._count(make() for make in parts.calibration)
        spaced = sets[:: -(-len(sets) // TIMED_SETS)]
        self.timed_feeds: list[Feed] = from_middle([make().feed for make in spaced])

    def widths(self) -> dict[str, int]:
        """The longest last axis of each float output that counts."""
        widths: dict[str, int] = {}
        for name, array in (each for trial in self.held_out for each in self._tensors(trial)):
            if array.dtype.kind == "f" and array.size:
                widths[name] = max(widths.get(name, 0), array.shape[-1] if array.ndim else 1)
        return widths

    @cached_property
    def judged(self) -> set[str]:
        """The outputs of which anything is compared."""
        return {
            name
            for trial in self.held_out
            for name, array in self._tensors(trial)
            if _has_counting(array, self._original.padded[trial.name].get(name))
        }

    @cached_property
    def unjudged(self) -> set[str]:
        """The others that rounding may move, and that nothing else stands for."""
        kinds = self._original.kinds
        counting = {name for each in self.held_out for name in each.runs[Mode.DEFAULT].expected}
        lost = (counting | self._original.random_values) - self.judged - kinds.caches
        return lost & kinds.rounded

    @cached_property
    def has_branches(self) -> bool:
        return any(map(subgraphs, self._original.flow.nodes))

    def rows(self, trials: Sequence[Trial]) -> int:
        return sum(self._extent(trial)[0] for trial in trials)

    def read(self, runner: Runner, trials: Sequence[Trial], reading: Reading) -> Reading:
        """Adds to the reading."""
        for trial in trials:
            with failing_as(FaultError, f"It does not run on set {trial.name}"):
                outputs = runner.run(trial.feed)
            for name, expected in self._counting(trial).items():
                pairs = list(tensor_pairs(expected, outputs.get(name)))
                if len(pairs) != len(list(tensor_pairs(expected, expected))):
                    raise FaultError(brief(f"Output {name} has another size on set {trial.name}."))
                for pair in pairs:
                    _add(reading, name, *pair, self._original.padded[trial.name].get(name))
        return reading

    def _parted(self, splits: bool) -> tuple[list[Set], Split]:
        original = self._original
        setup = original.setup
        if setup.inputs:
            interface = Interface(original.declared, original.inputs, setup.assume)
            sets = given_sets(setup.inputs, interface)
            return sets, split(sets, original.inputs) if splits else Split([], [], sets)
        generator = Generator(original.inputs, original.flow, setup.assume)
        sets = generated_sets(generator, self._run, FRESH_SEED)
        # No model makes a random cache, and on one even 8 bits can move logits by half.
        caches = [value.name for value in generator.inputs if value.role == Role.CACHE]
        sets = [make for make in sets if not any(np.size(make().feed[n]) for n in caches)] or sets
        return sets[:1], Split([], sets[1::2] if splits else [], sets[::2])

    def _run(self, trial: Trial) -> None:
        runner = self._bench.runner
        try:
            with failing_as(MisfitError, f"The model does not run on set {trial.name}"):
                trial.runs[Mode.DEFAULT] = Run(runner.run(trial.feed))
        except MisfitError as error:
            raise MisfitError(stray_ids(trial, self._original.declared) or str(error)) from error
        trial.shapes = runner.shapes
        trial.runs[Mode.DEFAULT].expected = self._counting(trial)

    def _take(self, sets: list[Set], rows: int, seconds: float, room_bytes: int) -> list[Trial]:
        taken: list[Trial] = []
        end = time.thread_time() + seconds
        for make in sets:
            taken.append(make())
            self._run(taken[-1])
            rows -= self._extent(taken[-1])[0]
            room_bytes -= sum(array.nbytes for _, array in self._tensors(taken[-1]))
            if rows <= 0 or room_bytes <= 0 or time.thread_time() > end:
                break
        return taken

    def _glance(self) -> list[Trial]:
        extents = np.cumsum([self._extent(trial) for trial in self.search], axis=0).reshape(-1, 2)
        short = (extents < (GLANCE_ROWS, GLANCE_NUMBERS)).any(axis=1)
        return self.search[: int(short.sum()) + 1]

    def _count(self, trials: Iterator[Trial] | list[Trial]) -> int:
        return sum(examples_in(trial.feed, self._original.inputs) for trial in trials)

    def _counting(self, trial: Trial) -> dict[str, Any]:
        """Decisions that follow from a float output add nothing to its drift."""
        kinds = self._original.kinds
        idle = kinds.caches | self._original.random_values
        return {
            name: value
            for name, value in trial.runs[Mode.DEFAULT].expected.items()
            if name not in idle and (name in kinds.hidden or _holds_floats(value))
        }

    def _tensors(self, trial: Trial) -> Iterator[tuple[str, Array]]:
        for name, value in trial.runs[Mode.DEFAULT].expected.items():
            yield from ((name, array) for array, _ in tensor_pairs(value, value))

    def _extent(self, trial: Trial) -> tuple[int, int]:
        """The rows and the numbers of its smallest output, for whose sake more sets are needed."""
        rows: Counter[str] = Counter()
        numbers: Counter[str] = Counter()
        for name, array in self._tensors(trial):
            rows[name] += int(np.prod(array.shape[:-1]))
            numbers[name] += array.size
        return min(rows.values(), default=0), min(numbers.values(), default=0)


def _shuffled(sets: list[Set]) -> list[Set]:
    """A part may end early, and must not then be the start of a sorted file."""
    return random.Random(0).sample(sets, len(sets))


def _holds_floats(value: Any) -> bool:
    return any(array.dtype.kind == "f" for array, _ in tensor_pairs(value, value))


def _has_counting(array: Array, padded: Array | None) -> bool:
    return (
        any(True for _ in rows_of(array, array, padded))
        if array.dtype.kind == "f"
        else bool(array.size)
    )


def _add(reading: Reading, name: str, expected: Array, actual: Array, padded: Array | None) -> None:
    real = ~padded if padded is not None and padded.shape == expected.shape else np.True_
    if expected.dtype.kind != "f":
        reading.decisions[name] += int(np.broadcast_to(real, expected.shape).sum())
        reading.flips[name] += int(((expected != actual) & real).sum())
        return
    if not np.isfinite(actual).all():
        is_usual = np.abs(expected) < np.finfo(expected.dtype).max / 2
        if (is_usual & real & ~np.isfinite(actual)).any():
            raise FaultError(brief(f"Output {name} is not finite where the original's is."))
    reading.drift.add(name, expected, actual, padded)
