"""Accepted jobs survive the death of the process."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
import requests

from tests.e2e.jobs import (
    ended,
    held_in_queue,
    held_running,
    job_of,
    killed_afterwards,
    listed,
    sql,
    stray_files,
    submit,
)
from tests.e2e.models import gelu_model
from tests.e2e.service import serving, wait_until
from tests.support.program import HANG_TIMEOUT_S

MODELS = [gelu_model(width=width).SerializeToString() for width in (8, 64, 200, 400)]
KILLS = 8
AT_RISK = "SELECT id FROM jobs WHERE crashes = 2 AND finished_ms IS NULL"


def submit_until_killed(service, client, accepted):
    with suppress(requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
        while True:
            index = client.randrange(len(MODELS))
            accepted[submit(service, MODELS[index])] = index


@pytest.mark.parametrize("seed", [1, 2])
def test_kills_at_random_moments_lose_no_job_and_leave_no_file(tmp_path, seed):
    chance = random.Random(seed)
    accepted = {}
    for _ in range(KILLS):
        with ThreadPoolExecutor(3) as threads, killed_afterwards(tmp_path) as service:
            # A third crash would fail a job, and rightly so.
            wait_until(lambda: not sql(tmp_path, AT_RISK))
            goal = len(accepted) + chance.randint(1, 8)
            clients = [
                threads.submit(
                    submit_until_killed, service, random.Random(chance.random()), accepted
                )
                for _ in range(3)
            ]
            wait_until(lambda goal=goal: len(accepted) >= goal)
            time.sleep(chance.uniform(0, 0.02))
        for client in clients:
            client.result()

    with serving(tmp_path) as service:
        expected = [service.optimize(model).content for model in MODELS]
        # A job may also have been stored just too late for its 202.
        stored = [
            job_id for (job_id,) in sql(tmp_path, "SELECT id FROM jobs WHERE source = 'jobs'")
        ]
        assert set(stored) >= set(accepted)
        for job_id in stored:
            assert ended(service, job_id)["state"] == "succeeded"
            result = service.request("GET", f"/jobs/{job_id}/model").content
            assert expected.index(result) == accepted.get(job_id, expected.index(result))
    assert not stray_files(tmp_path)
    assert sql(tmp_path, "PRAGMA integrity_check") == [("ok",)]
    counted = sql(tmp_path, "SELECT state, count(*), sum(stored_bytes) FROM jobs GROUP BY state")
    assert sql(tmp_path, "SELECT * FROM totals WHERE jobs OR bytes") == counted


def test_job_at_three_crashes_fails_and_takes_no_other_with_it(tmp_path):
    with ExitStack() as culprit_hold:
        with ExitStack() as hold, killed_afterwards(tmp_path, "--workers", "2") as service:
            with held_in_queue(tmp_path):
                culprit, bystander = submit(service), submit(service)
                culprit_hold.enter_context(held_running(tmp_path, culprit))
                hold.enter_context(held_running(tmp_path, bystander))
            wait_until(lambda: len(listed(service, state="running")) == 2)
        for crashes in (1, 2):
            with killed_afterwards(tmp_path, "--workers", "2") as service:
                wait_until(lambda: listed(service, state="running"))
                latecomer = submit(service)
                assert listed(service, state="running") == [culprit]
                assert job_of(service, culprit)["crashes"] == crashes

    with serving(tmp_path) as service:
        job = job_of(service, culprit)
        assert (job["state"], job["error"]["code"], job["crashes"]) == ("failed", "crashed", 3)
        for job_id, crashes in [(bystander, 1), (latecomer, 0)]:
            job = ended(service, job_id)
            assert (job["state"], job["crashes"]) == ("succeeded", crashes)
    assert not stray_files(tmp_path)


def is_listening(service):
    try:
        service.connect().close()
    except ConnectionError:
        return False
    return True


def test_clean_stop_is_no_crash(tmp_path):
    with serving(tmp_path, "--drain-timeout-s", "1") as service:
        with ExitStack() as hold:
            with held_in_queue(tmp_path):
                job_id = submit(service)
                hold.enter_context(held_running(tmp_path, job_id))
            wait_until(lambda: listed(service, state="running"))
            service.process.terminate()
            wait_until(lambda: not is_listening(service))
        assert service.process.wait(HANG_TIMEOUT_S) == 0
    with serving(tmp_path) as service:
        job = ended(service, job_id)
        assert (job["state"], job["crashes"]) == ("succeeded", 0)


def test_start_removes_orphans_but_no_foreign_file(tmp_path):
    with serving(tmp_path) as service:
        job_id = ended(service, submit(service))["id"]
    for name in (f"{job_id}.0", f"{'a' * 32}.1", f"{'a' * 32}.result", "notes.txt"):
        (tmp_path / "jobs/files" / name).touch()
    with serving(tmp_path) as service:
        assert stray_files(tmp_path) == {"jobs/files/notes.txt"}
        assert service.request("GET", f"/jobs/{job_id}/model").status_code == 200
