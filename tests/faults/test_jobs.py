"""Each allocation and each write of a scripted job fails in turn. job_sweep.c judges the runs."""

import json
import os
import subprocess

import pytest

from tests.fuzz.job_seeds import scripts
from tests.support.program import BINARY, HANG_TIMEOUT_S

SCRIPTS = dict(scripts())
# A job that gets as far as a report has thousands of allocations, most of them for that report.
STRIDE = max(1, 39 // int(os.environ.get("ONNXFUSE_ROUNDS", "3")))


def sweep(folder, kind, stride, script):
    """The number of runs that failed, and said why."""
    (folder / "script.json").write_text(json.dumps(script))
    done = subprocess.run(
        [BINARY.with_name("job_sweep"), kind, str(stride), folder / "script.json"],
        env=os.environ | {"TMPDIR": "/dev/shm"},  # On a disk it takes ten times as long.
        capture_output=True,
        text=True,
        errors="replace",
        timeout=HANG_TIMEOUT_S,
    )
    assert done.returncode == 0, done.stderr[-20000:]
    return int(done.stdout)


@pytest.mark.parametrize("name", SCRIPTS)
def test_heap(tmp_path, name):
    script = SCRIPTS[name]
    assert sweep(tmp_path, "heap", STRIDE if script["files"] else 1, script) > 5


@pytest.mark.parametrize("name", [name for name in SCRIPTS if SCRIPTS[name]["files"]])
def test_disk(tmp_path, name):
    assert sweep(tmp_path, "disk", 1, SCRIPTS[name]) > 2
