"""The small models that a graph is composed of, mostly from the generators of other suites."""

from contextlib import suppress
from dataclasses import dataclass
from random import Random
from typing import Any, TypeVar

import numpy as np
import onnx

from tests.attention import block, design, turning
from tests.attention.sketch import Sketch
from tests.attention.test_blocks import FEATURES, NEAR_MISSES
from tests.attention.test_embeddings import POSITIONS
from tests.differential import counting, soups
from tests.golden import chains
from tests.golden.formulas import FORMULAS

T = TypeVar("T")

PASSES = sorted({formula.passes for formula in FORMULAS.values()})
DESIGNS: dict[str, Any] = FEATURES | NEAR_MISSES
ROTARY_FLAWS = ("other_pairs", "swapped_halves", "other_sign")


@dataclass
class Part:
    name: str
    model: onnx.ModelProto
    target: str = "cpu"
    passes: str = ""


class Flawed(Sketch):
    """Takes any number of flaws, and keeps the graph's opset whatever a formula asks for."""

    def __init__(self, random: Random, opset: int) -> None:
        self._opset = opset
        super().__init__(str(random.random()), opset)
        self.rate = random.choice([0, 0, 0.02, 0.06])

    @property
    def opset(self) -> int:
        return self._opset

    @opset.setter
    def opset(self, _: int) -> None:
        pass

    def unless(self, right: T, *wrong: T) -> T:
        return self.any_of(*wrong) if self.random.random() < self.rate else right


def formula(random: Random, opset: int) -> Part:
    passes = random.choice(PASSES)
    name = random.choice([name for name, each in FORMULAS.items() if each.passes == passes])
    d = Flawed(random, opset)
    d.output(FORMULAS[name].spell(d))
    return Part(name, d.model(), FORMULAS[name].target, passes)


def attention(random: Random, opset: int) -> Part:
    name = random.choice([*FEATURES, *FEATURES, *NEAR_MISSES])
    fixed = DESIGNS[name] | {"half": False, "branches": False, "opset": opset}
    if name in NEAR_MISSES:
        fixed["flaw"] = name.split()[0]
    if opset < 14:  # Too old for some of what a design may fix.
        fixed = {key: each for key, each in fixed.items() if key not in ("einsum", "causal")}
    seed = str(random.random())
    return Part(f"attention {name}", block.build(seed, design.choose(seed, **fixed)))


def bare_attention(random: Random, opset: int) -> Part:
    """Its queries, keys, values and additive mask are inputs, so each may have other sizes."""
    s = Flawed(random, opset)
    length = s.any_of("S", "L")
    q, k, v = (s.input(["B", 2, each, 8]) for each in ("S", length, length))
    scores = s.op("MatMul", q, s.transpose(k, 0, 1, 3, 2))
    scores = s.combine("Mul", scores, s.constant(0.35))
    p = s.op(
        "Softmax", s.combine("Add", scores, s.named_input("mask", ["B", 1, 1, length])), axis=3
    )
    if s.any_of(True, False):
        p = s.where(s.test("IsNaN", p), s.constant(0), p)
    s.output(s.op("MatMul", p, v))
    return Part("bare attention", s.model())


def embedding(random: Random, opset: int) -> Part:
    s = Flawed(random, opset)
    ids = s.named_input("ids", ["B", "S"], np.int64)
    lookups = [ids, random.choice(list(POSITIONS.values()))(s)]
    lookups += [s.input(["B", "S"], np.int64) for _ in range(s.any_of(0, 1))]
    total = s.combine("Add", *(s.op("Gather", s.noise(20, 8), each) for each in lookups))
    s.output(s.op("LayerNormalization", total, s.noise(8), s.noise(8), axis=-1))
    return Part("embedding", s.model())


def sizes(random: Random, opset: int) -> Part:
    s = Flawed(random, opset)
    s.output(counting.compute_with_sizes(s))
    return Part("sizes", s.model())


def rotary(random: Random, opset: int) -> Part:
    s = Flawed(random, opset)
    layouts: list[tuple[list[Any], list[Any]]] = [
        (["B", 3, "S"], s.any_of(["S"], ["B", 1, "S"], [3, "S"], ["B", 1, 1])),
        (["B", "S", 3], s.any_of(["S", 1], ["B", "S", 1])),
        (["B", "S"], s.any_of(["S"], ["B", "S"], [1])),
    ]
    (dims, places), size = s.any_of(*layouts), s.any_of(2, 4, 8)
    is_partial, interleaved = s.any_of(False, False, True), s.any_of(False, True)
    x, angles = s.input([*dims, size + 4 * is_partial]), s.input([*places, size // 2])
    x, *rest = s.split(x, -1, [size, 4]) if is_partial else [x]
    turn = s.any_of(turning.turn_whole, turning.turn_halves)
    if turn is turning.turn_whole:
        angles = turning.join(s, angles, angles, len(places) + 1, interleaved)
    cos, sin = s.op("Cos", angles), s.op("Sin", angles)
    y = turn(s, x, cos, sin, (len(dims) + 1, size), interleaved, s.unless("", *ROTARY_FLAWS))
    s.output(s.op("Concat", y, *rest, axis=-1) if is_partial else y)
    return Part("rotation", s.model())


def chain(random: Random, opset: int) -> Part:
    c = chains.Chain(str(random.random()), opset)
    x = c.any_of(*c.tensors[:3])
    for _ in range(c.any_of(2, 3, 4)):
        with suppress(chains.UnfitError):
            x = c.any_of(*chains.LAYOUT_STEPS)(c, x)
            c.tensors.append(x)
    c.output(c.op("Neg", x))
    return Part("chain", c.model())


def soup(random: Random, opset: int) -> Part:
    s, spell = Flawed(random, opset), random.choice(soups.SOUPS)
    s.output(spell(s))
    return Part(spell.__name__, s.model())


KINDS = {
    formula: 52,
    soup: 32,
    attention: 14,
    sizes: 10,
    rotary: 4,
    chain: 4,
    bare_attention: 3,
    embedding: 2,
}
