"""The models of the onnx package's own backend tests, which use every standard operator."""

import warnings
from pathlib import Path

import onnx
import pytest

from tests.support.promises import check_rest_is_kept, check_valid

SHARDS = 8
DATA = Path(onnx.__file__).parent / "backend/test/data"


@pytest.fixture(scope="module")
def models():
    """The wheel ships only a few as files; the node tests are built by importing their module."""
    from onnx.backend.test.case import node

    with warnings.catch_warnings(action="ignore"):
        found = {case.name: case.model for case in node.collect_testcases()}
    found |= {str(path.relative_to(DATA)): onnx.load(path) for path in DATA.rglob("*.onnx")}
    assert len(found) > 2000
    return sorted(found.items())


@pytest.mark.parametrize("shard", range(SHARDS))
def test_round_trip(program, models, shard):
    for name, model in models[shard::SHARDS]:
        result = program.optimize(model, passes="[]")
        assert result.model.SerializeToString() == model.SerializeToString(), name


@pytest.mark.parametrize("shard", range(SHARDS))
def test_default_passes_leave_a_valid_model(program, models, shard):
    for name, model in models[shard::SHARDS]:
        print(name)  # The last line names the model that failed.
        result = program.optimize(model)
        if result.model != model:
            check_rest_is_kept(model, result.model)
            check_valid(result.model, "cpu")
