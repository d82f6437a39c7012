"""Make up inputs for a model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper

Feed = dict[str, NDArray[Any]]
Given = Mapping[str, Any]

# Unequal, and unlike the usual fixed dims, so that swapped axes cannot pass.
SIZES = (2, 3, 5, 7)


def make_feeds(model: onnx.ModelProto, given: Sequence[Given] = ()) -> list[Feed]:
    """One feed for each of `given`, which fixes inputs and symbolic dims by name; else two.

    Feeds differ in their sizes and booleans. All but the first override the inputs that have a
    default, which catches a pass that took the default for a constant.
    """
    return [_make_feed(model, turn, fixed) for turn, fixed in enumerate(given or ({}, {}))]


def _make_feed(model: onnx.ModelProto, turn: int, fixed: Given) -> Feed:
    sizes = _symbol_sizes(model.graph, turn)
    unknown = set(fixed) - set(sizes) - {value.name for value in model.graph.input}
    assert not unknown, f"neither an input nor a dim: {unknown}"
    sizes |= {name: size for name, size in fixed.items() if name in sizes}

    defaults = {tensor.name for tensor in model.graph.initializer}
    may_override = turn > 0 and model.ir_version >= 4
    random = np.random.default_rng(turn)
    feed: Feed = {}
    for value in model.graph.input:
        tensor = value.type.tensor_type
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        if value.name in fixed:
            feed[value.name] = np.array(fixed[value.name], dtype)
        elif may_override or value.name not in defaults:
            shape = [
                dim.dim_value if dim.HasField("dim_value") else sizes[dim.dim_param]
                for dim in tensor.shape.dim
            ]
            feed[value.name] = _values(random, shape, dtype, turn)
    return feed


def _symbol_sizes(graph: onnx.GraphProto, turn: int) -> dict[str, int]:
    dims = (dim for value in graph.input for dim in value.type.tensor_type.shape.dim)
    symbols = dict.fromkeys(dim.dim_param for dim in dims if not dim.HasField("dim_value"))
    return {symbol: SIZES[(index + turn) % len(SIZES)] for index, symbol in enumerate(symbols)}


def _values(
    random: np.random.Generator, shape: list[int], dtype: np.dtype[Any], turn: int
) -> NDArray[Any]:
    if dtype.kind == "b":
        return np.full(shape, turn % 2 == 0)
    if dtype == np.int8:  # Quantized data. Other integers serve as indices and counts.
        return random.integers(-128, 128, shape).astype(dtype)
    if dtype.kind in "iu":
        return random.integers(1, 4, shape).astype(dtype)
    return random.normal(0, 1.5, shape).astype(dtype)
