"""The forms of GELU, and what is fused with them."""

from collections.abc import Callable
from functools import partial
from math import pi, sqrt

from tests.golden.draft import Draft
from tests.golden.formulas.formula import Formula
from tests.golden.formulas.parts import (
    TOKENS,
    WIDTH,
    added,
    clamped,
    difference,
    power,
    same,
    scaled,
    vector,
)


def erf_curve(d: Draft, x: str) -> str:
    return d.op(d.unless("Erf", "Tanh"), scaled(d, sqrt(0.5), same(d, x)))


def tanh_curve(d: Draft, x: str) -> str:
    scale, cubic = sqrt(2 / pi), 0.044715
    form = d.any_of("nested", "factored", "expanded")
    if form == "nested":
        inner = scaled(d, scale, added(d, same(d, x), scaled(d, cubic, power(d, x, 3))))
    elif form == "factored":
        rest = d.combine("Add", d.number(1), scaled(d, cubic, power(d, x, 2)))
        inner = scaled(d, scale, same(d, x), rest)
    else:
        inner = d.combine("Add", scaled(d, scale, x), scaled(d, scale * cubic, power(d, x, 3)))
    return d.op(d.unless("Tanh", "Erf"), inner)


def gelu_factored(curve: Callable[[Draft, str], str], d: Draft) -> str:
    x = d.input(TOKENS)
    gate = d.combine(d.unless("Add", "Sub"), d.number(1), curve(d, x))
    if d.unless(False, True):
        return d.combine("Mul", d.weight(WIDTH), x, gate)
    return scaled(d, 0.5, x, gate)


def gelu_multiplied_out(curve: Callable[[Draft, str], str], d: Draft) -> str:
    x = d.input(TOKENS)
    return added(d, scaled(d, 0.5, x), scaled(d, 0.5, same(d, x), curve(d, x)))


def gelu_mirrored(d: Draft) -> str:
    x = d.input(TOKENS)
    curve = d.op("Erf", scaled(d, d.unless(-sqrt(0.5), sqrt(0.5)), same(d, x)))
    if d.any_of(True, False):
        return scaled(d, 0.5, x, difference(d, d.number(1), curve))
    return d.combine("Mul", x, d.op(d.unless("Mean", "Sum"), d.number(1), d.op("Neg", curve)))


def quick_gelu_with_exp(d: Draft) -> str:
    x = d.input(TOKENS)
    inner = d.op("Neg", x) if d.any_of(True, False) else scaled(d, -1.702, same(d, x))
    below = added(d, d.number(1), d.op(d.unless("Exp", "Softplus"), inner))
    if d.any_of(True, False):
        return d.op(d.unless("Div", "Mul"), x, below)
    return d.combine("Mul", x, d.op("Reciprocal", below))


def hard_gate(swishes: bool, d: Draft) -> str:
    d.opset = max(d.opset, 14)
    x = d.input(TOKENS)
    factors = [same(d, x)] if swishes else []
    if d.any_of(True, False):
        return scaled(d, 1 / 6, *factors, clamped(d, added(d, x, d.number(3)), 0, 6))
    gate = clamped(d, added(d, scaled(d, 1 / 6, x), d.number(0.5)), 0, 1)
    return d.combine("Mul", *factors, gate)


def clamps(d: Draft) -> str:
    x = d.input(TOKENS)
    x = d.op("Relu", x) if d.any_of(True, False) else clamped(d, x, -1, 2)
    return d.combine(d.any_of("Max", "Min"), x, d.number(d.any_of(-2, 0.5, 3)))


def quick_gelu(d: Draft) -> str:
    x = d.input(TOKENS)
    inner = scaled(d, d.any_of(1.702, 1.0, -0.5), same(d, x))
    if d.unless(False, True):
        inner = d.combine(d.any_of("Mul", "Add"), inner, d.weight(WIDTH))
    return d.combine("Mul", x, d.op("Sigmoid", inner))


def bias_gelu(op_type: str, d: Draft) -> str:
    x = d.input(d.unless(TOKENS, ["B", "S", 1]))
    return d.op(op_type, d.combine(d.unless("Add", "Sub"), x, vector(d)))


def gelu_approximation(d: Draft) -> str:
    op_type = d.any_of("ms.Gelu", "ms.BiasGelu", "Gelu" if d.opset >= 20 else "ms.Gelu")
    if op_type == "ms.BiasGelu":
        return d.op(op_type, d.input(TOKENS), d.weight(WIDTH))
    return d.op(op_type, d.input(d.any_of(TOKENS, [WIDTH * 4])))


def gemm_fast_gelu(d: Draft) -> str:
    x = d.input(d.unless(d.any_of(["B", "S", 3], ["S", 3]), [3]))
    product = d.op("MatMul", x, d.weight(*d.unless([3, WIDTH], [1, 1, 3, WIDTH])))
    if d.unless(False, True):
        return d.op("ms.Gelu", product)
    return d.op("ms.FastGelu", product, *[d.weight(WIDTH) for _ in range(d.any_of(0, 1))])


def runtime_gelu(d: Draft) -> str:
    y = d.op("ms.BiasGelu", d.input(TOKENS), d.weight(WIDTH))
    del d.graph.output[:]
    d.graph.output.append(d.declare(y, TOKENS))  # onnx.checker wants its shape.
    return y


FORMULAS = {
    "gelu": Formula("gelu", partial(gelu_factored, erf_curve), "Gelu"),
    "gelu_multiplied_out": Formula("gelu", partial(gelu_multiplied_out, erf_curve), "Gelu"),
    "fast_gelu": Formula("fast_gelu", partial(gelu_factored, tanh_curve), "FastGelu"),
    "fast_gelu_multiplied_out": Formula(
        "fast_gelu", partial(gelu_multiplied_out, tanh_curve), "FastGelu"
    ),
    "quick_gelu": Formula("quick_gelu", quick_gelu, "QuickGelu"),
    "gelu_mirrored": Formula("gelu", gelu_mirrored, "Gelu"),
    "quick_gelu_with_exp": Formula("quick_gelu", quick_gelu_with_exp, "QuickGelu"),
    "hard_swish": Formula("hard_swish", partial(hard_gate, True), "HardSwish"),
    "hard_sigmoid": Formula("hard_swish", partial(hard_gate, False), "HardSigmoid"),
    "clip": Formula("clip", clamps, "Clip"),
    "bias_gelu": Formula("bias_gelu", partial(bias_gelu, "ms.Gelu"), "BiasGelu"),
    "bias_fast_gelu": Formula("bias_gelu", partial(bias_gelu, "ms.FastGelu"), "FastGelu"),
    "gelu_approximation": Formula("gelu_approximation", gelu_approximation, "FastGelu"),
    "runtime_gelu": Formula("standard_ops", runtime_gelu, "Add Div Erf Add Mul Mul", "onnx"),
    "gemm_fast_gelu": Formula("gemm_fast_gelu", gemm_fast_gelu, "GemmFastGelu", "rocm"),
}
