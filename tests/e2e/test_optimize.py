"""What POST /optimize answers."""

import json

import numpy as np
import onnxruntime
import pytest

from tests.e2e.models import FUSED_OPS, GELU, gelu_model, op_types, weights_of
from tests.e2e.service import counts, detail, run


def test_result_is_fused_and_computes_the_same(service):
    response = service.optimize()
    assert counts(response)["gelu"] == 1
    assert op_types(response.content) == FUSED_OPS
    feed = {"x": np.linspace(-3, 3, 16, dtype=np.float32).reshape(2, 8)}
    before, after = (
        onnxruntime.InferenceSession(model).run(None, feed)[0] for model in (GELU, response.content)
    )
    np.testing.assert_allclose(after, before, atol=1e-5)


def test_report_describes_the_model_that_would_be_sent(service):
    response = service.optimize(passes="gelu,rms_norm")
    report = service.report(passes="gelu,rms_norm")
    assert report["counters"] == counts(response) == {"gelu": 1, "rms_norm": 0}
    assert report["nodes"] == {"before": 7, "after": 3}
    assert report["ops"]["after"] == {"MatMul": 2, "com.microsoft.Gelu": 1}
    assert report["bytes"] == {"before": len(GELU), "after": len(response.content)}
    assert (report["target"], report["exact"], report["declined"]) == ("cpu", True, [])


def test_command_line_gives_the_same_bytes_and_report(service, model_path):
    done = run("optimize", model_path, "-o", model_path, "--report", "-")
    assert model_path.read_bytes() == service.optimize().content
    untimed = {"timings_ms": None}
    assert json.loads(done.stdout) | untimed == service.report() | untimed


def test_names_that_are_not_utf8_are_reported_as_text(service):
    model = gelu_model(half=0.6)
    for index, node in enumerate(model.graph.node):
        node.name = f'@@"\n{index}'
    report = service.report(model.SerializeToString().replace(b'@@"', b'\xff\xc3"'), passes="gelu")
    [decline] = report["declined"]
    assert decline["node"].startswith('\ufffd\ufffd"\n')
    assert (decline["pass"], decline["code"]) == ("gelu", "constant")


def test_every_job_has_its_own_id(service):
    responses = [service.optimize(), service.optimize(), service.optimize(b"")]
    assert len({response.headers["X-Job-Id"] for response in responses}) == 3


@pytest.mark.parametrize(
    ("accept", "media_type"),
    [
        (None, "application/octet-stream"),
        ("application/json, text/plain, */*", "application/octet-stream"),
        ("text/html,application/xml;q=0.9,*/*;q=0.8", "application/octet-stream"),
        ("Application/JSON; charset=utf-8", "application/json"),
        ("application/json, */*;q=0.5", "application/json"),
    ],
)
def test_accept_chooses_the_answer(service, accept, media_type):
    response = service.post(data=GELU, headers={"Accept": accept})
    assert response.headers["Content-Type"] == media_type
    assert counts(response)["gelu"] == 1


def test_accept_that_cannot_be_met(service):
    response = service.post(data=GELU, headers={"Accept": "text/csv"})
    assert "application/json" in detail(response, 406, "not_acceptable")


def test_weights_larger_than_any_buffer_come_back_intact(service):
    model = gelu_model(width=701).SerializeToString()
    assert weights_of(service.optimize(model).content) == weights_of(model)


@pytest.mark.parametrize(
    ("model", "code", "words"),
    [
        (b"", "not_onnx", "empty"),
        (b"<!DOCTYPE html><html></html>", "not_onnx", "HTML"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "not_onnx", "LFS"),
        (GELU[:-100], "invalid_model", "truncated"),
    ],
    ids=["empty", "html", "lfs", "truncated"],
)
def test_bad_model_is_named(service, model, code, words):
    assert words in detail(service.optimize(model), 422, code)
    assert words in detail(service.post(data=model), 422, code)
