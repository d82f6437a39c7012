"""schemathesis sends what it can derive from openapi.yaml, and checks the answers against it."""

import os
import subprocess
import sys

from tests.e2e.contract import CONTRACT_PATH
from tests.e2e.jobs import ended, stray_files, submit
from tests.e2e.service import serving, wait_until
from tests.e2e.verifying import PYTHON
from tests.support.program import HANG_TIMEOUT_S

COMMON = """
seed = 1
generation = { max-examples = 10, database = "none" }
"""

EVERY_ROUTE = """
# DELETE only cancels a job that has not ended, and a cancelled job can still be read.
checks.use_after_free.enabled = false

# No schema can say that a body is an ONNX model, or that `require` must be among `passes`.
[[operations]]
include-operation-id = ["optimize", "submitJob", "inspect"]
checks.positive_data_acceptance.expected-statuses = ["2xx", "400", "422"]
"""


def fuzz(service, folder, settings, *args):
    (folder / "schemathesis.toml").write_text(COMMON + settings)
    command = [sys.executable, "-m", "schemathesis.cli", "run", CONTRACT_PATH]
    done = subprocess.run(
        [*command, "--url", service.url, *args],
        cwd=folder,
        env=os.environ | {"no_proxy": "*", "NO_COLOR": "1"},
        capture_output=True,
        text=True,
        errors="replace",
        timeout=HANG_TIMEOUT_S,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_every_route(tmp_path):
    with serving(tmp_path / "data", "--log-level", "error", *PYTHON) as service:
        assert "Tested: " in fuzz(service, tmp_path, EVERY_ROUTE)
        wait_until(lambda: not stray_files(service.data_dir))


def test_routes_of_a_job_that_succeeded(service, tmp_path):
    """Random bodies make only jobs that fail."""
    settings = f'parameters = {{ id = "{ended(service, submit(service))["id"]}" }}'
    only = ["--include-path-regex", "^/jobs/.*/", "--phases", "examples,coverage,fuzzing"]
    assert "Tested: 4" in fuzz(service, tmp_path, settings, *only)
