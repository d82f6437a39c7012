"""Time models in turns, so that whatever slows the machine slows them alike."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from onnxfuse.worker.runner import CPU, Runner
from onnxfuse.worker.timing.workload import Round, Workload
from onnxfuse.worker.trial import Feed

TURN_S = 0.005  # A shorter one would mostly measure cold caches.
LONG_TURN_S = 0.05  # A longer one would see other disturbances than its rival does.
FEWEST_ROUNDS, MOST_ROUNDS = 5, 60
# Two sessions of one model differ by about this for as long as they live.
LEAST_SPREAD = 0.02
ROUGH_SPREAD, OVERTIME = 0.07, 3
# From the median's distance to a typical round, to 95% confidence in the median.
CONFIDENCE = 2 * 1.2533 * 1.4826


@dataclass(frozen=True)
class Speed:
    original_ms: float
    speedup: float
    spread: float

    @staticmethod
    def of(original: Sequence[float], own: Sequence[float]) -> "Speed":
        ratios = [before / after for before, after in zip(original, own, strict=True)]
        speedup = statistics.median(ratios)
        distance = statistics.median(abs(ratio - speedup) for ratio in ratios)
        count = len(ratios)
        # A few rounds understate their own scatter.
        noise = CONFIDENCE * distance / math.sqrt(count) * count / max(count - 2, 1)
        spread = math.hypot(noise, LEAST_SPREAD * speedup)
        return Speed(1000 * statistics.median(original), speedup, spread)

    def beats(self, other: "Speed") -> bool:
        """Beyond the noise of the two."""
        return self.speedup - other.speedup > math.hypot(self.spread, other.spread)


def has_enough(speeds: Sequence[Speed], done: int, fewest: int, planned: int) -> bool:
    """Of rounds. A calm machine needs fewer than there is time for, and a restless one more."""
    noise = max(speed.spread / speed.speedup for speed in speeds)
    if done >= 2 * fewest and noise < 1.1 * LEAST_SPREAD:
        return True
    return done >= (planned if noise < ROUGH_SPREAD else OVERTIME * planned)


class Stopwatch:
    """On the CPU a session has one thread, whose own time leaves out that of other processes."""

    def __init__(self, provider: str) -> None:
        self._clock = time.thread_time if provider == CPU else time.perf_counter

    def seconds(self, runner: Runner, feed: Feed) -> float:
        return self._timed(runner.call(feed), 1)

    def race(self, runners: Sequence[Runner], workload: Workload, budget_s: float) -> list[Speed]:
        """The speed of each runner but the first, which is the original."""
        warm_up = [sum(self.seconds(each, f) for f, _ in workload.glimpse) for each in runners]
        run_s = min(warm_up) / len(workload.glimpse)
        repeats = math.ceil(TURN_S / min(warm_up)) if len(workload.rounds) == 1 else 1
        times: list[list[float]] = [[] for _ in runners]
        fewest = planned = max(FEWEST_ROUNDS, len(workload.rounds))
        end = time.monotonic() + budget_s
        for done in range(1, MOST_ROUNDS + 1):
            runs = workload.rounds[done % len(workload.rounds)]
            spent = self._round(runners, runs, math.ceil(LONG_TURN_S / run_s), repeats, done)
            for own, seconds in zip(times, spent, strict=True):
                own.append(seconds)
            speeds = [Speed.of(times[0], own) for own in times[1:]]
            if time.monotonic() < end:
                planned = max(fewest, done + 1)
            if has_enough(speeds, done, fewest, planned):
                break
        return speeds

    def _round(
        self, runners: Sequence[Runner], runs: Round, per_turn: int, repeats: int, number: int
    ) -> list[float]:
        """Who goes first alternates."""
        spent = [0.0] * len(runners)
        for turn, start in enumerate(range(0, len(runs), per_turn), number):
            for index in range(len(runners))[:: 1 if turn % 2 else -1]:
                spent[index] += self._turn(runners[index], runs[start : start + per_turn], repeats)
        return spent

    def _turn(self, runner: Runner, runs: Round, repeats: int) -> float:
        return sum(weight * self._timed(runner.call(feed), repeats) for feed, weight in runs)

    def _timed(self, call: Callable[[], object], repeats: int) -> float:
        start = self._clock()
        for _ in range(repeats):
            call()
        return max(self._clock() - start, 1e-9) / repeats
