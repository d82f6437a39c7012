"""Replicas on a database and a prefix of their own. Each reaches both servers through cables."""

import json
import os
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.e2e.service import Service, serving, wait_until
from tests.integration.postgres import Postgres
from tests.integration.replicas.cable import Cable
from tests.integration.seaweed import Seaweed
from tests.support.program import BINARY

BUCKET = "replicas"
READS_INPUT = rb"GET /\S*/([0-9a-f]{32})\.input\.0"
WRITES_RESULT = rb"PUT /\S*/([0-9a-f]{32})\.result\.(\d+)"


@dataclass
class Replica(Service):
    database: Cable
    bucket: Cable
    log: Path

    def events(self, name: str) -> list[dict[str, Any]]:
        lines = self.log.read_text().split("\n")[:-1]
        return [entry for entry in map(json.loads, lines) if entry["event"] == name]


class Cluster(ExitStack):
    """It also stands in for the LocalStore of tests/e2e/jobs.py."""

    def __init__(self, postgres: Postgres, seaweed: Seaweed, folder: Path) -> None:
        super().__init__()
        self.postgres, self.seaweed, self.folder = postgres, seaweed, folder
        self.name = f"t{uuid.uuid4().hex}"
        postgres.sql("postgres", f"CREATE DATABASE {self.name}")
        # As MLflow's database has.
        self.sql("CREATE TABLE public.jobs (foreign_to_us int)")
        self.bucket = self._cable_to_bucket()

    def _cable_to_bucket(self) -> Cable:
        return self.enter_context(closing(Cable(int(self.seaweed.url.rpartition(":")[2]))))

    def sql(self, statement: str) -> list[Any]:
        return self.postgres.sql(self.name, statement)

    def environment(
        self, database: Cable | None = None, bucket: Cable | None = None
    ) -> dict[str, str]:
        ours = {
            "ONNXFUSE_DATABASE_URL": self.postgres.url(
                self.name, database.port if database else None
            ),
            "ONNXFUSE_STORE_URL": f"s3://{BUCKET}/{self.name}",
            "ONNXFUSE_S3_ENDPOINT": f"http://127.0.0.1:{(bucket or self.bucket).port}",
        }
        return os.environ | self.seaweed.environment | ours

    def start(self, *args: str) -> Replica:
        """It is killed when the cluster closes."""
        data_dir = self.folder / uuid.uuid4().hex
        log = data_dir.with_suffix(".log")
        database = self.enter_context(closing(Cable(self.postgres.port)))
        bucket = self._cable_to_bucket()
        command = [
            str(BINARY),
            "serve",
            "--listen",
            "127.0.0.1:0",
            "--data-dir",
            str(data_dir),
            *args,
        ]
        environment = self.environment(database, bucket)
        with log.open("w") as errors:
            process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=errors, text=True, env=environment
            )
        self.enter_context(process)
        self.callback(process.kill)
        assert process.stdout
        announcement = process.stdout.readline()
        assert announcement, log.read_text()
        return Replica(process, announcement.split()[-1], data_dir, database, bucket, log)

    def serving(self, *args: str) -> AbstractContextManager[Service]:
        return serving(self.folder / "data", *args, env=self.environment())

    @contextmanager
    def held_in_queue(self) -> Iterator[None]:
        self.sql("ALTER TABLE jobs ALTER not_before_ms SET DEFAULT 1e18")
        yield
        self.sql("ALTER TABLE jobs ALTER not_before_ms SET DEFAULT 0")
        self.sql("UPDATE jobs SET not_before_ms = 0")

    def held_running(self, job_id: str) -> AbstractContextManager[object]:
        return self.bucket.holding(rf"GET /\S*/{job_id}\.input".encode())

    def key(self, name: str) -> str:
        return f"{self.name}/{self.sql('SELECT folder FROM store')[0][0]}/{name}"

    def stray_files(self) -> set[str]:
        """Objects that are no job's result. For when every job has ended."""
        results = self.sql("SELECT id || '.result.' || attempt FROM jobs WHERE result_bytes > 0")
        folder = self.key("")
        names = {key.removeprefix(folder) for key in self.seaweed.keys(BUCKET, self.name)}
        return names - {name for (name,) in results}

    def sweep(self) -> None:
        """Makes a sweep due, and returns once some replica has seen it through."""
        self.sql("UPDATE store SET sweep_due_ms = 0")
        wait_until(lambda: self.sql("SELECT 1 FROM store WHERE sweep_due_ms > now_ms() + 8e7"))
