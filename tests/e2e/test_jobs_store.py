"""The data directory: retention, its lock, its version, and passing faults."""

import pytest

from tests.e2e.jobs import (
    ended,
    held_in_queue,
    job_of,
    listed,
    sql,
    stray_files,
    submit,
)
from tests.e2e.models import gelu_model
from tests.e2e.service import run, serving, wait_until


def start_failure(data_dir):
    done = run("serve", "--listen", "127.0.0.1:0", "--data-dir", data_dir)
    assert done.returncode == 1
    return done.stderr


def test_second_instance_is_refused(service):
    assert "another onnxfuse is using" in start_failure(service.data_dir)
    assert ended(service, submit(service))["state"] == "succeeded"


def test_database_of_a_newer_version_is_refused(tmp_path):
    with serving(tmp_path):
        assert sql(tmp_path, "PRAGMA journal_mode") == [("wal",)]
    sql(tmp_path, "PRAGMA user_version = 999")
    assert "version 999" in start_failure(tmp_path)


def test_old_jobs_expire_unless_they_wait(tmp_path):
    with serving(tmp_path, "--retention-s", "3600") as service:
        old, recent = (ended(service, submit(service))["id"] for _ in range(2))
        with held_in_queue(tmp_path):
            waiting = submit(service)
            sql(tmp_path, "UPDATE jobs SET created_ms = 1")
            sql(tmp_path, "UPDATE jobs SET finished_ms = finished_ms - 3601000 WHERE id = ?", old)
            wait_until(lambda: listed(service) == [waiting, recent])
            service.request("DELETE", f"/jobs/{waiting}")
    assert not stray_files(tmp_path)


@pytest.mark.parametrize(("room_for", "kept"), [(2.5, 2), (0.5, 1)])
def test_oldest_results_make_room_but_never_the_newest(tmp_path, room_for, kept):
    model = gelu_model(width=256).SerializeToString()
    limit = str(int(room_for * len(model)))
    with serving(tmp_path, "--retention-bytes", limit, "--workers", "1") as service:
        jobs = [submit(service, model) for _ in range(4)]
        ended(service, jobs[-1])
        wait_until(lambda: len(listed(service)) <= kept)
        assert listed(service) == jobs[::-1][:kept]
    assert not stray_files(tmp_path)


def test_job_outlasts_a_passing_fault(tmp_path):
    with serving(tmp_path) as service:
        with held_in_queue(tmp_path):
            job_id = submit(service)
            stored = tmp_path / f"jobs/files/{job_id}.0"
            aside = stored.rename(tmp_path / "aside")
        submit(service)  # Wakes a runner.
        wait_until(lambda: job_of(service, job_id)["error"])
        aside.rename(stored)
        assert ended(service, job_id)["state"] == "succeeded"


def test_jobs_without_a_result_count_against_retention(tmp_path):
    with serving(tmp_path, "--retention-bytes", "4096") as service:
        for _ in range(12):
            assert service.optimize(b"no model").status_code == 422
        wait_until(lambda: 0 < len(listed(service)) <= 4)
