"""Stands in for an export that no runtime loads.

TensorFlow's exact GELU uses Erfc, which tf2onnx writes although ONNX has no such operator.
"""

import onnx
from onnx import helper

from tests.support.models import copy_of


def through_erf(node: onnx.NodeProto) -> list[onnx.NodeProto]:
    if node.op_type != "Erfc":
        return [node]
    one, erf = (f"{node.output[0]}/{part}" for part in ("one", "erf"))
    return [
        helper.make_node("Constant", [], [one], value_float=1.0),
        helper.make_node("Erf", node.input, [erf]),
        helper.make_node("Sub", [one, erf], node.output),
    ]


def loadable(model: onnx.ModelProto) -> onnx.ModelProto:
    """With 1 - Erf for each Erfc, and otherwise the same."""
    twin = copy_of(model)
    del twin.graph.node[:]
    twin.graph.node.extend(new for node in model.graph.node for new in through_erf(node))
    return twin
