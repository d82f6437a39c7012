"""Keeps what the peers made of each model, as making it again would take minutes."""

import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from . import peers
from .models import Model
from .setting import BenchmarkError

# Python's status for an exception. Any other failure, such as a kill for lack of memory, may not
# happen again and so is not remembered.
RAISED = 1


def is_current(path: Path, model: Model) -> bool:
    return path.exists() and path.stat().st_mtime >= model.path.stat().st_mtime


def produce(peer: str, model: Model, result: Path, failure: Path) -> None:
    print(f"bench: {model.name}: {peer}", file=sys.stderr)
    # Two benchmarks may share the cache.
    partial = result.with_suffix(f".partial-{os.getpid()}.onnx")
    command = peers.command(peer, model, partial)
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        partial.rename(result)
        return
    partial.unlink(missing_ok=True)
    last_words = done.stderr.strip().rpartition("\n")[2]
    message = f"exited with status {done.returncode}: {last_words}"
    if done.returncode == RAISED:
        failure.write_text(message)
    raise BenchmarkError(message)


def fetch(cache: Path, peer: str, model: Model) -> Path:
    """Returns a peer's result, running it if need be. Raises BenchmarkError if it has none."""
    package = peer.partition(".")[0]
    result = cache / "peers" / model.name / f"{peer}-{version(package)}.onnx"
    failure = result.with_suffix(".failed")
    if is_current(failure, model):
        raise BenchmarkError(failure.read_text())
    if not is_current(result, model):
        result.parent.mkdir(parents=True, exist_ok=True)
        produce(peer, model, result, failure)
    return result
