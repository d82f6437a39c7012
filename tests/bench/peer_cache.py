"""Keeps what the peers made of each model and what it cost, as making it again takes minutes."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

from .models import Model
from .setting import BenchmarkError, Setting
from .timing import CommandError, Sample, Task, time_once

# Python's status for an exception. Any other failure, such as a kill for lack of memory, may not
# happen again and so is not remembered.
RAISED = 1

# Given where to write, returns what to run.
Command = Callable[[Path], Sequence[str | Path]]


@dataclass(frozen=True)
class Made:
    """A result, and the cost of the run that made it."""

    path: Path
    cost: Sample


def is_current(path: Path, model: Model) -> bool:
    return path.exists() and path.stat().st_mtime >= model.path.stat().st_mtime


def produce(setting: Setting, peer: str, command: Command, result: Path) -> None:
    # Two benchmarks may share the cache.
    partial = result.with_suffix(f".partial-{os.getpid()}.onnx")
    try:
        cost = time_once(setting, Task(peer, command(partial), partial))
    except CommandError as error:
        partial.unlink(missing_ok=True)
        if error.status == RAISED:
            result.with_suffix(".failed").write_text(str(error))
        raise
    result.with_suffix(".json").write_text(json.dumps(asdict(cost)))
    partial.rename(result)


def fetch(setting: Setting, peer: str, model: Model, command: Command) -> Made:
    """Returns a peer's result, running it if need be. Raises BenchmarkError if it has none.

    Up to its first dot, a peer's name is that of its package.
    """
    package = peer.partition(".")[0]
    result = setting.cache / "peers" / model.name / f"{peer}-{version(package)}.onnx"
    failure, cost = result.with_suffix(".failed"), result.with_suffix(".json")
    if is_current(failure, model):
        raise BenchmarkError(failure.read_text())
    if not (is_current(result, model) and is_current(cost, model)):
        print(f"bench: {model.name}: {peer}", file=sys.stderr)
        result.parent.mkdir(parents=True, exist_ok=True)
        produce(setting, peer, command, result)
    return Made(result, Sample(**json.loads(cost.read_text())))
