"""Times commands that write a file."""

import os
import statistics
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .servers import Server
from .setting import BenchmarkError, Setting

# A server frees its spool file after the client has gone. That work belongs in the server's CPU
# time and not in the wall time of whichever command comes next.
SETTLE_SECONDS = 0.2


class CommandError(BenchmarkError):
    """A task's command ended with a status other than 0."""

    def __init__(self, name: str, status: int, last_words: str) -> None:
        super().__init__(f"{name} exited with status {status}: {last_words}")
        self.status = status


@dataclass(frozen=True)
class Task:
    """A command that writes `output`. With a server, CPU time and memory are the server's."""

    name: str
    command: Sequence[str | Path]
    output: Path
    server: Server | None = None


@dataclass(frozen=True)
class Sample:
    """The cost of one run."""

    wall_seconds: float
    cpu_seconds: float
    peak_bytes: int


@dataclass(frozen=True)
class Cost:
    """The cost of repeated runs: median times, the range of wall times, the highest memory."""

    wall_seconds: float
    fastest_seconds: float
    slowest_seconds: float
    cpu_seconds: float
    peak_bytes: int


def summarize(samples: Sequence[Sample]) -> Cost:
    walls = [sample.wall_seconds for sample in samples]
    return Cost(
        statistics.median(walls),
        min(walls),
        max(walls),
        statistics.median(sample.cpu_seconds for sample in samples),
        max(sample.peak_bytes for sample in samples),
    )


def run_measured(setting: Setting, task: Task) -> Sample:
    figures = setting.scratch / "figures"
    done = subprocess.run(
        [setting.tool("measure"), figures, *task.command],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        last_words = done.stderr.strip().rpartition("\n")[2]
        raise CommandError(task.name, done.returncode, last_words)
    wall, cpu, peak_kib = figures.read_text().split()
    return Sample(float(wall), float(cpu), int(peak_kib) * 1024)


def time_once(setting: Setting, task: Task) -> Sample:
    """Runs a task from the state that every task starts in: no output file, no dirty pages."""
    task.output.unlink(missing_ok=True)
    os.sync()
    if task.server is None:
        return run_measured(setting, task)
    cpu_before = task.server.cpu_seconds()
    client = run_measured(setting, task)
    time.sleep(SETTLE_SECONDS)
    cpu_seconds = task.server.cpu_seconds() - cpu_before
    return Sample(client.wall_seconds, cpu_seconds, task.server.peak_bytes())


def time_interleaved(setting: Setting, tasks: Sequence[Task]) -> dict[str, Cost]:
    """Times the tasks in rounds, so that a slow spell of the machine hits them all alike.

    The first round is not counted, and each round starts one task later than the last.
    No output is left: a file that stayed would be flushed to disk by the next task's sync.
    """
    samples: dict[str, list[Sample]] = {task.name: [] for task in tasks}
    for round_number in range(setting.repeats + 1):
        first = round_number % len(tasks)
        for task in [*tasks[first:], *tasks[:first]]:
            samples[task.name].append(time_once(setting, task))
            task.output.unlink()
    return {name: summarize(taken[1:]) for name, taken in samples.items()}
