"""Project the input to queries, keys and values, each as [batch, heads, length, size]."""

import numpy as np

from tests.attention.design import WIDTH, Design
from tests.attention.sketch import Sketch

STEP = 2.0**-7


class Projections:
    """The weights are made once, so that two branches can share them."""

    def __init__(self, s: Sketch, design: Design) -> None:
        self.s, self.design = s, design
        self.shapes = [
            (design.heads, design.size),
            (design.key_heads, design.size),
            (design.key_heads, design.value_size),
        ]
        self.widths = [heads * size for heads, size in self.shapes]
        self.columns = self.widths if design.packing == "separate" else [sum(self.widths)]
        self.transposed = design.projection == "gemm" and s.any_of(True, False)
        self.weights = [self.weight(columns) for columns in self.columns]
        self.biases = [[s.noise(columns)] if design.biased else [] for columns in self.columns]

    def weight(self, columns: int) -> str:
        s = self.s
        if self.design.projection in ("dynamic", "qdq"):
            return s.stored(s.numbers.integers(-60, 60, (WIDTH, columns)), np.int8)
        return s.noise(columns, WIDTH) if self.transposed else s.noise(WIDTH, columns)

    def heads(self, x: str, factor: float) -> list[str]:
        s, design = self.s, self.design
        x = self.arranged(x)
        memory = self.arranged("memory") if design.cross else x
        if design.packing == "by_head":
            packed = s.reshape(self.project(x, 0), 0, 0, design.heads, 3 * design.size)
            parts = s.split(packed, -1, [design.size] * 3)
        elif design.packing == "thirds":
            parts = s.split(self.project(x, 0), -1, self.widths)
        else:
            parts = [self.project(source, i) for i, source in enumerate((x, memory, memory))]
        if design.scale == "projection":
            parts[0] = s.op("Mul", parts[0], s.like(x, factor))
        return [self.split_heads(part, i) for i, part in enumerate(parts)]

    def arranged(self, x: str) -> str:
        return self.s.transpose(x, 1, 0, 2) if self.design.layout == "sequence_first" else x

    def split_heads(self, x: str, operand: int) -> str:
        s, (heads, size) = self.s, self.shapes[operand]
        if self.design.flaw == f"scrambled_{'qkv'[operand]}":
            x = s.transpose(s.reshape(x, 0, 0, size, heads), 0, 1, 3, 2)
        elif self.design.flaw == "untransposed_in":
            return s.reshape(x, 0, heads, -1, size)
        elif self.design.packing != "by_head":
            x = s.reshape(x, 0, 0, s.any_of(heads, -1), size)
        first = self.design.layout == "sequence_first"
        return s.transpose(x, *((1, 2, 0, 3) if first else (0, 2, 1, 3)))

    def project(self, x: str, index: int) -> str:
        s, weight, bias = self.s, self.weights[index], self.biases[index]
        if self.design.projection == "gemm":
            y = s.op("Gemm", s.reshape(x, -1, WIDTH), weight, *bias, transB=int(self.transposed))
            return s.reshape(y, s.dim(x, 0), s.dim(x, 1), self.columns[index])
        if self.design.projection == "dynamic":
            return s.combine("Add", self.integer_product(x, weight), *bias)
        if self.design.projection == "qdq":
            x = s.op("QuantizeLinear", x, s.constant(4 * STEP), dtype=np.uint8)
            x = s.op("DequantizeLinear", x, s.constant(STEP), dtype=np.float32)
            weight = s.op("DequantizeLinear", weight, s.constant(STEP), dtype=np.float32)
        return s.combine("Add", s.op("MatMul", x, weight), *bias)

    def integer_product(self, x: str, weight: str) -> str:
        s = self.s
        codes = s.op("DynamicQuantizeLinear", x, dtype=np.uint8)
        scale, zero = f"{codes}_scale", f"{codes}_zero"
        s.graph.node[-1].output.extend([scale, zero])
        product = s.op("MatMulInteger", codes, weight, zero, dtype=np.int32)
        return s.op("Mul", s.cast(product, np.float32), s.op("Mul", s.constant(STEP), scale))
