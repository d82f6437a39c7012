"""One SeaweedFS for these tests, as it takes a quarter of a minute to start."""

import pytest

from tests.e2e.models import GELU
from tests.integration.s3.sts import running_account


@pytest.fixture(scope="package")
def account(tmp_path_factory):
    with running_account(tmp_path_factory.mktemp("seaweed")) as running:
        running.s3.create_bucket("models")
        running.s3.put("models", "m.onnx", GELU)
        yield running


@pytest.fixture
def s3(account):
    return account.s3
