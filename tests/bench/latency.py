"""Times several sessions of ONNX Runtime on one input, so that none is favoured."""

import math
import os
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnxruntime

from .equality import LOG_FATAL_ONLY
from .feeds import Array

TURN_SECONDS = 0.05
# Refilling the processor's caches takes a few milliseconds, which a run this long does not feel.
LONG_RUN_SECONDS = 0.1
# For normal errors, two standard errors of a median of n values, in median absolute deviations
# over the root of n.
MEDIAN_MARGIN = 2 * 1.2533 * 1.4826


@dataclass(frozen=True)
class Clock:
    """How a run is timed, and on how many threads."""

    title: str
    threads: int
    now: Callable[[], float]


CLOCKS = {
    # With one thread the runtime works on the caller's, which is not charged for other processes.
    "cpu": Clock("CPU time of one thread", 1, time.thread_time),
    "wall": Clock("wall time on all cores", len(os.sched_getaffinity(0)), time.perf_counter),
}


def open_session(path: Path, clock: Clock) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = clock.threads
    # Otherwise a session's threads spin on after its run, on the cores that the next one needs.
    # Within a run they still spin, as they do for any user.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.log_severity_level = LOG_FATAL_ONLY
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def time_run(session: Any, feed: dict[str, Array], clock: Clock) -> float:
    start = clock.now()
    session.run(None, feed)
    return clock.now() - start


def time_turn(session: Any, feed: dict[str, Array], clock: Clock, typical_seconds: float) -> float:
    """Returns the median of a few runs. Their number is the same for every session."""
    if typical_seconds < LONG_RUN_SECONDS:
        session.run(None, feed)
    runs = math.ceil(TURN_SECONDS / typical_seconds)
    return statistics.median(time_run(session, feed, clock) for _ in range(runs))


def time_rounds(
    sessions: Mapping[str, Any], feed: dict[str, Array], clock: Clock, rounds: int
) -> dict[str, list[float]]:
    """Returns each session's seconds in each round. A round starts one later than the last."""
    names = list(sessions)
    # Not counted: a session plans and allocates its memory in its first runs of a shape.
    typical_seconds = min(time_run(session, feed, clock) for session in sessions.values())
    seconds: dict[str, list[float]] = {name: [] for name in names}
    for round_number in range(rounds):
        first = round_number % len(names)
        for name in [*names[first:], *names[:first]]:
            seconds[name].append(time_turn(sessions[name], feed, clock, typical_seconds))
    return seconds


def ratios(base: Sequence[float], other: Sequence[float]) -> list[float]:
    return [before / after for before, after in zip(base, other, strict=True)]


def speed_up(base: Sequence[float], other: Sequence[float]) -> float:
    """Compares round by round, which cancels the slow spells of the machine."""
    return statistics.median(ratios(base, other))


def noise(base: Sequence[float], twin: Sequence[float]) -> float:
    """Returns how far from 1 the speed-up of one model over itself may be.

    The offset alone could be near zero by luck, so the uncertainty of the median is added.
    """
    centre = speed_up(base, twin)
    deviation = statistics.median(abs(ratio - centre) for ratio in ratios(base, twin))
    return abs(centre - 1) + MEDIAN_MARGIN * deviation / math.sqrt(len(base))
