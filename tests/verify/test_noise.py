"""A model that magnifies its own rounding cannot be verified. That excuses no fault."""

import re

import numpy as np
import pytest

CONSTANTS = """<float big = {1e6}, float third = {0.33333334}, float three = {3}, float one = {1},
    float tenth = {0.1}, float zero = {0}, int64[1] from = {0}, int64[1] to = {1}>"""
# Two spellings of one function. They round differently, and the Sin makes that large.
NOISY = "a = Div(x, three) b = Mul(a, big) n = Sin(b)"
RESPELLED = "a = Mul(x, third) b = Mul(a, big) n = Sin(b)"


def graph(body, outputs="float[B,32] n", inputs="float[B,32] x"):
    return f"g ({inputs}) => ({outputs}) {CONSTANTS} {{ {body} }}"


def test_a_magnified_last_bit_is_not_verified_and_the_figures_are_told(check_by_command):
    answer = check_by_command(graph(NOISY), graph(RESPELLED))
    assert answer["verdict"] == "not_verified"
    told = re.search(
        r"differs by (\S+)\. The original itself moves by (\S+) when its float inputs move by one"
        r" step, and by (\S+) with the runtime's rewrites on\.",
        answer["reason"],
    )
    difference, nudged, rewritten = map(float, told.groups())
    assert max(nudged, rewritten) >= difference / 4 > answer["tolerance"]


def test_the_runtimes_rewrites_measure_a_model_without_float_inputs(check):
    """The runtime fuses this norm, and its kernel rounds in another way."""
    values = ", ".join(f"{each:.7f}" for each in np.random.default_rng(0).standard_normal(512))
    ones, zeros = (", ".join(digit * 128) for digit in "10")

    def model(norm):
        return f"""g (int64[B,S] ids) => (float[B,S,128] y) <float[4,128] table = {{{values}}},
            float[128] w = {{{ones}}}, float[128] b = {{{zeros}}},
            float two = {{2}}, float eps = {{1e-5}}, float big = {{1e5}}> {{
            x = Gather(table, ids) {norm} wide = Mul(n, big) y = Sin(wide) }}"""

    spelled = """m = ReduceMean<axes = [-1]>(x) d = Sub(x, m) p = Pow(d, two)
        v = ReduceMean<axes = [-1]>(p) e = Add(v, eps) r = Sqrt(e) q = Div(d, r)
        g = Mul(q, w) n = Add(g, b)"""
    answer = check(model(spelled), model("n = LayerNormalization(x, w, b)"))
    assert answer["verdict"] == "not_verified"
    assert "with the runtime's rewrites on" in answer["reason"]
    assert "float inputs" not in answer["reason"]


BOTH = "float[B,32] n, float[B,32] y"
QUIET, SPOILED = " y = Relu(x)", " r = Relu(x) t = Mul(tenth, tenth) y = Add(r, t)"
JOINED = " z = Concat<axis = 1>(n, y, y)"
LISTED = " z = SequenceConstruct(n, y)"
FAULTS = {
    "far more than the noise": ("", " y = Add(n, three)", "float[B,32] y", "output y differs by"),
    "a quiet output": (QUIET, SPOILED, BOTH, "output y differs by"),
    "a quiet item": (QUIET + LISTED, SPOILED + LISTED, "seq(float[B,32]) z", "differs by"),
    "the quiet part of one": (QUIET + JOINED, SPOILED + JOINED, "float[B,96] z", "differs by"),
    "a shape": ("", " y = Slice(n, from, to, to)", "float[B,?] y", "The shape is"),
    "a NaN": ("", " y = Sqrt(n)", "float[B,32] y", "not finite"),
    "a failure": ("", " y = Reshape(n, to)", "float[?,?] y", "The result does not"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_noise_hides_no_fault(name, check):
    right, wrong, outputs, reason = FAULTS[name]
    original = graph(NOISY + (right or " y = Identity(n)"), outputs)
    answer = check(original, graph(RESPELLED + wrong, outputs))
    assert answer["verdict"] == "mismatch"
    assert reason in answer["reason"]


def test_a_noisy_set_does_not_excuse_a_quiet_one(check, tmp_path):
    x = np.random.default_rng(0).standard_normal((2, 32))
    np.savez(tmp_path / "in.npz", **{"noisy/x": x, "quiet/x": x * 1e-6})
    shifted = RESPELLED.replace("n = Sin(b)", "s = Sin(b) t = Mul(tenth, tenth) n = Add(s, t)")
    answer = check(graph(NOISY), graph(shifted), inputs=tmp_path / "in.npz")
    assert answer["verdict"] == "mismatch"
    assert 'On set "quiet"' in answer["reason"]


def test_whole_numbers_are_not_moved(check, tmp_path):
    """One step below 3 is 2 after a Floor, which would excuse any difference of that size."""
    np.savez(tmp_path / "in.npz", x=np.full((1, 32), 3.0))
    models = graph("n = Floor(x)"), graph("f = Floor(x) n = Sub(f, one)")
    assert check(*models, inputs=tmp_path / "in.npz")["verdict"] == "mismatch"
