import sys

import pytest


@pytest.fixture(autouse=True)
def worker_python(monkeypatch):
    """Samples run on this environment's ONNX Runtime."""
    monkeypatch.setenv("ONNXFUSE_VERIFY_PYTHON", sys.executable)
