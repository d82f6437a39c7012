"""What replicas do together, and what each does when a server fails it."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.e2e.jobs import ended, job_of, submit
from tests.e2e.models import GELU, gelu_model
from tests.e2e.service import detail, run, wait_until
from tests.e2e.test_jobs import events_of, get, post_with_key
from tests.integration.replicas.cluster import BUCKET, READS_INPUT, WRITES_RESULT

SHORT_LEASE = ("--lease-s", "2")


def test_api_takes_a_job_that_a_worker_runs(cluster):
    api = cluster.start("--role", "api")
    job_id = submit(api)
    events = events_of(api, job_id)
    assert next(events)[1]["state"] == "queued"
    worker = cluster.start("--role", "worker")
    assert list(events)[-1][1]["state"] == "succeeded"
    assert get(api, job_id, "model").content == api.optimize().content
    wait_until(lambda: worker.events("job_ended"))
    assert not api.events("job_ended")
    for path in ("/jobs", "/optimize"):
        assert "role" in detail(worker.request("POST", path, data=GELU), 503, "worker_only")
    for path in ("/healthz", "/readyz", "/metrics"):
        assert worker.request("GET", path).status_code == 200


def test_replicas_start_together_and_share_keys(cluster):
    with ThreadPoolExecutor(4) as threads:
        replicas = list(threads.map(lambda _: cluster.start(), range(4)))
        (job_id,) = set(threads.map(lambda at: post_with_key(at, "k").json()["id"], replicas))
    assert ended(replicas[0], job_id)["attempts"] == 1
    wait_until(lambda: not cluster.stray_files())


def test_large_result_goes_up_in_parts_and_comes_down_in_ranges(cluster):
    replica = cluster.start("--s3-part-bytes", "5MiB")
    model = gelu_model(width=1200).SerializeToString()
    job_id = ended(replica, submit(replica, model))["id"]
    expected = replica.optimize(model).content
    assert get(replica, job_id, "model").content == expected
    part = get(replica, job_id, "model", Range="bytes=4000000-9000000")
    assert part.content == expected[4000000:9000001]
    methods = [method for method, path in replica.bucket.requests if ".result." in path]
    assert (methods.count("PUT"), methods.count("GET")) == (3, 3 + 2)


def test_lease_is_renewed_and_a_drain_ignores_other_replicas(cluster):
    worker, api = cluster.start(*SHORT_LEASE), cluster.start(*SHORT_LEASE, "--role", "api")
    with worker.bucket.holding(READS_INPUT) as held:
        job_id = submit(api)
        wait_until(lambda: held)
        time.sleep(4)
        api.process.terminate()
        assert api.process.wait(20) == 0
    assert api.events("stopped")[0]["drained"]
    job = ended(worker, job_id)
    assert (job["state"], job["attempts"], job["crashes"]) == ("succeeded", 1, 0)


def test_cancellation_elsewhere_stops_the_work(cluster):
    worker = cluster.start(*SHORT_LEASE, "--workers", "1")
    api = cluster.start("--role", "api")
    with worker.bucket.holding(READS_INPUT) as held:
        job_id = submit(api)
        wait_until(lambda: held)
        assert api.request("DELETE", f"/jobs/{job_id}").json()["state"] == "cancelled"
        # So that nothing but the failed renewal can stop it.
        cluster.seaweed.put(BUCKET, cluster.key(f"{job_id}.input.0"), GELU)
        with worker.database.holding(rb"SET lease_until_ms") as renewals:
            wait_until(lambda: renewals)
        with worker.database.holding(rb"SET lease_until_ms") as renewals:
            wait_until(lambda: renewals)
    assert ended(api, submit(api))["state"] == "succeeded"
    assert not [path for _, path in worker.bucket.requests if f"{job_id}.result" in path]


def test_third_lost_lease_fails_the_job(cluster):
    api = cluster.start(*SHORT_LEASE, "--role", "api")
    job_id = submit(api)
    cluster.sql("UPDATE jobs SET state = 'running', crashes = 2, lease_until_ms = 0")
    job = ended(api, job_id)
    assert (job["error"]["code"], job["crashes"]) == ("crashed", 3)
    cluster.sweep()
    assert not cluster.stray_files()


def test_lost_answer_to_a_commit_deletes_nothing(cluster):
    replica = cluster.start("--role", "api")
    replica.database.lose_answer_to(rb"INSERT INTO jobs")
    detail(post_with_key(replica, "k"), 502, "upstream_unavailable")
    ((job_id,),) = cluster.sql("SELECT id FROM jobs")
    with cluster.held_in_queue():
        cluster.sql("UPDATE jobs SET not_before_ms = DEFAULT")
        worker = cluster.start(*SHORT_LEASE)
        worker.database.lose_answer_to(rb"result_is_tar = ")
    wait_until(lambda: worker.events("job_postponed"))
    wait_until(lambda: replica.request("GET", "/readyz").ok)
    assert post_with_key(replica, "k").json()["id"] == job_id
    assert cluster.stray_files() == {f"{job_id}.input.0"}
    cluster.sweep()
    assert not cluster.stray_files()
    assert get(replica, job_id, "model").content == replica.optimize().content
    assert job_of(replica, job_id)["attempts"] == 1


def test_sweep_removes_only_what_no_job_can_need(cluster):
    replica = cluster.start(*SHORT_LEASE)
    done = ended(replica, submit(replica))["id"]
    wait_until(lambda: not cluster.stray_files())
    with cluster.held_in_queue():
        waiting = submit(replica)
        kept = {f"{waiting}.input.0", f"{'a' * 32}.input.0", f"{done}.result.1.bak", "notes"}
        for name in (kept - {f"{waiting}.input.0"}) | {
            f"{done}.input.0",
            f"{done}.result.7",
            f"{'b' * 32}.result.1",
        }:
            cluster.seaweed.put(BUCKET, cluster.key(name), b"x")
        cluster.sweep()
        assert cluster.stray_files() == kept
    assert get(replica, done, "model").content == replica.optimize().content


def test_outage_of_the_bucket_puts_a_job_off(cluster):
    replica = cluster.start()
    done = ended(replica, submit(replica))["id"]
    with cluster.held_in_queue():
        job_id = submit(replica)
        replica.bucket.is_cut = True
    with ThreadPoolExecutor() as threads:
        upload = threads.submit(replica.request, "POST", "/jobs", data=GELU)
        detail(get(replica, done, "model"), 502, "upstream_unavailable")
        detail(upload.result(), 502, "upstream_unavailable")
    wait_until(lambda: replica.events("job_postponed"))
    replica.bucket.is_cut = False
    assert ended(replica, job_id)["state"] == "succeeded"


def test_frozen_database_fails_the_probe_but_no_job(cluster):
    replica = cluster.start(*SHORT_LEASE)
    with replica.bucket.holding(WRITES_RESULT) as held:
        job_id = submit(replica)
        wait_until(lambda: held)
        with replica.database.holding(rb"."):
            detail(replica.request("GET", "/readyz"), 503, "not_ready")
            assert replica.request("GET", "/healthz").ok
        wait_until(lambda: replica.request("GET", "/readyz").ok)
        time.sleep(1)
    job = ended(replica, job_id)
    assert (job["state"], job["crashes"]) == ("succeeded", 0)


@pytest.mark.parametrize(
    ("name", "value", "complaint"),
    [
        ("STORE_URL", None, "both database_url and store_url"),
        ("STORE_URL", "/mnt/jobs", "s3://BUCKET/PREFIX"),
        ("STORE_URL", f"s3://{BUCKET}/other", "store_url must be that"),
        ("S3_SECRET_KEY", "hunter2", "403"),
        ("DATABASE_URL", "postgresql://u:hunter2%zz@127.0.0.1/d", "database_url must"),
        ("ROLE", "boss", "all, api or worker"),
    ],
)
def test_bad_setting_stops_the_start(cluster, name, value, complaint):
    cluster.start()
    environment = cluster.environment() | {f"ONNXFUSE_{name}": value}
    environment = {key: text for key, text in environment.items() if text is not None}
    result = run(
        "serve", "--listen", "127.0.0.1:0", "--data-dir", cluster.folder / "d", env=environment
    )
    assert result.returncode != 0
    assert complaint in result.stderr
    assert "hunter2" not in result.stderr
