"""The options `outputs`, `token` and `float16_io`: what results give of the original's outputs."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from onnxfuse.worker.failures import MismatchError, UnverifiableError, failing_as
from onnxfuse.worker.flow import CONVERSIONS, Flow
from onnxfuse.worker.outline import read_outline
from onnxfuse.worker.request import Setup
from onnxfuse.worker.roles import Input, Role
from onnxfuse.worker.trial import Outputs

COLUMNS = {"first": slice(0, 1), "last": slice(-1, None)}


@dataclass(frozen=True)
class Kept:
    names: set[str]
    cut: set[str]  # These keep one column.
    column: slice
    halved: set[str]  # These may come as float16.

    @staticmethod
    def of(
        setup: Setup, outputs: list[onnx.ValueInfoProto], inputs: list[Input], flow: Flow
    ) -> "Kept":
        real = [output.name for output in outputs]
        if unknown := [name for name in setup.outputs if name not in real]:
            raise UnverifiableError(
                f"The original has no output {unknown[0]}; it has {', '.join(real)}."
            )
        names = set(setup.outputs or real)
        wide = {o.name for o in outputs if o.type.tensor_type.elem_type == onnx.TensorProto.FLOAT}
        halved = wide if setup.float16_io else set()
        if not setup.token or not setup.result:
            return Kept(names, set(), slice(None), halved)
        cut = _with_one_token(setup.result) - appended_caches(inputs, flow)
        return Kept(names, cut, COLUMNS[setup.token], halved)

    def view(self, outputs: Outputs) -> Outputs:
        return {
            name: value[:, self.column] if name in self.cut and _has_rank_3(value) else value
            for name, value in outputs.items()
            if name in self.names
        }

    def widened(self, outputs: Outputs) -> Outputs:
        """A result's outputs in the original's types."""
        return {
            name: value.astype(np.float32) if name in self.halved and _is_half(value) else value
            for name, value in outputs.items()
        }


def _is_half(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == np.float16


def _has_rank_3(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == 3


def _with_one_token(result: Path) -> set[str]:
    """A result says which outputs it has cut. It must give the others whole."""
    with failing_as(MismatchError, "The result does not load"):
        outputs = read_outline(result).graph.output
    shapes = {output.name: output.type.tensor_type.shape.dim for output in outputs}
    return {name for name, dims in shapes.items() if len(dims) == 3 and dims[1].dim_value == 1}


def appended_caches(inputs: list[Input], flow: Flow) -> set[str]:
    """What the graph makes by appending to a cache."""
    return {
        name
        for value in inputs
        if value.role == Role.CACHE
        for node, _ in flow.reach(value.name, CONVERSIONS | {"Concat"})
        if node.op_type in CONVERSIONS | {"Concat"}
        for name in node.output
    }
