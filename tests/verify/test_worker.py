"""One process judges many candidates, each as a process of its own would."""

import onnx
import pytest

from tests.support.models import parse
from tests.verify.calling import verify, worker
from tests.verify.conftest import HEADER

BODIES = {
    "wrong": "y = Sigmoid(x)",
    "unloadable": "y = Unknown(x)",
    "same": "y = Relu(x)",
    "failing": "to = Constant<value_ints = [1, 4]>() y = Reshape(x, to)",
    "wrong otherwise": "y = Abs(x)",
}


@pytest.fixture
def models(tmp_path):
    for name, body in BODIES.items():
        model = parse(f"{HEADER} g (float[B,4] x) => (float[B,4] y) {{ {body} }}")
        onnx.save(model, tmp_path / f"{name}.onnx")
    return {name: tmp_path / f"{name}.onnx" for name in BODIES}


def compare(ask, path):
    return ask("compare", result=path, tolerance=1e-4, halved=False)


def test_earlier_candidates_leave_no_trace(models, tmp_path):
    with worker() as ask:
        assert ask("load", original=models["same"], folder=tmp_path) == ask("run") == {}
        answers = {name: compare(ask, path) for name, path in models.items()}
    assert [name for name in answers if answers[name]["verdict"] != "mismatch"] == ["same"]
    assert answers["same"] == verify(models["same"], models["same"])
    for name in ("unloadable", "failing", "wrong otherwise"):
        assert answers[name]["sets"] == verify(models["same"], models[name])["sets"]


def test_the_original_is_not_needed_again(models, tmp_path):
    original = tmp_path / "original.onnx"
    original.write_bytes(models["same"].read_bytes())
    with worker() as ask:
        assert ask("load", original=original, folder=tmp_path) == ask("run") == {}
        first = compare(ask, models["wrong"])
        original.unlink()
        assert compare(ask, models["wrong"]) == first
        assert compare(ask, models["same"])["verdict"] == "verified"


def test_outputs_that_cannot_be_kept_are_computed_again(models, tmp_path):
    (tmp_path / "kept").touch()
    with worker() as ask:
        assert ask("load", original=models["same"], folder=tmp_path) == ask("run") == {}
        assert compare(ask, models["wrong"]) == verify(models["same"], models["wrong"])


def test_timing_needs_no_comparison(models, tmp_path):
    with worker() as ask:
        assert ask("load", original=models["same"], folder=tmp_path) == ask("run") == {}
        assert ask("time", result=models["wrong"])["timing"]["speedup"] > 0
        assert ask("time", result=models["unloadable"]) == {"timing": None}
