"""A download is named after its model."""

import pytest

from tests.e2e.jobs import ended
from tests.e2e.models import GELU


def name_of(response):
    assert response.status_code == 200
    return response.headers["Content-Disposition"].removeprefix("attachment; filename=")


@pytest.mark.parametrize(
    ("sent", "stem"),
    [
        ("bert-base.v2.onnx", "bert-base.v2"),
        ("onnx/Model_q4.ONNX", "Model_q4"),
        ("llama.tar.gz", "llama"),
        ("weights", "weights"),
        ("../.profile", "profile"),
        ("-rf.onnx", "rf"),
        ("a b;c\\d$é.onnx", "a_b_c_d___"),
        ("x" * 250 + ".onnx", "x" * 200),
        ("folder/", "model"),
    ],
)
def test_both_routes_use_the_name_that_was_sent(service, sent, stem):
    files = {"model": (sent, GELU)}
    assert name_of(service.post(files=files)) == f'"{stem}.fused.onnx"'
    job = ended(service, service.request("POST", "/jobs", files=files).json()["id"])
    assert name_of(service.request("GET", f"/jobs/{job['id']}/model")) == f'"{stem}.fused.onnx"'


def test_a_tar_of_a_model_without_a_name(service):
    response = service.post(data=GELU, headers={"Accept": "application/x-tar"})
    assert name_of(response) == '"model.fused.tar"'
