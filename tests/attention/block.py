"""Write the attention block that a design describes, from input x to output y."""

from functools import cached_property

import numpy as np
import onnx
from onnx import helper

from tests.attention.design import WIDTH, WINDOW, Design
from tests.attention.masks import Lengths, Masks
from tests.attention.projections import Projections
from tests.attention.sketch import Sketch
from tests.attention.turning import turn_whole


def build(seed: str, design: Design) -> onnx.ModelProto:
    s = Sketch(seed, design.opset, design.half)
    declare_inputs(s, design)
    projections = Projections(s, design)
    if not design.branches:
        Block(s, design, projections).write("")
        return s.model()
    branches = {name: branch(s, design, projections, name) for name in ("then", "else")}
    for value in branches["then"].output:
        s.graph.output.append(value)
        s.graph.output[-1].name = value.name.removeprefix("then")
    s.graph.node.append(
        helper.make_node(
            "If",
            [s.named_input("switch", [1], np.bool_)],
            [value.name for value in s.graph.output],
            **{f"{name}_branch": graph for name, graph in branches.items()},
        )
    )
    return s.model()


def declare_inputs(s: Sketch, design: Design) -> None:
    windows = design.layout == "windows"
    s.named_input("x", ["B", "S", WINDOW, WIDTH] if windows else ["B", "S", WIDTH])
    if windows:
        s.named_input("shift", ["S", 1, WINDOW, WINDOW])
    if design.cross:
        s.named_input("memory", ["B", "L", WIDTH])
    if design.cache:
        s.named_input("past_key", ["B", design.key_heads, "P", design.size])
        s.named_input("past_value", ["B", design.key_heads, "P", design.value_size])
    if design.padding:
        length = "L" if design.cross else "S"
        length = "M" if design.cache or design.mask_length != "exact" else length
        batch = "C" if design.flaw == "wider_batch" else "B"
        s.named_input("mask", [batch, 1 if design.mask_length == "one" else length], np.int64)


def branch(s: Sketch, design: Design, projections: Projections, name: str) -> onnx.GraphProto:
    outer, s.graph = s.graph, helper.make_graph([], name, [], [])
    Block(s, design, projections).write(name)
    inner, s.graph = s.graph, outer
    return inner


class Block:
    def __init__(self, s: Sketch, design: Design, projections: Projections) -> None:
        self.s, self.design, self.projections = s, design, projections
        self.outputs: dict[str, tuple[str, int]] = {}
        self.x = s.reshape("x", -1, WINDOW, WIDTH) if design.layout == "windows" else "x"
        queries = s.dim(self.x, 1)
        past = s.dim("past_key", 2) if design.cache else 0
        keys = s.dim("memory", 1) if design.cross else s.op("Add", s.vector(past), queries)
        self.n = Lengths(s.dim(self.x, 0), queries, keys, past)
        self.factor = design.size**-0.5

    @cached_property
    def masks(self) -> Masks:
        return Masks(self.s, self.design, self.n)

    def write(self, prefix: str) -> None:
        s, design = self.s, self.design
        q, k, v = self.projections.heads(self.x, self.factor)
        q, k = self.between(q), self.between(k)
        k, v = self.append("key", k), self.append("value", v)
        if design.standard != "grouped":
            k, v = self.repeat(k, design.size), self.repeat(v, design.value_size)
        y = self.merge(self.standard(q, k, v) if design.standard else self.attend(q, k, v))
        self.outputs["y"] = y, 4 if design.layout == "windows" else 3
        for name, (value, rank) in self.outputs.items():
            s.named_output(prefix + name, value, rank)

    def attend(self, q: str, k: str, v: str) -> str:
        scores = self.expose("scores", self.capped(self.scores(q, k)))
        masked = self.expose("masked", self.masked(scores))
        y = self.mix(self.expose("probabilities", self.probabilities(masked)), v)
        if self.design.reads_shape:
            self.outputs["shape"] = self.s.op("Shape", scores, dtype=np.int64), 1
        return y

    def standard(self, q: str, k: str, v: str) -> str:
        s, design, n, masks = self.s, self.design, self.n, self.masks
        is_flagged = bool(design.causal and not design.cache and not design.sliding)
        if not design.padding and (is_flagged or not design.causal):
            return s.op("Attention", q, k, v, is_causal=int(is_flagged))
        mask = masks.kept() if is_flagged else masks.seen
        mask = s.op("Expand", mask, s.vector(1, 1, n.queries, n.keys))
        if design.padding != "where":
            mask = s.where(mask, s.like(q, 0), s.like(q, masks.fill))
        scale = 0.4 if design.scale == "divided" else None
        return s.op("Attention", q, k, v, mask, is_causal=int(is_flagged), scale=scale)

    def expose(self, name: str, x: str) -> str:
        if self.design.exposed == name:
            self.outputs[name] = x, 4
        return x

    def between(self, x: str) -> str:
        s, size = self.s, self.design.size
        if self.design.between == "norm":
            mean = s.reduce("ReduceMean", s.op("Mul", x, x))
            return s.op("Div", x, s.op("Sqrt", s.op("Add", mean, s.like(x, 0.01))))
        if self.design.between != "rotary":
            return x
        places = s.unsqueeze(s.cast(s.range(self.n.past, self.n.keys), np.float32), 1)
        angles = s.op("Mul", places, s.constant(0.5 ** np.arange(size // 2)))
        angles = s.op("Concat", angles, angles, axis=-1)
        cos, sin = (s.cast(s.op(op_type, angles), s.real) for op_type in ("Cos", "Sin"))
        return turn_whole(s, x, cos, sin, (4, size), False)

    def append(self, name: str, x: str) -> str:
        if not self.design.cache:
            return x
        parts = [f"past_{name}", x][:: -1 if self.design.flaw == "past_comes_last" else 1]
        x = self.s.op("Concat", *parts, axis=self.s.any_of(2, -2))
        self.outputs[f"present_{name}"] = x, 4
        return x

    def repeat(self, x: str, size: int) -> str:
        s, design, n = self.s, self.design, self.n
        if design.group == 1:
            return x
        if design.flaw == "tiled_heads":
            return s.op("Tile", x, s.ints([1, design.group, 1, 1]))
        broadcasts = not (design.folded or design.einsum or design.lowered or design.standard)
        if design.key_heads == 1 and broadcasts and s.any_of(True, False):
            return x
        copies = s.vector(n.batch, design.key_heads, design.group, n.keys, size)
        x = s.op("Expand", s.unsqueeze(x, 2), copies)
        return s.reshape(x, n.batch, design.heads, n.keys, size)

    def fold(self, x: str, size: int) -> str:
        if not self.design.folded:
            return x
        blocks = self.s.op("Mul", self.n.batch, self.s.ints([self.design.heads]))
        return self.s.reshape(x, blocks, -1, size)

    def scaled(self, x: str, **powers: float) -> str:
        if self.design.scale not in powers:
            return x
        return self.s.combine("Mul", x, self.s.like(x, self.factor ** powers[self.design.scale]))

    def product(self, a: str, b: str) -> str:
        """a b', as converters lower an Einsum."""
        s = self.s
        blocks = s.op("Mul", s.dim(a, 0), s.dim(a, 1))
        shape = (s.dim(a, 0), s.dim(a, 1), s.dim(a, 2), s.dim(b, 2), 1)
        a, b = (s.reshape(s.unsqueeze(x, 3), blocks, -1, s.dim(x, 3)) for x in (a, b))
        c = s.reshape(s.op("MatMul", a, s.transpose(b, 0, 2, 1)), *shape)
        return s.with_axes("Squeeze", c, [4])

    def scores(self, q: str, k: str) -> str:
        s, design = self.s, self.design
        q = self.scaled(self.fold(q, design.size), query=1, both=0.5)
        k = self.scaled(self.fold(k, design.size), key=1, both=0.5)
        if design.turned:
            q, k = k, q
        if design.lowered:
            scores = self.product(q, k)
        elif design.einsum:
            batch = "b" if design.folded else s.any_of("bn", "...")
            scores = s.op("Einsum", k, q, equation=f"{batch}jd,{batch}id->{batch}ij")
        else:
            scores = s.op(
                "MatMul", q, s.transpose(k, *((0, 2, 1) if design.folded else (0, 1, 3, 2)))
            )
        if design.scale == "divided":
            scores = s.op("Div", scores, s.like(scores, 1 / self.factor))
        if design.flaw == "soft_cap":
            scores = s.op("Mul", s.op("Tanh", scores), s.like(scores, 2))
        if design.flaw == "negative_scale":
            scores = s.op("Mul", scores, s.like(scores, -1))
        return self.scaled(scores, scores=1)

    def capped(self, scores: str) -> str:
        s, cap = self.s, self.design.cap
        if not cap:
            return scores
        bent = s.op("Tanh", s.op("Div", scores, s.like(scores, cap)))
        return s.combine("Mul", bent, s.like(scores, cap))

    def masked(self, scores: str) -> str:
        s, design, n = self.s, self.design, self.n
        if design.folded:
            scores = s.reshape(scores, n.batch, design.heads, n.queries, n.keys)
        if design.layout == "windows":
            scores = s.reshape(scores, -1, s.dim("x", 1), design.heads, WINDOW, WINDOW)
            scores = s.reshape(s.op("Add", scores, "shift"), -1, design.heads, WINDOW, WINDOW)
        if design.flaw != "mask_after_softmax":
            scores = self.masks.apply(scores)
        if design.flaw == "cap_after_mask":
            scores = s.op("Tanh", scores)
        return self.scaled(scores, late=1)

    def probabilities(self, scores: str) -> str:
        s, design = self.s, self.design
        masked = scores
        if design.sinks:
            shape = s.vector(s.dim(scores, 0), 1, s.dim(scores, 2), 1)
            parts = [scores, s.op("Expand", s.noise(1, design.heads, 1, 1), shape)]
            scores = s.op("Concat", *parts[:: 1 if design.sinks == "last" else -1], axis=-1)
        if design.steadied and not design.turned:
            scores = s.op("Sub", scores, s.reduce("ReduceMax", scores))
        if design.upcast:
            scores = s.cast(scores, np.float32)
        is_over_rows = design.turned != (design.flaw == "other_axis")
        p = s.op("Softmax", scores, axis=2 if is_over_rows else s.any_of(3, -1))
        if design.sinks:
            drops_last = (design.sinks == "last") != (design.flaw == "drops_a_key")
            p = s.slice(p, 3, *((0, -1) if drops_last else (1, 2**31)))
        if design.row_guard:
            p = self.guard_rows(p, masked)
        if design.guard:
            p = s.where(s.test("IsNaN", p), s.like(p, 0), p)
        if design.upcast:
            p = s.cast(p, s.real)
        if design.clearing:
            p = self.cleared(p)
        if design.flaw == "mask_after_softmax":
            p = s.op("Mul", p, s.cast(self.masks.mask(), s.real))
        if design.flaw == "probabilities_wanted":
            self.outputs["probabilities"] = p, 4
        return p

    def guard_rows(self, p: str, masked: str) -> str:
        s = self.s
        made = {node.output[0]: node for node in s.graph.node}
        [bias] = [x for x in made[masked].input if made[x].op_type == "Where"]
        extremum = "ReduceMin" if self.design.flaw == "guards_more_rows" else "ReduceMax"
        is_hidden = s.test("Equal", s.reduce(extremum, bias), s.like(bias, -np.inf))
        return s.where(is_hidden, s.like(p, 0), p)

    def cleared(self, p: str) -> str:
        s, masks = self.s, self.masks
        if not self.design.sliding and s.any_of(True, False):
            masks = Masks(s, self.design, self.n)
        seen = masks.kept() if self.design.flaw == "clears_fewer_keys" else masks.seen
        if self.design.clearing == "where":
            return s.where(seen, p, s.like(p, 0))
        return s.combine("Mul", p, s.cast(seen, s.real))

    def mix(self, p: str, v: str) -> str:
        """Gives [batch, heads, queries, size]."""
        s, design, n = self.s, self.design, self.n
        if design.turned:
            p = s.transpose(p, 0, 1, 3, 2)
        if design.lowered:
            return self.product(p, s.transpose(v, 0, 1, 3, 2))
        if design.folded:
            p, v = s.reshape(p, -1, n.queries, n.keys), self.fold(v, design.value_size)
        batch = "b" if design.folded else "bn"
        if design.einsum:
            y = s.op("Einsum", p, v, equation=f"{batch}ij,{batch}jd->{batch}id")
        else:
            y = s.op("MatMul", p, v)
        return s.reshape(y, -1, design.heads, n.queries, design.value_size) if design.folded else y

    def merge(self, y: str) -> str:
        s, design = self.s, self.design
        width = design.heads * design.value_size
        if design.layout == "sequence_first":
            return s.transpose(s.reshape(s.transpose(y, 2, 0, 1, 3), 0, 0, width), 1, 0, 2)
        orders = {"scrambled_out": (0, 2, 3, 1), "untransposed_out": (0, 1, 2, 3)}
        y = s.transpose(y, *orders.get(design.flaw, (0, 2, 1, 3)))
        if design.layout == "windows":
            return s.reshape(y, s.dim("x", 0), -1, WINDOW, width)
        if design.flaw == "untransposed_out":
            return s.reshape(y, 0, -1, width)
        if s.any_of(True, False):
            return s.reshape(y, 0, 0, -1)
        return s.reshape(y, -1, self.n.queries, width)
