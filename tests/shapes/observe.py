"""Run a model in ONNX Runtime and see every value in it, those of subgraphs included."""

from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper

from tests.support.feeds import Feed
from tests.support.models import copy_of, graphs

NUMPY_TYPES = set(range(TensorProto.FLOAT, TensorProto.UINT64 + 1)) - {TensorProto.STRING}
TRACE = "trace/all"


@dataclass
class Seen:
    shape: list[int]
    dtype: int = 0
    elements: NDArray[Any] | None = None


@dataclass
class Run:
    outer: dict[str, Seen]
    inner: list[dict[str, Seen]]  # Shapes in subgraphs, with a new entry for each iteration.


class Observer:
    """Of the values in subgraphs, it sees the shapes of those that `traced` names."""

    def __init__(self, model: onnx.ModelProto, traced: set[str]) -> None:
        model = copy_of(model)
        graph = model.graph
        self._names = [name for node in graph.node for name in node.output if name]
        self._tracer = _Tracer(traced)
        if self._tracer.trace_subgraphs(graph):
            self._names.append(TRACE)
        # Recorded shapes would make the runtime plan for sizes that no longer hold.
        for each in graphs(graph):
            del each.value_info[:]
        del graph.output[:]
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in self._names)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
        )

    def run(self, feed: Feed) -> Run:
        inputs = {name: onnxruntime.OrtValue.ortvalue_from_numpy(x) for name, x in feed.items()}
        outputs = self._session.run_with_ort_values(self._names, inputs)
        values = inputs | dict(zip(self._names, outputs, strict=True))
        outer = {name: _see(v) for name, v in values.items() if v.has_value() and v.is_tensor()}
        trace = values[TRACE].numpy().tolist() if TRACE in values else []
        return Run(outer, self._tracer.decode(trace))


def _see(value: Any) -> Seen:
    dtype = value.element_type()
    return Seen(value.shape(), dtype, value.numpy().copy() if dtype in NUMPY_TYPES else None)


class _Tracer:
    """Gives each subgraph one more output, which lists (number, rank, dims...) for its values."""

    def __init__(self, traced: set[str]) -> None:
        self._traced = traced
        self._names: list[str] = []
        self._serial = count()

    def trace_subgraphs(self, graph: onnx.GraphProto) -> bool:
        parts = self._inner_parts(graph)
        if parts:
            graph.node.append(helper.make_node("Concat", parts, [TRACE], axis=0))
        return bool(parts)

    def decode(self, trace: list[int]) -> list[dict[str, Seen]]:
        iterations: list[dict[str, Seen]] = [{}]
        while trace:
            name, rank = self._names[trace[0]], trace[1]
            if name in iterations[-1]:
                iterations.append({})
            iterations[-1][name], trace = Seen(trace[2 : 2 + rank]), trace[2 + rank :]
        return iterations

    def _inner_parts(self, graph: onnx.GraphProto) -> list[str]:
        parts = []
        for node in [node for node in graph.node if node.op_type in ("If", "Loop", "Scan")]:
            for attribute in node.attribute:
                if attribute.HasField("g"):
                    self._trace_body(attribute.g)
                elif attribute.name in ("scan_output_axes", "scan_output_directions"):
                    attribute.ints.append(0)
            node.output.append(f"trace/{next(self._serial)}")
            parts.append(self._add(graph, "Reshape", [node.output[-1], self._list(graph, [-1])]))
        return parts

    def _trace_body(self, body: onnx.GraphProto) -> None:
        names = [value.name for value in body.input]
        names += [name for node in body.node for name in node.output]
        inner = self._inner_parts(body)
        parts = [self._list(body, [])]
        for name in filter(self._traced.__contains__, names):
            shape = self._add(body, "Shape", [name])
            parts += [
                self._list(body, [len(self._names)]),
                self._add(body, "Shape", [shape]),
                shape,
            ]
            self._names.append(name)
        trace = self._add(body, "Concat", parts + inner, axis=0)
        body.output.append(helper.make_tensor_value_info(trace, TensorProto.INT64, [None]))

    def _list(self, graph: onnx.GraphProto, numbers: list[int]) -> str:
        tensor = onnx.numpy_helper.from_array(np.array(numbers, np.int64))
        return self._add(graph, "Constant", [], value=tensor)

    def _add(self, graph: onnx.GraphProto, op: str, inputs: list[str], **attributes: Any) -> str:
        name = f"trace/{next(self._serial)}"
        graph.node.append(helper.make_node(op, inputs, [name], **attributes))
        return name
