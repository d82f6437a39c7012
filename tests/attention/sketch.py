"""A draft with named inputs, one float type, and the operators whose form depends on the opset."""

from typing import Any

import numpy as np
import onnx

from tests.golden.draft import Dims, Draft

Size = int | str  # A constant, or the name of a vector with one element.


class Sketch(Draft):
    def __init__(self, seed: str, opset: int, half: bool = False) -> None:
        super().__init__(seed)
        self.opset = opset
        self.real: Any = np.float16 if half else np.float32
        self.numbers = np.random.default_rng(self.random.getrandbits(32))

    def named_input(self, name: str, dims: Dims, dtype: Any = None) -> str:
        self.types[name] = np.dtype(dtype or self.real)
        self.graph.input.append(self.declare(name, dims))
        return name

    def named_output(self, name: str, x: str, rank: int) -> None:
        """Renames x, which must be a node's result."""
        self.types[name] = self.types[x]
        for node in self.graph.node:
            for names in (node.input, node.output):
                names[:] = [name if each == x else each for each in names]
        output = self.declare(name)
        output.type.tensor_type.shape.dim.extend([onnx.TensorShapeProto.Dimension()] * rank)
        self.graph.output.append(output)

    def stored(self, array: Any, dtype: Any = None) -> str:
        """Always an initializer."""
        name = self._name(dtype or self.real)
        tensor = onnx.numpy_helper.from_array(np.asarray(array, self.types[name]), name)
        self.graph.initializer.append(tensor)
        return name

    def noise(self, *dims: int) -> str:
        return self.stored(self.numbers.normal(0, 0.3, dims))

    def like(self, x: str, number: Any) -> str:
        return self.constant(number, self.types[x])

    def test(self, op_type: str, *inputs: str) -> str:
        return self.op(op_type, *inputs, dtype=np.bool_)

    def where(self, condition: str, a: str, b: str) -> str:
        return self.op("Where", condition, a, b, dtype=self.types[a])

    def dim(self, x: str, axis: int) -> str:
        return self.op("Gather", self.op("Shape", x, dtype=np.int64), self.ints([axis]))

    def vector(self, *sizes: Size) -> str:
        if all(isinstance(size, int) for size in sizes):
            return self.ints(sizes)
        parts = [size if isinstance(size, str) else self.ints([size]) for size in sizes]
        return self.op("Concat", *parts, axis=0)

    def reshape(self, x: str, *sizes: Size) -> str:
        return self.op("Reshape", x, self.vector(*sizes))

    def transpose(self, x: str, *order: int) -> str:
        return self.op("Transpose", x, perm=order)

    def unsqueeze(self, x: str, *axes: int) -> str:
        return self.with_axes("Unsqueeze", x, list(axes))

    def slice(self, x: str, axis: int, start: Size, end: Size, step: int = 1) -> str:
        return self.op("Slice", x, *(self.vector(each) for each in (start, end, axis, step)))

    def split(self, x: str, axis: int, lengths: list[int]) -> list[str]:
        if self.any_of(True, False):
            ends = np.cumsum(lengths).tolist()
            return [self.slice(x, axis, e - n, e) for e, n in zip(ends, lengths, strict=True)]
        inputs = [x, self.ints(lengths)] if self.opset >= 13 else [x]
        names = [self._name(self.types[x]) for _ in lengths]
        split = lengths if self.opset < 13 else None
        self.graph.node.append(
            onnx.helper.make_node("Split", inputs, names, axis=axis, split=split)
        )
        return names

    def range(self, start: Size, end: Size) -> str:
        ends = (self.with_axes("Squeeze", self.vector(each), [0]) for each in (start, end))
        return self.op("Range", *ends, self.ints(1))

    def reduce(self, op_type: str, x: str) -> str:
        """Over the last axis."""
        if self.opset < 18:
            return self.op(op_type, x, axes=[-1])
        return self.op(op_type, x, self.ints([-1]))
