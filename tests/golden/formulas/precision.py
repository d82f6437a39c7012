"""A random spelling of what float16 converts."""

from tests.golden.draft import Draft
from tests.golden.formulas.formula import Formula

WIDTH = 8


def layers(d: Draft) -> str:
    """Its flaws: a factor above or below the range of float16."""
    x = d.op("MatMul", d.input(("B", "S", WIDTH)), d.weight(WIDTH, WIDTH))
    x = d.op("Relu", d.combine("Add", x, d.weight(WIDTH)))
    factor = d.unless(d.any_of(0.5, 3.0), 1e6, 1e-7)
    x = d.op("Div", d.combine("Mul", x, d.number(factor)), d.constant(factor))
    return d.op("MatMul", x, d.weight(WIDTH, WIDTH))


FORMULAS = {"float16": Formula("float16", layers, "Cast MatMul Add Relu Mul Div MatMul Cast")}
