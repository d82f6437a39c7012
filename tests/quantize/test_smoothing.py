"""Loud channels are turned down, for free where a constant ahead can take that on."""

import numpy as np
import pytest

from tests.quantize.judge import constants, count, drift, each_pass, quantize, save_samples
from tests.quantize.nets import INNER, WIDTH, Net

LOUD = 40


def deaf_product(net, x, inputs=WIDTH):
    """The loud channels matter no more than the others, as in a trained model."""
    weight = net.numbers.normal(0, 0.1, (inputs, WIDTH))
    weight[[3, 50]] /= LOUD
    return net.op("MatMul", x, net.stored(weight))


def loudness(width):
    return np.where(np.isin(np.arange(width), [3, 50]), LOUD, 1)


def layer_norm(net):
    return net.norm(net.rows(), LOUD)


def rms_norm(net):
    x = net.rows()
    size = net.op("Add", net.reduce("ReduceMean", net.op("Mul", x, x)), net.like(x, 1e-6))
    return net.op("Mul", net.op("Div", x, net.op("Sqrt", size)), net.stored(loudness(WIDTH)))


def gain_and_shift(net):
    return net.op("Add", net.noise(WIDTH), net.op("Mul", net.stored(loudness(WIDTH)), net.rows()))


def moved_rows(net):
    return net.transpose(net.slice(layer_norm(net), 1, 1, 5), 1, 0, 2)


def multiplications(result):
    return count(result, "Mul")


@pytest.mark.parametrize("source", [layer_norm, rms_norm, gain_and_shift, moved_rows])
def test_a_norm_tells_the_sizes_and_takes_on_the_smoothing(program, source):
    net = Net()
    x = source(net)
    net.finish(net.op("Add", deaf_product(net, x), deaf_product(net, x)))
    assert multiplications(quantize(program, net, "int8")) == multiplications(
        program.optimize(net.model())
    )


def test_without_that_knowledge_the_same_numbers_drift_far_more(program):
    net = Net()
    net.finish(deaf_product(net, net.rows()))
    feeds = [{"x": np.float32(net.feed()["x"] * loudness(WIDTH))}]
    assert drift(net.model(), program.optimize(net.model(), passes="int8"), feeds) > 0.06


@each_pass
@pytest.mark.parametrize("reader", ["output", "residual", "small product", "reversed"])
def test_a_norm_with_another_reader_keeps_its_constants(program, name, reader):
    net = Net()
    x = layer_norm(net)
    net.finish(deaf_product(net, x))
    if reader == "output":
        net.finish(x)
    elif reader == "residual":
        net.finish(net.op("Add", x, "x"))
    elif reader == "small product":
        net.finish(net.linear(x, WIDTH, 2))
    else:
        net.finish(net.linear(net.slice(x, 2, -1, -(2**62), -1)))
    assert multiplications(quantize(program, net, name)) == 1


def test_a_product_that_is_declined_late_keeps_its_input(program):
    net = Net()
    x = layer_norm(net)
    broken = net.numbers.normal(size=(WIDTH, WIDTH))
    broken[0, 0] = np.inf
    net.finish(deaf_product(net, x))
    net.finish(net.slice(net.op("MatMul", x, net.stored(broken)), 2, 1, WIDTH))
    assert quantize(program, net, "int8").fused["int8"] == 1


@each_pass
@pytest.mark.parametrize("joint", ["gate", "relu", "gemm"])
def test_samples_smooth_through_an_earlier_product(program, tmp_path, name, joint):
    net = Net()
    x = net.given("x", "S", WIDTH)
    weight = net.stored(net.numbers.normal(0, 0.1, (WIDTH, INNER)) * loudness(INNER))
    if joint == "gemm":
        inner = net.op("Gemm", x, weight, net.noise(INNER), beta=2.0)
    else:
        inner = net.op("Add", net.op("MatMul", x, weight), net.noise(INNER))
    if joint == "gate":
        inner = net.op("Mul", net.op("Sigmoid", net.linear(x, WIDTH, INNER)), inner)
    net.finish(deaf_product(net, net.op("Relu", inner) if joint == "relu" else inner, INNER), 2)
    samples = save_samples(tmp_path, [net.feed(seed, S=200) for seed in (1, 2)])
    result = quantize(program, net, name, samples=samples)
    vectors = {name for name, each in constants(result.model).items() if each.shape == (INNER,)}
    factors = [node.input for node in result.model.graph.node if node.op_type == "Mul"]
    assert not any(each[1] in vectors for each in factors)
