"""Every way to write attention fuses and stays equal, and no near miss changes what is computed."""

from itertools import product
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
BY_HEAD = {"layout": "batch_first", "folded": False}
CLEARED = {**BY_HEAD, "order": "joined", "relative": False, "floor": False, "scale": "scores"}
ONE_BIAS = {**CLEARED, "padding": "select", "fill": -np.inf, "row_guard": True, "guard": False}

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

# These, and the others that `in_turns` is given, get one target a round.
RARE_FEATURES = {
    "turned": {**BY_HEAD, "turned": True},
    "lowered": {**BY_HEAD, "lowered": True},
    "turned_and_lowered": {**BY_HEAD, "turned": True, "lowered": True, "padding": "add"},
    "product_padding": {"padding": "product"},
    "product_triangle": {"causal": "table", "order": "product", "padding": "", "einsum": False},
    "cleared": {**CLEARED, "padding": "product", "clearing": "product"},
    "cleared_by_selection": {**CLEARED, "padding": "select", "clearing": "where"},
    "row_guard": ONE_BIAS,
    "sinks": {**BY_HEAD, "sinks": "last", "einsum": False},
    "grouped_sinks": {**BY_HEAD, **DECODER, "sinks": "first", "group": 2, "value_size": 0},
}

# Only the standard operator has these.
STANDARD = {**BY_HEAD, "opset": 23, "cross": False, "branches": False}
# A padding mask could widen them, and a mild fill would change the queries.
SCORES = {**STANDARD, "cache": False, "padding": "", "fill": -np.inf, "floor": False}
STANDARD_FEATURES = {
    "cap": {**STANDARD, "cap": 0.5},
    "capped_decoder": {**STANDARD, **DECODER, "cap": 0.5},
    "probabilities": {**STANDARD, "exposed": "probabilities", "cache": False},
    "scores": {**SCORES, "exposed": "scores"},
    "masked_scores": {**SCORES, "exposed": "masked"},
    "capped_scores": {**SCORES, "exposed": "scores", "cap": 0.5},
}

FUSED = {
    "repeated": {"group": 2},
    "without_a_kernel": {"opset": 25, "padding": "where"},
    "packable": {**PACKABLE, "projection": "matmul", "padding": "select", "value_size": 0},
    "grouped": {**DECODER, "standard": "grouped", "group": 2, "half": True, "value_size": 0},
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

RARE_NEAR_MISSES = {
    "weighed_scores": {"padding": "product"},
    "fills_the_others": {"padding": "product"},
    "clears_fewer_keys": {**CLEARED, **DECODER, "clearing": "product"},
    "guards_more_rows": ONE_BIAS,
    "other_axis turned": {**BY_HEAD, "turned": True, "padding": "", "causal": ""},
    "cap_after_mask": {"padding": "add", "opset": 23},
    "drops_a_key": {**BY_HEAD, "sinks": "last"},
}


def on_all(names):
    return list(product(names, TARGETS, ROUNDS))


def in_turns(names, targets=TARGETS):
    return [
        (name, targets[(place + turn) % len(targets)], turn)
        for (place, name), turn in product(enumerate(names), ROUNDS)
    ]


def results(program, seed, target, fixed, **always):
    """With the pass alone and with the default passes, one of them under a promise."""
    design = choose(seed, **fixed | ({"opset": 23} if target == "onnx" else {}))
    print(design)
    model, random = build(seed, design), Random(seed)
    promises = random.sample(["", random.choice(PROMISES)], 2)
    for passes, assume in zip(("attention", "default"), promises, strict=True):
        options = {"assume": assume} if assume else {}
        options |= random.choice([{}, {}, {"runtime": onnxruntime.__version__}])
        options |= always
        judge = Judge(program, model, trials(model, design, assume))
        yield judge.optimize(passes=passes, target=target, **options)


def check_fused(result):
    assert [each for each in result.report["declined"] if each["pass"] == "attention"] == []
    assert result.fused["attention"] == result.report["ops"]["before"]["Softmax"]
    assert "Softmax" not in operators(result.model)


@pytest.mark.parametrize(("name", "target", "turn"), on_all(FEATURES) + in_turns(RARE_FEATURES))
def test_a_block_fuses(program, name, target, turn):
    for result in results(
        program, f"{name} {target} {turn}", target, (FEATURES | RARE_FEATURES)[name]
    ):
        check_fused(result)


@pytest.mark.parametrize(("name", "target", "turn"), in_turns(STANDARD_FEATURES, ("cpu", "onnx")))
def test_the_standard_operator_takes_caps_and_gives_outputs(program, name, target, turn):
    seed, fixed = f"{name} {target} {turn}", STANDARD_FEATURES[name]
    for result in results(program, seed, target, fixed, runtime="1.27"):
        check_fused(result)


@pytest.mark.parametrize(("name", "target", "turn"), in_turns(FUSED, ("cpu", "cpu", "cpu", "cuda")))
def test_a_standard_attention_stays_equal(program, name, target, turn):
    fixed = {**BY_HEAD, "opset": 23, "relative": False, "standard": "repeated", **FUSED[name]}
    for result in results(program, f"{name} {target} {turn}", target, fixed):
        assert "Softmax" not in operators(result.model)


@pytest.mark.parametrize(
    ("name", "target", "turn"), on_all(NEAR_MISSES) + in_turns(RARE_NEAR_MISSES)
)
def test_a_near_miss_is_reported_or_stays_equal(program, name, target, turn):
    fixed = (NEAR_MISSES | RARE_NEAR_MISSES)[name] | {"flaw": name.split()[0]}
    for result in results(program, f"{name} {target} {turn}", target, fixed):
        declined = [each for each in result.report["declined"] if each["pass"] == "attention"]
        assert len(declined) == operators(result.model)["Softmax"]
