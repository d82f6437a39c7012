"""Quantized activations magnify a last bit. That is no mismatch, and it hides none."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnxruntime.quantization import quantize_dynamic

from tests.support.models import parse
from tests.support.program import ROOT
from tests.verify.calling import verify

# `v` lies on the border between two steps of each quantizer, and `nudge` tips it over.
HEAD = """<ir_version: 8, opset_import: ["" : 17]>
    g (float[1,1,1,4] x) => (float[1,1,?,?] y) <
        float[4] base = {{0, 0.5, 2.5, 255}}, float[4] nudge = {{0, {nudge}, {nudge}, 0}},
        float none = {{0}}, float step = {{{step}}}, float back = {{{back}}}, uint8 zero = {{0}},
        uint8[4,1] w = {{3, 7, {weight}, 3}}, uint8[1,1,1,4] k = {{3, 7, {weight}, 3}},
        uint8 w0 = {{3}}, bool yes = {{1}}
    > {{ flat = Mul(x, none) near = Add(base, nudge) v = Add(flat, near) {body} }}"""
DYNAMIC = "q, s, z = DynamicQuantizeLinear(v) p = {} f = Cast<to = 1>(p) {} = Mul(f, s)"
PRODUCT = "MatMulInteger(q, w, z, w0)"
INNER = DYNAMIC.format(PRODUCT, "t")
PAIR = "q = QuantizeLinear(v, step, zero) y = DequantizeLinear(q, back, zero)"
BODIES = {
    "product": DYNAMIC.format(PRODUCT, "y"),
    "convolution": DYNAMIC.format("ConvInteger(q, k, z, w0)", "y"),
    "branch": f"""y = If<then_branch = a () => (float[1,1,?,?] t) {{ {INNER} }},
        else_branch = b () => (float[1,1,?,?] e) {{ e = Identity(v) }}>(yes)""",
    "pair": PAIR,
}
LAST_BIT = {"nudge": 1e-6}


@pytest.fixture
def compared(tmp_path):
    def write(name, **parts):
        text = HEAD.format(**{"nudge": 0, "step": 1, "back": 1, "weight": 9} | parts)
        onnx.save(parse(text), tmp_path / name)
        return tmp_path / name

    return lambda body, changes: verify(
        write("a", body=body), write("b", **{"body": body} | changes)
    )


@pytest.mark.parametrize("kind", BODIES)
def test_a_last_bit_is_verified_and_its_effect_is_told(compared, kind):
    answer = compared(BODIES[kind], LAST_BIT)
    assert answer["verdict"] == "verified"
    # One step of 255 for the pair; (4 + 6) against 2 * 6 for the products.
    assert answer["reason"].endswith("up to 0.0039." if kind == "pair" else "up to 0.83.")


@pytest.mark.parametrize("kind", BODIES)
def test_equal_models_need_no_excuse(compared, kind):
    answer = compared(BODIES[kind], {})
    assert (answer["verdict"], answer["reason"]) == ("verified", None)


@pytest.mark.parametrize(
    ("body", "changes", "reason"),
    [
        *((body, {"nudge": 0.2}, "Rounding is not the cause") for body in BODIES.values()),
        (BODIES["product"], {"weight": 8}, "Rounding is not the cause"),
        (BODIES["product"], {"body": BODIES["product"].replace("f, s", "f, f")}, "not the cause"),
        (PAIR, {"back": 1.5}, "do not round alike"),
        (PAIR, {"back": 1.003}, "do not round alike"),
        (PAIR, {"body": PAIR.replace("back, zero", "back, w0")}, "do not round alike"),
        (PAIR, {"step": 2, "back": 2}, "do not round alike"),
        (PAIR, {"body": "y = Identity(v)"}, "do not round alike"),
        ("y = Identity(v)", {"body": PAIR}, "differs by 0.002."),
        ("q = QuantizeLinear(v, step, zero) y = Cast<to = 1>(q)", LAST_BIT, "set verify_tolerance"),
    ],
)
def test_anything_else_stays_a_mismatch(compared, body, changes, reason):
    answer = compared(body, changes)
    assert answer["verdict"] == "mismatch"
    assert reason in answer["reason"]


def test_a_rounding_that_has_moved_is_a_mismatch(compared):
    """Both models have one pair of the same step, but the result's leaves only zeros."""
    pair = "q = QuantizeLinear({}, step, zero) {} = DequantizeLinear(q, back, zero)"
    big = "big = Constant<value_float = 1000.0>()"
    moved = f"{big} small = Div(v, big) {pair.format('small', 'r')} y = Mul(r, big)"
    answer = compared(PAIR, {"body": moved})
    assert answer["verdict"] == "mismatch"
    assert "differs by 1. That is far more than the original's own rounding" in answer["reason"]


def test_a_value_that_only_the_results_rounding_makes_infinite_is_a_mismatch(compared):
    pair = "q = QuantizeLinear({}, step, zero) r = DequantizeLinear(q, back, zero)"
    quarter = "c = Constant<value_float = 0.25>() u = Add(v, c)"
    original = f"{quarter} {pair.format('v')} t = Add(r, c) y = Reciprocal(t)"
    answer = compared(original, {"body": f"{quarter} {pair.format('u')} y = Reciprocal(r)"})
    assert answer["verdict"] == "mismatch"
    assert "not finite" in answer["reason"]


def test_a_shape_that_the_rounding_changes_is_told(compared):
    body = PAIR.replace("y =", "r =") + (
        " c = Constant<value_float = 2.25>() above = Greater(r, c) picked = NonZero(above)"
        " f = Cast<to = 1>(picked) axes = Constant<value_ints = [0, 1]>() y = Unsqueeze(f, axes)"
    )
    answer = compared(body, LAST_BIT)
    assert answer["verdict"] == "verified"
    assert "With it, output y differs. The shape is [1, 1, 4, 2]" in answer["reason"]


@pytest.mark.parametrize("name", ["bert.ts-eager-14", "gpt2.ts-eager-14"])
def test_a_quantized_export_verifies_until_a_norm_is_spoiled(name, program, tmp_path):
    original, result = tmp_path / "quantized.onnx", tmp_path / "result.onnx"
    quantize_dynamic(ROOT / f"tests/models/zoo/{name}.onnx", original)
    model = program.optimize(original).model
    onnx.save(model, result)
    assert verify(original, result)["verdict"] == "verified"

    norm = next(node for node in model.graph.node if node.op_type == "LayerNormalization")
    gain = next(each for each in model.graph.initializer if each.name == norm.input[1])
    spoiled = numpy_helper.to_array(gain) * np.float32(1.01)
    gain.CopyFrom(numpy_helper.from_array(spoiled, gain.name))
    onnx.save(model, result)
    answer = verify(original, result)
    assert answer["verdict"] == "mismatch"
    assert "Rounding is not the cause" in answer["reason"]
