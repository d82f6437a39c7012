"""The QOrdered passes on a BERT that is quantized as docs/reference/passes.md says."""

import numpy as np
import onnx
import pytest
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_static
from onnxruntime.tools.onnx_model_utils import make_dim_param_fixed

from tests.support.program import ROOT
from tests.support.promises import optimize_checked
from tests.support.runtime import run

BERT = ROOT / "tests/models/zoo/bert.ts-eager-14.onnx"
LAYERS, LENGTH = 2, 32
INT8_PASSES = ["qordered_attention", "qordered_matmul", "qordered_gelu", "qordered_layer_norm"]
OPTIONS = {"target": "cuda", "passes": ",".join(["default", *INT8_PASSES])}
SYMMETRIC = {"ActivationSymmetric": True, "WeightSymmetric": True}
AS_THE_KERNELS_ROUND = {
    "op_types_to_quantize": ["MatMul", "Div", "Gelu", "LayerNormalization"],
    "extra_options": SYMMETRIC | {"OpTypesToExcludeOutputQuantization": ["MatMul", "Div"]},
}


def feed(*lengths):
    random = np.random.default_rng(lengths)
    shape = (len(lengths), LENGTH)
    return {
        "input_ids": random.integers(0, 50, shape),
        "attention_mask": (np.arange(LENGTH) < np.array(lengths)[:, None]).astype(np.int64),
        "token_type_ids": random.integers(0, 2, shape),
    }


FEEDS = [feed(LENGTH), feed(LENGTH, 5, 19)]


class Samples(CalibrationDataReader):
    def __init__(self):
        self.left = [feed(LENGTH, length) for length in (3, 11, 20)]

    def get_next(self):
        return self.left.pop() if self.left else None


@pytest.fixture
def quantized(program, tmp_path):
    def quantize(is_fixed=True, **settings):
        model = onnx.load(BERT)
        if is_fixed:
            make_dim_param_fixed(model.graph, "sequence", LENGTH)
        prepared = program.optimize(
            model, target="onnx", opset="20", passes="simplify,gelu,layer_norm"
        ).model
        onnx.save(prepared, tmp_path / "prepared.onnx")
        quantize_static(
            tmp_path / "prepared.onnx",
            tmp_path / "int8.onnx",
            Samples(),
            quant_format=QuantFormat.QDQ,
            activation_type=QuantType.QInt8,
            weight_type=QuantType.QInt8,
            **AS_THE_KERNELS_ROUND | settings,
        )
        return onnx.load(tmp_path / "int8.onnx")

    return quantize


def attention_declines(result):
    declined = result.report["declined"]
    return [each["message"] for each in declined if each["pass"] == "qordered_attention"]


@pytest.mark.parametrize("per_channel", [False, True])
def test_every_layer_runs_in_int8(program, quantized, per_channel):
    model = quantized(per_channel=per_channel)
    result = optimize_checked(program, model, FEEDS, assume="right_padding", **OPTIONS)

    counts = [result.report["counters"][name] for name in INT8_PASSES]
    assert counts == [LAYERS, 3 * LAYERS, LAYERS, 2 * LAYERS + 1]
    assert result.report["declined"] == []
    assert not {"MatMul", "Softmax", "Gelu"} & set(result.report["ops"]["after"])
    # Equal outputs mean something only if quantization has kept the model's function.
    [[want]], [[got]] = (run(each, FEEDS[1:]) for each in (onnx.load(BERT), result.model))
    assert np.corrcoef(want.ravel(), got.ravel())[0, 1] > 0.99


@pytest.mark.parametrize(
    ("settings", "assume", "reason"),
    [
        ({"is_fixed": False}, "right_padding", "export with a fixed length"),
        ({}, "[]", "assume=right_padding promises"),
        (
            {"op_types_to_quantize": None, "extra_options": SYMMETRIC},
            "right_padding",
            "rounds the scores after the mask",
        ),
    ],
    ids=["symbolic length", "no promise", "every operator quantized"],
)
def test_what_the_kernel_cannot_do_is_declined(program, quantized, settings, assume, reason):
    result = optimize_checked(program, quantized(**settings), FEEDS, assume=assume, **OPTIONS)
    assert [reason in message for message in attention_declines(result)] == [True] * LAYERS
    assert set(INT8_PASSES) & set(result.fused) == set(INT8_PASSES[1:])


def test_float16_leaves_the_int8_operators_their_float32_scales(program, quantized):
    model, passes = quantized(), OPTIONS["passes"] + ",float16"
    result = program.optimize(model, target="cuda", assume="right_padding", passes=passes)
    assert result.report["counters"]["qordered_attention"] == LAYERS
    [[want]], [[got]] = (run(each, FEEDS[1:]) for each in (model, result.model))
    assert np.corrcoef(want.ravel(), got.ravel())[0, 1] > 0.99
