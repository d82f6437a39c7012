"""What the formulas of several families are made of."""

from tests.golden.draft import Dims, Draft

WIDTH = 8
TOKENS: Dims = ("B", "S", WIDTH)


def vector(d: Draft) -> str:
    """One number for each element of the last axis."""
    return d.weight(*d.unless(d.any_of([WIDTH], [1, WIDTH]), [1], [1, 1, 1, 1, WIDTH]))


def scaled(d: Draft, factor: float, *operands: str) -> str:
    if d.any_of(True, False):
        return d.combine("Mul", d.number(factor), *operands)
    return d.op("Div", d.combine("Mul", *operands), d.number(1 / factor))


def power(d: Draft, x: str, exponent: int) -> str:
    exponent = d.unless(exponent, exponent + 2)
    if d.any_of(True, False):
        return d.op("Pow", x, d.constant(exponent))
    return d.combine("Mul", *[x] * exponent)


def same(d: Draft, x: str) -> str:
    """A further use of x."""
    return d.op("Abs", x) if d.unless(False, True) else x
