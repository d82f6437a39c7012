"""What 4 bits gain from the search, from samples, and from 8 bits where those matter."""

import numpy as np
import pytest
from onnx import helper

from tests.quantize.judge import constants, count, drift, quantize, save_samples
from tests.quantize.nets import INNER, WIDTH, Net


def inner_product(inputs=WIDTH, transposed=False, opset=17):
    net = Net(opset)
    weight = net.numbers.normal(0, 0.1, (inputs, INNER))
    stored = net.transpose(net.stored(weight.T), 1, 0) if transposed else net.stored(weight)
    y = net.op("MatMul", net.rows(inputs), stored)
    return net.finish(net.op("Concat", y, y, axis=0)), weight


def bits_of(result):
    products = [node for node in result.model.graph.node if node.op_type == "MatMulNBits"]
    return [helper.get_node_attr_value(node, "bits") for node in products]


def test_the_search_beats_the_scale_of_the_extreme(program):
    net, weight = inner_product()
    model = quantize(program, net, "int4_weights").model
    [product] = [node for node in model.graph.node if node.op_type == "MatMulNBits"]
    codes, scales = (constants(model)[name] for name in product.input[1:])
    levels = np.stack([codes & 15, codes >> 4], axis=-1).reshape(-1, 32) - 8.0
    blocks = weight.T.reshape(-1, 32)
    plain = np.take_along_axis(blocks, np.abs(blocks).argmax(1, keepdims=True), 1) / -8
    plain_error = np.square(np.clip(np.round(blocks / plain), -8, 7) * plain - blocks).sum()
    assert np.square(levels * scales[:, None] - blocks).sum() < 0.92 * plain_error


@pytest.mark.parametrize(
    ("inputs", "transposed", "target"),
    [(WIDTH, False, "cpu"), (75, True, "cpu"), (70, False, "onnx")],
)
def test_errors_are_carried_forward_where_channels_go_together(
    program, tmp_path, inputs, transposed, target
):
    net, _ = inner_product(inputs, transposed, opset=21 if target == "onnx" else 17)
    random = np.random.default_rng(0)
    mixing = random.normal(size=(8, inputs)) * random.uniform(0.5, 4, inputs)

    def feed():
        x = random.normal(size=(2, 150, 8)) @ mixing + random.normal(0, 0.3, (2, 150, inputs))
        return {"x": np.float32(x)}

    samples, unseen = save_samples(tmp_path, [feed(), feed()]), [feed()]
    blind = quantize(program, net, "int4_weights", unseen, target=target)
    informed = quantize(program, net, "int4_weights", unseen, target=target, samples=samples)
    assert drift(net.model(), informed, unseen) < 0.5 * drift(net.model(), blind, unseen)


def with_head():
    net = Net()
    return net.finish(net.linear(net.norm(net.linear(net.rows())), bias=True))


def test_a_head_gets_eight_bits(program):
    result = quantize(program, with_head(), "int4_weights")
    assert (bits_of(result), result.report["runtime"]) == ([4, 8], "1.22")


def test_an_older_runtime_gets_the_head_in_int8(program):
    result = quantize(program, with_head(), "int4_weights", runtime="1.17")
    assert (bits_of(result), count(result, "MatMulIntegerToFloat")) == ([4], 1)
    assert (result.fused["int4_weights"], result.report["runtime"]) == (2, "1.17")
