"""Servers that the tests of replicas share. They start when a test first needs them."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.integration.postgres import Postgres, running_postgres
from tests.integration.replicas.cluster import BUCKET, Cluster
from tests.integration.seaweed import Seaweed, running_seaweed


@pytest.fixture(scope="session")
def cluster_servers(tmp_path_factory: pytest.TempPathFactory) -> Iterator[tuple[Postgres, Seaweed]]:
    with running_postgres() as postgres, running_seaweed(tmp_path_factory.mktemp("s3")) as seaweed:
        seaweed.create_bucket(BUCKET)
        yield postgres, seaweed


@pytest.fixture
def cluster(cluster_servers: tuple[Postgres, Seaweed], tmp_path: Path) -> Iterator[Cluster]:
    with Cluster(*cluster_servers, tmp_path) as running:
        yield running
