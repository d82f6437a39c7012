"""A client that openapi-python-client makes from the contract does a job."""

import importlib
import io
import os
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

from tests.e2e.models import FUSED_OPS, GELU, op_types
from tests.e2e.service import serving, wait_until
from tests.support.program import ROOT

TOOLS = Path(sys.executable).parent


def generate(folder):
    command = [TOOLS / "openapi-python-client", "generate", "--meta", "none"]
    command += ["--path", ROOT / "openapi.yaml", "--output-path", folder / "made"]
    path = f"{TOOLS}{os.pathsep}{os.environ['PATH']}"  # It formats with ruff.
    done = subprocess.run(command, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    # It knows no tar and no YAML. Whatever else it warns of, it has left out of the client.
    warnings = re.findall(r"^WARNING.*\n\n(.*)", done.stdout + done.stderr, re.MULTILINE)
    assert warnings
    assert [each for each in warnings if "Unsupported content" not in each] == []
    assert "Unable to process" not in done.stdout + done.stderr


def test_it_submits_a_job_and_fetches_the_report(tmp_path, monkeypatch):
    generate(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    made = importlib.import_module("made")
    for module in pkgutil.walk_packages(made.__path__, "made."):
        importlib.import_module(module.name)
    api, models = made.api.default, made.models

    with serving(tmp_path / "data", "--log-level=error") as service:
        client = made.Client(service.url, httpx_args={"trust_env": False})
        model = made.types.File(io.BytesIO(GELU), "model.onnx")
        options = models.Options(passes=["gelu", "cleanup"], target=models.Target.CPU)
        body = models.SubmitJobFilesBody(model=model, options=options)
        job = api.submit_job.sync(client=client, body=body)
        wait_until(lambda: api.get_job.sync(job.id, client=client).state == "succeeded")

        assert api.get_job_report.sync(job.id, client=client).counters["gelu"] == 1
        assert op_types(api.get_job_model.sync(job.id, client=client).payload.read()) == FUSED_OPS
        assert [each.id for each in api.list_jobs.sync(client=client).jobs] == [job.id]
        assert api.get_job.sync("0" * 32, client=client).code == "not_found"
        raw = made.types.File(io.BytesIO(GELU))
        assert api.inspect.sync(client=client, body=raw).nodes == 7
