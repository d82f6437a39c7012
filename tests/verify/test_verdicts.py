"""Small models for each way to a verdict."""

import numpy as np
import pytest

from tests.verify.calling import failed_sets, padded_and_not


def graph(body, output="float[B,4] y", inputs="float[B,4] x", weights=""):
    return f"g ({inputs}) => ({output}) {weights} {{ {body} }}"


RELU = graph("y = Relu(x)")
RANDOM = "r = RandomNormalLike(x) y = Add(x, r)"
NO_RUN = graph("y = Gather(x, i)", weights="<int64[1] i = {99}>")
NO_LOAD = graph("y = Unknown(x)")
SEQUENCE = "n = Neg(x) y = SequenceConstruct(x, {})"
SEQUENCES = [graph(SEQUENCE.format(last), "seq(float[B,4]) y") for last in "nx"]
INTEGERS = [graph(f"y = {op}<axis = 1>(x)", "int64[B,1] y") for op in ("ArgMax", "ArgMin")]
PARTLY_RANDOM = graph(RANDOM + " z = Relu(x)", "float[B,4] y, float[B,4] z")
DEFAULT = "<float[1] w = {2}>"
UNET = graph(
    "a = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x) b = Conv<strides = [8, 8]>(a, w)"
    " c = Resize(b, , s) d = Conv(x, w) y = Concat<axis = 1>(c, d)",
    "float[B,2,H,W] y",
    "float[B,C,H,W] x",
    "<float[1,1,1,1] w = {2}, float[4] s = {1, 1, 16, 16}>",
)
CASES = {
    "original does not load": (NO_LOAD, RELU, "not_verified", "original does not load"),
    "original does not run": (NO_RUN, RELU, "not_verified", "ran on no set"),
    "result does not load": (RELU, NO_LOAD, "mismatch", "result does not load"),
    "result does not run": (RELU, NO_RUN, "mismatch", "result does not run"),
    "lost output": (RELU, graph("z = Relu(x)", "float[B,4] z"), "mismatch", "lacks this output"),
    "not finite": (RELU, graph("y = Sqrt(x)"), "mismatch", "not finite"),
    "all random": (graph(RANDOM), graph(RANDOM), "not_verified", "Nothing could be compared"),
    "partly random": (PARTLY_RANDOM, PARTLY_RANDOM, "verified", ""),
    "equal sequences": (SEQUENCES[0], SEQUENCES[0], "verified", ""),
    "other sequences": (*SEQUENCES, "mismatch", "differs by 2"),
    "other integers": (*INTEGERS, "mismatch", "output y differs"),
    "dynamic image": (UNET, UNET, "verified", ""),
    "frozen default": (
        graph("y = Mul(x, w)", inputs="float[B,4] x, float[1] w", weights=DEFAULT),
        graph("y = Mul(x, w)", weights=DEFAULT),
        "verified",
        "",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_verdict(name, check):
    original, result, verdict, reason = CASES[name]
    answer = check(original, result)
    assert answer["verdict"] == verdict
    assert reason in (answer["reason"] or "")


def test_low_variance_shows_a_dropped_epsilon(check):
    body = "y = LayerNormalization<epsilon = {}>(x, w)"
    weights = "<float[4] w = {1, 1, 1, 1}>"
    answer = check(*(graph(body.format(each), weights=weights) for each in ("1e-6", "0.0")))
    assert failed_sets(answer) == ["batch 2, low variance"]


@pytest.mark.parametrize(
    ("change", "verdict"), [("Neg(p)", "mismatch"), ("Mul(p, real)", "not_verified")]
)
def test_padding_that_cannot_be_traced_hides_no_other_difference(change, verdict, check, tmp_path):
    """The first value has the name that tracing needs, so the edited original does not load."""
    body = '"onnxfuse.verify/p" = Cast<to = 1>(mask) real = Identity("onnxfuse.verify/p")'
    body += " p = Softmax(x) y = "
    inputs = "float[B,S] x, int64[B,S] mask"
    models = (graph(body + y, "float[B,S] y", inputs) for y in ("Identity(p)", change))
    answer = check(*models, inputs=padded_and_not(tmp_path))
    assert answer["verdict"] == verdict
    assert ("cannot be traced" in answer["reason"]) == (verdict == "not_verified")


def test_an_absent_provider_is_no_pass(check):
    answer = check(RELU, RELU, target="cuda")
    assert (answer["verdict"], answer["provider"]) == ("not_verified", None)
    assert "CUDAExecutionProvider" in answer["reason"]


@pytest.mark.parametrize(
    ("arrays", "reason"),
    [
        ({"z": np.ones((1, 4))}, "lacks input x; it holds z"),
        ({"a/x": np.ones((1, 5))}, "Input x of set a has shape [1, 5]; the model takes [B, 4]"),
        ({"x": np.full((1, 4), "a")}, "values that float32 cannot"),
        ({"x": np.array([{}])}, "not an .npz file of plain arrays"),
    ],
)
def test_unusable_inputs_are_explained(arrays, reason, check, tmp_path):
    np.savez(tmp_path / "in.npz", **arrays)
    answer = check(RELU, RELU, inputs=tmp_path / "in.npz")
    assert answer["verdict"] == "not_verified"
    assert reason in answer["reason"]
