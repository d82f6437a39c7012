"""Prints what a job costs replicas: python -m tests.integration.replicas.costs MODEL COUNT"""

import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.e2e.jobs import submit
from tests.e2e.service import wait_until
from tests.integration.postgres import running_postgres
from tests.integration.replicas.cluster import BUCKET, Cluster, Replica
from tests.integration.seaweed import running_seaweed


def cpu_s(replica: Replica) -> float:
    fields = Path(f"/proc/{replica.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(cluster: Cluster, model: bytes, count: int) -> None:
    cluster.sql(f"ALTER DATABASE {cluster.name} SET log_statement = 'all'")
    replicas = {role: cluster.start("--role", role) for role in ("api", "worker")}
    api, worker = replicas.values()
    before_s = {role: cpu_s(replica) for role, replica in replicas.items()}
    logged = len(cluster.postgres.log.read_bytes())
    jobs = [submit(api, model) for _ in range(count)]
    wait_until(lambda: len(worker.events("job_ended")) == count)
    for job_id in jobs:
        assert api.request("GET", f"/jobs/{job_id}/model").ok
        assert api.request("DELETE", f"/jobs/{job_id}").ok
    log = cluster.postgres.log.read_bytes()[logged:]
    print("statements", (log.count(b"LOG:  execute") + log.count(b"LOG:  statement")) / count)
    for role, replica in replicas.items():
        methods = Counter(method for method, path in replica.bucket.requests if "list-" not in path)
        print(role, "CPU s", (cpu_s(replica) - before_s[role]) / count)
        print(role, "requests", {method: n / count for method, n in methods.items()})
        print(role, "MB", {way: n / count / 1e6 for way, n in replica.bucket.sent_bytes.items()})


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        running_postgres() as postgres,
        running_seaweed(Path(folder)) as seaweed,
        Cluster(postgres, seaweed, Path(folder)) as cluster,
    ):
        seaweed.create_bucket(BUCKET)
        measure(cluster, Path(sys.argv[1]).read_bytes(), int(sys.argv[2]))
