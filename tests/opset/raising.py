"""Raise a model's opset and check that nothing else about it changes."""

import onnx

from tests.support.feeds import Feed
from tests.support.models import copy_of
from tests.support.program import Program, Result
from tests.support.runtime import check_same_outputs


def opset_of(model: onnx.ModelProto) -> int:
    (version,) = (each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))
    return int(version)


def at_opset(model: onnx.ModelProto, version: int) -> onnx.ModelProto:
    """The same nodes under another import, whatever they then mean."""
    copy = copy_of(model)
    for each in copy.opset_import:
        if each.domain in ("", "ai.onnx"):
            each.version = version
    return copy


def raise_checked(
    program: Program, model: onnx.ModelProto, feeds: list[Feed], opset: int, **options: str
) -> Result:
    options = {"passes": "[]", "opset": str(opset), **options}
    result = program.optimize(model, **options)
    assert opset_of(result.model) == opset
    assert result.report["opset"] == {"before": opset_of(model), "after": opset}
    assert result.model.ir_version == model.ir_version
    assert result.model.graph.input == model.graph.input
    assert result.model.graph.output == model.graph.output
    onnx.checker.check_model(result.model, full_check=True)
    check_same_outputs(model, result.model, feeds)
    assert program.optimize(result.data, **options).data == result.data
    return result
