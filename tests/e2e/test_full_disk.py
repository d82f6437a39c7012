"""A disk that really fills up: nothing stored is lost, and the service heals."""

import itertools
import json
import os

import pytest

from tests.e2e.disk import small_disk
from tests.e2e.jobs import ENDED, ended, held_in_queue, job_of, listed, sql, submit
from tests.e2e.models import GELU, gelu_model, near_misses
from tests.e2e.service import detail, serving, wait_until
from tests.e2e.stores import RELEASES
from tests.e2e.test_upgrade import FOR_EVER, OldLocalStore, check_is_as_it_was
from tests.e2e.wire import read_answer, upload_head

MIB = 1 << 20
ADVICE = "to free room, DELETE stored jobs, or lower retention_s or retention_bytes"
LARGE = gelu_model(width=512).SerializeToString()  # 2 MiB


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path, 8 * MIB) as mounted:
        yield mounted


def is_ready(service):
    return service.request("GET", "/readyz").ok


def delete(service, job_id):
    return service.request("DELETE", f"/jobs/{job_id}").status_code


def add_history(data_dir, count, report_bytes):
    sql(
        data_dir,
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?1)"
        " INSERT INTO jobs (id, source, state, created_ms, finished_ms, stored_bytes, options,"
        "  report)"
        " SELECT lower(hex(randomblob(16))), 'optimize', 'succeeded', 1, unixepoch() * 1000, ?2,"
        "  (SELECT options FROM jobs), hex(zeroblob(?2 / 2)) FROM n",
        count,
        report_bytes,
    )


def new_store(data_dir):
    with serving(data_dir) as service:
        service.optimize()


def old_store(data_dir, release=RELEASES[0]):
    OldLocalStore(data_dir).restore(release / "sqlite")
    sql(data_dir, "DELETE FROM jobs WHERE finished_ms IS NULL")
    sql(data_dir, "PRAGMA journal_mode = WAL")


def test_job_whose_result_would_not_fit_is_refused_before_its_body(disk):
    with disk.serving() as service:
        kept = ended(service, submit(service, LARGE))
        wait_until(lambda: not service.open_uploads())
        disk.fill(but_bytes=3 * MIB)
        with service.connect() as client:
            head = upload_head(len(LARGE), "/jobs")
            client.sendall(head.replace(b"\r\n\r\n", b"\r\nExpect: 100-continue\r\n\r\n"))
            response, body = read_answer(client)
        assert response.status == 507
        assert ADVICE in json.loads(body)["detail"]
        chunked = service.request("POST", "/jobs", data=iter([LARGE]))
        held = service.metrics()["stored_bytes"]
        assert f"ended jobs hold {held:.0f} bytes" in detail(chunked, 507, "no_space")
        assert listed(service) == [kept["id"]]

        wait_until(lambda: not service.open_uploads())
        assert delete(service, kept["id"]) == 204
        assert ended(service, submit(service, LARGE))["state"] == "succeeded"


def test_upload_that_runs_out_of_room_is_told_what_would_help(disk):
    with disk.serving() as service:
        disk.fill(but_bytes=MIB)
        for body in (iter([LARGE]), LARGE):
            assert ADVICE in detail(service.post(data=body), 507, "no_space")


def test_accepted_job_keeps_the_room_for_its_result_and_waits_for_it(disk, tmp_path):
    new_store(tmp_path)
    with held_in_queue(tmp_path), serving(tmp_path) as service:
        expected = service.optimize(LARGE).content
        job_id = submit(service, LARGE)
    disk.copy_store(tmp_path)
    disk.fill(but_bytes=2 * MIB - 4096)
    with disk.serving() as service:
        wait_until(lambda: job_of(service, job_id)["error"])
        assert detail(service.request("POST", "/jobs", data=GELU), 507, "no_space")
        disk.clear()
        assert ended(service, job_id)["error"] is None
        assert service.request("GET", f"/jobs/{job_id}/model").content == expected


def test_probes_fail_on_a_full_disk_and_recover(disk):
    with disk.serving() as service:
        first = service.request("POST", "/jobs", data=GELU, headers={"Idempotency-Key": "k"})
        job_id = ended(service, first.json()["id"])["id"]
        wait_until(lambda: not service.open_uploads())
        disk.fill(but_bytes=64 << 10)
        detail(service.request("GET", "/readyz"), 503, "not_ready")
        metrics = service.metrics()
        assert (metrics["store_up"], metrics['stored_jobs{state="succeeded"}']) == (0, 1)
        again = service.request("POST", "/jobs", data=GELU, headers={"Idempotency-Key": "k"})
        assert again.json()["id"] == job_id
        disk.clear()
        assert is_ready(service)
        assert service.metrics()["store_up"] == 1


def test_disk_without_inodes_counts_as_full(disk):
    with disk.serving() as service:
        job_id = ended(service, submit(service))["id"]
        wait_until(lambda: not service.open_uploads())
        names = (disk.root / str(number) for number in itertools.count())
        while os.statvfs(disk.root).f_favail:
            next(names).touch()
        assert not is_ready(service)
        assert ADVICE in detail(service.request("POST", "/jobs", data=GELU), 507, "no_space")
        assert delete(service, job_id) == 204
        assert is_ready(service)


@pytest.mark.parametrize("is_killed", [False, True], ids=["stopped", "killed"])
def test_every_job_can_be_removed_after_a_restart_on_a_full_disk(disk, tmp_path, is_killed):
    new_store(tmp_path)
    add_history(tmp_path, 40, 100)
    add_history(tmp_path, 1, 2 * MIB)
    disk.copy_store(tmp_path)
    with disk.killed_afterwards() if is_killed else disk.serving() as service:
        for _ in range(8):
            service.optimize()
        jobs = listed(service, limit=500)
        disk.fill()
    disk.fill()
    with disk.serving() as service:
        for job_id in reversed(jobs):
            disk.fill()
            assert delete(service, job_id) == 204
        assert not listed(service)


def test_history_leaves_room_for_work_and_drops_no_job(disk):
    model = near_misses(500, name_length=500)
    with disk.serving() as service:
        stored = ended(service, submit(service))["id"]
        recorded = []
        for _ in range(24):
            assert service.optimize(model).status_code == 200
            jobs = listed(service, source="optimize")
            assert jobs[len(jobs) - len(recorded) :] == recorded
            recorded = jobs
        assert 2 < len(recorded) < 24
        assert is_ready(service)
        half = gelu_model(width=360).SerializeToString()
        assert ended(service, submit(service, half))["state"] == "succeeded"
        assert service.request("GET", f"/jobs/{stored}/model").ok


@pytest.mark.parametrize("make_store", [new_store, old_store])
def test_removed_history_gives_its_room_back(disk, tmp_path, make_store):
    make_store(tmp_path)
    add_history(tmp_path, 12, MIB // 2)
    disk.copy_store(tmp_path)
    disk.fill(but_bytes=128 << 10)
    with disk.serving(*FOR_EVER) as service:
        jobs = listed(service)
        for job_id in jobs[:12]:
            assert delete(service, job_id) == 204
        wait_until(lambda: disk.free_bytes() > 4 * MIB + (320 << 10))
        assert listed(service) == jobs[12:]
        assert ended(service, submit(service, LARGE))["state"] == "succeeded"


def test_store_of_a_release_opens_with_no_room_for_its_indexes(disk, tmp_path):
    release = RELEASES[0]  # Later ones have the indexes.

    def has_indexes():
        files = (disk.root / "jobs").glob("jobs.db*")
        return any(b"jobs_by_source_and_state" in path.read_bytes() for path in files)

    old_store(tmp_path, release)
    add_history(tmp_path, 3000, 2)
    disk.copy_store(tmp_path)
    disk.fill(but_bytes=128 << 10)
    jobs = json.loads((release / "sqlite/jobs.json").read_text())
    with disk.serving(*FOR_EVER) as service:
        for then in jobs:
            if then["job"]["state"] in ENDED:
                check_is_as_it_was(service, then)
        for job_id in listed(service, source="optimize", limit=10):
            assert delete(service, job_id) == 204
        assert not has_indexes()
        disk.clear()
        wait_until(has_indexes)
