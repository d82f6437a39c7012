"""Fixtures for comparing small models that are written as text."""

import onnx
import pytest

from tests.support.models import parse
from tests.verify.calling import verify, verify_command

HEADER = '<ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]>'


@pytest.fixture
def saved(tmp_path):
    def save(original, result):
        paths = [tmp_path / "a.onnx", tmp_path / "b.onnx"]
        for path, text in zip(paths, (original, result), strict=True):
            onnx.save(parse(HEADER + text), path)
        return paths

    return save


@pytest.fixture
def check(saved):
    return lambda original, result, **fields: verify(*saved(original, result), **fields)


@pytest.fixture
def check_by_command(saved):
    """For models that crash the runtime, which only the program can tell."""
    return lambda original, result: verify_command(*saved(original, result))
