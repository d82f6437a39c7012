"""The original, ready to be raced, with the workload that suits it."""

import platform
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnxruntime

from onnxfuse.worker.failures import UnverifiableError, failing_as
from onnxfuse.worker.generated import Generator
from onnxfuse.worker.original import Original
from onnxfuse.worker.roles import Role
from onnxfuse.worker.runner import Runner, session_options
from onnxfuse.worker.timing.generation import of_generation
from onnxfuse.worker.timing.race import Speed, Stopwatch
from onnxfuse.worker.timing.workload import Workload, of_sets
from onnxfuse.worker.trial import Feed, Mode

THREADS = 1


class _FailedError(Exception):
    """The original does not take a feed."""


class Bench:
    def __init__(self, original: Original) -> None:
        self._original = original
        self._stopwatch = Stopwatch(original.setup.provider)
        self._runner: Runner | None = None

    def options(self) -> onnxruntime.SessionOptions:
        options = session_options(Mode.DEFAULT)
        options.intra_op_num_threads = THREADS
        # It speeds up shapes that a session has seen, and the original has seen more.
        options.enable_mem_pattern = all(v.role != Role.CACHE for v in self._original.inputs)
        return options

    def load(self, path: Path) -> Runner:
        return Runner(path, self._original.setup.provider, Mode.DEFAULT, options=self.options())

    @property
    def runner(self) -> Runner:
        if self._runner is None:
            setup, view = self._original.setup, self._original.kept.view
            self._runner = Runner(
                setup.original, setup.provider, Mode.DEFAULT, options=self.options(), view=view
            )
        return self._runner

    def unload(self) -> None:
        self._runner = None

    def workload(self, feeds: Sequence[Feed]) -> Workload | None:
        """The most typical feed comes first."""
        original = self._original
        generator = Generator(original.inputs, original.flow, original.setup.assume)
        try:
            generation = of_generation(feeds[0], generator, self._seconds)
        except UnverifiableError:  # It has an input that cannot be generated.
            generation = None
        return generation or of_sets(feeds, self._seconds)

    def race(self, runners: Sequence[Runner], workload: Workload, budget_s: float) -> list[Speed]:
        return self._stopwatch.race([self.runner, *runners], workload, budget_s)

    def _seconds(self, feed: Feed) -> float | None:
        runner = self.runner
        try:
            with failing_as(_FailedError, "The original does not run"):
                return self._stopwatch.seconds(runner, feed)
        except _FailedError:
            return None


def method_of(workload: Workload) -> dict[str, Any]:
    """What a figure needs beside it."""
    return {
        "workload": workload.words,
        "shapes": workload.shapes(),
        "threads": THREADS,
        "processor": _processor(),
    }


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"^model name\s*: (.+)", info.read_text(), re.M) if info.exists() else None
    return named[1] if named else platform.machine()
