"""What an expansion is written with."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from tests.support.expansion.float_types import FloatTypes

MICROSOFT = "com.microsoft"
Constants = dict[str, NDArray[Any]]


class ContractError(Exception):
    """The real kernel would refuse the node."""


class Expansion:
    """The nodes that stand in for one node. The last gives its result."""

    def __init__(self, node: onnx.NodeProto, constants: Constants, float_types: FloatTypes) -> None:
        self.node = node
        self.float_types = float_types
        self.constants = constants
        self.attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        self.nodes: list[onnx.NodeProto] = []

    def inputs(self, count: int) -> list[str]:
        self.require(len(self.node.input) <= count, f"it takes at most {count} inputs")
        return [*self.node.input, *[""] * count][:count]

    def op(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        name = f"{self.node.output[0]}/expanded{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [name], **attributes))
        return name

    def constant(self, value: Any, dtype: type = np.int64) -> str:
        return self.op("Constant", value=numpy_helper.from_array(np.asarray(value, dtype)))

    def rank(self, name: str) -> str:
        return self.op("Size", self.op("Shape", name))

    def dim(self, name: str, axis: int) -> str:
        return self.op("Gather", self.op("Shape", name), self.constant(axis))

    def require(self, condition: bool, rule: str) -> None:
        if not condition:
            raise ContractError(f"{self.node.op_type}: {rule}")

    def require_at_run(self, condition: str, rule: str) -> None:
        """Shapes are known only in a run, which then fails at a node named after the rule."""
        index = self.op("Cast", self.op("Not", condition), to=TensorProto.INT64)
        check = self.op("Gather", self.constant([0]), index)
        self.nodes[-1].name = f"{check}: {rule}"

    def require_equal(self, found: str, wanted: str | int, rule: str) -> None:
        wanted = self.constant(wanted) if isinstance(wanted, int) else wanted
        self.require_at_run(self.op("Equal", found, wanted), rule)

    def require_constant(self, name: str, dtype: type, role: str) -> NDArray[Any]:
        self.require(name in self.constants, f"{role} must be a constant")
        self.require(self.constants[name].dtype == dtype, f"{role} must be {dtype.__name__}")
        return self.constants[name]
