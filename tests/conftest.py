"""Fixtures that every suite may use."""

import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite(
    "tests.support",
    "tests.attention.judge",
    "tests.quantize.judge",
    "tests.integration.mlflow_case",
)

from tests.support.program import Program  # noqa: E402

# A sanitizer exits with 1 by default, which a test would take for a refused model.
os.environ.setdefault("ASAN_OPTIONS", "abort_on_error=1")
os.environ.setdefault("UBSAN_OPTIONS", "abort_on_error=1:print_stacktrace=1")


@pytest.fixture
def program(tmp_path: Path) -> Program:
    return Program(tmp_path)
