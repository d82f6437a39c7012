"""Write a random model node by node, with at most one flaw in it."""

from collections.abc import Sequence
from random import Random
from typing import Any, TypeVar

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tests.support.releases import oldest_ir_version

T = TypeVar("T")
Dims = Sequence[int | str]
MICROSOFT = "com.microsoft"


class Draft:
    """Each call of `unless` offers flaws. Drafts with one seed agree until a flaw is taken."""

    def __init__(self, seed: str, flaw: int | None = None) -> None:
        self.random = Random(seed)
        self.flaw = flaw
        self.flaws_offered = 0
        self.opset = self.random.choice([13, 14, 17, 18, 21])
        self.graph = helper.make_graph([], "draft", [], [])
        self.functions: list[onnx.FunctionProto] = []
        self.types: dict[str, Any] = {}

    def any_of(self, *choices: T) -> T:
        return self.random.choice(choices)

    def unless(self, right: T, *wrong: T) -> T:
        first = self.flaws_offered
        self.flaws_offered += len(wrong)
        if self.flaw is not None and first <= self.flaw < self.flaws_offered:
            return wrong[self.flaw - first]
        return right

    def input(self, dims: Dims, dtype: Any = np.float32) -> str:
        name = self._name(dtype)
        self.graph.input.append(self.declare(name, dims))
        return name

    def output(self, name: str) -> None:
        if name not in (value.name for value in self.graph.output):
            self.graph.output.append(self.declare(name))

    def declare(self, name: str, dims: Dims | None = None) -> onnx.ValueInfoProto:
        element = helper.np_dtype_to_tensor_dtype(self.types[name])
        return helper.make_tensor_value_info(name, element, dims)

    def constant(self, value: Any, dtype: Any = np.float32) -> str:
        name = self._name(dtype)
        tensor = numpy_helper.from_array(np.asarray(value, dtype), name)
        if self.any_of(True, False):
            self.graph.initializer.append(tensor)
        else:
            self.graph.node.append(helper.make_node("Constant", [], [name], value=tensor))
        return name

    def ints(self, value: Any) -> str:
        return self.constant(value, np.int64)

    def weight(self, *dims: int) -> str:
        values = [self.random.uniform(-1, 1) for _ in range(int(np.prod(dims)))]
        return self.constant(np.reshape(values, dims))

    def number(self, value: float) -> str:
        """Its flaws: another value, a rank above any input's, and being only a default."""
        dims = self.unless(self.any_of([], [1]), [1] * 5)
        array = np.full(dims, self.unless(value, value * 2 + 1), np.float32)
        if self.unless(True, False):
            return self.constant(array)
        name = self.input(dims)
        self.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def op(self, op_type: str, *inputs: str, dtype: Any = None, **attributes: Any) -> str:
        """`ms.` stands for the runtime's domain. Its flaw: the caller wants the result too."""
        name = self._name(dtype or self.types[inputs[0]])
        prefix, _, op_type = op_type.rpartition(".")
        domain = MICROSOFT if prefix == "ms" else prefix or None
        self.graph.node.append(
            helper.make_node(op_type, inputs, [name], domain=domain, **attributes)
        )
        if self.unless(False, True):
            self.output(name)
        return name

    def cast(self, x: str, dtype: Any) -> str:
        return self.op("Cast", x, dtype=dtype, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def with_axes(self, op_type: str, x: str, axes: list[int]) -> str:
        if self.opset < (18 if op_type == "ReduceMean" else 13):
            return self.op(op_type, x, axes=axes)
        return self.op(op_type, x, self.ints(axes))

    def combine(self, op_type: str, *operands: str) -> str:
        """In a random order and grouping."""
        left = list(operands)
        while len(left) > 1:
            self.random.shuffle(left)
            left.append(self.op(op_type, left.pop(), left.pop()))
        return left[0]

    def model(self, graph: onnx.GraphProto | None = None) -> onnx.ModelProto:
        imports = [helper.make_opsetid("", self.opset), helper.make_opsetid(MICROSOFT, 1)]
        imports += [helper.make_opsetid(domain, 1) for domain in {f.domain for f in self.functions}]
        return helper.make_model(
            graph or self.graph,
            opset_imports=imports,
            ir_version=oldest_ir_version(self.opset),
            functions=self.functions,
        )

    def _name(self, dtype: Any) -> str:
        name = f"v{len(self.types)}"
        self.types[name] = np.dtype(dtype)
        return name
