"""int8_static, and whether the runtime then really computes in integers."""

from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.quantize.judge import count, quantize, save_samples
from tests.quantize.nets import WIDTH, Net, encoder


def convolve(net, x, inputs, outputs, size=3, group=1, filters=None):
    dims = (outputs, inputs // group, size, size)
    weight = net.numbers.normal(0, np.prod(dims[1:]) ** -0.5, dims)
    weight *= np.reshape(1 if filters is None else filters, (-1, 1, 1, 1))
    pads = [size // 2] * 4
    return net.op("Conv", x, net.stored(weight), net.noise(outputs), pads=pads, group=group)


def image(net):
    return net.given("x", "B", 3, 12, 12)


def residual_net():
    net = Net()
    x = net.op("Relu", convolve(net, image(net), 3, 16))
    x = net.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    inner = convolve(net, x, 16, 16, group=16)
    inner = net.op("Clip", inner, net.like(x, 0), net.like(x, 6))
    x = net.op("Relu", net.op("Add", x, convolve(net, inner, 16, 16, size=1)))
    x = net.op("Concat", x, convolve(net, x, 16, WIDTH - 16), axis=1)
    x = net.op("Flatten", net.op("GlobalAveragePool", x))
    return net.finish(net.op("Gemm", x, net.matrix(40, WIDTH), net.noise(40), transB=1), 2)


def calibrated(program, tmp_path, net, **options):
    feeds = [net.feed(seed, B=6) for seed in range(3)]
    samples = save_samples(tmp_path, feeds)
    return quantize(program, net, "int8_static", feeds[:1], samples=samples, **options)


def as_the_runtime_runs(result, tmp_path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "loaded.onnx")
    onnxruntime.InferenceSession(result.data, options, ["CPUExecutionProvider"])
    return Counter(node.op_type for node in onnx.load(tmp_path / "loaded.onnx").graph.node)


@pytest.mark.parametrize("target", ["cpu", "onnx"])
def test_a_residual_net_stays_in_bytes_from_first_to_last(program, tmp_path, target):
    result = calibrated(program, tmp_path, residual_net(), target=target)
    assert result.fused["int8_static"] == 5
    ops = as_the_runtime_runs(result, tmp_path)
    assert (ops["QLinearConv"], ops["QLinearAdd"], ops["MatMulIntegerToFloat"]) == (4, 1, 1)
    assert ops.keys().isdisjoint({"Conv", "FusedConv", "Relu", "Clip", "Concat", "Gemm", "MatMul"})


def test_an_encoders_products_are_fused(program, tmp_path):
    result = calibrated(program, tmp_path, encoder())
    assert as_the_runtime_runs(result, tmp_path)["MatMulIntegerToFloat"] == 6


def test_a_bias_does_not_lead_a_matrix_back_to_float(program, tmp_path):
    net = Net()
    net.finish(net.linear(net.given("x", "B", WIDTH), bias=True), 2)
    result = calibrated(program, tmp_path, net, passes="int8_static")
    assert as_the_runtime_runs(result, tmp_path)["MatMulIntegerToFloat"] == 1


def test_a_filter_that_is_switched_off_keeps_its_bias(program, tmp_path):
    net = Net()
    net.finish(convolve(net, image(net), 3, 4, filters=[0, 1e-30, 1e-9, 0.1]), 4)
    assert calibrated(program, tmp_path, net).fused["int8_static"] == 1


def test_what_follows_the_last_convolution_stays_in_float(program, tmp_path):
    net = Net()
    boxes = convolve(net, image(net), 3, 4, filters=300)
    scores = net.op("Sigmoid", convolve(net, "x", 3, 4))
    net.finish(net.slice(net.op("Concat", boxes, scores, axis=1), 1, 4, 8), 4)
    assert count(calibrated(program, tmp_path, net), "QuantizeLinear") == 3


def test_a_result_with_a_reader_beside_its_relu_keeps_its_negative_half(program, tmp_path):
    net = Net()
    x = convolve(net, image(net), 3, 8)
    net.finish(convolve(net, net.op("Relu", x), 8, 8), 4).finish(net.op("Neg", x), 4)
    assert count(calibrated(program, tmp_path, net), "Relu") == 1


def test_convolutions_are_static_beside_dynamic_products(program, tmp_path):
    net = Net()
    x = net.reshape(convolve(net, image(net), 3, 8), 0, 8, 144)
    net.finish(net.linear(x, 144, WIDTH))
    result = calibrated(program, tmp_path, net, passes="int8,int8_static")
    assert result.fused == {"int8": 1, "int8_static": 1}


def test_a_bias_whose_sum_nothing_reads(program, tmp_path):
    net = Net()
    net.linear(net.rows(), bias=True)
    result = calibrated(program, tmp_path, net.finish(net.linear("x")), passes="int8_static")
    assert result.fused == {"int8_static": 2}
