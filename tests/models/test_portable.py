"""Real exports become standard models of opset 23."""

from functools import partial

import onnx
import onnxruntime
import pytest

from tests.models.catalogue import EXPORTS
from tests.models.test_exports import check_equal_outputs, compare_outputs
from tests.support.promises import check_valid
from tests.support.runtime import compare_runs, open_session

SPELLED_OUT = {"Softmax", "Erf", "ReduceMean"}


@pytest.mark.parametrize("export", EXPORTS, ids=str)
def test_only_standard_fused_operators_are_left(program, export):
    result = program.optimize(export.path, target="onnx", opset="23")
    check_valid(result.model, "onnx")
    assert result.model.opset_import[-1] == onnx.helper.make_opsetid("", 23)
    ops = result.report["ops"]
    assert SPELLED_OUT.isdisjoint(ops["after"])
    assert ops["after"]["Attention"] == ops["before"]["Softmax"]
    assert ("RotaryEmbedding" in ops["after"]) == (
        "Neg" in ops["before"] and "Cos" in ops["before"]
    )
    check_equal_outputs(export, result.model)


def by_the_runtime(program, export, folder):
    """What the runtime saves at the last level that suits every machine."""
    open_session(export.model())  # An old release that refuses the export skips the test here.
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(folder / "saved.onnx")
    options.log_severity_level = 4
    onnxruntime.InferenceSession(export.path, options, ["CPUExecutionProvider"])
    return onnx.load(folder / "saved.onnx")


def by_the_default_passes(program, export, folder):
    return program.optimize(export.path).model


def for_cuda(program, export, folder):
    return program.optimize(export.path, target="cuda").model


@pytest.mark.parametrize("optimized", [by_the_runtime, by_the_default_passes, for_cuda])
@pytest.mark.parametrize("export", EXPORTS, ids=str)
def test_a_model_that_was_optimized_before_becomes_standard(program, tmp_path, export, optimized):
    before = optimized(program, export, tmp_path)
    result = program.optimize(before, target="onnx", opset="23", require="standard_ops")
    check_valid(result.model, "onnx")
    feeds = export.feeds()
    compare_runs(before, result.model, feeds, partial(compare_outputs, export, before, feeds, 1e-4))
