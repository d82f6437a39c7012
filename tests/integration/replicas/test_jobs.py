"""The tests of the routes under /jobs, on PostgreSQL and S3."""

import pytest

from tests.e2e.service import wait_until
from tests.e2e.test_folder_routes import test_folder_as_a_stored_job  # noqa: F401
from tests.e2e.test_jobs import *  # noqa: F403
from tests.e2e.test_lists import test_list_has_an_error_without_its_evidence  # noqa: F401
from tests.e2e.test_samples_stored import *  # noqa: F403
from tests.integration.replicas.cluster import Cluster

# It holds SQLite's lock. test_replicas.py follows a job's events from another replica.
del globals()["test_events_follow_a_job_to_its_end"]


@pytest.fixture
def store(cluster):
    return cluster


@pytest.fixture(scope="module")
def lasting(cluster_servers, tmp_path_factory):
    with (
        Cluster(*cluster_servers, tmp_path_factory.mktemp("lasting")) as cluster,
        cluster.serving("--workers", "2") as service,
    ):
        yield cluster, service


@pytest.fixture
def service(lasting):
    cluster, service = lasting
    yield service
    wait_until(lambda: not cluster.stray_files())
    wait_until(lambda: service.open_uploads() == 0)
