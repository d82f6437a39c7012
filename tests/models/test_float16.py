"""The default passes and float16 on real exports."""

from collections import Counter
from math import prod

import pytest
from onnx import TensorProto

from tests.models.catalogue import EXPORTS
from tests.models.test_exports import check_equal_outputs
from tests.support.promises import check_rest_is_kept, check_second_run_is_idle, check_valid

TOLERANCE = 1e-2


@pytest.mark.parametrize("target", ["cpu", "cuda", "onnx"])
@pytest.mark.parametrize("export", EXPORTS, ids=str)
def test_weights_are_halved_and_outputs_stay_close(program, export, target):
    options = {"passes": "default,float16", "target": target}
    before = export.model()
    result = program.optimize(export.path, **options)
    after = result.model

    elements: Counter[int] = Counter()
    for tensor in after.graph.initializer:
        elements[tensor.data_type] += prod(tensor.dims)
    assert elements[TensorProto.FLOAT16] > 4 * elements[TensorProto.FLOAT]
    assert [each for each in result.report["declined"] if each["pass"] == "float16"] == []
    check_rest_is_kept(before, after)
    check_valid(after, target)
    check_second_run_is_idle(program, result, options)
    check_equal_outputs(export, after, TOLERANCE)
