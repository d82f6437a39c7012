"""Print a graph so that only its structure shows.

Inner names, node order, attributes left at their default and the way a constant is stored all
drop out. Nodes and constants that nothing uses still show.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, helper, numpy_helper

NORM_DEFAULTS = {"axis": -1, "epsilon": float(np.float32(1e-5)), "stash_type": 1}
DEFAULTS: dict[str, dict[str, Any]] = {
    "Gelu": {"approximate": b"none"},
    "LayerNormalization": NORM_DEFAULTS,
    "RMSNormalization": NORM_DEFAULTS,
    "RotaryEmbedding": {"interleaved": 0},
    "SimplifiedLayerNormalization": NORM_DEFAULTS,
}


def canonical(graph: onnx.GraphProto) -> list[str]:
    return _Scope(graph, None, count()).print()


class _Scope:
    """Prints a node when its value is first asked for, starting from the outputs."""

    def __init__(self, graph: onnx.GraphProto, outer: "_Scope | None", ids: Iterator[int]) -> None:
        self.graph = graph
        self.outer = outer
        self.ids = ids
        self.lines: list[str] = []
        self.constants = _constants(graph)
        self.producers = {name: node for node in graph.node for name in node.output if name}
        self.labels = {v.name: f"%{next(ids)}" if outer else v.name for v in graph.input}

    def print(self) -> list[str]:
        inputs = [self._input(value.name) for value in self.graph.input]
        outputs = [self.label(value.name) for value in self.graph.output]
        for name in sorted(self.producers, key=lambda name: self.producers[name].op_type):
            if name not in self.constants:
                self.label(name)
        unused = sorted(text for name, text in self.constants.items() if name not in self.labels)
        return [
            f"take {', '.join(inputs)}",
            *self.lines,
            *(f"unused {text}" for text in unused),
            f"give {', '.join(outputs)}",
        ]

    def label(self, name: str) -> str:
        if not name:
            return "_"
        if name in self.labels:
            return self.labels[name]
        if name in self.constants:
            self.labels[name] = self.constants[name]
        elif name in self.producers:
            self._print_node(self.producers[name])
        else:
            assert self.outer, f"{name} is not defined"
            return self.outer.label(name)
        return self.labels[name]

    def _input(self, name: str) -> str:
        default = f" = {self.constants[name]}" if name in self.constants else ""
        return self.labels[name] + default

    def _print_node(self, node: onnx.NodeProto) -> None:
        inputs = ", ".join(self.label(name) for name in node.input)
        settings, bodies = [], []
        for attribute in sorted(node.attribute, key=lambda attribute: attribute.name):
            value = helper.get_attribute_value(attribute)
            if attribute.type == AttributeProto.GRAPH:
                body = _Scope(value, self, self.ids).print()
                bodies += [f"  {attribute.name}: {line}" for line in body]
            elif value != DEFAULTS.get(node.op_type, {}).get(attribute.name):
                text = _tensor(value) if attribute.type == AttributeProto.TENSOR else repr(value)
                settings.append(f"{attribute.name}={text}")
        self.labels |= {name: f"%{next(self.ids)}" for name in node.output if name}
        outputs = ", ".join(self.label(name) for name in node.output)
        op = f"{node.domain}.{node.op_type}".removeprefix(".")
        self.lines += [f"{outputs} = {op}<{', '.join(settings)}>({inputs})", *bodies]


def _constants(graph: onnx.GraphProto) -> dict[str, str]:
    found = {tensor.name: _tensor(tensor) for tensor in graph.initializer}
    for sparse in graph.sparse_initializer:
        found[sparse.values.name] = f"{_tensor(sparse.values)} at {_tensor(sparse.indices)}"
    for node in graph.node:
        if (node.domain, node.op_type) == ("", "Constant"):
            value = helper.get_attribute_value(node.attribute[0])
            if not isinstance(value, onnx.TensorProto):
                dtype = np.float32 if "float" in node.attribute[0].name else np.int64
                value = numpy_helper.from_array(np.array(value, dtype))
            found[node.output[0]] = _tensor(value)
    return found


def _tensor(tensor: onnx.TensorProto) -> str:
    array = numpy_helper.to_array(tensor)
    return f"{array.dtype}{list(array.shape)}{{{' '.join(map(str, array.flat))}}}"
