"""Each product that stays in float has its reason."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

from tests.quantize.judge import count, each_pass, quantize, reasons, save_samples
from tests.quantize.nets import VOCABULARY, WIDTH, Net, encoder

CASES = []


def case(code, message, **options):
    def add(write):
        CASES.append(pytest.param(write, code, message, options, id=write.__name__))
        return write

    return add


def store(net, array, dtype=np.float32):
    net.graph.initializer.append(numpy_helper.from_array(np.asarray(array, dtype), "w"))
    net.types["w"] = np.dtype(dtype)
    return "w"


def product_with(net, array, dtype=np.float32):
    x = net.given("x", "B", "S", np.shape(array)[-2], dtype=dtype)
    return net.op("MatMul", x, store(net, array, dtype))


def ones_but(number, rows=WIDTH):
    array = np.ones((rows, WIDTH))
    array[-1, -1] = number
    return array


@case("no_gain", "a weight of 96 x 8 is too small to gain")
def small(net):
    return net.linear(net.rows(), WIDTH, 8)


@case("no_gain", "it has no weight")
def weightless(net):
    return net.op("MatMul", net.rows(), net.transpose("x", 0, 2, 1))


@case("no_gain", "the model has no float weight left for it")
def nothing(net):
    return net.op("Relu", net.rows())


@case("constant", "it is no plain product of an input and a constant")
def computed(net):
    return net.op("MatMul", net.rows(), net.op("Tanh", net.matrix(WIDTH, WIDTH)))


@case("constant", "w holds a NaN or an infinity")
def not_a_number(net):
    return net.slice(product_with(net, ones_but(np.nan)), 2, 0, 9)


@case("constant", "w holds a NaN or an infinity", passes="int4_weights")
def infinite(net):
    return net.slice(product_with(net, ones_but(-np.inf)), 2, 0, 9)


@case("constant", "w holds numbers as large as a mask's")
def table_of_masks(net):
    table = store(net, ones_but(-1e4, VOCABULARY))
    return net.op("Gather", table, net.given("ids", "B", "S", dtype=np.int64))


@case("constant", "w is also an input; freeze_initializers would lift that")
def replaceable(net):
    y = product_with(net, ones_but(1))
    net.graph.input.append(net.declare("w", [WIDTH, WIDTH]))
    return y


@case("type", "w is float64, need float32 or float16")
def double(net):
    return product_with(net, ones_but(1), np.float64)


@case("type", "x is float16, and its weight is float32")
def mixed_types(net):
    x = net.given("x", "B", "S", WIDTH, dtype=np.float16)
    return net.op("MatMul", x, net.matrix(WIDTH, WIDTH), dtype=np.float32)


@case("type", "w is quantized already")
def dequantized(net):
    codes = net.stored(ones_but(1), np.int8)
    net.graph.node.append(helper.make_node("DequantizeLinear", [codes, net.stored(0.5)], ["w"]))
    return net.op("MatMul", net.rows(), "w")


@case("shape", "w is not known to be one matrix for all rows of x")
def stack(net):
    return product_with(net, np.ones((3, WIDTH, WIDTH)))


@case("shape", "each output sums 65537 products, need at most 65536")
def long_sum(net):
    return product_with(net, np.ones((65537, 32)))


@case("layout", "the equation does not just sum over the last axes of x")
def other_equation(net):
    return net.op("Einsum", net.rows(), store(net, ones_but(1)), equation="bsk,kn->bns")


@case("unexpected_op", "only int8_static quantizes convolutions")
def convolution(net):
    return net.op("Conv", net.given("x", "B", 4, "S"), net.noise(4, 4, 1))


@case("unexpected_op", "the weights inside this ConvTranspose have no quantized form")
def transposed_convolution(net):
    return net.op("ConvTranspose", net.given("x", "B", 4, "S"), net.noise(4, 4, 1))


@case("kept", "quantize_keep names it", quantize_keep="Mat*")
def kept(net):
    return net.linear(net.rows())


@case(
    "target",
    "a weight in blocks of 8 bits needs runtime=1.22.0 or later",
    passes="int8_weights",
    runtime="1.20",
)
def old_runtime(net):
    return net.linear(net.rows())


@case(
    "target",
    "its operators need opset 21, and the model has 17; the option opset raises that",
    passes="int4_weights",
    target="onnx",
)
def old_opset(net):
    return net.linear(net.rows())


@case("layout", "it does not sum over the last axis of x alone", passes="int8_static")
def static_on_the_left(net):
    return net.op("MatMul", net.matrix(WIDTH, WIDTH), net.given("x", "B", WIDTH, "S"))


@case("type", "a convolution needs float32, and one bias for each output", passes="int8_static")
def half_convolution(net):
    x = net.cast(net.given("x", "B", 4, "S"), np.float16)
    return net.op("Conv", x, net.stored(np.ones((4, 4, 1)), np.float16))


@case("unseen", "the samples gave no finite range for x", passes="int8_static")
def unseen(net):
    return net.linear(net.rows())


REPORT_LINES = {f"({each.values[1]}): {each.values[2]}" for each in CASES}
REPORT_LINES |= {
    "(type): y reaches 1e+05 on the samples, and float16 ends at 65504",  # test_overflow
    "(kept): the plan keeps it in float",  # This and the next are in tests/tuning/test_plans.py.
    "(target): 4 bits need an even count of numbers, and IR version 4",
}


@pytest.mark.parametrize(("write", "code", "message", "options"), CASES)
def test_it_stays_in_float(program, tmp_path, write, code, message, options):
    net = Net()
    model = net.finish(write(net)).model()
    options = {"passes": "int8"} | options
    if options["passes"] == "int8_static":
        feed = {"x": net.feed()["x"] * np.float32(np.inf if write is unseen else 1)}
        options["samples"] = save_samples(tmp_path, [feed])
    result = program.optimize(model, **options)
    assert [(each["code"], each["message"]) for each in result.report["declined"]] == [
        (code, message)
    ]
    assert result.report["exact"]
    assert result.model == model


@each_pass
def test_a_quantized_model_gets_a_reason(program, name):
    first = program.optimize(encoder().model(), passes="default,int8")
    result = program.optimize(first.data, passes=name)
    assert reasons(result, name) == ["the model has no float weight left for it"]
    assert result.data == first.data


def named_encoder():
    net = encoder()
    products = [node for node in net.graph.node if node.op_type == "MatMul"]
    names = ["query", "key", "scores", "value", "mix", "out", "up[0]", "down"]
    for node, name in zip(products, names, strict=True):
        node.name = f"/block/{name}/MatMul"
    return net


@pytest.mark.parametrize(
    ("keep", "products"),
    [
        ("/block/query/MatMul", 5),
        ("*/up[0]/*,*down*", 4),
        ("/*e*/MatMul", 3),
        ("Gather", 6),
        ("MatMul", 0),
    ],
)
def test_quantize_keep_finds_the_files_nodes_behind_other_passes(program, keep, products):
    result = quantize(program, named_encoder(), "int8", quantize_keep=keep)
    assert count(result, "MatMulIntegerToFloat") == products
    assert result.fused["int8"] == products + (keep != "Gather")


def test_a_name_that_matches_nothing_is_reported(program):
    result = program.optimize(named_encoder().model(), passes="int8", quantize_keep="*/up0/*")
    assert "quantize_keep names */up0/*, but no node" in reasons(result, "int8")[-1]


def test_require_takes_small_and_kept_products_for_no_shortfall(program):
    net = Net()
    net.finish(net.linear(net.linear(net.rows()), WIDTH, 2))
    assert program.optimize(net.model(), passes="int8", require="int8").fused == {"int8": 1}
    net.finish(net.op("MatMul", "x", net.op("Tanh", net.matrix(WIDTH, WIDTH))))
    assert program.refuses(net.model(), passes="int8", require="int8")
