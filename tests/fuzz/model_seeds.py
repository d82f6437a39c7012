"""The models of the other tests, as inputs for fuzz_model.c."""

import json
from collections.abc import Iterator
from random import Random

from onnx import TensorProto

from tests.attention import test_blocks, test_embeddings, test_rotary
from tests.attention.block import build
from tests.attention.design import choose
from tests.format import samples
from tests.golden.case import all_cases
from tests.golden.chains import random_chain
from tests.golden.formulas import FORMULAS
from tests.golden.test_properties import spell
from tests.opset import test_changes, test_functions
from tests.quantize import nets, test_sharing, test_smoothing, test_static
from tests.rows import bodies, draws, heads, test_generated, test_padding_unread
from tests.shapes import test_fused, test_random_graphs, test_subgraphs
from tests.shapes.cases import model_of
from tests.standard import test_operators

SPILLS, WRITES_ONCE = 4, 8  # As in mutation.h.
FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16)
FIRST_WEIGHT = 4096  # In the data file of fuzz_model.c.
LAST_CALL = test_functions.SILU.replace("silu", "f30")
SCAN = """last, rows = Scan(start, x) <
    num_scan_inputs = 1, scan_input_axes = [1], scan_output_axes = [-1],
    body = turn (float[?] sum, float[?, ?] item) => (float[?] next, float[?, ?] row) {
        next = Neg(sum) row = Add(item, sum) }>"""


def head(options, switches=0) -> bytes:
    given = {name: str(value) for name, value in options.items() if value}
    return bytes([switches, 0, 0]) + json.dumps(given).encode() + b"\n"


def with_weights_outside(model):
    for tensor in model.graph.initializer:
        if (length := len(tensor.raw_data)) >= 1024 and tensor.data_type in FLOATS:
            tensor.ClearField("raw_data")
            tensor.data_location = TensorProto.EXTERNAL
            for key, value in (("location", "data"), ("offset", FIRST_WEIGHT), ("length", length)):
                tensor.external_data.add(key=key, value=str(value))
    return model


def tied_table() -> nets.Net:
    net = nets.Net()
    table = net.matrix(512, 128)
    x = net.op("Gather", table, net.given("input_ids", "B", dtype="int64"))
    x = net.op("Relu", net.op("Gemm", x, net.matrix(128, 128), net.noise(128), transB=1))
    x = net.op("Einsum", x, net.matrix(128, 4, 32), equation="bk,khd->bhd")
    return net.finish(net.op("MatMul", net.op("Flatten", x), net.transpose(table, 1, 0)), 2)


def fused_attention() -> nets.Net:
    net = nets.Net()
    weights = net.matrix(nets.WIDTH, 3 * nets.WIDTH), net.stored([0] * 3 * nets.WIDTH)
    lengths = net.given("lengths", "B", dtype="int32")
    return net.finish(net.op("ms.Attention", net.rows(), *weights, lengths, num_heads=4))


def smoothed_pair() -> nets.Net:
    net = nets.Net()
    x = test_smoothing.gain_and_shift(net)
    gate = net.op("Sigmoid", net.linear(x))
    return net.finish(net.linear(net.op("Mul", net.linear(x, bias=True), gate)))


def quantized_models():
    sampled = {"samples": "generated"}
    every = "default,int8,int8_weights,int4_weights,int8_static,calibrated"
    for net, options in (
        (nets.encoder(), {"passes": "default,int8", "quantize_keep": "Gather,*3"}),
        (fused_attention(), {"passes": "int8"}),
        (nets.encoder(21), {"target": "onnx", "passes": "int4_weights,int8"}),
        (nets.encoder(), {"target": "cuda", "passes": "default,int8_weights,float16"}),
        (nets.encoder(half=True), {"passes": "default,int4_weights", "runtime": "1.22"}),
        (nets.encoder(), {"passes": "float16", "float16_io": "true"} | sampled),
        (nets.encoder(), {"passes": "int8_static,float16"} | sampled),
        (nets.encoder(), {"plan": f"{every},precisions:btwsn0", "shapes": "B=1"} | sampled),
        (smoothed_pair(), {"passes": "default,int8", "token": "last", "outputs": "y0"} | sampled),
        (smoothed_pair(), {"passes": "int4_weights", "external_data": "always"} | sampled),
        (test_sharing.branches()[0], {"passes": "default,int4_weights,int8_static"} | sampled),
        (test_static.residual_net(), {"passes": "default,int8_static"} | sampled),
        (tied_table(), {"passes": "int4_weights"}),
        (tied_table(), {"passes": "int4_weights", "target": "onnx", "opset": 21}),
        (tied_table(), {"passes": "cleanup,int8,int8_static"} | sampled),
    ):
        yield net.model(), options


def padded_models():
    plain = bodies.Body(draws.plain())
    for each in heads.POOLING + heads.SELECTING:
        yield bodies.build("rows", plain, [each]), {}
    for name in ("static quantization", "causal", "relative bias", "fixed length"):
        yield bodies.build("rows", test_generated.BODIES[name], ["last"]), {}
    for body in test_padding_unread.BODIES.values():
        yield bodies.build("rows", body, ["tokens"]), {"assume": "padding_unread"}


def models():
    yield from padded_models()
    for turn, (inputs, node, *_) in enumerate(test_operators.CASES):
        yield test_operators.model_of(inputs, node, (11, 23)[turn % 2], "float"), {"target": "onnx"}
    for node in ("Concat<axis = 0>(x, z)", "Conv(z, x)", "Expand(x, s)", "Gather(x, s)"):
        model = model_of("float[?, ?, 3] x, float[?, ?, ?] z", f"s = Shape(z) y = {node}")
        yield model, {"shapes": "x=2x2x3,z=4x3x5"}
    for case in all_cases():
        yield case.model(), case.options
    for name, formula in FORMULAS.items():
        for turn in range(2):
            yield spell(name, turn).model(), {"target": formula.target, "passes": formula.passes}
    for seed in range(20):
        yield random_chain(str(seed))[0], {}
    for turn, (name, fixed) in enumerate(2 * list(test_blocks.FEATURES.items())):
        seed, target = f"{name} {turn}", ("cpu", "cuda", "onnx")[turn % 3]
        options = {"target": target, "assume": ("", *test_blocks.PROMISES)[turn % 4]}
        yield build(seed, choose(seed, **fixed)), options | {"opset": 23 * (target == "onnx")}
    for form in ("whole", "stored", "halves"):
        for target in ("cpu", "onnx"):
            for interleaved in (False, True):
                model = test_rotary.rotation(f"{form} {target}", target, form, interleaved)
                yield model, {"target": target}
    for name, positions in test_embeddings.POSITIONS.items():
        yield test_embeddings.embedding(name, positions), {"target": "cuda"}
    for case in test_changes.CASES.values():
        yield test_changes.model_of(*case), {"opset": 23}
    calls = "a = lib.silu(x) y = lib.silu(a)"
    yield test_functions.model_of(calls, test_functions.SILU), {}
    yield test_functions.model_of("y = lib.f26(x)", *test_functions.DOUBLING[26:], LAST_CALL), {}
    loop = test_subgraphs.loop("open_out = Concat<axis = 0>(open_in, state)", "open, y, rows")
    yield model_of("int64 n, float[P, 2] cache, float[S, 2] x", loop), {}
    yield model_of("float[2] start, float[B, S, 2] x", SCAN), {}
    for inputs, body in test_fused.CASES:
        yield model_of(inputs, body), {}
    for seed in range(20):
        yield test_random_graphs.random_model(Random(seed)), {}
    for type_name in samples.ELEMENT_TYPES:
        yield samples.holding(samples.tensor_of(type_name, 5, raw=False)), {}


def seeds() -> Iterator[bytes]:
    for turn, (model, options) in enumerate(quantized_models()):
        yield (
            head(options, (SPILLS, WRITES_ONCE, 0)[turn % 3])
            + with_weights_outside(model).SerializeToString()
        )
    for model, options in models():
        yield head(options) + with_weights_outside(model).SerializeToString()
    yield head({}) + samples.nested_ifs(3)
