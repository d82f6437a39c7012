"""Apply a design's masks to scores of [batch, heads, queries, keys]."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tests.attention.design import WINDOW, Design
from tests.attention.sketch import Size, Sketch

LONGEST = 12
DIAGONALS = {"sees_one_ahead": 1, "blind_to_itself": -1}


@dataclass
class Lengths:
    batch: str
    queries: str
    keys: str
    past: Size


class Masks:
    def __init__(self, s: Sketch, design: Design, lengths: Lengths) -> None:
        self.s, self.design, self.lengths = s, design, lengths
        fill = -3.0 if design.flaw == "mild_fill" else design.fill
        self.fill = fill if np.isinf(fill) else max(fill, float(np.finfo(s.real).min))

    def apply(self, scores: str) -> str:
        s, design = self.s, self.design
        if design.relative:
            scores = s.combine("Add", scores, self.relative())
        if design.causal and design.padding and design.order == "joined":
            scores = self.hide(scores, self.seen, design.padding)
        else:
            if design.causal:
                scores = self.hide(scores, self.ordered(), design.order)
            if design.padding:
                scores = self.pad(scores)
        if design.floor:
            scores = s.op("Max", scores, s.like(scores, np.finfo(s.real).min))
        return scores

    def hide(self, scores: str, seen: str, how: str) -> str:
        s = self.s
        fill = s.like(scores, self.fill)
        if how == "product":
            return self.multiply(scores, seen)
        if how != "where":
            return s.combine("Add", scores, s.where(seen, s.like(scores, 0), fill))
        if s.any_of(True, False):
            return s.where(seen, scores, fill)
        return s.where(s.test("Not", seen), fill, scores)

    def multiply(self, scores: str, seen: str) -> str:
        s = self.s
        if s.any_of(True, False):
            shape = s.op("Shape", scores, dtype=np.int64)
            seen = s.test("And", s.test("Expand", s.constant(True, np.bool_), shape), seen)
        kept = s.cast(seen, s.real)
        if s.any_of(True, False):
            dropped = s.cast(s.test("Not", seen), s.real)
        else:
            dropped = s.op("Sub", s.like(kept, 1), kept)
        if self.design.flaw == "weighed_scores":
            kept = s.op("Add", kept, kept)
        if self.design.flaw == "fills_the_others":
            dropped = kept
        fills = s.combine("Mul", dropped, s.like(scores, self.fill))
        return s.combine("Add", s.combine("Mul", scores, kept), fills)

    @cached_property
    def seen(self) -> str:
        if self.design.causal and self.design.padding:
            return self.s.test("And", self.ordered(), self.kept())
        return self.ordered() if self.design.causal else self.kept()

    def pad(self, scores: str) -> str:
        s = self.s
        if self.design.padding == "product" and s.any_of(True, False) and not self.design.flaw:
            mask = s.cast(self.mask(), s.real)
            fills = s.op("Mul", s.op("Sub", s.like(mask, 1), mask), s.like(mask, -self.fill))
            return s.op("Sub", s.combine("Mul", scores, mask), fills)
        if self.design.padding != "add" or np.isinf(self.fill):
            return self.hide(scores, self.kept(), self.design.padding)
        dropped = s.op("Sub", s.like(scores, 1), s.cast(self.mask(), s.real))
        if s.any_of(True, False):
            return s.op("Sub", scores, s.op("Mul", dropped, s.like(scores, -self.fill)))
        return s.combine("Add", scores, s.op("Mul", dropped, s.like(scores, self.fill)))

    def mask(self) -> str:
        s, mask = self.s, "mask"
        if self.design.mask_length == "sliced":
            mask = s.slice(mask, 1, 0, self.lengths.keys)
        is_by_query = (self.design.flaw == "masks_queries") != self.design.turned
        return s.unsqueeze(mask, 1, 3 if is_by_query else 2)

    def kept(self) -> str:
        return self.s.cast(self.mask(), np.bool_)

    def ordered(self) -> str:
        return self.s.transpose(self.triangle(), 1, 0) if self.design.turned else self.triangle()

    def triangle(self) -> str:
        """[queries, keys], true where the key may be seen."""
        s, n, flaw = self.s, self.lengths, self.design.flaw
        diagonal = DIAGONALS.get(flaw, 0)
        first, end = (0, n.queries) if flaw == "forgets_the_past" else (n.past, n.keys)
        if self.design.causal == "table":
            table = np.tri(LONGEST, k=diagonal, dtype=np.bool_)
            table[4, 1] ^= flaw == "holed_table"
            return self.corner(s.stored(table, np.bool_), first, end)
        if self.design.causal == "trilu":
            ones = s.op("Expand", s.ints(1), s.vector(n.queries, n.keys))
            shift = s.with_axes("Squeeze", s.op("Add", s.vector(first), s.ints([diagonal])), [0])
            return s.cast(s.op("Trilu", ones, shift, upper=0), np.bool_)
        rows, columns = s.unsqueeze(s.range(first, end), 1), s.range(0, n.keys)
        seen = s.test("Less", columns, s.op("Add", rows, s.ints(diagonal + 1)))
        if not self.design.sliding:
            return seen
        return s.test("And", seen, s.test("Greater", columns, s.op("Sub", rows, s.ints(WINDOW))))

    def relative(self) -> str:
        table = self.s.noise(self.design.heads, LONGEST, LONGEST)
        table = self.corner(table, self.lengths.past, self.end_of_queries())
        return self.s.transpose(table, 0, 2, 1) if self.design.turned else table

    def end_of_queries(self) -> str:
        return self.s.op("Add", self.s.vector(self.lengths.past), self.lengths.queries)

    def corner(self, table: str, first: Size, end: Size) -> str:
        return self.s.slice(self.s.slice(table, -2, first, end), -1, 0, self.lengths.keys)
