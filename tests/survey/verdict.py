"""Optimizes one model and judges the result."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from tests.support.models import copy_of
from tests.support.program import Program
from tests.support.promises import check_rest_is_kept
from tests.support.runtime import Outputs, run

from .catalogue import OPTIONS
from .census import Census, spelled_out
from .feeds import Feed
from .folder import Folder, Row, accepted, every_node, first_cause
from .twin import loadable
from .unrounded import rounds_activations, unrounded

# Relative to an output's largest value.
FLOAT_TOLERANCE, HALF_TOLERANCE = 1e-4, 1e-2
# Room for small new constants, and less than one projection of a small model.
SPARE_BYTES = 4096
# The passes whose declines can explain what is left have one of these in their name.
FUSIONS = ("attention", "gelu", "norm")


@dataclass
class Verdict:
    file: str
    present: Census
    left: Census
    error: float = 0
    error_with_rounding: float | None = None
    faults: list[str] = field(default_factory=list)
    declines: list[str] = field(default_factory=list)

    @property
    def holds(self) -> bool:
        return not any(self.left) and not self.faults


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
    """With the runtime's rewrites off, then on, which may move both models alike."""

    def distance(wanted: Outputs, found: Outputs) -> float:
        return max(
            relative_error(want, got, feed, row)
            for feed, wants, gots in zip(feeds, wanted, found, strict=True)
            for want, got in zip(wants, gots, strict=True)
        )

    inputs = accepted(before, feeds)
    plain, rewritten = run(before, inputs), run(after, inputs, rewrites=True)
    error = distance(plain, rewritten)
    if error > tolerance(before):
        error = min(error, distance(run(before, inputs, rewrites=True), rewritten))
    return max(error, distance(plain, run(after, inputs)))


def tolerance(model: onnx.ModelProto) -> float:
    is_half = any(each.data_type == onnx.TensorProto.FLOAT16 for each in model.graph.initializer)
    return HALF_TOLERANCE if is_half else FLOAT_TOLERANCE


def at_opset(model: onnx.ModelProto, opset: int) -> onnx.ModelProto:
    """With the header that the option `opset` must leave."""
    raised = copy_of(model)
    standard = next(entry for entry in raised.opset_import if entry.domain == "")
    standard.domain, standard.version = "", opset
    return raised


def examine(folder: Folder, row: Row, verdict: Verdict) -> None:
    path, options = folder.path / row["file"], OPTIONS.get(row["file"], {})
    with tempfile.TemporaryDirectory() as scratch:
        result = Program(Path(scratch)).optimize(path, **options)
    before, after = onnx.load(path), result.model
    verdict.left = spelled_out(after)
    verdict.declines = [
        f"{each['pass']}: {each['node']}: {each['code']}: {each['message']}"
        for each in result.report["declined"]
        if any(word in each["pass"] for word in FUSIONS)
    ]
    verdict.faults += growth(before, after)
    promised = at_opset(before, int(options["opset"])) if "opset" in options else before
    check_rest_is_kept(promised, after)
    if any(node.op_type == "Erfc" for node in after.graph.node):
        verdict.faults.append("an Erfc is left, so the result does not load")
        after = loadable(after)
    before, feeds = loadable(before), folder.feeds(row)
    verdict.error = largest_error(before, after, feeds, row)
    if rounds_activations(before):
        verdict.error_with_rounding = verdict.error
        verdict.error = largest_error(unrounded(before), unrounded(after), feeds, row)
    if verdict.error > tolerance(before):
        verdict.faults.append(f"outputs are off by {verdict.error:.1e}")


def nothing_fused(folder: Folder, row: Row) -> Verdict:
    present = spelled_out(onnx.load(folder.path / row["file"]))
    return Verdict(row["file"], present, left=present)


def judge(folder: Folder, row: Row) -> Verdict:
    verdict = nothing_fused(folder, row)
    try:
        examine(folder, row, verdict)
    except Exception as error:  # The runtime's errors have no narrower common base.
        verdict.faults.append(first_cause(error))
    return verdict
