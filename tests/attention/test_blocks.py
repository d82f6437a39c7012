"""Every way to write attention fuses and stays equal, and no near miss changes what is computed."""

from random import Random

import numpy as np
import onnxruntime
import pytest

from tests.attention.block import build
from tests.attention.design import choose
from tests.attention.judge import ROUNDS, TARGETS, Judge, operators
from tests.attention.trials import trials

PROMISES = ("right_padding", "right_padding,batch_1", "batch_1")
DECODER = {"causal": "range", "sliding": False, "relative": False, "padding": "select"}
PLAIN = {"layout": "batch_first", "packing": "separate", "heads": 4}
PACKABLE = {"cross": False, "cache": False, "group": 1, "between": "", "branches": False}

FEATURES = {
    "cross": {"cross": True},
    "separate": {**PACKABLE, "packing": "separate", "projection": "matmul"},
    "thirds": {**PACKABLE, "packing": "thirds", "projection": "matmul"},
    "by_head": {**PACKABLE, "packing": "by_head", "projection": "matmul"},
    "gemm": {**PACKABLE, "projection": "gemm"},
    "unbiased": {**PACKABLE, "biased": False},
    "dynamic_quantization": {"projection": "dynamic"},
    "qdq": {"projection": "qdq"},
    "folded": {"folded": True},
    "sequence_first": {"layout": "sequence_first"},
    "windows": {"layout": "windows"},
    "einsum": {"einsum": True},
    "other_value_size": {"value_size": 5},
    "other_value_size_cached": {"value_size": 5, "cache": True},
    "split_scale": {"scale": "both"},
    "late_scale": {"scale": "late", "padding": "add"},
    "no_scale": {"scale": "none"},
    "boolean_padding": {"padding": "where"},
    "longer_mask": {"padding": "add", "mask_length": "sliced"},
    "stored_triangle": {"causal": "table"},
    "trilu": {"causal": "trilu"},
    "sliding": {"sliding": True},
    "relative": {"relative": True},
    "casts": {"half": True, "upcast": True},
    "guard": {"guard": True, "fill": -np.inf, "padding": "select", "floor": False},
    "half_guard": {"guard": True, "half": True, "padding": "add", "floor": False},
    "cache": {**DECODER, "cache": True},
    "grouped": {**DECODER, "group": 2, "size": 8, "value_size": 8},
    "grouped_cache": {**DECODER, "group": 2, "size": 8, "value_size": 8, "cache": True},
    "half_decoder": {**DECODER, "half": True, "size": 16, "value_size": 16},
    "multi_query": {"heads": 4, "group": 4},
    "norm": {"between": "norm"},
    "rotary": {"between": "rotary"},
    "shape_reader": {"reads_shape": True},
    "branches": {"branches": True},
    "oldest_opset": {"opset": 11},
}

NEAR_MISSES = {
    **{f"scrambled_{part}": PLAIN for part in ("q", "k", "v", "out")},
    "untransposed_in": PLAIN,
    "untransposed_out": {**PLAIN, "padding": ""},
    "tiled_heads": {"heads": 4, "group": 2},
    "past_comes_last": {"cache": True},
    "other_axis": {"padding": "", "causal": ""},
    "soft_cap": {},
    "negative_scale": {},
    "mask_after_softmax": {"padding": "add"},
    "probabilities_wanted": {},
    "mild_fill": DECODER,
    "mild_fill where": {**DECODER, "padding": "where"},
    **{
        f"{flaw} {causal}": {**DECODER, "causal": causal, "layout": "batch_first"}
        for flaw in ("sees_one_ahead", "blind_to_itself")
        for causal in ("range", "trilu", "table")
    },
    "forgets_the_past": {**DECODER, "cache": True},
    "holed_table": {**DECODER, "causal": "table"},
    "masks_queries": {"padding": "select", "cache": False, "cross": False, "mask_length": "exact"},
    "wider_batch": {**PLAIN, "padding": "add", "folded": False, "einsum": False, "cross": True},
    "mask of_length_1": {**DECODER, "mask_length": "one"},
    "mask of_any_length": {**DECODER, "mask_length": "any"},
}


def results(program, seed, target, fixed):
    """With the pass alone and with the default passes, one of them under a promise."""
    design = choose(seed, **fixed | ({"opset": 23} if target == "onnx" else {}))
    print(design)
    model, random = build(seed, design), Random(seed)
    promises = random.sample(["", random.choice(PROMISES)], 2)
    for passes, assume in zip(("attention", "default"), promises, strict=True):
        options = {"assume": assume} if assume else {}
        options |= random.choice([{}, {}, {"runtime": onnxruntime.__version__}])
        judge = Judge(program, model, trials(model, design, assume))
        yield judge.optimize(passes=passes, target=target, **options)


@pytest.mark.parametrize("turn", ROUNDS)
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", FEATURES)
def test_a_block_fuses(program, name, target, turn):
    for result in results(program, f"{name} {target} {turn}", target, FEATURES[name]):
        assert [each for each in result.report["declined"] if each["pass"] == "attention"] == []
        assert result.fused["attention"] == result.report["ops"]["before"]["Softmax"]
        assert "Softmax" not in operators(result.model)


@pytest.mark.parametrize("turn", ROUNDS)
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_near_miss_is_reported_or_stays_equal(program, name, target, turn):
    fixed = NEAR_MISSES[name] | {"flaw": name.split()[0]}
    for result in results(program, f"{name} {target} {turn}", target, fixed):
        declined = [each for each in result.report["declined"] if each["pass"] == "attention"]
        assert len(declined) == operators(result.model)["Softmax"]
