"""Tell a difference that the original's own rounding could cause from a fault.

Some models magnify a last bit, so that no rewrite of them gives equal outputs. Each tensor of each
set answers for itself: noise elsewhere excuses nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from onnxfuse.worker.comparison import relative_errors
from onnxfuse.worker.failures import MismatchError, UnverifiableError, failing_as
from onnxfuse.worker.findings import Difference, differences
from onnxfuse.worker.pair import Pair
from onnxfuse.worker.recall import Recaller
from onnxfuse.worker.roles import Input, Role
from onnxfuse.worker.trial import Array, Feed, Mode, Outputs, Trial

NOISE_SHARE = 1 / 4  # Of a difference, for the original's own movement to explain it.
# One value's movement is chance, so it counts as steady only far below its difference.
STEADY_SHARE = 1 / 1000
NUDGES = 8  # At most. How far one moves an output is chance, and a jump has a direction.


@dataclass(frozen=True)
class Noise:
    """How far the original moves. None if there was nothing to move or to compare."""

    nudged: float | None
    rewritten: float | None

    def __str__(self) -> str:
        figures = [
            (self.nudged, "when its float inputs move by one step"),
            (self.rewritten, "with the runtime's rewrites on"),
        ]
        parts = [f"by {figure:.2g} {how}" for figure, how in figures if figure is not None]
        return f"The original itself moves {', and '.join(parts)}."


def refuse_unless_noise(pair: Pair, trials: list[Trial]) -> None:
    """Raises UnverifiableError if noise explains every difference, and MismatchError if not."""
    found = differences(trials)
    if not found:
        return
    # A failure, a shape, a type or a NaN has no size that noise could reach.
    if certain := [each for each in found if each.finding.error is None]:
        raise MismatchError(str(certain[0]))
    pair.notes.hold(str(found[0]))
    runner, inputs = pair.original_again(), pair.judge.inputs
    differing = list({each.trial.name: each.trial for each in found}.values())
    # A set that was nudged for an earlier candidate may refute this one without a run.
    differing.sort(key=lambda trial: not runner.knows(_nudged(trial.feed, inputs, 0)))
    noises: dict[tuple[str, Mode, str], Noise] = {}
    for trial in differing:
        noises |= _noises(pair, trial, _nudged_outputs(runner, trial, inputs, found[0]))
    for each in found:
        each.finding.note = str(noises[each.trial.name, each.mode, each.output])
    worst = found[0]
    raise UnverifiableError(f"{worst} {worst.finding.note} So the difference may be rounding.")


def _noises(
    pair: Pair, trial: Trial, draws: Iterator[Outputs]
) -> dict[tuple[str, Mode, str], Noise]:
    """Nudges the set until the original's movement explains each of its differences."""
    pending, noises = differences([trial]), {}
    nudged = list(islice(draws, 1))
    while pending:
        each = pending[0]
        if noise := _explaining(each, nudged, pair.judge.tolerance):
            noises[trial.name, each.mode, each.output] = noise
            del pending[0]
        elif more := next(draws, None):
            nudged.append(more)
        else:
            raise MismatchError(str(each))
    return noises


def _nudged_outputs(
    runner: Recaller, trial: Trial, inputs: list[Input], worst: Difference
) -> Iterator[Outputs]:
    for draw in range(NUDGES):
        feed = _nudged(trial.feed, inputs, draw)
        if all(np.array_equal(feed[name], trial.feed[name]) for name in feed):
            return
        with failing_as(MismatchError, f"{worst} The original does not load again"):
            runner.prepare([feed])
        try:
            yield runner.run(feed)
        except Exception:  # A run that fails measures no noise.
            continue


def _nudged(feed: Feed, inputs: list[Input], draw: int) -> Feed:
    """Odd draws go the opposite way of the one before."""
    random = np.random.default_rng(draw // 2)

    def moved(array: Array) -> Array:
        is_up = random.integers(0, 2, array.shape) == draw % 2
        beside = np.nextafter(array, np.where(is_up, np.inf, -np.inf).astype(array.dtype))
        # A whole number may be a count or a flag, for which one step is no rounding.
        return np.where(array == np.floor(array), array, beside)

    changed = dict(feed)
    for value in inputs:
        is_float = value.dtype is not None and value.dtype.kind == "f"
        if is_float and value.role != Role.MASK and value.name in feed:
            given = feed[value.name]
            changed[value.name] = list(map(moved, given)) if value.is_sequence else moved(given)
    return changed


def _explaining(difference: Difference, nudged: list[Outputs], tolerance: float) -> Noise | None:
    """The noise of the output's worst tensor, if each one that differs has enough."""
    trial, name = difference.trial, difference.output
    free = trial.free.get(name)
    written = trial.runs[Mode.PLAIN].expected[name]
    rewritten = [run.expected for mode, run in trial.runs.items() if mode == Mode.DEFAULT]
    moves = [
        [_errors(written, outputs[name], free) for outputs in runs] for runs in (nudged, rewritten)
    ]
    worst, noise = 0.0, None
    gaps = _errors(difference.run.expected[name], difference.run.actual[name], free)
    for key, (gap, is_float) in gaps.items():
        differs = gap > (tolerance if is_float else 0)
        if not differs.any():
            continue
        by_cause = [[run[key][0] for run in runs if key in run] for runs in moves]
        if not _explains(gap, differs, [move for each in by_cause for move in each]):
            return None
        if gap.max() > worst:
            worst = float(gap.max())
            noise = Noise(*(max((float(m.max()) for m in ms), default=None) for ms in by_cause))
    return noise


def _explains(gap: Array, differs: Array, moves: list[Array]) -> bool:
    """The original moves far enough, and in most of the places that differ."""
    alike = [move for move in moves if move.shape == gap.shape]
    if not alike:
        return False
    move = np.max(alike, axis=0)
    is_steady = move[differs] < STEADY_SHARE * gap[differs]
    return bool(move.max() >= NOISE_SHARE * gap.max() and is_steady.mean() <= 1 / 2)


def _errors(one: Any, other: Any, free: Array | None) -> dict[Any, tuple[Array, bool]]:
    """For each tensor of an output that can be measured: its errors, and whether it is float."""
    others = dict(_tensors(other))
    errors = {}
    for key, expected in _tensors(one):
        actual = others.get(key)
        if actual is None or actual.shape != expected.shape or expected.dtype.kind not in "biuf":
            continue
        counts = np.isfinite(expected) & np.isfinite(actual)
        if free is not None and free.shape == expected.shape:
            counts = counts & ~free
        error = np.zeros(expected.shape)
        error[counts] = relative_errors(expected[counts], actual[counts])
        errors[key] = error.ravel(), expected.dtype.kind == "f"
    return errors


def _tensors(output: Any, key: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], Array]]:
    if isinstance(output, list):
        for index, item in enumerate(output):
            yield from _tensors(item, (*key, index))
    elif isinstance(output, dict):
        yield key, np.array([output[each] for each in sorted(output)])
    elif output is not None:
        yield key, output
