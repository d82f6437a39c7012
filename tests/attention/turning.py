"""The ways to write a rotary embedding, on the last axis of x."""

from tests.attention.sketch import Sketch


def halves(s: Sketch, x: str, size: int, interleaved: bool) -> list[str]:
    if interleaved:
        return [s.slice(x, -1, first, size, 2) for first in (0, 1)]
    return s.split(x, -1, [size // 2] * 2)


def flawed_halves(s: Sketch, x: str, size: int, interleaved: bool, flaw: str) -> list[str]:
    a, b = halves(s, x, size, interleaved != (flaw == "other_pairs"))
    return [b, a] if flaw == "swapped_halves" else [a, b]


def join(s: Sketch, a: str, b: str, rank: int, interleaved: bool) -> str:
    if not interleaved:
        return s.op("Concat", a, b, axis=-1)
    pairs = s.op("Concat", s.unsqueeze(a, -1), s.unsqueeze(b, -1), axis=-1)
    return s.reshape(pairs, *[0] * (rank - 1), -1)


def turn_whole(
    s: Sketch, x: str, cos: str, sin: str, shape: tuple[int, int], interleaved: bool, flaw: str = ""
) -> str:
    """x * cos + turned(x) * sin, with tables of full width. `shape` is x's rank and size."""
    rank, size = shape
    a, b = flawed_halves(s, x, size, interleaved, flaw)
    minus = s.op("Neg", b) if s.any_of(True, False) else s.op("Mul", b, s.like(b, -1))
    turned = join(s, *((a, minus) if flaw == "other_sign" else (minus, a)), rank, interleaved)
    return s.combine("Add", s.combine("Mul", x, cos), s.combine("Mul", turned, sin))


def turn_halves(
    s: Sketch, x: str, cos: str, sin: str, shape: tuple[int, int], interleaved: bool, flaw: str = ""
) -> str:
    """Each half on its own, with tables of half the width."""
    rank, size = shape
    a, b = flawed_halves(s, x, size, interleaved, flaw)
    low = s.op("Sub", s.combine("Mul", a, cos), s.combine("Mul", b, sin))
    high = s.combine("Add", s.combine("Mul", b, cos), s.combine("Mul", a, sin))
    return join(s, *((high, low) if flaw == "other_sign" else (low, high)), rank, interleaved)
