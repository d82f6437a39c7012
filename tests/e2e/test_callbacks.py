"""callback_url, as a receiver with the Standard Webhooks library sees it."""

import json
import os
from contextlib import contextmanager
from functools import partial

import pytest
from standardwebhooks import Webhook

from tests.e2e.jobs import ended, job_of, killed_afterwards, listed, sql, submit
from tests.e2e.peer import reply, running_peer, silence
from tests.e2e.service import detail, run, serving, wait_until

SECRET = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYX"


@pytest.fixture
def peer():
    with running_peer() as running:
        yield running


@pytest.fixture
def query(store):
    """The tests of replicas replace this, `crashing` and `store`."""
    return partial(sql, store.data_dir)


@pytest.fixture
def crashing(store):
    return partial(killed_afterwards, store.data_dir)


@pytest.fixture
def start(store, monkeypatch):
    monkeypatch.setenv("ONNXFUSE_CALLBACK_SECRET", SECRET)

    @contextmanager
    def started(*peers, how=store.serving, flags=()):
        origins = ",".join(peer.url for peer in peers)
        with how("--allowed-origins", origins, "--callback-retry-s=1", *flags) as service:
            yield service

    return started


def events(peer):
    return [Webhook(SECRET).verify(heard.body, heard.headers) for heard in peer.heard]


def wait_until_settled(query):
    due = "SELECT id FROM jobs WHERE callback_due_ms IS NOT NULL"
    wait_until(lambda: not query(due))


def test_every_kind_of_end_is_told_once(start, peer, store, query):
    url = peer.at("/done", reply(204)) + "?token=hunter2"
    with start(peer) as service:
        with store.held_in_queue():
            cancelled = submit(service, callback_url=url)
            service.request("DELETE", f"/jobs/{cancelled}")
        expected = {
            cancelled: "job.cancelled",
            submit(service, callback_url=url): "job.succeeded",
            submit(service, b"\x01\x02", callback_url=url): "job.failed",
            service.optimize(callback_url=url).headers["X-Job-Id"]: "job.succeeded",
            service.optimize(b"\x01\x02", callback_url=url).headers["X-Job-Id"]: "job.failed",
        }
        wait_until(lambda: len(peer.heard) >= len(expected))
        wait_until_settled(query)
        told = events(peer)
        assert sorted((e["data"]["id"], e["type"]) for e in told) == sorted(expected.items())
        for event in told:
            assert event["data"] == job_of(service, event["data"]["id"])
            assert event["timestamp"] == event["data"]["finished_at"]
            assert "hunter2" not in str(event)


def test_retries_back_off_and_outlast_a_crash(start, peer, crashing, query):
    url = peer.at("/done", reply(400), reply(503, retry_after=2), reply())
    with start(peer, how=crashing) as service:
        submit(service, callback_url=url)
        wait_until(lambda: len(peer.heard) == 2)
        held = "SELECT id FROM jobs WHERE callback_due_ms > finished_ms + 25000"
        wait_until(lambda: not query(held))
    with start(peer) as service:
        wait_until_settled(query)
    first, second, third = peer.heard
    assert second.at_s - first.at_s >= 0.99
    assert third.at_s - second.at_s >= 1.99
    assert events(peer) == [events(peer)[0]] * 3
    assert len({heard.headers["webhook-id"] for heard in peer.heard}) == 1
    assert first.headers["webhook-timestamp"] != third.headers["webhook-timestamp"]


def test_a_redirect_is_not_followed_and_gone_is_final(start, peer, query):
    url = peer.at("/done", reply(307, location="/other"), reply(410))
    with start(peer) as service:
        submit(service, callback_url=url)
        wait_until_settled(query)
    assert [heard.target for heard in peer.heard] == ["/done"] * 2


def test_it_gives_up_after_three_days(start, peer, query):
    with start(peer) as service:
        ended(service, submit(service, callback_url=peer.at("/done", reply(500))))
        query("UPDATE jobs SET finished_ms = finished_ms - 73 * 3600000")
        wait_until_settled(query)
        assert query("SELECT count(*) FROM jobs") == [(1,)]


def test_a_dead_receiver_holds_up_no_other(start, peer):
    with running_peer() as dead, start(peer, dead) as service:
        for _ in range(40):
            service.optimize(callback_url=dead.at("/done", silence))
        service.optimize(callback_url=peer.at("/done", reply()))
        wait_until(lambda: peer.heard)
        assert len(dead.heard) == 4


def test_a_url_is_refused_at_once(start, peer):
    with running_peer() as stranger, start(peer) as service:
        response = service.optimize(callback_url=stranger.url)
        assert "callback_url" in detail(response, 422, "origin_not_allowed")
    assert not stranger.heard


def test_it_needs_a_well_formed_secret(tmp_path, peer):
    with serving(tmp_path, "--allowed-origins", peer.url) as service:
        response = service.optimize(callback_url=peer.url)
        assert "callback_secret" in detail(response, 400, "invalid_option")
    env = os.environ | {"ONNXFUSE_CALLBACK_SECRET": "hunter2"}
    done = run("serve", "--listen=127.0.0.1:0", "--data-dir", tmp_path, env=env)
    assert done.returncode != 0
    assert "whsec_" in done.stderr
    assert "hunter2" not in done.stderr


def test_the_log_leaves_out_the_path(start, peer, query, capfd):
    with start(peer) as service:
        submit(service, callback_url=peer.at("/hunter2", reply(410)))
        wait_until_settled(query)
    log = capfd.readouterr().err
    assert "callback_dropped" in log
    assert "hunter2" not in log


def test_age_does_not_expire_a_job_that_is_owed_a_callback(start, peer):
    with start(peer, flags=["--retention-s=1"]) as service:
        owed = submit(service, callback_url=peer.at("/done", reply(500)))
        ended(service, owed)
        later = submit(service)
        wait_until(lambda: service.request("GET", f"/jobs/{later}").status_code == 404)
        assert job_of(service, owed)["state"] == "succeeded"


def test_job_that_makes_room_logs_its_callback_as_dropped(start, peer, query, capfd):
    with start(peer, flags=["--retention-bytes=1"]) as service:
        told = submit(service, callback_url=peer.at("/heard", reply()))
        wait_until_settled(query)
        owed = submit(service, callback_url=peer.at("/hunter2", reply(500)))
        ended(service, owed)
        submit(service)
        wait_until(lambda: not {told, owed} & set(listed(service)))
    log = capfd.readouterr().err
    dropped = [json.loads(line) for line in log.splitlines() if "callback_dropped" in line]
    assert [(each["job_id"], each["origin"], each["code"]) for each in dropped] == [
        (owed, peer.url, "limit_exceeded")
    ]
    assert "hunter2" not in log
