"""Real exports become standard models of opset 23."""

import onnx
import pytest

from tests.models.catalogue import EXPORTS
from tests.models.test_exports import check_equal_outputs
from tests.support.promises import check_valid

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
