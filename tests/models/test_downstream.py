"""ONNX Runtime's quantizers, with their defaults, on what target `cpu` makes of real exports."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from onnxruntime.quantization import quantize_dynamic, quantize_static

from tests.models.catalogue import EXPORTS, Export
from tests.models.test_exports import without_padding
from tests.support.feeds import Feed, make_feeds
from tests.support.models import copy_of, parse
from tests.support.program import Program
from tests.support.runtime import Outputs, run

Quantizer = Callable[[onnx.ModelProto, list[Feed], Path], onnx.ModelProto]

# Two roundings of equal worth differ by this much on so few samples.
NOISE = 1.2
# A model whose outputs have moved by this share of their norm is lost, by however much more.
RUINED = 0.5

# Calibration meets the fills of masks.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


class Samples:
    def __init__(self, feeds: list[Feed]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self._feeds, None)


def dynamic(model: onnx.ModelProto, _: list[Feed], path: Path) -> onnx.ModelProto:
    quantize_dynamic(copy_of(model), path)
    return onnx.load(path)


def static(model: onnx.ModelProto, feeds: list[Feed], path: Path) -> onnx.ModelProto:
    quantize_static(copy_of(model), path, Samples(feeds))
    return onnx.load(path)


def quantized_elements(model: onnx.ModelProto) -> int:
    """Of matrices, tables and kernels. A vector stays one under any number of 1s."""
    return sum(
        math.prod(tensor.dims)
        for tensor in model.graph.initializer
        if tensor.data_type in (TensorProto.INT8, TensorProto.UINT8)
        if sum(dim > 1 for dim in tensor.dims) > 1
    )


def drift(export: Export, feeds: list[Feed], wanted: Outputs, found: Outputs) -> float:
    """Of the first output, over all feeds, padded batches among them."""

    def joined(outputs: Outputs) -> np.ndarray:
        firsts = [each[0] for each in outputs]
        if export.padding_is_free:
            masks = [feed["attention_mask"] for feed in feeds]
            firsts = list(map(without_padding, firsts, masks))
        return np.concatenate([first.ravel() for first in firsts])

    want = joined(wanted)
    return float(np.linalg.norm(joined(found) - want) / np.linalg.norm(want))


def quantize_both(
    program: Program, path: Path, export: Export, quantize: Quantizer
) -> tuple[onnx.ModelProto, onnx.ModelProto]:
    try:
        before = quantize(export.model(), export.feeds(), path)
    except ValueError as error:
        pytest.skip(f"the quantizer refuses the original: {error}")
    return before, quantize(program.optimize(export.path).model, export.feeds(), path)


def packed_elements(model: onnx.ModelProto) -> int:
    names = {node.input[1] for node in model.graph.node if node.op_type == "Attention"}
    return sum(math.prod(each.dims) for each in model.graph.initializer if each.name in names)


@pytest.mark.parametrize("quantize", [dynamic, static])
@pytest.mark.parametrize("export", EXPORTS, ids=str)
def test_as_many_weights_are_quantized(
    program: Program, tmp_path: Path, export: Export, quantize: Quantizer
) -> None:
    before, after = quantize_both(program, tmp_path / "int8.onnx", export, quantize)
    missing = quantized_elements(before) - quantized_elements(after)
    assert quantized_elements(before) > 0
    if quantize is static and 0 < missing <= packed_elements(after):
        pytest.xfail("quantize_static leaves the weights of ms.Attention in float")
    assert missing <= 0


@pytest.mark.parametrize("quantize", [dynamic, static])
@pytest.mark.parametrize("export", EXPORTS, ids=str)
def test_quantizing_does_no_more_harm(
    program: Program, tmp_path: Path, export: Export, quantize: Quantizer
) -> None:
    before, after = quantize_both(program, tmp_path / "int8.onnx", export, quantize)
    feeds = export.feeds()
    wanted = run(export.model(), feeds)
    try:
        harm = drift(export, feeds, wanted, run(before, feeds, rewrites=True))
    except InvalidArgument:
        pytest.skip("the quantizer rounds the original's indices out of their table")
    found = drift(export, feeds, wanted, run(after, feeds, rewrites=True))
    assert found <= NOISE * harm or (harm > RUINED and math.isfinite(found))


@pytest.mark.parametrize("quantize", [dynamic, static])
@pytest.mark.parametrize("weight", ["w", "turned"])
def test_a_gemm_is_quantized_as_its_mat_mul_is(
    program: Program, tmp_path: Path, weight: str, quantize: Quantizer
) -> None:
    """It follows an operator that ONNX's inference does not know."""
    model = parse(f"""<ir_version: 8, opset_import: ["" : 17]>
    g (float[N,2] x) => (float[N,2] y) <float[2,2] w = {{1, -2, -3, 4}}, float[2] b = {{5, 6}}> {{
      s = Sigmoid(x)
      h = Mul(x, s)
      turned = Transpose(w)
      p = MatMul(h, {weight})
      a = Add(p, b)
      y = Neg(a)
    }}""")
    feeds = make_feeds(model)
    result = program.optimize(model)
    assert {"gemm", "quick_gelu"} <= set(result.fused)
    after = quantize(result.model, feeds, tmp_path / "int8.onnx")
    assert quantized_elements(after) == 4
    for [want], [got] in zip(run(model, feeds), run(after, feeds), strict=True):
        np.testing.assert_allclose(got, want, rtol=0, atol=0.02 * np.abs(want).max())


def test_a_rotary_embedding_spells_out_what_openvino_needs(program: Program) -> None:
    nodes = [node for export in EXPORTS for node in program.optimize(export.path).model.graph.node]
    rotaries = [node for node in nodes if node.op_type == "RotaryEmbedding"]
    assert rotaries
    assert all("interleaved" in {each.name for each in node.attribute} for node in rotaries)
