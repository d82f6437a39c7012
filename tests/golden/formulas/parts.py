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


def added(d: Draft, *terms: str) -> str:
    if d.any_of(True, False):
        return d.combine("Add", *terms)
    return d.op("Sum", *d.random.sample(terms, len(terms)))


def difference(d: Draft, x: str, y: str) -> str:
    if d.any_of(True, False):
        return d.op(d.unless("Sub", "Add"), x, y)
    return added(d, x, d.op(d.unless("Neg", "Abs"), y))


def clamped(d: Draft, x: str, low: float, high: float) -> str:
    if d.any_of(True, False):
        return d.op("Clip", x, d.constant(d.unless(low, low - 1)), d.constant(high))
    steps = [("Max", low), ("Min", high)]
    for op_type, bound in d.random.sample(steps, len(steps)):
        x = d.combine(op_type, x, d.number(bound))
    return x


def power(d: Draft, x: str, exponent: int) -> str:
    exponent = d.unless(exponent, exponent + 2)
    if d.any_of(True, False):
        return d.op("Pow", x, d.constant(exponent))
    return d.combine("Mul", *[x] * exponent)


def same(d: Draft, x: str) -> str:
    """A further use of x."""
    return d.op("Abs", x) if d.unless(False, True) else x
