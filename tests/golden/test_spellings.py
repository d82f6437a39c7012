"""Every operand order and grouping of a formula fuses into the same single node."""

import pytest

from tests.golden.spellings import apply, model_of, plus, times
from tests.support.feeds import make_feeds
from tests.support.promises import optimize_checked

CONSTANTS = """
    $T half = {0.5}, $T one = {1.0}, $T two = {2.0}, $T three = {3.0},
    $T root2 = {1.4142135}, $T root_half = {0.70710678}, $T root_2_pi = {0.79788456},
    $T cubic = {0.044715}, $T cubic_scaled = {0.035677408}, $T alpha = {1.702}, $T eps = {0.001},
    $T[4] gamma = {0.5, 1.5, -1.0, 2.0}, $T[4] beta = {0.25, -0.5, 1.0, 0.75}"""
MEAN = "ReduceMean<axes = [-1]>"
X = ["x"]


def gated(x, curve):
    """x/2 * (1 + curve)"""
    gate = plus(["one"], curve)
    return (
        times(["half"], x, gate)
        + apply("Div", times(x, gate), ["two"])
        + times(apply("Div", x, ["two"]), gate)
        + times(x, apply("Div", gate, ["two"]))
    )


def gelu(x):
    return gated(x, apply("Erf", apply("Div", x, ["root2"]) + times(x, ["root_half"])))


def fast_gelu(arguments):
    """Each argument of Tanh in one outer spelling, and each outer spelling of one argument."""
    curves = apply("Tanh", arguments)
    return gated(X, curves[:1]) + [gated(X, [curve])[0] for curve in curves[1:]]


def cubes(factor):
    return times([factor], apply("Pow", X, ["three"])) + times([factor], X, X, X)


def squares(x):
    return apply("Pow", x, ["two"]) + times(x, x)


def scaled_to_unit(x):
    """gamma * x / sqrt(mean(x * x) + eps)"""
    root = apply("Sqrt", plus(apply(MEAN, squares(x)), ["eps"]))
    inverse = apply("Reciprocal", root) + apply("Div", ["one"], root)
    return (
        times(["gamma"], x, inverse)
        + times(["gamma"], apply("Div", x, root))
        + apply("Div", times(["gamma"], x), root)
        + times(x, apply("Div", ["gamma"], root))
    )


CENTERED = apply("Sub", X, apply(MEAN, X))
QUADRATIC = times(["cubic"], X, X) + times(["cubic"], apply("Pow", X, ["two"]))

# The passes that must each fire once for a spelling, the operator left, and the spellings.
FORMULAS = {
    "gelu": (["gelu"], "Gelu", gelu(X)),
    "fast_gelu": (
        ["fast_gelu"],
        "FastGelu",
        fast_gelu(times(["root_2_pi"], plus(X, cubes("cubic")))),
    ),
    "fast_gelu_factored": (
        ["fast_gelu"],
        "FastGelu",
        fast_gelu(times(["root_2_pi"], X, plus(["one"], QUADRATIC))),
    ),
    "fast_gelu_expanded": (
        ["fast_gelu"],
        "FastGelu",
        fast_gelu(plus(times(["root_2_pi"], X), cubes("cubic_scaled"))),
    ),
    "quick_gelu": (["quick_gelu"], "QuickGelu", times(X, apply("Sigmoid", times(["alpha"], X)))),
    "silu": (["quick_gelu"], "QuickGelu", times(X, apply("Sigmoid", X))),
    "bias_gelu": (
        ["gelu", "bias_gelu"],
        "BiasGelu",
        [spelling for biased in plus(X, ["beta"]) for spelling in gelu([biased])],
    ),
    "layer_norm": (["layer_norm"], "LayerNormalization", plus(scaled_to_unit(CENTERED), ["beta"])),
    "layer_norm_without_bias": (["layer_norm"], "LayerNormalization", scaled_to_unit(CENTERED)),
    "rms_norm": (["rms_norm"], "SimplifiedLayerNormalization", scaled_to_unit(X)),
}


@pytest.mark.parametrize("dtype", ["float", "float16"])
@pytest.mark.parametrize("formula", FORMULAS)
def test_every_spelling_fuses(program, formula, dtype):
    passes, op, spellings = FORMULAS[formula]
    model = model_of(spellings, dtype, CONSTANTS)

    result = optimize_checked(program, model, make_feeds(model), passes=",".join(passes))

    found = {node.output[0]: (node.op_type, node.input[:1]) for node in result.model.graph.node}
    missed = [each for i, each in enumerate(spellings) if found[f"y{i}"] != (op, [f"x{i}"])]
    assert missed == []
    assert len(found) == len(spellings)
    assert result.fused == dict.fromkeys(passes, len(spellings))
    assert result.report["declined"] == []
