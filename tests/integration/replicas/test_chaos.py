"""Three replicas work through 200 jobs while workers die and freeze and the database restarts."""

import signal
import time
from collections import Counter
from contextlib import ExitStack, contextmanager

from tests.e2e.jobs import submit
from tests.e2e.models import gelu_model
from tests.e2e.service import serving, wait_until
from tests.e2e.test_jobs import get
from tests.integration.replicas.cluster import READS_INPUT, WRITES_RESULT

LEASE_S = 3
FLAGS = ("--lease-s", str(LEASE_S), "--workers", "2")
ROUNDS = 5
JOBS_PER_ROUND = 40

# The database itself notes each end, so that a second one could not go unseen.
AUDIT = """
    CREATE TABLE ends (id text, attempt bigint);
    CREATE FUNCTION note_end() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN INSERT INTO ends VALUES (new.id, new.attempt); RETURN NULL; END';
    CREATE TRIGGER ended AFTER UPDATE OF finished_ms ON jobs
        FOR EACH ROW EXECUTE FUNCTION note_end()
"""


class Chaos:
    def __init__(self, cluster):
        self.cluster = cluster
        self.replicas = [cluster.start(*FLAGS) for _ in range(3)]
        self.models = {}

    @contextmanager
    def round(self, victim, pattern):
        """Adds jobs. Yields the one that the victim has reached `pattern` in, and stays in."""
        with self.cluster.held_in_queue():
            for i in range(JOBS_PER_ROUND):
                model = gelu_model(width=8 + len(self.models)).SerializeToString()
                self.models[submit(self.replicas[i % 3], model)] = model
            hold, others = ExitStack(), ExitStack()
            held = hold.enter_context(victim.bucket.holding(pattern))
            # Or they might do all the work before the victim looks for any.
            for replica in self.replicas:
                if replica is not victim:
                    others.enter_context(replica.bucket.holding(READS_INPUT))
        with hold:
            with others:
                wait_until(lambda: held)
            job_id = held[0][1].decode()
            assert self.row(job_id)[0] == "running"
            yield job_id

    def row(self, job_id):
        return self.cluster.sql(f"SELECT state, attempt, crashes FROM jobs WHERE id = '{job_id}'")[
            0
        ]

    def settle(self):
        wait_until(lambda: not self.cluster.sql("SELECT 1 FROM jobs WHERE finished_ms IS NULL"))

    def kill(self, index, pattern):
        with self.round(self.replicas[index], pattern) as job_id:
            self.replicas[index].process.kill()
        self.replicas[index] = self.cluster.start(*FLAGS)
        self.settle()
        assert self.row(job_id) == ("succeeded", 2, 1)

    def freeze(self, victim):
        """It wakes in the middle of uploading a result that another has delivered since."""
        with self.round(victim, WRITES_RESULT) as job_id:
            victim.process.send_signal(signal.SIGSTOP)
            self.settle()
            assert self.row(job_id) == ("succeeded", 2, 1)
            victim.process.send_signal(signal.SIGCONT)
        wait_until(lambda: job_id in [entry["job_id"] for entry in victim.events("lease_lost")])
        assert "cancelled" not in [entry["code"] for entry in victim.events("store_failed")]

    def restart_database(self):
        with self.round(self.replicas[0], WRITES_RESULT) as job_id:
            self.cluster.postgres.crash()
            time.sleep(LEASE_S + 1)
            self.cluster.postgres.start()
            time.sleep(LEASE_S + 1)
        self.settle()
        assert self.row(job_id) == ("succeeded", 1, 0)


def test_each_job_ends_once_with_the_right_bytes(cluster, tmp_path):
    chaos = Chaos(cluster)
    cluster.sql(AUDIT)
    chaos.kill(0, READS_INPUT)
    chaos.freeze(chaos.replicas[1])
    chaos.restart_database()
    chaos.kill(2, WRITES_RESULT)
    chaos.freeze(chaos.replicas[0])

    assert len(chaos.models) == ROUNDS * JOBS_PER_ROUND
    assert Counter(job_id for (job_id,) in cluster.sql("SELECT id FROM ends")) == Counter(
        chaos.models.keys()
    )
    assert cluster.sql("SELECT state, jobs FROM totals WHERE jobs <> 0") == [("succeeded", 200)]
    cluster.sweep()
    assert not cluster.stray_files()
    with serving(tmp_path / "alone") as alone:
        for i, (job_id, model) in enumerate(chaos.models.items()):
            assert (
                get(chaos.replicas[i % 3], job_id, "model").content == alone.optimize(model).content
            )
