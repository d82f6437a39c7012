"""The tests of callbacks, on PostgreSQL and S3."""

from contextlib import contextmanager

import pytest

from tests.e2e.jobs import submit
from tests.e2e.peer import reply
from tests.e2e.service import wait_until
from tests.e2e.test_callbacks import *  # noqa: F403
from tests.e2e.test_callbacks import SECRET, events, wait_until_settled

# No store has a part in these.
del globals()["test_a_url_is_refused_at_once"]
del globals()["test_it_needs_a_well_formed_secret"]
del globals()["test_the_log_leaves_out_the_path"]


@pytest.fixture
def store(cluster):
    return cluster


@pytest.fixture
def query(cluster):
    return cluster.sql


@pytest.fixture
def crashing(cluster):
    @contextmanager
    def killed_afterwards(*args):
        replica = cluster.start(*args)
        yield replica
        replica.process.kill()
        replica.process.wait()

    return killed_afterwards


def test_of_two_replicas_one_tells_each_end(cluster, peer, monkeypatch):
    monkeypatch.setenv("ONNXFUSE_CALLBACK_SECRET", SECRET)
    replicas = [cluster.start("--allowed-origins", peer.url) for _ in range(2)]
    url = peer.at("/done", reply())
    ids = [submit(replica, callback_url=url) for replica in replicas * 6]
    wait_until(lambda: len(peer.heard) >= len(ids))
    wait_until_settled(cluster.sql)
    assert sorted(event["data"]["id"] for event in events(peer)) == sorted(ids)
