"""How tests call the verifier."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from tests.support.program import BINARY, HANG_TIMEOUT_S, ROOT


def verify(original: Path, result: Path, **fields: Any) -> Any:
    """The child's answer to a request."""
    request = json.dumps({"original": original, "result": result, **fields}, default=str)
    command = [sys.executable, "-I", "-B", str(ROOT / "server/verify/child")]
    done = subprocess.run(
        command, input=request, capture_output=True, text=True, timeout=HANG_TIMEOUT_S
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def verify_command(original: Path, result: Path) -> Any:
    """The answer of `onnxfuse verify`."""
    command: list[str | Path] = [BINARY, "verify", original, result, "--json"]
    command += ["--verify-python", sys.executable]
    done = subprocess.run(command, capture_output=True, text=True, timeout=HANG_TIMEOUT_S)
    assert done.stdout, done.stderr
    answer = json.loads(done.stdout)
    assert (done.returncode == 0) == (answer["verdict"] == "verified")
    return answer


def failed_sets(answer: Any) -> list[str]:
    return [s["name"] for s in answer["sets"] if not all(each["ok"] for each in s["outputs"])]
