"""What the command says of a lossy result."""

import json

import onnx
import pytest

from tests.e2e.models import gelu_model
from tests.e2e.service import run
from tests.e2e.verifying import PYTHON


@pytest.mark.parametrize(
    ("passes", "tolerance", "judged_by"),
    [
        ("int8", 0.25, "drift"),
        ("int8_weights", 0.1, "drift"),
        ("int4_weights", 0.5, "drift"),
        ("float16", 0.01, "error"),
    ],
)
def test_a_lossy_pass_reports_its_drift(tmp_path, passes, tolerance, judged_by):
    onnx.save(gelu_model(width=128), tmp_path / "a.onnx")
    flags = ["--passes", passes, "--verify", "--report", "r.json", *PYTHON]
    done = run("optimize", "a.onnx", "-o", "b.onnx", *flags, cwd=tmp_path)
    found = json.loads((tmp_path / "r.json").read_text())["verification"]
    assert found["verdict"] == "verified"
    assert (found["tolerance"], found["judged_by"]) == (tolerance, judged_by)
    assert 0 < found["drift"]["relative"] < tolerance
    assert f"drift: relative {found['drift']['relative']:.2g}, cosine" in done.stdout
