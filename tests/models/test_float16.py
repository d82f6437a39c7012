"""The default passes and float16 on real exports."""

from collections import Counter
from math import prod

import numpy as np
import pytest
from onnx import TensorProto

from tests.models.catalogue import EXPORTS
from tests.models.test_exports import without_padding
from tests.support.promises import check_rest_is_kept, check_second_run_is_idle, check_valid
from tests.support.runtime import run

TOLERANCE = 1e-2


@pytest.mark.parametrize("target", ["cpu", "cuda", "onnx"])
@pytest.mark.parametrize("export", EXPORTS, ids=str)
def test_weights_are_halved_and_outputs_stay_close(program, export, target):
    options = {"passes": "default,float16", "target": target}
    before, feeds = export.model(), export.feeds()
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
    for feed, wants, gots in zip(feeds, run(before, feeds), run(after, feeds), strict=True):
        for value, want, got in zip(before.graph.output, wants, gots, strict=True):
            assert got.dtype == want.dtype, value.name
            assert np.isfinite(got).all(), value.name
            if export.padding_is_free:
                want, got = (without_padding(x, feed["attention_mask"]) for x in (want, got))
            allowed = TOLERANCE * np.abs(want).max()
            np.testing.assert_allclose(got, want, rtol=0, atol=allowed, err_msg=value.name)
