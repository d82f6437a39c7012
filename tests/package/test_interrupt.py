"""An interrupt of the caller ends the job and leaves no file."""

import os
import signal
import subprocess
import sys

from tests.e2e.verifying import ENDLESS, running_verifier, wait_until_gone
from tests.support.program import COMMAND, HANG_TIMEOUT_S, ROOT

SCRIPT = f"""
import onnxfuse, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
onnxfuse._program.PROGRAM = {str(COMMAND)!r}
onnxfuse.optimize({ENDLESS!r}, verify=True)
"""


def test_interrupt(scratch):
    variables = os.environ | {"TMPDIR": str(scratch), "PYTHONPATH": str(ROOT / "python")}
    with subprocess.Popen([sys.executable, "-c", SCRIPT], env=variables) as process:
        try:
            running_verifier(scratch)
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(HANG_TIMEOUT_S) == -signal.SIGINT
    wait_until_gone(scratch)
    assert list(scratch.iterdir()) == []
