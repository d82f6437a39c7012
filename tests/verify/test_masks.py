"""A sample with no visible key gets the original's result. Only padding beside a token is free."""

import numpy as np
import pytest

from tests.verify.calling import failed_sets, sets_that_ran

CONSTANTS = """<float zero = {0}, float one = {1}, float mild = {-10000}, float huge = {-1e30},
    int64[1] rows = {1}>"""
INFINITY = "up = Div(one, zero) infinite = Neg(up)"
SEEN = "seen = Unsqueeze(mask, rows)"
CAUSAL = """keys = Unsqueeze(mask, rows) dims = Shape(s) all = Expand(keys, dims)
    seen = Trilu<upper = 0>(all)"""

# The weights of a row without a visible key are:
UNIFORM = "m = Where(seen, s, mild) p = Softmax(m)"
AS_IF_UNMASKED = "b = Where(seen, zero, mild) m = Add(s, b) p = Softmax(m)"
UNDEFINED = f"{INFINITY} m = Where(seen, s, infinite) p = Softmax(m)"
ZEROS = (
    UNDEFINED.replace("p = Softmax", "w = Softmax") + " lost = IsNaN(w) p = Where(lost, zero, w)"
)


def attention(weights, seen=SEEN, mask="bool[2,S] mask"):
    return f"""g (float[2,S,4] x, {mask}) => (float[2,S,4] y) {CONSTANTS} {{
        k = Transpose<perm = [0, 2, 1]>(x) s = MatMul(x, k) {seen} {weights} y = MatMul(p, x) }}"""


def blank_sets(names):
    return [name for name in names if "no visible key" in name]


@pytest.mark.parametrize("seen", [SEEN, CAUSAL], ids=["encoder", "decoder"])
@pytest.mark.parametrize(
    ("right", "wrong"),
    [(UNIFORM, AS_IF_UNMASKED), (ZEROS, UNIFORM), (UNIFORM, ZEROS), (UNIFORM, UNDEFINED)],
    ids=["mild fill", "lost guard", "added guard", "infinite fill"],
)
def test_another_result_for_such_a_sample_is_a_mismatch(right, wrong, seen, check):
    answer = check(attention(right, seen), attention(wrong, seen))
    assert answer["verdict"] == "mismatch"
    assert blank_sets(failed_sets(answer)) == ["length 7, no visible key"]
    # Left padding sees no key in a decoder, and there any finite value will do.
    may_fail = ["length 7, padded left"] if (wrong, seen) == (UNDEFINED, CAUSAL) else []
    assert failed_sets(answer) == [*may_fail, "length 7, no visible key"]


def test_the_same_result_by_other_means_is_verified(check):
    answer = check(attention(UNIFORM), attention(UNIFORM.replace("mild", "huge")))
    assert answer["verdict"] == "verified"
    assert blank_sets(sets_that_ran(answer))


def test_where_the_original_gives_nan_any_value_will_do(check):
    answer = check(attention(UNDEFINED), attention(ZEROS))
    assert answer["verdict"] == "verified"
    [blank] = [each for each in answer["sets"] if "no visible key" in each["name"]]
    assert blank["outputs"][0]["note"].startswith("28 of 56 values are NaN in the original")


@pytest.mark.parametrize(("second", "verdict"), [([0, 1, 1], "verified"), ([0, 0, 0], "mismatch")])
def test_padding_in_one_sample_does_not_excuse_the_next(second, verdict, check, tmp_path):
    x = np.random.default_rng(0).standard_normal((2, 3, 4))
    np.savez(tmp_path / "in.npz", x=x, mask=np.array([[0, 0, 1], second], bool))
    models = (attention(weights, CAUSAL) for weights in (UNIFORM, ZEROS))
    assert check(*models, inputs=tmp_path / "in.npz")["verdict"] == verdict


def test_right_padding_promises_a_real_token(check):
    answer = check(attention(UNIFORM), attention(ZEROS), assume=["right_padding"])
    assert answer["verdict"] == "verified"
    assert not blank_sets(sets_that_ran(answer))


def test_an_additive_mask_hides_a_sample_too(check):
    plain = "m = Add(s, bias) p = Softmax(m)"
    guarded = "m = Add(s, bias) w = Softmax(m) lost = IsNaN(w) p = Where(lost, zero, w)"
    models = [attention(each, "", "float[2,1,S] bias") for each in (guarded, plain)]
    assert failed_sets(check(*models)) == ["length 7, no visible key, hidden by -inf"]
    assert check(*reversed(models))["verdict"] == "verified"


@pytest.mark.parametrize(("fill", "verdict"), [("mild", "verified"), ("huge", "mismatch")])
def test_a_conversion_to_float16_need_only_keep_it_finite(fill, verdict, check_by_command):
    """No float16 absorbs the scores as -1e30 does, and that number itself becomes infinite."""
    original = AS_IF_UNMASKED.replace("mild", "huge")
    narrowed = f"""half = Cast<to = 10>({fill}) f = CastLike(half, zero) b = Where(seen, zero, f)
        m = Add(s, b) p = Softmax(m) unused = Constant<value = float16 {{0}}>()"""
    assert check_by_command(attention(original), attention(narrowed))["verdict"] == verdict
    assert check_by_command(attention(original), attention(AS_IF_UNMASKED))["verdict"] == "mismatch"


def test_padding_in_a_given_additive_mask_is_excused(check, tmp_path):
    hidden = np.array([[[1, 1], [1, 0]], [[0, 1], [0, 0]]])
    x = np.random.default_rng(0).standard_normal((2, 2, 4))
    np.savez(tmp_path / "in.npz", x=x, bias=hidden * -1e30)
    bodies = "m = Add(s, bias) p = Softmax(m)", "b = Max(bias, mild) m = Add(s, b) p = Softmax(m)"
    models = (attention(each, "", "float[2,S,S] bias") for each in bodies)
    answer = check(*models, inputs=tmp_path / "in.npz")
    assert answer["verdict"] == "verified"
    assert answer["sets"][0]["outputs"][0]["note"].startswith("4 of 16 values come from padding")
