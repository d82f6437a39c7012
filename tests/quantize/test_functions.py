"""Products inside local functions."""

import pytest
from onnx import helper

from tests.quantize.judge import drift, quantize, reasons, save_samples
from tests.quantize.nets import WIDTH, Net


def calling():
    """The activation in the function fuses once that is inlined."""
    net = Net()
    body = [
        helper.make_node("MatMul", ["a", "w"], ["b"]),
        helper.make_node("Sigmoid", ["b"], ["c"]),
        helper.make_node("Mul", ["b", "c"], ["d"]),
    ]
    opsets = [helper.make_opsetid("", net.opset)]
    net.functions.append(helper.make_function("local", "Layer", ["a", "w"], ["d"], body, opsets))
    return net.finish(net.linear(net.op("local.Layer", net.rows(), net.matrix(WIDTH, WIDTH))))


@pytest.mark.parametrize("name", ["int8", "int8_static", "float16"])
def test_samples_reach_into_a_function(program, tmp_path, name):
    net = calling()
    feeds = [net.feed()]
    samples = save_samples(tmp_path, feeds)
    result = program.optimize(net.model(), passes=f"default,{name}", samples=samples)
    assert result.fused["inline_functions"] == 1
    assert result.fused[name] >= 2
    assert drift(net.model(), result, feeds) < 0.05


def test_a_call_that_is_not_inlined_has_a_reason(program):
    result = quantize(program, calling(), "int8", passes="int8")
    assert reasons(result, "int8") == ["the weights inside this Layer have no quantized form"]
