"""Quantize a model, and hold the result to what every quantized one must keep."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from tests.quantize.nets import Net
from tests.support.feeds import Feed
from tests.support.models import graphs, nodes
from tests.support.program import Program, Result
from tests.support.promises import check_node_counts, check_rest_is_kept, check_valid
from tests.support.releases import INSTALLED, release
from tests.support.runtime import run

# The most drift of a few products, of which some have inputs with loud channels.
LIMITS = {"int8": 0.045, "int8_weights": 0.03, "int4_weights": 0.2, "int8_static": 0.05}
WITHOUT_SAMPLES = ["int8", "int8_weights", "int4_weights"]
each_pass = pytest.mark.parametrize("name", WITHOUT_SAMPLES)


def drift(model: onnx.ModelProto, result: Result, feeds: list[Feed]) -> float:
    """The largest relative one, with the runtime's rewrites off and on."""
    if release(result.report["runtime"]) > INSTALLED:
        pytest.skip(f"the result needs {result.report['runtime']}")
    wanted = run(model, feeds)
    drifts = [0.0]
    for rewrites in (False, True):
        for wants, gots in zip(wanted, run(result.model, feeds, rewrites), strict=True):
            for want, got in zip(wants, gots, strict=True):
                assert (got.shape, got.dtype) == (want.shape, want.dtype)
                assert np.isfinite(got).all()
                error = np.linalg.norm(got.astype(float) - want)
                drifts.append(float(error / np.linalg.norm(want.astype(float))) if error else 0)
    return max(drifts)


def constants(model: onnx.ModelProto) -> dict[str, np.ndarray]:
    tensors = (tensor for graph in graphs(model.graph) for tensor in graph.initializer)
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}


def check_no_pair_saturates(model: onnx.ModelProto) -> None:
    """Without VNNI, x86 adds 255 times each of two neighbouring weights in 16 bits."""
    known = constants(model)
    for node in nodes(model.graph):
        if node.op_type in ("Transpose", "DequantizeLinear") and node.input[0] in known:
            source = known[node.input[0]]
            known[node.output[0]] = source.T if node.op_type == "Transpose" else source
        weight = known.get(node.input[1]) if len(node.input) > 1 else None
        is_blocked = node.op_type == "MatMul" and not _reads_rounded(model, node)
        if weight is None or weight.dtype != np.int8 or weight.ndim < 2 or is_blocked:
            continue
        if node.op_type == "Conv":
            weight = np.moveaxis(weight, 1, -1).reshape(len(weight), -1).T
        pairs = weight[: len(weight) // 2 * 2].astype(int).reshape(-1, 2, weight.shape[1])
        assert np.abs(pairs.sum(axis=1)).max(initial=0) <= 128


def _reads_rounded(model: onnx.ModelProto, product: onnx.NodeProto) -> bool:
    makers = (node for node in nodes(model.graph) if product.input[0] in node.output)
    return any(node.op_type == "DequantizeLinear" for node in makers)


def quantize(
    program: Program, net: Net, name: str, feeds: list[Feed] | None = None, **options: str
) -> Result:
    """The result stays within the pass's limit, and a second run quantizes nothing."""
    model = net.model()
    options = {"passes": f"default,{name}"} | options
    result = program.optimize(model, **options)
    check_rest_is_kept(model, result.model)
    check_node_counts(model, result)
    check_valid(result.model, result.report["target"])
    check_no_pair_saturates(result.model)
    assert result.report["exact"] == (name not in result.fused)
    assert drift(model, result, feeds or [net.feed()]) <= LIMITS[name]
    if "samples" not in options:
        assert name not in program.optimize(result.data, **options).fused
    return result


def save_samples(folder: Path, feeds: list[Feed]) -> str:
    path = folder / "samples.npz"
    arrays = {f"{i}/{name}": value for i, feed in enumerate(feeds) for name, value in feed.items()}
    np.savez(path, **arrays)  # type: ignore[arg-type]
    return str(path)


def count(result: Result, op: str) -> int:
    found = result.report["ops"]["after"]
    return int(found.get(op, 0) + found.get(f"com.microsoft.{op}", 0))


def reasons(result: Result, name: str) -> list[str]:
    return [each["message"] for each in result.report["declined"] if each["pass"] == name]
