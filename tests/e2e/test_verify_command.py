"""`onnxfuse verify` and `onnxfuse optimize --verify`."""

import json
import os
import re
import signal
import subprocess
import sys

import numpy as np
import pytest

from tests.e2e.models import GELU, gelu_model
from tests.e2e.service import run
from tests.e2e.verifying import (
    CRASHING,
    ENDLESS,
    HARMLESS,
    LOSSY,
    PYTHON,
    npz,
    running_verifier,
    wait_until_gone,
)
from tests.support.program import BINARY, HANG_TIMEOUT_S, ROOT


@pytest.mark.parametrize(
    ("first", "second", "status", "words"),
    [
        (GELU, GELU, 0, "\nverified"),
        (GELU, gelu_model(half=0.6).SerializeToString(), 1, "DIFFERS"),
        (HARMLESS, CRASHING, 1, "The result crashed ONNX Runtime"),
        (CRASHING, HARMLESS, 3, "not verified"),
        (GELU, b"no model", 3, "not a well-formed"),
    ],
    ids=["same", "different", "result crashes", "original crashes", "no model"],
)
def test_exit_status(tmp_path, first, second, status, words):
    (tmp_path / "a.onnx").write_bytes(first)
    (tmp_path / "b.onnx").write_bytes(second)
    done = run("verify", "a.onnx", "b.onnx", *PYTHON, cwd=tmp_path)
    assert done.returncode == status
    assert words in done.stdout + done.stderr


def test_json_with_given_inputs_and_the_variable(model_path, tmp_path):
    (tmp_path / "x.npz").write_bytes(npz(x=np.ones((2, 8), np.float32)))
    variables = os.environ | {"ONNXFUSE_VERIFY_PYTHON": sys.executable}
    flags = ["--json", "--verify-inputs", tmp_path / "x.npz"]
    found = json.loads(run("verify", model_path, model_path, *flags, env=variables).stdout)
    assert (found["verdict"], found["inputs"]) == ("verified", "given")


def test_float16_models_get_the_wider_tolerance(model_path, tmp_path):
    half = tmp_path / "half.onnx"
    assert run("optimize", model_path, "-o", half, "--passes", "float16").returncode == 0
    assert json.loads(run("verify", half, half, "--json", *PYTHON).stdout)["tolerance"] == 1e-2


def test_optimize_verifies_a_piped_model(tmp_path):
    out = tmp_path / "out.onnx"
    done = run("optimize", "--verify", "-", "-o", out, *PYTHON, input=GELU, text=False)
    assert b"\nverified" in done.stdout
    assert out.exists()


def test_mismatch_writes_the_report_alone(model_path, tmp_path):
    flags = ["--passes", LOSSY["passes"], "--verify-tolerance", "2e-6", "--report", "r.json"]
    done = run("optimize", model_path, "-o", "out.onnx", *flags, *PYTHON, cwd=tmp_path)
    assert done.returncode == 1
    assert {each.name for each in tmp_path.iterdir()} == {"model.onnx", "r.json"}
    report = json.loads((tmp_path / "r.json").read_text())
    assert report["verification"]["pass"] == "gelu_approximation"


def test_interrupt_leaves_nothing(model_path, tmp_path):
    model_path.write_bytes(ENDLESS)
    command = [BINARY, "optimize", model_path, "-o", tmp_path / "out.onnx", "--verify", *PYTHON]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)}) as process:
        try:
            running_verifier(tmp_path)
        finally:
            process.terminate()
        assert process.wait(HANG_TIMEOUT_S) == -signal.SIGTERM
    wait_until_gone(tmp_path)
    assert list(tmp_path.iterdir()) == [model_path]


def test_set_up_installs_the_versions_that_are_tested():
    pins = re.findall(r"\w+==[\d.]+", (ROOT / "scripts/onnxfuse-setup-verifier").read_text())
    assert pins
    assert set(pins) <= set((ROOT / "requirements.txt").read_text().split())
