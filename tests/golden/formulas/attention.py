"""Attention and rotary embeddings. tests/attention has many more spellings."""

from tests.golden.draft import Draft
from tests.golden.formulas.formula import Formula
from tests.golden.formulas.parts import TOKENS, WIDTH, same, scaled


def attention(d: Draft) -> str:
    """All of a head's dims are equal, so that every misplaced axis still gives a valid model."""
    q, k, v = (d.input(["B", 4, 4, 4]) for _ in range(3))
    k = d.op("Transpose", k, perm=d.unless([0, 1, 3, 2], [0, 2, 3, 1], [0, 3, 1, 2]))
    scores = scaled(d, 0.5, d.op("MatMul", q, k))
    scores = d.combine(d.unless("Add", "Mul"), scores, d.input(["B", 1, 4, 4]))
    p = d.op(
        "Softmax", d.op("Tanh", scores) if d.unless(False, True) else scores, axis=d.unless(-1, 2)
    )
    return d.op("MatMul", *d.unless((p, v), (v, p), (p, p)))


def rotary(d: Draft) -> str:
    x = d.input(TOKENS)
    a, b = (
        d.op("Slice", same(d, x), d.ints([start]), d.ints([start + WIDTH // 2]), d.ints([-1]))
        for start in (d.unless(0, 1), d.unless(WIDTH // 2, 0))
    )
    cos, sin = (d.input(["S", WIDTH // 2]) for _ in range(2))
    low = d.op(d.unless("Sub", "Add"), d.combine("Mul", a, cos), d.combine("Mul", b, sin))
    high = d.combine("Add", d.combine("Mul", b, d.unless(cos, sin)), d.combine("Mul", a, sin))
    return d.op("Concat", low, high, axis=d.unless(d.any_of(-1, 2), 1))


FORMULAS = {
    "attention": Formula(
        "attention", attention, "MultiHeadAttention Expand" + " Transpose? Reshape?" * 4
    ),
    "rotary": Formula("rotary_embedding", rotary, "RotaryEmbedding Reshape? Reshape?"),
}
