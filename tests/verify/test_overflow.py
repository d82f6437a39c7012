"""A lossy result that is not finite names the node where that begins."""

import pytest

from tests.verify.calling import verify

HALVED = {"tolerance": 1e-2, "halved": True, "lossy": True}
# `grown` overflows first. The CPU provider hides that, and `shrunk` is within range again.
# Transpose has a float16 kernel, so `again` is really stored in 16 bits.
BODY = """
    [narrow] h = Cast<to = {0}>(x) a = Abs(h) c = Cast<to = {0}>(step) b = Add(a, c)
    masked = Cast<to = {0}>(lowest) floored = Max(masked, b)
    [first] grown = Mul(floored, c) [back] shrunk = Div(grown, c)
    [second] again = Mul(shrunk, shrunk) u = Transpose(again) v = Transpose(u)
    wide = Cast<to = 1>(v) {1} = Add(wide, x)"""
HEAD = (
    "g (float[B,4] x) => (float[B,4] y) <float step = {300}, float lowest = {-1e30}, bool no = {0}>"
)
BRANCH = """y = If<then_branch = a () => (float[B,4] t) {{ t = Identity(x) }},
    else_branch = b () => (float[B,4] e) {{ {} }}>(no)"""


def model(dtype, in_branch=False):
    text = BRANCH.format(BODY.format(dtype, "e")) if in_branch else BODY.format(dtype, "y")
    return f"{HEAD} {{ {text} }}"


@pytest.mark.parametrize("in_branch", [False, True])
def test_the_first_value_that_float16_cannot_hold_is_named(saved, in_branch):
    answer = verify(*saved(model(1, in_branch), model(10, in_branch)), HALVED)
    assert answer["verdict"] == "mismatch"
    assert "The first to overflow float16 is node first (Mul)" in answer["reason"]
    assert "float16_keep" in answer["reason"]
    assert "samples" in answer["reason"]


def test_an_overflow_is_named_where_it_leaves_finite_outputs(saved):
    models = [model(dtype).replace("Add(wide, x)", "Reciprocal(wide)") for dtype in (1, 10)]
    reason = verify(*saved(*models), HALVED)["reason"]
    assert "differs by 1. The first to overflow float16 is node first (Mul)" in reason


def test_an_infinity_that_the_original_has_too_is_not_blamed(saved):
    text = """g (float[B,4] x) => (float[B,4] y) <float zero = {{0}}, float scale = {{{}}}> {{
        a = Abs(x) [own] r = Div(a, zero) t = Tanh(r)
        [scaling] s = Div(x, scale) y = Add(s, t) }}"""
    terms = {"tolerance": 0.25, "lossy": True, "quantized": True}
    answer = verify(*saved(text.format(1), text.format(0)), terms)
    assert answer["verdict"] == "mismatch"
    assert "It begins at node scaling (Div). The option quantize_keep" in answer["reason"]
