"""The `verify` options over HTTP."""

import io
import json
import tarfile

import numpy as np
import pytest

from tests.e2e.jobs import ended, held_in_queue, sql, submit
from tests.e2e.models import GELU, with_external_data
from tests.e2e.service import detail, serving
from tests.e2e.verifying import CRASHING, LOSSY, PYTHON, npz, workspaces
from tests.support.models import parse

INPUTS = npz(x=np.ones((2, 8), np.float32))
AS_JSON = {"Accept": "application/json"}


@pytest.fixture(scope="module")
def shared_service(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("data"), *PYTHON) as running:
        yield running


def test_verdict_comes_with_the_model_and_in_the_tar(service):
    series = 'verifications_total{verdict="verified"}'
    before = service.metrics()[series]
    response = service.post(
        params={"verify": "true"}, data=GELU, headers={"Accept": "application/x-tar"}
    )
    assert response.headers["X-Verification"] == "verified"
    plain = service.optimize()
    assert "X-Verification" not in plain.headers
    with tarfile.open(fileobj=io.BytesIO(response.content)) as tar:
        assert tar.extractfile("model.onnx").read() == plain.content
        found = json.load(tar.extractfile("report.json"))["verification"]
    assert (found["verdict"], found["tolerance"], found["pass"]) == ("verified", 1e-4, None)
    assert service.metrics()[series] == before + 1


@pytest.mark.parametrize("passes", ["default,gelu_approximation", "float16"])
def test_lossy_results_get_the_wider_tolerance(service, passes):
    found = service.report(passes=passes, verify_timing="true")["verification"]
    assert (found["verdict"], found["tolerance"]) == ("verified", 1e-2)
    assert found["timing"]["speedup"] > 0


@pytest.mark.parametrize("later", ["", ",float16"])
def test_mismatch_names_the_first_pass_and_counts_once(service, later):
    before = service.metrics()
    response = service.optimize(passes=LOSSY["passes"] + later, verify_tolerance="2e-6")
    assert '"gelu_approximation"' in detail(response, 422, "verification_failed")
    assert response.json()["verification"]["pass"] == "gelu_approximation"
    after = service.metrics()
    for series in ('verifications_total{verdict="mismatch"}', 'fusions_total{pass="gelu"}'):
        assert after[series] == before[series] + 1
    assert ended(service, response.headers["X-Job-Id"])["state"] == "failed"


def test_stored_mismatch_keeps_its_report_and_no_model(service):
    job = ended(service, submit(service, **LOSSY, verify_tolerance="2e-6"))
    assert job["error"]["code"] == "verification_failed"
    report = service.request("GET", f"/jobs/{job['id']}/report").json()
    assert report["verification"]["pass"] == job["error"]["verification"]["pass"] is not None
    detail(service.request("GET", f"/jobs/{job['id']}/model"), 409, "no_result")


def test_original_that_crashes_the_runtime_is_not_verified(service):
    found = service.report(CRASHING, verify="true")["verification"]
    assert found["verdict"] == "not_verified"
    assert found["reason"] == "The original crashed ONNX Runtime (SIGABRT)."


@pytest.mark.parametrize("option", [{"verify": "true"}, {"max_drift": "0.1"}])
def test_the_runtime_does_not_tell_where_the_service_keeps_files(service, option):
    model = parse("""<ir_version: 8, opset_import: ["" : 17, "own" : 1]>
        g (float[2] x) => (float[2] y) { dead = Neg(x) y = own.Op(x) }""")
    answer = service.post(params=option, data=model.SerializeToString(), headers=AS_JSON).text
    assert "own:Op(-1) is not a registered" in answer
    assert service.data_dir.name not in answer


def with_data(service, first, **fields):
    model, files = with_external_data(first, "./deep/er/second.bin")
    parts = [("model", model), *(("data", each) for each in files.items())]
    response = service.post(files=parts, data={"verify": "true"} | fields, headers=AS_JSON)
    return response.json()["verification"]


@pytest.mark.parametrize("mode", ["auto", "always", "keep"])
def test_external_data(service, mode):
    assert with_data(service, "model.onnx.data", external_data=mode)["verdict"] == "verified"


def test_location_outside_the_folder_is_neither_written_nor_run(service, tmp_path):
    for location in ("../../escaped.bin", str(tmp_path / "escaped.bin")):
        found = with_data(service, location)
        assert (found["verdict"], found["sets"]) == ("not_verified", [])
        assert "outside the model's folder" in found["reason"]
    assert not [*tmp_path.iterdir(), *service.data_dir.rglob("escaped.bin")]


@pytest.mark.parametrize(
    "fields",
    [
        *({"verify_tolerance": text} for text in ("0", "-1", "nan", "2", "1e-4x", "")),
        {"verify": "maybe"},
        {"verify": "false", "verify_timing": "true"},
        {"options": '{"verify_inputs": "inputs.npz"}'},
        {"verify_inputs": "inputs.npz"},
    ],
)
def test_bad_options(service, fields):
    assert "verify" in detail(service.optimize(**fields), 400, "invalid_option")


def test_inputs_survive_a_restart_and_count_for_the_key(tmp_path):
    def send(service, inputs):
        files = {"model": GELU, "verify_inputs": inputs}
        return service.request("POST", "/jobs", files=files, headers={"Idempotency-Key": "k"})

    with serving(tmp_path, *PYTHON):
        pass
    with held_in_queue(tmp_path), serving(tmp_path, *PYTHON) as service:
        job_id = send(service, INPUTS).json()["id"]
        assert send(service, INPUTS).json()["id"] == job_id
        detail(send(service, npz(x=np.zeros((2, 8), np.float32))), 422, "key_reused")
    assert sql(tmp_path, "SELECT attempt FROM jobs") == [(0,)]
    with serving(tmp_path, *PYTHON) as service:
        assert ended(service, job_id)["state"] == "succeeded"
        found = service.request("GET", f"/jobs/{job_id}/report").json()["verification"]
        assert (found["verdict"], found["inputs"]) == ("verified", "given")
        model = service.request("GET", f"/jobs/{job_id}/model")
        assert model.headers["X-Verification"] == "verified"


def test_without_a_verifier_the_rest_works(tmp_path):
    with serving(tmp_path, "--verify-python", str(tmp_path / "absent")) as service:
        assert "verify_python" in detail(service.optimize(verify="1"), 501, "verifier_unavailable")
        stored = service.request("POST", "/jobs", files={"model": GELU, "verify": (None, "true")})
        detail(stored, 501, "verifier_unavailable")
        with service.connect() as connection:
            connection.sendall(
                b"POST /optimize?verify=true HTTP/1.1\r\nHost: localhost\r\n"
                b"Expect: 100-continue\r\nContent-Length: 1000000\r\n\r\n"
            )
            assert connection.recv(12) == b"HTTP/1.1 501"
        assert service.optimize(verify="false").status_code == 200
        assert not workspaces(tmp_path)
