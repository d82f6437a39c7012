"""`require` passes and fails the same jobs over HTTP and on the command line."""

import json

import pytest

from tests.e2e.models import GELU, gelu_model
from tests.e2e.service import detail, run

NEAR_MISS = gelu_model(half=0.6).SerializeToString()


def test_met_requirement_changes_nothing(service, model_path, tmp_path):
    expected = service.optimize().content
    assert service.optimize(require="gelu").content == expected
    assert service.post(data=GELU, params={"options": '{"require": ["gelu"]}'}).content == expected
    done = run("optimize", model_path, "-o", tmp_path / "out", "--require", "gelu")
    assert (done.returncode, (tmp_path / "out").read_bytes()) == (0, expected)


def test_result_passes_its_own_gate(service):
    assert service.report(service.optimize().content, require="gelu")["counters"]["gelu"] == 0


def test_pass_without_operators_needs_no_rewrite(service):
    passes = {each["name"]: each for each in service.request("GET", "/passes").json()["passes"]}
    assert passes["transpose"]["operators"] == []
    assert "com.microsoft.Gelu" in passes["gelu"]["operators"]
    assert service.report(require="transpose")["counters"]["transpose"] == 0


def test_declines_of_other_passes_do_not_count(service):
    assert service.report(NEAR_MISS, require="transpose")["declined"]


@pytest.mark.parametrize(
    ("model", "fields", "unmet", "words"),
    [
        (NEAR_MISS, {"require": "gelu"}, {"gelu": "declined"}, '"gelu" declined at y: '),
        (GELU, {"require": "gelu,rms_norm"}, {"rms_norm": "no_operator"}, "RMSNormalization"),
        (
            NEAR_MISS,
            {"require": "gelu,cleanup,layer_norm"},
            {"layer_norm": "no_operator", "gelu": "declined"},
            "; also unmet: gelu",
        ),
        (
            GELU,
            {"require": "quick_gelu", "passes": "quick_gelu", "target": "onnx"},
            {"quick_gelu": "declined"},
            "declined: target onnx has no operator",
        ),
    ],
    ids=["declined", "no operator", "several", "unusable on the target"],
)
def test_unmet_requirement(service, tmp_path, model, fields, unmet, words):
    response = service.optimize(model, **fields)
    message = detail(response, 422, "requirement_unmet")
    assert words in message
    assert response.json()["unmet"] == [{"pass": k, "cause": v} for k, v in unmet.items()]

    source, report = tmp_path / "in", tmp_path / "report"
    source.write_bytes(model)
    flags = [f"--{name}={value}" for name, value in fields.items()]
    done = run("optimize", source, "-o", tmp_path / "out", "--report", report, *flags)
    assert (done.returncode, done.stderr) == (1, f"onnxfuse: {message}\n")
    assert set(tmp_path.iterdir()) == {source, report}
    declined = json.loads(report.read_text())["declined"]
    assert response.json()["declined"] == [each for each in declined if each["pass"] in unmet]


def test_gate_also_holds_when_only_the_report_is_wanted(service):
    response = service.post(
        data=NEAR_MISS, params={"require": "gelu"}, headers={"Accept": "application/json"}
    )
    assert "gelu" in detail(response, 422, "requirement_unmet")


def test_failed_gate_writes_no_byte_of_a_model(model_path):
    for output in ("-", model_path):
        done = run("optimize", model_path, "-o", output, "--require", "layer_norm")
        assert done.returncode == 1
        assert "7 -> 3 nodes" in (done.stderr if output == "-" else done.stdout)
        assert output != "-" or done.stdout == ""
    assert model_path.read_bytes() == GELU


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"require": "gelu", "passes": "cleanup"}, '"gelu" is required but not selected'),
        ({"require": "gelu_approximation"}, 'add it to "passes"'),
        ({"require": "gleu"}, 'did you mean "gelu"?'),
        ({"require": "default"}, 'unknown pass "default"'),
    ],
    ids=str,
)
def test_wrong_usage(service, model_path, tmp_path, fields, words):
    message = detail(service.optimize(**fields), 400, "invalid_option")
    assert words in message
    flags = [f"--{name}={value}" for name, value in fields.items()]
    done = run("optimize", model_path, "-o", tmp_path / "out", *flags)
    assert (done.returncode, done.stderr) == (2, f"onnxfuse: {message}\n")
