"""Starts the executable that came with the package."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any, NoReturn

from onnxfuse._error import Error, error_of

PROGRAM = Path(__file__).parent / "bin/onnxfuse"


def _environment() -> dict[str, str]:
    """With these, the worker imports the ONNX Runtime that this process would."""
    path = (os.path.abspath(entry) for entry in sys.path if entry)
    return os.environ | {
        "ONNXFUSE_HOST_PYTHON": sys.executable,
        "ONNXFUSE_HOST_PATH": os.pathsep.join(path),
    }


def main() -> NoReturn:
    """Becomes the command."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that is inherited.
    os.execve(PROGRAM, [str(PROGRAM), *sys.argv[1:]], _environment())


def ask(*args: str | Path, pass_fds: tuple[int, ...] = ()) -> dict[str, Any]:
    """What a command prints with `--json`."""
    with subprocess.Popen(
        [PROGRAM, *args, "--json"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=_environment(),
        pass_fds=pass_fds,
    ) as process:
        try:
            printed, complaint = process.communicate()
        except BaseException:
            process.terminate()  # Unlike a kill, this lets it remove its files.
            process.wait()
            raise
    try:
        answer: dict[str, Any] = json.loads(printed)
    except ValueError:
        detail = f"onnxfuse ended with status {process.returncode} and no answer"
        last_words = complaint.decode(errors="replace").strip().splitlines()[-1:]
        raise Error("internal_error", ": ".join([detail, *last_words])) from None
    if process.returncode:
        raise error_of(answer)
    return answer
