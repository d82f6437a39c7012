"""Optimizes one model and judges the result."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from tests.support.program import Program
from tests.support.promises import check_rest_is_kept
from tests.support.runtime import run

from .feeds import Feed
from .folder import Folder, Row, accepted, every_node, first_cause, softmax_count
from .unrounded import rounds_activations, unrounded

# Relative to an output's largest value.
FLOAT_TOLERANCE, HALF_TOLERANCE = 1e-4, 1e-2
# Room for small new constants, and less than one projection of a small model.
SPARE_BYTES = 4096


@dataclass
class Verdict:
    file: str
    blocks: int
    fused: int = 0
    error: float = 0
    error_with_rounding: float | None = None
    faults: list[str] = field(default_factory=list)
    declines: list[str] = field(default_factory=list)

    @property
    def holds(self) -> bool:
        return self.fused == self.blocks and not self.faults


def stored_tensors(model: onnx.ModelProto) -> list[onnx.TensorProto]:
    tensors = list(model.graph.initializer)
    for node in every_node(model):
        for attribute in node.attribute:
            tensors += attribute.g.initializer
            if attribute.HasField("t"):
                tensors.append(attribute.t)
    return tensors


def weight_bytes(model: onnx.ModelProto) -> int:
    """In a small file, the nodes that went would hide a copied weight.

    Vectors and int64 tensors are left out: they hold the shapes and indices that folding makes.
    """
    return sum(
        int(np.prod(tensor.dims)) * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
        for tensor in stored_tensors(model)
        if len(tensor.dims) > 1 and tensor.data_type != onnx.TensorProto.INT64
    )


def growth(before: onnx.ModelProto, after: onnx.ModelProto) -> list[str]:
    grown = {
        "the file": after.ByteSize() - before.ByteSize(),
        "the weights": weight_bytes(after) - weight_bytes(before),
    }
    return [f"{what} grew by {size} bytes" for what, size in grown.items() if size > SPARE_BYTES]


def without_padding(output: NDArray[Any], mask: NDArray[Any]) -> NDArray[Any]:
    """Of [batch, sequence, ...], or of a cache of [batch, heads, total, size]."""
    if output.ndim == 4:
        output = output.transpose(0, 2, 1, 3)
    kept: NDArray[Any] = output[mask[:, -output.shape[1] :] == 1]
    return kept


def relative_error(want: NDArray[Any], got: NDArray[Any], feed: Feed, row: Row) -> float:
    if want.shape != got.shape:
        raise ValueError(f"an output of shape {want.shape} became {got.shape}")
    if not np.isfinite(got).all():
        raise ValueError("an output is not finite")
    if row["padding_is_free"]:
        want, got = (without_padding(each, feed["attention_mask"]) for each in (want, got))
    if not np.isfinite(want).all():
        raise ValueError("an output of the original is not finite")
    if np.array_equal(want, got):
        return 0
    return float(np.abs(want.astype(float) - got).max() / np.abs(want).max())


def largest_error(
    before: onnx.ModelProto, after: onnx.ModelProto, feeds: list[Feed], row: Row
) -> float:
    return max(
        relative_error(want, got, feed, row)
        for feed, wants, gots in zip(feeds, run(before, feeds), run(after, feeds), strict=True)
        for want, got in zip(wants, gots, strict=True)
    )


def tolerance(model: onnx.ModelProto) -> float:
    is_half = any(each.data_type == onnx.TensorProto.FLOAT16 for each in model.graph.initializer)
    return HALF_TOLERANCE if is_half else FLOAT_TOLERANCE


def examine(folder: Folder, row: Row, verdict: Verdict) -> None:
    path = folder.path / row["file"]
    with tempfile.TemporaryDirectory() as scratch:
        result = Program(Path(scratch)).optimize(path)
    before, after = onnx.load(path), result.model
    verdict.fused = verdict.blocks - softmax_count(after)
    verdict.declines = [
        f"{each['node']}: {each['code']}: {each['message']}"
        for each in result.report["declined"]
        if each["pass"] == "attention"
    ]
    verdict.faults += growth(before, after)
    check_rest_is_kept(before, after)
    feeds = accepted(before, folder.feeds(row))
    verdict.error = largest_error(before, after, feeds, row)
    if rounds_activations(before):
        verdict.error_with_rounding = verdict.error
        verdict.error = largest_error(unrounded(before), unrounded(after), feeds, row)
    if verdict.error > tolerance(before):
        verdict.faults.append(f"outputs are off by {verdict.error:.1e}")


def judge(folder: Folder, row: Row) -> Verdict:
    verdict = Verdict(row["file"], row["attention"])
    try:
        examine(folder, row, verdict)
    except Exception as error:  # The runtime's errors have no narrower common base.
        verdict.faults.append(first_cause(error))
    return verdict
