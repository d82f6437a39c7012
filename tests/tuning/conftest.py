import sys

import pytest


@pytest.fixture(autouse=True)
def own_verifier(monkeypatch, tmp_path):
    """Searches that share a temporary folder would wait for each other."""
    monkeypatch.setenv("ONNXFUSE_VERIFY_PYTHON", sys.executable)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
