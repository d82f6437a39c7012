"""Scaled weights that a text case cannot hold: those of many blocks, and those in a data file."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from tests.support.models import parse

DIMS = (42, 31, 17, 19)  # Over a megabyte, in runs that straddle every power of two.


def scaled_convolution(op, dtype):
    random = np.random.default_rng(0)
    weight = random.normal(size=DIMS).astype(dtype)
    inputs, channels = (93, 42) if op == "Conv" else (42, 93)
    factors = random.uniform(0.5, 2, (channels, 1, 1)).astype(dtype)
    name = {np.float16: "float16", np.float32: "float", np.float64: "double"}[dtype]
    model = parse(f"""<ir_version: 8, opset_import: ["" : 17]>
        g ({name}[1,{inputs},20,20] x) => ({name}[1,{channels},?,?] y) {{
          c = {op}<group = 3>(x, w)
          y = Mul(c, k) }}""")
    model.graph.initializer.extend(map(numpy_helper.from_array, (weight, factors), "wk"))
    return model, weight, factors


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_each_element_is_rounded_once(program, op, dtype):
    model, weight, factors = scaled_convolution(op, dtype)
    spread = factors[:, None] if op == "Conv" else factors.reshape(3, 31, 1, 1).repeat(14, axis=0)

    [scaled] = program.optimize(model).model.graph.initializer

    want = (weight.astype(np.float64) * spread).astype(dtype)
    np.testing.assert_array_equal(numpy_helper.to_array(scaled), want, strict=True)


def test_a_kept_weight_is_a_decline(program, tmp_path):
    model, _, _ = scaled_convolution("Conv", np.float32)
    path = tmp_path / "model.onnx"
    onnx.save(model, path, save_as_external_data=True, location="w.bin")

    result = program.optimize(path, external_data="keep")

    assert result.fused == {}
    assert [(each["pass"], each["code"]) for each in result.report["declined"]] == [
        ("conv_fold", "data_not_sent")
    ]
