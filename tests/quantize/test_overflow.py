"""With samples, float16 leaves in float32 what would overflow."""

import numpy as np
import onnx
import pytest

from tests.quantize.judge import constants, drift, reasons, save_samples
from tests.quantize.nets import WIDTH, Net, encoder
from tests.support.runtime import run


def peaks_in_half(model, feed):
    """The CPU provider hides an overflow between two nodes, unless the value is an output."""
    typed = onnx.shape_inference.infer_shapes(model)
    halves = [each for each in typed.graph.value_info if each.type.tensor_type.elem_type == 10]
    typed.graph.output.extend(halves)
    return [np.abs(each).max() for each in run(typed, [feed])[0][len(model.graph.output) :]]


def test_a_residual_that_outgrows_float16_stays_wide(program, tmp_path):
    net = Net()
    x = net.linear(net.rows())
    loud = net.op("MatMul", x, net.stored(net.numbers.normal(0, 9000, (WIDTH, WIDTH))))
    net.finish(net.linear(net.norm(net.op("Add", x, loud))))
    feed = net.feed()
    blind = program.optimize(net.model(), passes="float16")
    assert not np.isfinite(peaks_in_half(blind.model, feed)).all()

    result = program.optimize(net.model(), passes="float16", samples=save_samples(tmp_path, [feed]))
    peaks = peaks_in_half(result.model, feed)
    assert len(peaks) >= 4
    assert np.isfinite(peaks).all()
    assert drift(net.model(), result, [net.feed(1)]) < 0.01
    assert len([each for each in reasons(result, "float16") if "on the samples" in each]) == 2


def test_a_model_without_overflow_is_the_same_with_samples(program, tmp_path):
    net = encoder()
    [fill] = [each for each in constants_of(net) if onnx.numpy_helper.to_array(each).min() == -1e4]
    fill.CopyFrom(onnx.numpy_helper.from_array(np.finfo(np.float32).min, fill.name))
    samples = save_samples(tmp_path, [net.feed()])
    for passes in ("float16", "default,float16"):
        blind = program.optimize(net.model(), passes=passes)
        assert program.optimize(net.model(), passes=passes, samples=samples).data == blind.data


def constants_of(net):
    nodes = [node for node in net.graph.node if node.op_type == "Constant"]
    return [*net.graph.initializer, *(node.attribute[0].t for node in nodes)]


@pytest.mark.parametrize("side", ["input", "result"])
def test_a_quantized_product_stays_wide_behind_its_smoothing_or_its_bias(program, tmp_path, side):
    net = Net()
    x = net.linear(net.given("x", "B", WIDTH))
    size = 9000 if side == "result" else 1e-3
    if side == "input":
        x = net.op("Mul", x, net.stored(np.where(np.arange(WIDTH) == 3, 6e4, 2e4)))
        x = net.op("Add", x, x)
    weight = net.stored(net.numbers.normal(0, size, (WIDTH, WIDTH)))
    net.finish(net.linear(net.norm(net.op("Gemm", x, weight, net.noise(WIDTH)))), 2)
    feeds = [net.feed(B=50)]
    options = {"passes": "int8_weights,float16", "target": "cuda"}
    result = program.optimize(net.model(), samples=save_samples(tmp_path, feeds), **options)
    products = [node for node in result.model.graph.node if node.op_type == "MatMulNBits"]
    scales = [constants(result.model)[node.input[2]].dtype.name for node in products]
    assert scales == ["float16", "float32", "float16"]
    assert drift(net.model(), result, feeds) < 0.03


def test_a_default_of_another_type_than_its_input_is_not_read_as_floats(program):
    net = Net()
    net.finish(net.op("Add", net.linear(net.rows()), net.given("shift")))
    net.graph.initializer.append(onnx.numpy_helper.from_array(np.array(True), "shift"))
    result = program.optimize(net.model(), passes="float16")
    assert "shift is stored in a form that cannot be converted" in reasons(result, "float16")
