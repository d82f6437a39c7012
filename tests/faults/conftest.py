"""Fixtures for the sweeps."""

from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.e2e.jobs", "tests.e2e.service")

from tests.faults.injection import Injector  # noqa: E402


@pytest.fixture
def injector(tmp_path_factory: pytest.TempPathFactory) -> Injector:
    return Injector(Path(tmp_path_factory.mktemp("faults"), "shared"))
