"""A quantized result is judged by its drift. Rounding passes, and faults do not."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnxruntime.quantization import quantize_dynamic

from tests.support.models import parse
from tests.support.program import ROOT
from tests.verify.calling import failed_sets, verify, verify_command
from tests.verify.conftest import HEADER

BY_DRIFT = {"tolerance": 0.25, "lossy": True, "quantized": True}
WIDE = {"tolerance": 1}
RANDOM = np.random.default_rng(0)
CONSTANTS = {
    "w": RANDOM.standard_normal((8, 8), np.float32),
    "table": RANDOM.standard_normal((50, 8), np.float32),
    "big": RANDOM.standard_normal(8, np.float32) * 100,
    "one": np.array([1]),
    "two": np.array([2]),
    **{
        name: np.float32(value)
        for name, value in {"none": 0, "bit": 0.05, "much": 0.5, "far": 100}.items()
    },
}
PRODUCT = "g (float[B,S,8] x) => ({}) {{ p = MatMul(x, w) {} }}"
FLOATS = "float[B,S,8] y"
# Each of these makes `n` from `p`.
SAME, NEAR, FAR = (f"e = Mul(x, {size}) n = Add(p, e)" for size in ("none", "much", "far"))


@pytest.fixture
def judged(tmp_path):
    def judge(original, result, terms=None, **fields):
        paths = [tmp_path / "a.onnx", tmp_path / "b.onnx"]
        for path, text in zip(paths, (original, result), strict=True):
            model = parse(HEADER + text)
            model.graph.initializer.extend(
                map(numpy_helper.from_array, CONSTANTS.values(), CONSTANTS)
            )
            onnx.save(model, path)
        return verify(*paths, BY_DRIFT | (terms or {}), **fields)

    return judge


def products(outputs, original, result):
    return PRODUCT.format(outputs, original), PRODUCT.format(outputs, result)


@pytest.mark.parametrize(("tolerance", "verdict"), [(0.051, "verified"), (0.049, "mismatch")])
def test_the_tolerance_limits_the_relative_drift(judged, tolerance, verdict):
    models = products(FLOATS, "y = Identity(p)", "e = Mul(p, bit) y = Add(p, e)")
    answer = judged(*models, {"tolerance": tolerance})
    assert answer["verdict"] == verdict
    assert answer["drift"]["relative"] == pytest.approx(0.05)
    assert answer["sets"][0]["outputs"][0]["error"] == pytest.approx(0.05)
    if verdict == "mismatch":
        assert (
            answer["reason"] == "Output y has a relative drift of 0.05, and the tolerance is 0.049."
        )
        assert failed_sets(answer)


@pytest.mark.parametrize(
    ("offset", "change", "reason"),
    [
        ("big", NEAR, None),
        ("big", "n = Mul(p, none)", "from one sample or token to the next"),
        ("far", "n = Mul(p, none)", "along its last axis"),
        ("far", "e = MatMul(p, w) h = Mul(e, much) n = Add(p, h)", "row's mean is taken out"),
    ],
)
def test_an_offset_hides_no_fault(judged, offset, change, reason):
    answer = judged(*products(FLOATS, f"y = Add(p, {offset})", f"{change} y = Add(n, {offset})"))
    assert answer["drift"]["relative"] < 0.1
    assert reason in answer["reason"] if reason else answer["verdict"] == "verified"


@pytest.mark.parametrize(("last", "verdict"), [("Sigmoid", "verified"), ("Exp", "mismatch")])
def test_only_a_probability_near_zero_has_a_scale_of_its_own(judged, last, verdict):
    head = "t = Tanh(p) c = Constant<value_float = {}>() s = Add(t, c) y = " + last + "(s)"
    answer = judged(*products(FLOATS, head.format(-9.0), head.format(-8.5)))
    assert answer["drift"]["relative"] > 0.6
    assert answer["verdict"] == verdict


@pytest.mark.parametrize(
    ("outputs", "tail", "change", "verdict"),
    [
        ("int64[B,S,1] y", "y = ArgMax<axis = -1>(n)", NEAR, "verified"),
        ("int64[B,S,1] y", "y = ArgMax<axis = -1>(n)", FAR, "not_verified"),
        ("int64[3,?] y", "r = Relu(n) y = NonZero(r)", FAR, "not_verified"),
        ("float[B,S,8] n, int64[B,S,1] y", "y = ArgMax<axis = -1>(n)", FAR, "mismatch"),
    ],
)
def test_decisions_may_flip(judged, outputs, tail, change, verdict):
    answer = judged(*products(outputs, f"{SAME} {tail}", f"{change} {tail}"))
    assert answer["verdict"] == verdict
    assert any("decisions" in (o["note"] or "") for s in answer["sets"] for o in s["outputs"])


@pytest.mark.parametrize(
    ("outputs", "original", "result", "reason"),
    [
        ("int64[3] y", "y = Shape(p)", "s = Shape(p) y = Add(s, one)", "differs by"),
        ("float[?,?,?] y", "y = Relu(p)", "y = Concat<axis = 0>(p, p)", "The shape is"),
        (FLOATS, "y = Relu(p)", "y = Mul(p, none)", "relative drift of 1,"),
        # Only an unusual set has a batch of 0.
        (
            "float y",
            "y = ReduceL1<keepdims = 0>(p)",
            "s = ReduceL1<keepdims = 0>(p) u = Div(s, s) y = Mul(s, u)",
            '= 0", output y differs. A value is not finite',
        ),
    ],
)
def test_what_rounding_cannot_cause_is_a_mismatch(judged, outputs, original, result, reason):
    answer = judged(*products(outputs, original, result))
    assert answer["verdict"] == "mismatch"
    assert reason in answer["reason"]


@pytest.mark.parametrize(("is_given", "verdict"), [(False, "not_verified"), (True, "mismatch")])
def test_random_floats_prove_nothing_of_a_model_that_magnifies(judged, tmp_path, is_given, verdict):
    tail = "c = Constant<value_float = {}>() s = Mul(p, c) y = Sin(s)"
    np.savez(tmp_path / "x.npz", x=np.random.default_rng(0).standard_normal((2, 9, 8)))
    fields = {"inputs": tmp_path / "x.npz"} if is_given else {}
    answer = judged(*products(FLOATS, tail.format(20.0), tail.format(20.2)), **fields)
    assert answer["verdict"] == verdict
    assert ("The original itself drifts by" in answer["reason"]) != is_given


TOKENS = """g (int64[B,S] ids, int64[B,S] mask) => (float[B,?,8] y) {{
    x = Gather(table, ids) b = Cast<to = 9>(mask) m = Unsqueeze(b, two) {} }}"""


def test_padded_tokens_are_left_out(judged):
    answer = judged(TOKENS.format("y = Where(m, x, x)"), TOKENS.format("y = Where(m, x, far)"))
    assert (answer["verdict"], answer["drift"]["relative"]) == ("verified", 0)


@pytest.mark.parametrize(("original", "verdict"), [("k", "mismatch"), ("x", "verified")])
def test_a_result_may_read_only_the_padding_that_the_original_reads(judged, original, verdict):
    body = "k = Where(m, x, none) s = ReduceSum({}, one) e = Mul(s, bit) y = Add(k, e)"
    answer = judged(TOKENS.format(body.format(original)), TOKENS.format(body.format("x")))
    assert answer["drift"]["relative"] < 0.1
    assert answer["verdict"] == verdict
    assert ("reads its padding" in (answer["reason"] or "")) == (verdict == "mismatch")


def test_a_mask_that_has_no_effect_is_a_mismatch(judged):
    """The padded ids do not matter here, only how many there are."""
    body = "k = Where(m, {}, bit) s = ReduceSum(k, one) y = Add(x, s)"
    answer = judged(TOKENS.format(body.format("none")), TOKENS.format(body.format("bit")), WIDE)
    assert answer["verdict"] == "mismatch"
    assert "with a mask that hides nothing, output y stays the same" in answer["reason"]


CACHED = """g (float[B,S,8] x, float[B,P,8] past) => (float[B,S,8] y, float[B,?,8] present) {{
    f = Constant<value_float = {key}>() p = MatMul(x, w) k = Mul(p, f)
    present = Concat<axis = 1>(past, k)
    s = ReduceSum(past, one) e = Mul(s, {old}) y = Add(p, e) }}"""


@pytest.mark.parametrize(
    ("key", "old", "verdict"),
    [(0.6, "much", "verified"), (1.0, "bit", "verified"), (0.0, "much", "mismatch")],
)
def test_caches_need_only_follow_the_original(judged, key, old, verdict):
    answer = judged(CACHED.format(key=1.0, old="much"), CACHED.format(key=key, old=old))
    assert (answer["verdict"], answer["drift"]["relative"]) == (verdict, 0)


def test_the_command_judges_a_quantized_export_by_drift(tmp_path):
    original, result = ROOT / "tests/models/zoo/gpt2.ts-eager-14.onnx", tmp_path / "b.onnx"
    quantize_dynamic(original, result, per_channel=True, reduce_range=True)
    answer = verify_command(original, result)
    assert (answer["verdict"], answer["judged_by"]) == ("verified", "drift")
    assert 1e-3 < answer["drift"]["relative"] < answer["tolerance"] == 0.25

    model = onnx.load(result)
    products = [node for node in model.graph.node if node.op_type == "MatMulInteger"]
    name = products[2].input[1].replace("_quantized", "_scale")
    scales = next(each for each in model.graph.initializer if each.name == name)
    scales.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(scales) * 2, name))
    onnx.save(model, tmp_path / "broken.onnx")
    assert "relative drift" in verify_command(original, tmp_path / "broken.onnx")["reason"]
    # Between two quantized models, the scales are all that differs.
    answer = verify_command(result, tmp_path / "broken.onnx")
    assert (answer["verdict"], answer["judged_by"], answer["drift"]) == ("mismatch", "error", None)


@pytest.mark.parametrize(("bits", "tolerance"), [(8, 0.1), (4, 0.5)])
def test_the_default_follows_the_bits(saved, bits, tolerance):
    head = "g (float[B,16] x) => (float[B,1] y)"
    # In either width, each weight is 1 above the middle of the range.
    stored = ", ".join([{8: "129", 4: "153"}[bits]] * 2 * bits)
    original = f"{head} <int64[1] axes = {{1}}> {{ y = ReduceSum(x, axes) }}"
    result = f"""{head} <uint8[1,1,{2 * bits}] w = {{{stored}}}, float[1] s = {{1.0625}}> {{
        y = com.microsoft.MatMulNBits<K = 16, N = 1, bits = {bits}, block_size = 16,
            accuracy_level = 1>(x, w, s) }}"""
    answer = verify_command(*saved(original, result))
    assert (answer["verdict"], answer["tolerance"]) == ("verified", tolerance)
    assert answer["drift"]["relative"] == pytest.approx(0.0625, rel=0.1)
