"""A weight with several readers is stored once."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from tests.quantize.judge import constants, count, each_pass, quantize, save_samples
from tests.quantize.nets import VOCABULARY, WIDTH, Net


def large_constants(result):
    return [each for each in constants(result.model).values() if each.nbytes >= WIDTH * WIDTH / 2]


def branches():
    net = Net()
    x, weight = net.rows(), net.matrix(WIDTH, WIDTH)
    flag = net.given("flag", dtype=np.bool_)
    first = net.branch(lambda: net.op("MatMul", net.norm(x, loud=9), weight))
    second = net.branch(lambda: net.op("MatMul", net.op("Relu", x), weight))
    net.finish(net.op("If", flag, then_branch=first, else_branch=second, dtype=net.real))
    return net, [net.feed() | {"flag": np.array(flag)} for flag in (True, False)]


@each_pass
def test_two_branches_share_a_weight(program, name):
    net, feeds = branches()
    result = quantize(program, net, name, feeds)
    assert (result.fused[name], len(large_constants(result))) == (2, 1)


@pytest.mark.parametrize("name", ["int8", "int8_static"])
def test_samples_reach_into_branches(program, tmp_path, name):
    net, feeds = branches()
    result = quantize(program, net, name, feeds, samples=save_samples(tmp_path, feeds))
    assert (result.fused[name], len(large_constants(result))) == (2, 1)


@each_pass
def test_a_loop_shares_a_weight_with_the_graph_around_it(program, name):
    net = Net()
    weight = net.matrix(WIDTH, WIDTH)
    first = net.op("MatMul", net.rows(), weight)
    net.types["state"] = np.dtype(net.real)
    body = net.branch(lambda: net.op("MatMul", "state", weight))
    flags = [helper.make_tensor_value_info(each, TensorProto.BOOL, []) for each in ("go", "on")]
    turn = helper.make_tensor_value_info("turn", TensorProto.INT64, [])
    body.input.extend([turn, flags[0], net.declare("state")])
    body.node.append(helper.make_node("Identity", ["go"], ["on"]))
    body.output.insert(0, flags[1])
    net.finish(net.op("Loop", net.ints(2), "", first, body=body, dtype=net.real))
    result = quantize(program, net, name)
    assert result.fused[name] == 2
    assert len({each.shape for each in large_constants(result)}) == len(large_constants(result))
    assert all(each.itemsize == 1 for each in large_constants(result))


@each_pass
@pytest.mark.parametrize("half", [False, True])
def test_a_tied_table_is_stored_once(program, name, half):
    net = Net(half=half)
    table, width = net.matrix(VOCABULARY, 128), 128
    x = net.op("Gather", table, net.given("input_ids", "B", "S", dtype=np.int64))
    gain = net.stored(np.where(np.arange(width) == 7, 9, 1))
    hidden = net.op("LayerNormalization", x, gain, net.noise(width))
    net.finish(net.op("MatMul", hidden, net.transpose(table, 1, 0))).finish(x)
    ids = net.feed()["input_ids"]
    feeds = [{"input_ids": ids}, {"input_ids": -1 - ids}, net.feed(S=0)]
    result = quantize(program, net, name, feeds)
    assert result.fused[name] == 2
    assert len(result.data) < 1.15 * VOCABULARY * width


def test_a_table_of_positions_stays_beside_a_far_larger_one(program):
    net = Net()
    ids = net.given("input_ids", "B", "S", dtype=np.int64)
    words, places = (net.op("Gather", net.matrix(n * VOCABULARY, WIDTH), ids) for n in (9, 1))
    result = quantize(program, net.finish(net.op("Add", words, places)), "int8")
    assert sorted((each.dtype.name, len(each)) for each in large_constants(result)) == [
        ("float32", VOCABULARY),
        ("float32", 9 * VOCABULARY),  # Its scales.
        ("int8", 9 * VOCABULARY),
    ]


def test_products_that_become_equal_feed_a_later_pass(program):
    net = Net()
    x, weight = net.given("x", "B", WIDTH), net.matrix(WIDTH, WIDTH)
    for op in ("MatMul", "Gemm"):
        shares = net.op("Softmax", net.op(op, x, weight))
        net.finish(net.linear(net.linear(shares), WIDTH, 8), 2)
    result = quantize(program, net, "int4_weights", passes="cleanup,int8_weights,int4_weights")
    assert (result.fused["int4_weights"], count(result, "MatMulNBits")) == (2, 3)
