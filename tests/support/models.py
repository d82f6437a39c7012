"""Build models from ONNX's text syntax, and walk them."""

import re
from collections.abc import Iterator

import numpy as np
import onnx
from onnx import parser

# The type, dims, name and `=` of a float16 tensor, then its values.
HALF_TENSOR = re.compile(r"(\bfloat16(?:\[[\d, ]*\])?\s*\w*\s*=?\s*\{)([^{}=]*)\}")


def parse(text: str) -> onnx.ModelProto:
    """Like onnx.parser, but float16 values are written as numbers rather than as their bits."""
    return parser.parse_model(HALF_TENSOR.sub(_as_bits, text))


def _as_bits(tensor: re.Match[str]) -> str:
    values = np.array([float(value) for value in tensor[2].split(",")], np.float16)
    return tensor[1] + ", ".join(map(str, values.view(np.uint16))) + "}"


def graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """The graph and every graph inside it."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            for inner in [attribute.g] if attribute.HasField("g") else attribute.graphs:
                yield from graphs(inner)


def nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for each in graphs(graph):
        yield from each.node


def copy_of(model: onnx.ModelProto) -> onnx.ModelProto:
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    return copy
