"""How tests call the verifier."""

import json
import re
import select
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from tests.support.program import BINARY, HANG_TIMEOUT_S, ROOT


@contextmanager
def worker() -> Iterator[Callable[..., Any]]:
    """Starts the package as a module, and gives a function that sends it one request."""
    command = [sys.executable, "-B", "-m", "onnxfuse.worker"]
    with subprocess.Popen(
        command, cwd=ROOT / "python", stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:

        def ask(do: str, **fields: Any) -> Any:
            assert process.stdout
            print(json.dumps({"do": do, **fields}, default=str), file=process.stdin, flush=True)
            assert select.select([process.stdout], [], [], HANG_TIMEOUT_S)[0]
            return json.loads(process.stdout.readline())

        try:
            yield ask
        finally:
            process.kill()


def verify(original: Path, result: Path, terms: dict[str, Any] | None = None, **fields: Any) -> Any:
    """The worker's verdict. The terms are for its request `compare`, the fields for `load`."""
    terms = {"tolerance": 1e-4, "halved": False} | (terms or {})
    with TemporaryDirectory() as folder, worker() as ask:
        return (
            ask("load", original=original, folder=folder, **fields)
            or ask("run")
            or ask("compare", result=result, **terms)
        )


def verify_command(original: Path, result: Path, *flags: str | Path) -> Any:
    """The answer of `onnxfuse verify`."""
    command: list[str | Path] = [BINARY, "verify", original, result, "--json", *flags]
    command += ["--verify-python", sys.executable]
    done = subprocess.run(command, capture_output=True, text=True, timeout=HANG_TIMEOUT_S)
    assert done.stdout, done.stderr
    answer = json.loads(done.stdout)
    assert (done.returncode == 0) == (answer["verdict"] == "verified")
    return answer


def padded_and_not(folder: Path) -> Path:
    """A file with two sets for the inputs `x` and `mask`. Every sample has a real token."""
    x = np.random.default_rng(0).standard_normal((2, 3))
    masks = {"whole": [[1, 1, 1], [1, 1, 1]], "padded": [[1, 1, 1], [0, 1, 1]]}
    arrays: dict[str, Any] = {f"{name}/mask": np.array(mask) for name, mask in masks.items()}
    arrays |= {f"{name}/x": x for name in masks}
    np.savez(folder / "inputs.npz", **arrays)
    return folder / "inputs.npz"


def usual(names: Iterable[str]) -> list[str]:
    """Without the sets that have an unusual size or no visible key."""
    return [name for name in names if not re.search(" = |sizes|against|no visible key", name)]


def failed_sets(answer: Any) -> list[str]:
    return [s["name"] for s in answer["sets"] if not all(each["ok"] for each in s["outputs"])]


def skipped_sets(answer: Any) -> dict[str, str]:
    return {each["name"]: each["skipped"] for each in answer["sets"] if each["skipped"]}


def sets_that_ran(answer: Any) -> list[str]:
    return [each["name"] for each in answer["sets"] if not each["skipped"]]
