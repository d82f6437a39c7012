"""Every spelling of a product with a constant weight, in each precision."""

import numpy as np
import pytest
from onnx import TensorProto

from tests.quantize.judge import count, drift, each_pass, quantize, reasons
from tests.quantize.nets import INNER, WIDTH, Net, encoder
from tests.support.promises import check_valid
from tests.support.runtime import run

ODD = 99


def plain(net):
    return net.linear(net.rows(), WIDTH, INNER), 3


def odd_sizes(net):
    return net.linear(net.rows(ODD), ODD, ODD + 2), 3


def vector(net):
    return net.linear(net.given("x", WIDTH), WIDTH, INNER), 1


def transposed(net):
    return net.op("MatMul", net.rows(ODD), net.transpose(net.matrix(INNER, ODD), 1, 0)), 3


def widened(net):
    weight = net.stored(net.numbers.normal(size=(WIDTH, INNER)), np.float16)
    return net.op("MatMul", net.rows(), net.cast(weight, net.real)), 3


def leading_ones(net):
    return net.op("MatMul", net.rows(), net.matrix(1, WIDTH, INNER)), 3


def on_the_left(net):
    return net.op("MatMul", net.matrix(INNER, WIDTH), net.given("x", "B", WIDTH, "S")), 3


def gemm(net):
    x = net.given("x", "S", WIDTH)
    return net.op("Gemm", x, net.matrix(INNER, WIDTH), net.noise(INNER), transB=1), 2


def scaled_gemm(net):
    x, bias = net.given("x", WIDTH, "S"), net.given("bias", "S", 1)
    return net.op("Gemm", x, net.matrix(WIDTH, INNER), bias, transA=1, alpha=-2.0, beta=0.5), 2


def gemm_on_the_left(net):
    x = net.given("x", "S", WIDTH)
    return net.op("Gemm", net.matrix(WIDTH, INNER), x, net.noise(INNER, 1), transA=1, transB=1), 2


def einsum(net):
    return net.op("Einsum", net.rows(), net.matrix(INNER, WIDTH), equation="...k,nk->...n"), 3


def einsum_of_heads(net):
    x = net.given("x", "B", "S", 4, 24)
    return net.op("Einsum", net.matrix(4, 24, 5, 32), x, equation="cdef,abcd->abef"), 4


SPELLINGS = [
    *(plain, odd_sizes, vector, transposed, widened, leading_ones, on_the_left),
    *(gemm, scaled_gemm, gemm_on_the_left, einsum, einsum_of_heads),
]
each_spelling = pytest.mark.parametrize("spelling", SPELLINGS)


def spelled(spelling, **settings):
    """The Concat keeps the product from being a head, which would get 8 bits."""
    net = Net(**settings)
    y, rank = spelling(net)
    return net.finish(net.op("Concat", y, y, axis=0), rank)


@each_pass
@each_spelling
def test_each_spelling_is_quantized(program, name, spelling):
    net = spelled(spelling)
    result = quantize(program, net, name, [net.feed(), net.feed(B=1, S=1)])
    assert result.fused[name] == 1
    assert len(result.data) < net.model().ByteSize() * (0.9 if spelling is widened else 0.5)


@each_pass
@pytest.mark.parametrize("spelling", [plain, odd_sizes, transposed, gemm])
def test_the_portable_target_gets_standard_operators(program, name, spelling):
    result = quantize(program, spelled(spelling, opset=21), name, target="onnx")
    assert result.fused[name] == 1


@each_pass
@pytest.mark.parametrize("spelling", [plain, transposed, gemm])
def test_a_float16_model_keeps_its_types(program, name, spelling):
    assert quantize(program, spelled(spelling, half=True), name).fused[name] == 1


@each_pass
@pytest.mark.parametrize("sizes", [{"B": 0}, {"S": 0}])
def test_no_tokens_give_no_rows(program, name, sizes):
    net = spelled(plain)
    quantize(program, net, name, [net.feed(**sizes)])


@pytest.mark.parametrize("target", ["cpu", "onnx"])
def test_each_token_has_its_own_scale(program, target):
    net = spelled(plain)
    x = net.feed()["x"]
    x[0] *= np.float32([0, 1e-20, 1e-6, 1, 1e6, 1e20, 1])[:, None]
    model = quantize(program, net, "int8", [{"x": x}], target=target).model
    [[want]], [[got], [alone]] = run(net.model(), [{"x": x}]), run(model, [{"x": x}, {"x": x[1:2]}])
    assert (got[0, 0] == 0).all()
    for token in range(1, 7):
        error = np.abs(got[0, token] - want[0, token]).max()
        assert error < 0.03 * np.abs(want[0, token]).max()
    np.testing.assert_array_equal(alone[0], got[1])


@pytest.mark.parametrize("activation", ["Relu", "ms.Gelu", "ms.QuickGelu"])
def test_an_activation_gives_its_steps_to_the_positive_side(program, activation):
    net = Net()
    net.finish(net.linear(net.op(activation, net.rows())))
    x = net.feed()["x"]
    feeds = [{"x": x}, {"x": -np.abs(x)}, {"x": 100 * x}]
    assert count(quantize(program, net, "int8", feeds), "Abs") == 0


@each_pass
def test_outputs_of_zeros_and_of_every_size_keep_their_digits(program, name):
    net = Net()
    weight = net.numbers.normal(size=(WIDTH, INNER)) * np.logspace(-12, 12, INNER)
    weight[:, 5] = weight[:40, 6] = 0
    y = net.op("MatMul", net.rows(), net.stored(weight))
    net.finish(net.op("Div", y, net.stored(np.logspace(-12, 12, INNER))))
    assert quantize(program, net, name).fused[name] == 1


@each_pass
@pytest.mark.parametrize(("target", "opset"), [("cpu", 17), ("onnx", 21)])
def test_an_encoder_is_quantized_throughout(program, name, target, opset):
    net = encoder(opset)
    result = quantize(program, net, name, [net.feed(), net.feed(B=1, S=1)], target=target)
    assert result.fused[name] == 7
    assert ("unpad" in result.fused) == (target == "cpu")
    assert set(reasons(result, name)) <= {"it has no weight"}


@each_pass
def test_an_attention_that_is_fused_already_gives_up_its_projections(program, name):
    net = encoder()
    fused = program.optimize(net.model(), passes="default,-unpad")
    assert count(fused, "Attention") == 1
    result = program.optimize(fused.data, passes=name)
    assert (result.fused[name], count(result, "Attention")) == (7, 0)
    assert drift(net.model(), result, [net.feed()]) < 0.2


def test_an_attention_with_lengths_for_a_mask_gives_them_up_too(program):
    net = Net()
    mask = net.given("attention_mask", "B", "S", dtype=np.int32)
    lengths = net.op("ReduceSum", mask, net.ints([1]), keepdims=0)
    weights = net.matrix(WIDTH, 3 * WIDTH), net.noise(3 * WIDTH)
    net.finish(net.op("ms.Attention", net.rows(), *weights, lengths, num_heads=4))
    assert quantize(program, net, "int8").fused["int8"] == 3


@pytest.mark.parametrize("name", ["int8_weights", "int4_weights"])
def test_blocks_on_cuda_are_in_float16(program, name):
    net = encoder()
    options = {"passes": f"default,-embed_layer_norm,{name},float16", "target": "cuda"}
    result = program.optimize(net.model(), **options)
    types = {tensor.name: tensor.data_type for tensor in result.model.graph.initializer}
    products = [node for node in result.model.graph.node if node.op_type == "MatMulNBits"]
    assert [types[node.input[2]] for node in products] == [10] * 6
    assert drift(net.model(), result, [net.feed()]) < 0.2


@each_pass
@pytest.mark.parametrize("spelling", [plain, transposed])
def test_a_weight_of_many_tiles(program, name, spelling):
    net = Net()
    inputs, outputs = 330, 17001
    dims = (inputs, outputs) if spelling is plain else (outputs, inputs)
    weight = net.matrix(*dims) if spelling is plain else net.transpose(net.matrix(*dims), 1, 0)
    y = net.op("MatMul", net.rows(inputs), weight)
    net.finish(net.op("Concat", y, y, axis=0))
    assert quantize(program, net, name).fused[name] == 1


def test_with_several_passes_a_product_gets_the_fewest_bits(program):
    net = Net()
    net.finish(net.linear(net.norm(net.linear(net.rows()))))
    result = quantize(program, net, "int4_weights", passes="int8,int4_weights")
    assert result.fused == {"int4_weights": 1, "int8": 1}


@pytest.mark.parametrize("target", ["cuda", "onnx"])
def test_a_weight_that_is_only_stored_in_float16_meets_large_inputs(program, target):
    net = Net(21)
    weight = net.stored(net.numbers.normal(0, 0.1, (WIDTH, WIDTH)), np.float16)
    net.finish(net.op("MatMul", net.rows(), net.cast(weight, np.float32)))
    feeds = [{"x": net.feed()["x"] * np.float32(1e5)}]
    result = quantize(program, net, "int8_weights", feeds, passes="int8_weights", target=target)
    assert (result.fused["int8_weights"], count(result, "Cast")) == (1, 0)


@pytest.mark.parametrize(
    ("old", "new", "dtype"), [(8, 10, "int4"), (10, 10, "int4"), (3, 3, "int8")]
)
def test_standard_int4_gets_an_ir_version_that_has_it(program, old, new, dtype):
    net = Net()
    net.finish(net.linear(net.linear(net.rows()), WIDTH, 2))
    model = net.model()
    model.ir_version = old
    if old == 3:
        model.graph.input.extend(net.declare(w.name, w.dims) for w in model.graph.initializer)
    result = program.optimize(model, passes="int4_weights", target="onnx", opset="21")
    check_valid(result.model, "onnx")
    tensors = [*result.model.graph.initializer]
    tensors += [
        node.attribute[0].t for node in result.model.graph.node if node.op_type == "Constant"
    ]
    assert result.model.ir_version == new
    assert TensorProto.DataType.Value(dtype.upper()) in {each.data_type for each in tensors}
    assert drift(model, result, [net.feed()]) < 0.2
