"""Fixtures for the tests of the service and the command line."""

from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.e2e.contract", "tests.e2e.jobs", "tests.e2e.service")

from tests.e2e.jobs import LocalStore, stray_files  # noqa: E402
from tests.e2e.models import GELU  # noqa: E402
from tests.e2e.service import Service, serving, wait_until  # noqa: E402


@pytest.fixture(scope="session")
def shared_service(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Service]:
    with serving(tmp_path_factory.mktemp("data"), "--workers", "2") as running:
        yield running


@pytest.fixture
def service(shared_service: Service) -> Iterator[Service]:
    """Whatever a test sent, the service must go on serving and keep only jobs' results."""
    yield shared_service
    assert shared_service.request("GET", "/healthz").status_code == 200
    wait_until(lambda: shared_service.open_uploads() == 0)
    wait_until(lambda: not stray_files(shared_service.data_dir))


@pytest.fixture
def store(tmp_path: Path) -> LocalStore:
    return LocalStore(tmp_path)


@pytest.fixture
def model_path(tmp_path: Path) -> Path:
    path = tmp_path / "model.onnx"
    path.write_bytes(GELU)
    return path
