"""A bucket or a database that fails a replica holds neither its stop nor a job still."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from tests.e2e.jobs import ended, job_of, submit
from tests.e2e.service import wait_until
from tests.support.program import BINARY, HANG_TIMEOUT_S


def test_silent_bucket_holds_up_no_stop(cluster):
    """One replica waits for it in a job and in a download, and another in its start."""
    replica = cluster.start("--drain-timeout-s", "0")
    done = ended(replica, submit(replica))["id"]
    command = [BINARY, "serve", "--listen", "127.0.0.1:0", "--data-dir", cluster.folder / "late"]
    with (
        ThreadPoolExecutor() as threads,
        replica.bucket.holding(rb"GET /") as held,
        cluster.bucket.holding(rb"GET /") as held_at_start,
    ):
        starting = cluster.enter_context(subprocess.Popen(command, env=cluster.environment()))
        cluster.callback(starting.kill)
        job_id = submit(replica)
        download = threads.submit(replica.request, "GET", f"/jobs/{done}/model")
        wait_until(lambda: len(held) >= 2 and held_at_start)
        for process in (replica.process, starting):
            process.terminate()
        assert [each.wait(HANG_TIMEOUT_S) for each in (replica.process, starting)] == [0, 0]
        with pytest.raises(requests.ConnectionError):
            download.result()
    assert replica.events("stop_forced")
    assert not replica.events("stopped")[0]["drained"]
    job = ended(cluster.start(), job_id)
    assert (job["state"], job["attempts"], job["crashes"]) == ("succeeded", 2, 0)


REFUSE = """
    CREATE OR REPLACE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN RAISE SQLSTATE ''{}''; END';
    CREATE OR REPLACE TRIGGER refusal BEFORE UPDATE ON jobs
        FOR EACH ROW WHEN (new.state = 'succeeded') EXECUTE FUNCTION refuse()
"""


def test_outage_uses_up_no_attempt_but_a_refused_end_does(cluster):
    replica = cluster.start()
    cluster.sql(REFUSE.format("40001"))
    with cluster.held_in_queue():
        job_id = submit(replica)
        cluster.sql("UPDATE jobs SET attempt = 5")
    is_put_off = "SELECT 1 FROM jobs WHERE state = 'queued' AND attempt = 6 AND excused = 1"
    wait_until(lambda: cluster.sql(is_put_off))
    cluster.sql(REFUSE.format("54000"))
    cluster.sql("UPDATE jobs SET not_before_ms = 0")
    wait_until(lambda: cluster.sql("SELECT 1 FROM jobs WHERE state = 'failed'"))
    job = job_of(replica, job_id)
    assert (job["attempts"], job["error"]["code"]) == (7, "io_error")
