"""A service that can verify."""

import pytest

from tests.e2e.service import serving
from tests.e2e.verifying import PYTHON


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("data"), *PYTHON) as running:
        yield running
