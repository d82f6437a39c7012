"""The tests of stores that a release wrote, on PostgreSQL and S3."""

from contextlib import ExitStack

import pytest

from tests.e2e.service import run
from tests.e2e.test_upgrade import *  # noqa: F403
from tests.integration.replicas.cluster import BUCKET, Cluster

CATALOGUE = [
    "SELECT table_name, column_name, ordinal_position, data_type, column_default, is_nullable,"
    " identity_generation FROM information_schema.columns WHERE table_schema = 'onnxfuse'",
    "SELECT indexdef FROM pg_indexes WHERE schemaname = 'onnxfuse'",
    "SELECT pg_get_triggerdef(oid) FROM pg_trigger",
    "SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = 'onnxfuse'::regnamespace",
    "SELECT version FROM migrations",
]


class OldCluster(Cluster):
    kind = "postgres"

    def restore(self, folder):
        self.sql((folder / "dump.sql").read_text())
        self.sql(f"UPDATE store SET url = 's3://{BUCKET}/{self.name}'")
        # Whatever the clock of the recording said, the killed replica's lease is over.
        self.sql("UPDATE jobs SET lease_until_ms = 0 WHERE state = 'running'")
        for path in (folder / "files").iterdir():
            self.seaweed.put(BUCKET, self.key(path.name), path.read_bytes())

    def serving(self, *args):
        # A replica waits for one lease before it takes a dead one's job.
        return super().serving("--lease-s=6", *args)

    def schema(self):
        return [sorted(self.sql(query)) for query in CATALOGUE]

    def set_version(self, version):
        self.sql(
            f"TRUNCATE migrations; INSERT INTO migrations SELECT generate_series(1, {version})"
        )

    def contents(self):
        rows = [self.sql(f"SELECT * FROM {table}") for table in ("jobs", "totals", "store")]
        return self.schema(), rows, self.seaweed.keys(BUCKET, self.name)

    def try_to_start(self):
        return run(
            "serve", "--listen=127.0.0.1:0", "--data-dir", self.folder, env=self.environment()
        )


@pytest.fixture
def new_store(cluster_servers, tmp_path_factory):
    with ExitStack() as clusters:
        yield lambda: clusters.enter_context(
            OldCluster(*cluster_servers, tmp_path_factory.mktemp("cluster"))
        )
