"""A stored job keeps its samples. The tests of replicas run these too."""

import json

from tests.e2e.jobs import ended, job_of, listed, submit
from tests.e2e.sampled import HUGE, SMALL, SQUARE, saw_overflow
from tests.e2e.service import wait_until
from tests.e2e.verifying import ENDLESS, PYTHON


def post_samples(service, key, **files):
    return service.request(
        "POST",
        "/jobs?passes=float16",
        files={"model": SQUARE, **files},
        headers={"Idempotency-Key": key},
    )


def test_samples_outlast_a_restart_and_count_for_the_key(store):
    with store.serving(*PYTHON):
        pass  # It makes the store.
    with store.held_in_queue(), store.serving(*PYTHON) as service:
        job = post_samples(service, "k", samples=HUGE, verify_inputs=SMALL).json()
        assert (job["state"], job["options"]["samples"]) == ("queued", "given")
        again = post_samples(service, "k", verify_inputs=SMALL, samples=HUGE)
        assert again.json()["id"] == job["id"]
        for samples, inputs in [(SMALL, SMALL), (SMALL, HUGE), (b"generated", SMALL)]:
            other = post_samples(service, "k", samples=samples, verify_inputs=inputs)
            assert other.json()["code"] == "key_reused"
    with store.serving(*PYTHON) as service:
        assert ended(service, job["id"])["state"] == "succeeded"
        report = service.request("GET", f"/jobs/{job['id']}/report").json()
        assert saw_overflow(report)
        assert [each["name"] for each in report["verification"]["sets"]] == ["given"]
        wait_until(lambda: not store.stray_files())


def test_jobs_with_samples_share_the_verifiers_lane_and_hold_no_worker(store):
    with store.serving("--workers", "1", *PYTHON) as service:
        endless = submit(service, ENDLESS, passes="float16", samples="generated")
        waiting = submit(service, SQUARE, passes="float16", samples="generated")
        lookalike = submit(service, passes="float16", float16_keep=json.dumps(['"samples":"']))
        assert ended(service, lookalike)["state"] == "succeeded"
        assert listed(service, state="running") == [endless]
        assert job_of(service, waiting)["attempts"] == 0
        service.request("DELETE", f"/jobs/{endless}")
        assert ended(service, waiting)["state"] == "succeeded"
