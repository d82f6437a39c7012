"""Weights that are computed: the same bytes on every way out, and made under the job's limits."""

import io
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from tests.e2e.jobs import ended, submit
from tests.e2e.large import unpack
from tests.e2e.service import detail, run, serving, wait_until
from tests.e2e.verifying import PYTHON
from tests.support.projections import blocks, one_block

WIDTH = 1216  # Enough for several threads in float16 too, and no multiple of a tile.
ENDLESS_WIDTH = 4096


@pytest.fixture(scope="module")
def transposed():
    return one_block(WIDTH, transposed=True).SerializeToString()


def packed_weight(model):
    largest = max(onnx.load_from_string(model).graph.initializer, key=lambda t: len(t.raw_data))
    return onnx.numpy_helper.to_array(largest)


@pytest.mark.parametrize(("passes", "dtype"), [("default", "f4"), ("default,float16", "f2")])
def test_every_way_out_gives_the_same_bytes(service, tmp_path, transposed, passes, dtype):
    source, target = tmp_path / "in.onnx", tmp_path / "out.onnx"
    source.write_bytes(transposed)
    assert run("optimize", source, "-o", target, "--passes", passes).returncode == 0
    result = target.read_bytes()
    stored = [onnx.numpy_helper.to_array(t) for t in onnx.load(source).graph.initializer[-3:]]
    assert np.array_equal(packed_weight(result), np.concatenate(stored).T.astype(dtype))

    assert run("optimize", source, "-o", "-", "--passes", passes, text=False).stdout == result
    assert service.optimize(transposed, passes=passes).content == result
    job_id = submit(service, transposed, passes=passes)
    assert ended(service, job_id)["state"] == "succeeded"
    assert service.request("GET", f"/jobs/{job_id}/model").content == result
    tar = service.optimize(transposed, passes=passes, external_data="always").content
    assert unpack(tar)["model.onnx.data"].startswith(packed_weight(result).tobytes())


def test_a_verified_result_is_read_from_the_spill_file(tmp_path, transposed):
    (tmp_path / "in.onnx").write_bytes(transposed)
    done = run("optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--verify", *PYTHON)
    assert "verified" in done.stdout, done.stderr
    plain = run("optimize", tmp_path / "in.onnx", "-o", "-", text=False).stdout
    assert (tmp_path / "out.onnx").read_bytes() == plain


@pytest.mark.parametrize("output", ["out.onnx", "-"])
def test_the_command_needs_no_temporary_folder(tmp_path, transposed, output):
    (tmp_path / "in.onnx").write_bytes(transposed)
    env = os.environ | {"TMPDIR": str(tmp_path / "absent")}
    assert (
        run("optimize", "in.onnx", "-o", output, env=env, cwd=tmp_path, text=False).returncode == 0
    )


@pytest.fixture(scope="module")
def endless():
    """Small files in which 180 weights share their bytes: 12 GB to transpose."""

    def weight(name):
        tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=[ENDLESS_WIDTH] * 2)
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="w.bin")
        return tensor

    model = blocks(ENDLESS_WIDTH, True, 60, weight).SerializeToString()
    return {"model": ("m.onnx", model), "data": ("w.bin", bytes(4 * ENDLESS_WIDTH**2))}


def test_one_worker_makes_weights_for_one_request_at_a_time(tmp_path, endless):
    with (
        serving(tmp_path, "--workers", "1", "--job-timeout-s", "1") as service,
        ThreadPoolExecutor(3) as clients,
    ):
        start = time.monotonic()
        requests = [clients.submit(service.post, files=endless) for _ in range(3)]
        running = set()
        while not all(request.done() for request in requests):
            running.add(service.metrics()["jobs_running"])
            time.sleep(0.02)
        assert time.monotonic() - start >= 3, "their seconds overlapped"
        assert max(running) == 1
        for request in requests:
            assert "longer than the limit of 1 s" in detail(request.result(), 413, "limit_exceeded")
        assert service.metrics()['jobs_total{outcome="limit_exceeded"}'] == 3
        wait_until(lambda: service.open_uploads() == 0)


def test_weights_past_the_upload_limit_are_not_made(tmp_path, endless):
    with serving(tmp_path, "--max-upload-bytes", "1GiB") as service:
        refusal = detail(service.post(files=endless), 413, "limit_exceeded")
        assert f"take {180 * 4 * ENDLESS_WIDTH**2} bytes, more than the limit of {2**30}" in refusal


def test_a_report_alone_makes_no_weights(tmp_path, endless):
    with serving(tmp_path, "--job-timeout-s", "3") as service:
        report = service.post(files=endless, headers={"Accept": "application/json"}).json()
        assert report["counters"]["attention"] == 60


def test_cancelling_stops_the_making_of_weights(tmp_path, endless):
    with serving(tmp_path) as service:
        job_id = service.request("POST", "/jobs", files=endless).json()["id"]
        watch = ["curl", "-sN", "--noproxy", "*", f"{service.url}/jobs/{job_id}/events"]
        with subprocess.Popen(watch, stdout=subprocess.PIPE) as curl:
            assert any('"step":"weights"' in line for line in io.TextIOWrapper(curl.stdout))
            assert service.request("DELETE", f"/jobs/{job_id}").status_code == 200
            curl.terminate()
        wait_until(lambda: service.metrics().get('jobs_total{outcome="cancelled"}') == 1)
        wait_until(lambda: service.open_uploads() == 0)
