"""The function bodies that ONNX defines for Attention fuse back, in its own backend cases."""

import importlib
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.case import node
from onnx.reference import ReferenceEvaluator

from tests.attention.judge import operators
from tests.support.promises import optimize_checked

MASKED_CAP = "Attention with a soft cap and a mask needs runtime=1.27.0 or later"
BFLOAT16_TOLERANCE = 2e-2


@pytest.fixture(scope="module")
def cases():
    # Importing the module adds its cases to the list. collect_testcases() would make all others.
    with warnings.catch_warnings(action="ignore"):
        importlib.import_module("onnx.backend.test.case.node.attention")
    return [
        case
        for case in node._NodeTestCases
        if case.name.startswith("test_attention") and case.name.endswith("_expanded")
    ]


def optimize(program, case, **options):
    inputs, wanted = case.data_sets[0]
    feed = {value.name: x for value, x in zip(case.model.graph.input, inputs, strict=True)}
    if case.model.graph.input[0].type.tensor_type.elem_type != onnx.TensorProto.BFLOAT16:
        return optimize_checked(program, case.model, [feed], target="onnx", **options)
    # The CPU provider has no such kernels.
    result = optimize_checked(program, case.model, [], target="onnx", **options)
    for want, got in zip(wanted, ReferenceEvaluator(result.model).run(None, feed), strict=True):
        np.testing.assert_allclose(np.float32(got), np.float32(want), atol=BFLOAT16_TOLERANCE)
    return result


def is_fused(result):
    left = operators(result.model)
    return (left["Attention"], left["Softmax"], left["MatMul"]) == (1, 0, 0)


def test_each_body_fuses_or_names_the_release_that_it_needs(program, cases):
    declined = []
    for case in cases:
        print(case.name)
        result = optimize(program, case)
        if not is_fused(result):
            reasons = [d["message"] for d in result.report["declined"] if d["pass"] == "attention"]
            assert reasons == [MASKED_CAP]
            assert is_fused(optimize(program, case, runtime="1.27"))
            declined.append(case.name)
    assert len(cases) >= 90
    assert len(declined) <= len(cases) / 10
