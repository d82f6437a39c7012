"""Fixtures of the Python API's tests."""

import tempfile

import pytest

pytest.register_assert_rewrite("tests.e2e.contract", "tests.e2e.service")

import onnxfuse  # noqa: E402
from tests.e2e.service import serving  # noqa: E402
from tests.e2e.verifying import PYTHON  # noqa: E402
from tests.support.program import COMMAND  # noqa: E402

TOKEN = "a-token-for-the-tests"


@pytest.fixture(autouse=True)
def scratch(monkeypatch, tmp_path_factory):
    """The program under test, and a temporary folder that can be looked at."""
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setattr("onnxfuse._program.PROGRAM", COMMAND)
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    tokens = tmp_path_factory.mktemp("secret") / "tokens"
    tokens.write_text(TOKEN)
    with serving(tmp_path_factory.mktemp("data"), "--token-file", str(tokens), *PYTHON) as running:
        yield running


@pytest.fixture(params=["local", "client"])
def optimize(request):
    if request.param == "local":
        return onnxfuse.optimize
    return onnxfuse.Client(request.getfixturevalue("service").url, TOKEN).optimize
