"""What each input of a model is for, judged by how the graph uses it."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np
import onnx
from onnx import helper

from onnxfuse.worker.flow import CONVERSIONS, MOVES, Flow, attribute

Dim = int | str

ARITHMETIC = {"Add", "Sub", "Mul", "Div"}
CONVOLUTIONS = {"Conv", "ConvInteger", "FusedConv"}
# For fused operators: the slots that take a mask, a cache or positions.
MASK_SLOTS = {"EmbedLayerNormalization": (7,), "Attention": (3,), "MultiHeadAttention": (4,)}
CACHE_SLOTS = {"Attention": (4, 5), "MultiHeadAttention": (6, 7), "GroupQueryAttention": (3, 4)}
POSITION_SLOTS = {
    "EmbedLayerNormalization": (8,),
    "RotaryEmbedding": (1, 3),
    "GroupQueryAttention": (9,),
}
# An operator and the slot of its indices, to the slot of their table.
TABLE_SLOTS = {
    ("Gather", 1): 0,
    ("GatherBlockQuantized", 1): 0,
    ("EmbedLayerNormalization", 0): 2,
    ("EmbedLayerNormalization", 1): 4,
}
HIDING_SCORE = -5000.0  # Exporters hide a key by adding -10,000 or less to its score.


class Role(Enum):
    DATA = auto()
    IDS = auto()
    POSITIONS = auto()
    MASK = auto()
    CACHE = auto()
    IMAGE = auto()  # Anything that is convolved, sound included.
    SWITCH = auto()
    RATE = auto()  # A few floats that are divided by, such as a speed or a temperature.


@dataclass
class Input:
    name: str
    dtype: np.dtype[Any] | None  # None for what is neither a tensor nor a sequence of them.
    dims: list[Dim] | None  # None if the rank is unknown. An unnamed dim is "".
    is_sequence: bool
    has_default: bool
    role: Role = Role.DATA
    rows: int = 2  # Integers stay below this.
    cache_axis: int = 0
    stride: int = 1
    marks_padding: bool = False  # A mask that is true where others are 0.
    is_additive: bool = False  # Floats that are added to the scores of each sample.

    def real_tokens(self, mask: Any) -> Any:
        return (mask != 0) != self.marks_padding


def declared_inputs(graph: onnx.GraphProto) -> list[Input]:
    defaults = {tensor.name for tensor in graph.initializer}
    defaults |= {tensor.values.name for tensor in graph.sparse_initializer}
    inputs = []
    for value in graph.input:
        kind = value.type
        if kind.HasField("optional_type"):
            kind = kind.optional_type.elem_type
        is_sequence = kind.HasField("sequence_type")
        tensor = (kind.sequence_type.elem_type if is_sequence else kind).tensor_type
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type) if tensor.elem_type else None
        dims = [_dim(dim) for dim in tensor.shape.dim] if tensor.HasField("shape") else None
        inputs.append(Input(value.name, dtype, dims, is_sequence, value.name in defaults))
    return inputs


def _dim(dim: onnx.TensorShapeProto.Dimension) -> Dim:
    return dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param


def assign_role(value: Input, flow: Flow) -> None:
    if value.dtype is None or value.has_default:
        return
    kind = value.dtype.kind
    rank = 2 if value.dims is None else len(value.dims)
    if kind == "b" and rank <= 1:
        value.role = Role.SWITCH
    elif kind in "iu" and (rows := _table_rows(value.name, flow)):
        value.rows = rows
        # A table of positions is used just as one of tokens is, and either role fits it.
        value.role = Role.POSITIONS if _is_positions(value.name, flow) else Role.IDS
    elif kind in "iu" and _is_positions(value.name, flow):
        value.role, value.rows = Role.POSITIONS, np.iinfo(value.dtype).max
    elif rank >= 2 and _is_mask(value, flow):
        value.role = Role.MASK
        value.marks_padding = kind == "b" and _hides_where_true(value.name, flow)
    elif (axis := _cache_axis(value, flow)) is not None:
        value.role, value.cache_axis = Role.CACHE, axis
    elif _is_convolved(value.name, flow):
        value.role, value.stride = Role.IMAGE, flow.total_stride(value.name)
    elif kind == "f" and rank <= 1 and _is_divisor(value.name, flow):
        value.role = Role.RATE
    elif kind == "f" and rank >= 3:
        value.is_additive = _is_added_to_scores(value.name, flow)


def _table_rows(name: str, flow: Flow) -> int:
    """The rows of the smallest table that the value indexes, less any offset on the way."""
    rows, offset = [], 0
    for node, slot in flow.reach(name, MOVES | {"Add", "Where", "Clip"}):
        if node.op_type == "Add":
            offset = max(offset, int(min(flow.scalar(node.input[1 - slot]) or 0, 2**31)))
        elif (table := TABLE_SLOTS.get((node.op_type, slot))) is not None:
            dims = flow.dims(node, table)
            rows += [dims[attribute(node, "axis", 0)]] if dims else []
    return max(1, min(rows) - offset) if rows else 0


def _is_positions(name: str, flow: Flow) -> bool:
    return "position" in name.lower() or any(
        node.op_type in ("Sin", "Cos") or slot in POSITION_SLOTS.get(node.op_type, ())
        for node, slot in flow.reach(name, MOVES | {"Mul", "MatMul", "Einsum"})
    )


def _is_mask(value: Input, flow: Flow) -> bool:
    assert value.dtype is not None
    is_float = value.dtype.kind == "f"
    if value.dtype.kind == "b":
        return True
    for node, slot in flow.reach(value.name):
        op = node.op_type
        if op == "Cast" and attribute(node, "to") == onnx.TensorProto.BOOL:
            return True
        if op == "Sub" and slot == 1 and flow.scalar(node.input[0]) == 1:
            return True
        if op == "Equal" and flow.scalar(node.input[1 - slot]) in (0, 1):
            return True
        if not is_float and (op in ("CumSum", "ReduceSum") or slot in MASK_SLOTS.get(op, ())):
            return True
    return not is_float and "mask" in value.name.lower()


def _hides_where_true(name: str, flow: Flow) -> bool:
    return any(
        node.op_type == "Where" and slot == 0 and (flow.scalar(node.input[1]) or 0) < HIDING_SCORE
        for node, slot in flow.reach(name)
    )


def _cache_axis(value: Input, flow: Flow) -> int | None:
    """The axis along which the graph appends to the value."""
    dims = value.dims or []
    if len(dims) < 3:
        return None
    for node, slot in flow.reach(value.name, CONVERSIONS):
        if slot in CACHE_SLOTS.get(node.op_type, ()):
            return len(dims) - 2
        if node.op_type == "Concat" and slot < len(node.input) - 1:
            axis: int = attribute(node, "axis", 0) % len(dims)
            if axis > 0 and (isinstance(dims[axis], str) or axis == len(dims) - 2):
                return axis
    return None


def _is_convolved(name: str, flow: Flow) -> bool:
    uses = flow.reach(name, MOVES | ARITHMETIC | {"DynamicQuantizeLinear"})
    return any(node.op_type in CONVOLUTIONS and slot == 0 for node, slot in uses)


def _is_divisor(name: str, flow: Flow) -> bool:
    uses = flow.reach(name)
    return any((node.op_type, slot) in (("Div", 1), ("Reciprocal", 0)) for node, slot in uses)


def _is_added_to_scores(name: str, flow: Flow) -> bool:
    sums = [node.output[0] for node, _ in flow.reach(name) if node.op_type == "Add"]
    return any(
        node.op_type == "Softmax" for each in sums for node, _ in flow.reach(each, MOVES | {"Add"})
    )


def dims_fixed_by_weights(value: Input, flow: Flow) -> dict[int, int]:
    """Sizes by axis that a weight dictates, since exporters often declare them dynamic."""
    fixed = {}
    rank = len(value.dims or [])
    for node, slot in flow.reach(value.name, CONVERSIONS):
        weight = flow.dims(node, 1) if slot == 0 else []
        if node.op_type in CONVOLUTIONS and len(weight) == rank > 2:
            fixed[1] = weight[1] * attribute(node, "group", 1)
        elif node.op_type in ("MatMul", "Gemm") and len(weight) == 2:
            fixed[rank - 1] = weight[attribute(node, "transB", 0)]
        elif node.op_type == "LayerNormalization" and weight:
            fixed[rank - 1] = weight[-1]
    return fixed
