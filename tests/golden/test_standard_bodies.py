"""The bodies by which ONNX defines its GELU and norms fuse back into those operators."""

import warnings
from collections import Counter
from importlib import import_module

import numpy as np
import onnx
import pytest
from onnx.backend.test.case import node as backend

from tests.support.runtime import run

OPERATORS = {
    "Gelu": ("test_gelu_", 4),
    "LayerNormalization": ("test_layer_normalization_", 38),
    "RMSNormalization": ("test_rms_normalization_", 19),
}
LAYOUT = {"Constant", "Flatten", "Reshape", "Squeeze", "Unsqueeze"}


def expanded_cases(op_type):
    """Importing an operator's module builds its cases. The public way builds those of all."""
    with warnings.catch_warnings(action="ignore"):
        import_module(f"{backend.__name__}.{op_type.lower()}")
    prefix, _ = OPERATORS[op_type]
    return [
        case
        for case in backend._NodeTestCases
        if case.name.startswith(prefix) and "_expanded" in case.name
    ]


@pytest.mark.parametrize("op_type", OPERATORS)
def test_every_expanded_case_fuses_back(program, op_type):
    cases = expanded_cases(op_type)
    assert len(cases) >= OPERATORS[op_type][1]
    for case in cases:
        opset = max(23, case.model.opset_import[0].version)
        result = program.optimize(case.model, target="onnx", opset=str(opset))

        left = Counter(n.op_type for n in result.model.graph.node if n.op_type not in LAYOUT)
        assert left == {op_type: 1}, case.name
        assert result.report["declined"] == [], case.name
        onnx.checker.check_model(result.model, full_check=True)
        [(inputs, outputs)] = case.data_sets
        feed = dict(zip((value.name for value in case.model.graph.input), inputs, strict=True))
        for rewrites in (False, True):
            [found] = run(result.model, [feed], rewrites)
            for got, want in zip(found, outputs, strict=True):
                np.testing.assert_allclose(got, want, 1e-4, 1e-5, err_msg=case.name, strict=True)
