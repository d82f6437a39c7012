"""Run two models in ONNX Runtime and compare their outputs."""

import hashlib
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

from tests.support.expansion import expand
from tests.support.feeds import Feed
from tests.support.models import graphs, nodes
from tests.support.releases import INSTALLED, release

# Relative to an output's largest value. The erf and tanh forms of GELU differ by 1e-4 of that.
FLOAT_TOLERANCE = 1e-5
HALF_TOLERANCE = 4e-3
# For a result that its report calls inexact. The tanh form of GELU is at most 4.7e-4 off.
LOSSY_TOLERANCE = 5e-4

# This variable may name a file that lists each model opened, for tests.support.old_release.
OPENED_LOG = "ONNXFUSE_OPENED_LOG"

Outputs = list[list[NDArray[Any]]]


def fingerprint(model: onnx.ModelProto) -> str:
    return hashlib.sha256(model.SerializeToString()).hexdigest()


def open_session(model: onnx.ModelProto, rewrites: bool = False) -> onnxruntime.InferenceSession:
    """Without the runtime's own rewrites, only the file's graph is judged. Users have them on."""
    if path := os.environ.get(OPENED_LOG):
        with open(path, "a") as log:
            print(fingerprint(model), file=log)
    options = onnxruntime.SessionOptions()
    if not rewrites:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # Older releases free a buffer that they reuse, if no node reads its first value. The default
    # passes leave no such node, but the runtime's spelling of a float16 norm has some.
    if release("1.20") > INSTALLED and (not rewrites or _has_dead_node(model)):
        options.enable_mem_reuse = False
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    expanded = expand(model)
    # No runtime sees the stand-in for an int8 operator. This rewrite would round it once more.
    disabled = ["QDQPropagationTransformer"] if rewrites and expanded != model else []
    return onnxruntime.InferenceSession(
        expanded.SerializeToString(),
        options,
        ["CPUExecutionProvider"],
        disabled_optimizers=disabled,
    )


def _has_dead_node(model: onnx.ModelProto) -> bool:
    read = {name for node in nodes(model.graph) for name in node.input}
    read |= {value.name for graph in graphs(model.graph) for value in graph.output}
    return any(read.isdisjoint(node.output) for node in nodes(model.graph))


def run(model: onnx.ModelProto, feeds: list[Feed], rewrites: bool = False) -> Outputs:
    return run_session(open_session(model, rewrites), feeds)


def run_session(session: onnxruntime.InferenceSession, feeds: list[Feed]) -> Outputs:
    return [session.run(None, feed) for feed in feeds]


def check_same_outputs(
    before: onnx.ModelProto, after: onnx.ModelProto, feeds: list[Feed], exact: bool = True
) -> None:
    tolerance = FLOAT_TOLERANCE if exact else LOSSY_TOLERANCE
    if _computes_in_half(before) or (not exact and _computes_in_half(after)):
        tolerance = HALF_TOLERANCE

    def compare(wanted: Outputs, found: Outputs) -> None:
        for turn, (wants, gots) in enumerate(zip(wanted, found, strict=True)):
            for value, want, got in zip(before.graph.output, wants, gots, strict=True):
                _check_close(want, got, tolerance, f"output {value.name} of feed {turn}")

    compare_runs(before, after, feeds, compare)


def compare_runs(
    before: onnx.ModelProto,
    after: onnx.ModelProto,
    feeds: list[Feed],
    compare: Callable[[Outputs, Outputs], None],
) -> None:
    """With the runtime's rewrites off, then on, which may move both models alike."""
    plain = run(before, feeds)
    compare(plain, run(after, feeds))
    rewritten = run(after, feeds, rewrites=True)
    try:
        compare(plain, rewritten)
    except AssertionError:
        compare(run(before, feeds, rewrites=True), rewritten)


def _computes_in_half(model: onnx.ModelProto) -> bool:
    types = [value.type.tensor_type.elem_type for value in model.graph.input]
    for node in nodes(model.graph):
        types += [attribute.i for attribute in node.attribute if attribute.name == "to"]
    return onnx.TensorProto.FLOAT16 in types


def _check_close(want: NDArray[Any], got: NDArray[Any], tolerance: float, where: str) -> None:
    if want.dtype.kind != "f":
        np.testing.assert_array_equal(got, want, err_msg=where, strict=True)
        return
    finite = np.isfinite(want)
    assert want.size == 0 or finite.any(), f"{where} has no finite value to compare"
    allowed = tolerance * float(np.abs(want[finite]).max(initial=0))
    assert (got.shape, got.dtype) == (want.shape, want.dtype), where
    np.testing.assert_allclose(got, want, rtol=0, atol=allowed, err_msg=where)
