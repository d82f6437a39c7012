"""Near misses made from a text case, each by one small change."""

from collections.abc import Iterator

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from tests.support.models import copy_of

Mutant = tuple[str, onnx.ModelProto]


def mutants(model: onnx.ModelProto) -> list[Mutant]:
    """Each with a label that says what was changed. Only the main graph is."""
    return [*_exposed(model), *_swapped(model), *_halved(model), *_overridable(model)]


def _exposed(model: onnx.ModelProto) -> Iterator[Mutant]:
    made = {name for node in model.graph.node for name in node.output}
    made -= {value.name for value in model.graph.output}
    for value in onnx.shape_inference.infer_shapes(model).graph.value_info:
        if value.name in made and value.type.tensor_type.HasField("shape"):
            mutant = copy_of(model)
            mutant.graph.output.append(value)
            yield f"{value.name} is an output", mutant


def _swapped(model: onnx.ModelProto) -> Iterator[Mutant]:
    for index, node in enumerate(model.graph.node):
        if node.op_type in ("Add", "Sub", "Mul"):
            mutant = copy_of(model)
            mutant.graph.node[index].input.reverse()
            yield f"the operands of {node.output[0]} are swapped", mutant


def _halved(model: onnx.ModelProto) -> Iterator[Mutant]:
    """A scale stays a power of two, and nothing overflows."""
    for index, tensor in enumerate(model.graph.initializer):
        if tensor.data_type in (TensorProto.FLOAT, TensorProto.FLOAT16):
            values = numpy_helper.to_array(tensor)
            half = numpy_helper.from_array(np.asarray(values / 2, values.dtype), tensor.name)
            mutant = copy_of(model)
            mutant.graph.initializer[index].CopyFrom(half)
            yield f"{tensor.name} is halved", mutant


def _overridable(model: onnx.ModelProto) -> Iterator[Mutant]:
    inputs = {value.name for value in model.graph.input}
    for tensor in model.graph.initializer:
        if tensor.data_type == TensorProto.FLOAT and tensor.name not in inputs:
            mutant = copy_of(model)
            mutant.graph.input.append(
                onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
            )
            yield f"{tensor.name} is only a default", mutant
