"""Erfc is no ONNX operator, so Python's is the reference for models that have it."""

import math

import numpy as np
import onnx
import pytest

from tests.support.models import parse
from tests.support.runtime import run

MODEL = """<ir_version: 8, opset_import: ["" : 15]>
    g (float[N] x) => (float[N] gelu, float[N] tail) <float half = {0.5}, float k = {0.70710678}> {
      n = Neg(x)
      z = Mul(n, k)
      e = Erfc(z)
      h = Mul(half, x)
      gelu = Mul(h, e)
      tail = Erfc(x)
    }"""


@pytest.mark.parametrize(
    ("options", "fused"),
    [
        ({}, {"gelu": 1, "erfc": 1}),
        ({"target": "onnx"}, {"cleanup": 1, "erfc": 2}),
        ({"target": "onnx", "opset": "20"}, {"gelu": 1, "erfc": 1}),
    ],
)
def test_the_result_loads_and_is_right(program, options, fused):
    x = np.linspace(-6, 6, 49, dtype=np.float32)
    erfc = np.vectorize(math.erfc)

    result = program.optimize(parse(MODEL), **options)

    assert result.fused == fused
    onnx.checker.check_model(result.model)
    for rewrites in (False, True):
        [[gelu, tail]] = run(result.model, [{"x": x}], rewrites)
        np.testing.assert_allclose(gelu, x / 2 * erfc(-x / math.sqrt(2)), rtol=0, atol=2e-6)
        np.testing.assert_allclose(tail, erfc(x), rtol=0, atol=3e-7)
