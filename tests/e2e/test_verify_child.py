"""The verifier's process: its limits, what it inherits, and that it never outlives its use."""

import os

from tests.e2e.jobs import ended, job_of, killed_afterwards, submit
from tests.e2e.service import serving, wait_until
from tests.e2e.verifying import (
    ENDLESS,
    GREEDY,
    PYTHON,
    running_verifier,
    verifiers,
    wait_until_gone,
    workspaces,
)


def test_time_limit(tmp_path):
    with serving(tmp_path, *PYTHON, "--verify-timeout-s", "2") as service:
        found = service.report(ENDLESS, verify="true")["verification"]
        assert found["verdict"] == "not_verified"
        assert "verify_timeout_s" in found["reason"]
        assert not verifiers(tmp_path)


def test_memory_limit(tmp_path):
    with serving(tmp_path, *PYTHON, "--verify-memory-bytes", "256MiB") as service:
        found = service.report(GREEDY, verify="true")["verification"]
        assert found["verdict"] == "not_verified"
        assert "verify_memory_bytes" in found["reason"]
        assert service.report(verify="true")["verification"]["verdict"] == "verified"


def test_it_inherits_nothing_takes_turns_and_ends_on_cancel(tmp_path):
    variables = os.environ | {"CLOUD_SECRET": "hush"}
    with (
        (tmp_path / "inherited").open("w") as file,
        serving(
            tmp_path, *PYTHON, "--workers", "2", env=variables, pass_fds=[file.fileno()]
        ) as service,
    ):
        endless = submit(service, ENDLESS, verify="true")
        process = running_verifier(tmp_path)
        assert os.getpgid(int(process.name)) == int(process.name)
        assert b"hush" not in (process / "environ").read_bytes()
        assert file.name not in [os.path.realpath(each) for each in (process / "fd").iterdir()]
        [original] = tmp_path.glob("*/original/*.onnx")
        assert original.samefile(tmp_path / f"jobs/files/{endless}.0")

        waiting = submit(service, verify="true")
        with service.connect() as connection:
            connection.sendall(
                f"GET /jobs/{waiting}/events HTTP/1.0\r\nHost: localhost\r\n\r\n".encode()
            )
            assert any(b'"step":"verify"' in line for line in connection.makefile("rb"))
        assert service.optimize().status_code == 200  # Neither holds a worker.
        assert (verifiers(tmp_path), job_of(service, waiting)["state"]) == ([process], "running")

        service.request("DELETE", f"/jobs/{endless}")
        assert ended(service, waiting)["state"] == "succeeded"
        wait_until_gone(tmp_path)


def test_it_ends_on_a_hang_up(tmp_path):
    with serving(tmp_path, *PYTHON) as service:
        with service.connect() as connection:
            head = "POST /optimize?verify=true HTTP/1.1\r\nHost: localhost\r\n"
            connection.sendall(f"{head}Content-Length: {len(ENDLESS)}\r\n\r\n".encode() + ENDLESS)
            running_verifier(tmp_path)
        wait_until_gone(tmp_path)


def test_it_dies_with_the_service_whose_next_start_cleans_up(tmp_path):
    with killed_afterwards(tmp_path, *PYTHON) as service:
        job_id = submit(service, ENDLESS, verify="true")
        running_verifier(tmp_path)
    wait_until(lambda: not verifiers(tmp_path))
    [left] = workspaces(tmp_path)
    with serving(tmp_path, *PYTHON, "--drain-timeout-s", "0") as service:
        assert not left.exists()
        running_verifier(tmp_path)
        assert job_of(service, job_id)["attempts"] == 2
    assert not verifiers(tmp_path) + workspaces(tmp_path)
