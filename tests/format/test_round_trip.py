"""With no passes, the result parses to the model that was sent."""

import struct
from itertools import pairwise

import onnx
import pytest
from google.protobuf.message import Message
from onnx import TensorProto, helper

from tests.format import samples, wire
from tests.support.models import parse

# Odd, for the types that pack several elements into a byte; and on both sides of the size from
# which a payload stays in the file.
SIZES = [0, 5, 70_001]

UNKNOWN_FIELDS = (
    wire.integer(900, 1 << 40)
    + wire.delimited(901, b"from\0the future")
    + wire.tag(902, wire.FIXED32)
    + b"four"
    + wire.tag(903, wire.FIXED64)
    + b"eight..."
)


def check_round_trip(program, source):
    sent = onnx.load_from_string(source) if isinstance(source, bytes) else source
    result = program.optimize(source, passes="[]")
    # Serialized afresh, so that NaN equals NaN and unknown fields count.
    assert result.model.SerializeToString() == sent.SerializeToString()
    assert result.report["counters"] == {}


@pytest.mark.parametrize("version", range(3, onnx.IR_VERSION + 1))
def test_ir_versions(program, version):
    model = parse(f"""<ir_version: {version}, opset_import: ["" : 8]>
        g (float[2] x, float[2] w) => (float[2] y) <float[2] w = {{1, 2}}> {{ y = Add(x, w) }}""")
    check_round_trip(program, model)


@pytest.mark.parametrize("place", ["initializer", "constant"])
@pytest.mark.parametrize("raw", [True, False], ids=["raw", "typed"])
@pytest.mark.parametrize("type_name", samples.ELEMENT_TYPES)
def test_element_types(program, type_name, raw, place):
    for size in SIZES:
        tensor = samples.tensor_of(type_name, size, raw=raw)
        check_round_trip(program, samples.holding(tensor, place))


def encoded_elements(type_name, size):
    """The number of the type's data field, its wire type, and each element's bytes."""
    values = range(-2, size - 2)
    return {
        "FLOAT": (4, wire.FIXED32, [struct.pack("<f", value) for value in values]),
        "INT32": (5, wire.VARINT, [wire.varint(value) for value in values]),
        "INT64": (7, wire.VARINT, [wire.varint(value) for value in values]),
        "DOUBLE": (10, wire.FIXED64, [struct.pack("<d", value) for value in values]),
        "UINT64": (11, wire.VARINT, [wire.varint(value) for value in values]),
    }[type_name]


@pytest.mark.parametrize("size", [6, 20_000])
@pytest.mark.parametrize("encoding", ["unpacked", "two_runs", "mixed"])
@pytest.mark.parametrize("type_name", ["FLOAT", "INT32", "INT64", "DOUBLE", "UINT64"])
def test_other_encodings_of_tensor_data(program, type_name, encoding, size):
    number, wire_type, elements = encoded_elements(type_name, size)
    halves = elements[: size // 2], elements[size // 2 :]
    packed = [wire.delimited(number, b"".join(half)) for half in halves]
    unpacked = [b"".join(wire.tag(number, wire_type) + each for each in half) for half in halves]
    first = packed[0] if encoding == "two_runs" else unpacked[0]
    second = unpacked[1] if encoding == "unpacked" else packed[1]
    head = TensorProto(
        name="w", data_type=getattr(TensorProto, type_name), dims=[size]
    ).SerializeToString()
    graph = samples.relu().graph.SerializeToString() + wire.delimited(5, first + head + second)
    check_round_trip(program, wire.model_around(graph))


def test_packed_dims_and_attributes(program):
    """Writers that use onnx.proto3 pack these."""
    tensor = TensorProto(
        name="w", data_type=TensorProto.FLOAT, raw_data=bytes(24)
    ).SerializeToString()
    tensor += wire.delimited(1, bytes([2, 3]))
    perm = onnx.AttributeProto(name="perm", type=onnx.AttributeProto.INTS).SerializeToString()
    perm += wire.delimited(8, bytes([1, 0]))
    node = helper.make_node("Transpose", ["w"], ["t"]).SerializeToString() + wire.delimited(5, perm)
    graph = samples.relu().graph.SerializeToString()
    graph += wire.delimited(5, tensor) + wire.delimited(1, node)
    check_round_trip(program, wire.model_around(graph))


def test_fields_in_any_order(program):
    model = samples.holding(samples.tensor_of("FLOAT", 5000, raw=True))
    pieces = [onnx.ModelProto(**{field.name: value}) for field, value in model.ListFields()]
    check_round_trip(program, b"".join(piece.SerializeToString() for piece in reversed(pieces)))


def control_flow():
    return samples.model("""
        g (float[N, 2] x, bool c, int64 n) => (float[N, 2] y, float[2] last, float[N, 2] rows)
        <float[2] w = {1, 2}> {
          y = Loop(n, "", x) <body = step (int64 i, bool go, float[N, 2] x) => (bool on, z) {
            on = Identity(go)
            z = If(c) <
              then_branch = b () => (t) <float[2] v = {3, 4}> { s = Mul(x, v) t = Add(s, w) },
              else_branch = b () => (t) <float[2] v = {5, 6}> { t = Sub(x, v) }>
          }>
          last, rows = Scan(w, x) <num_scan_inputs = 1, body = scan (sum, row) => (next, out) {
            next = Add(sum, row)
            out = Neg(next)
          }>
        }""")


def local_functions():
    return parse("""
        <ir_version: 10, opset_import: ["" : 21, "local" : 1]>
        g (float[N] x) => (float[N] y) { t = local.Scale<by = 3.0>(x) y = local.Scale:twice(t) }
        <domain: "local", opset_import: ["" : 21], doc_string: "Multiplies.">
        Scale <by: float = 2.0> (a) => (b) {
          k = Constant<value_float: float = @by>()
          b = Mul(a, k)
        }
        <domain: "local", overload: "twice", opset_import: ["" : 21]>
        Scale (a) => (b) <float[N] b> { k = Constant<value = float {2}>() b = Mul(a, k) }""")


def sparse_tensor(size):
    indices = helper.make_tensor("", TensorProto.INT64, [size], range(0, 2 * size, 2))
    return helper.make_sparse_tensor(
        samples.tensor_of("FLOAT", size, raw=True), indices, [2 * size]
    )


def sparse_initializer():
    model = samples.model("g (float[N] x) => (float[N] y) { y = Add(x, w) }")
    model.graph.sparse_initializer.append(sparse_tensor(5000))
    return model


def unsorted_nodes():
    return samples.model("""g (float[N] x, bool c) => (float[N] y) {
          y = If(c) <then_branch = t () => (q) { q = Neg(p) p = Abs(b) },
                     else_branch = e () => (r) { r = Neg(a) }>
          b = Exp(a)
          a = Relu(x)
        }""")


def omitted_and_passed_through():
    return samples.model("""
        g (float[N] x, float idle) => (float[N] x, float[N] y, float[N] y, float w)
        <float w = {6}, float spare = {7}> {
          a = Clip(x, "", w)
          y, "" = Dropout(a)
          b, "" = Dropout(a)
        }""")


def every_kind_of_type():
    model = samples.model("""
        g (float[N, ?, 0, 3] x, float[] any, seq(float[N]) a, map(int64, seq(float)) b,
           optional(seq(int8[2])) c, sparse_tensor(float[4]) d) => (y) <float[M] gone> {
          y = Relu(x)
        }""")
    model.graph.input[0].type.denotation = "IMAGE"
    model.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    model.graph.input.add(name="e").type.opaque_type.name = "Handle"
    return model


def every_kind_of_attribute():
    model = samples.relu()
    tensor = samples.tensor_of("FLOAT", 5000, raw=True)
    graph = samples.model("inner () => (z) { z = Neg(y) }").graph
    values = [-0.0, -1, b"\0\xff", tensor, graph, sparse_tensor(3), model.graph.input[0].type]
    node = model.graph.node.add(op_type="Custom", domain="vendor", output=["out"])
    for index, value in enumerate(values):
        node.attribute.append(helper.make_attribute(f"one{index}", value, doc_string="Why."))
        node.attribute.append(helper.make_attribute(f"many{index}", [value, value]))
    node.attribute.add(name="empty", type=onnx.AttributeProto.INTS)
    model.opset_import.add(domain="vendor", version=3)
    return model


def annotations():
    model = samples.holding(samples.tensor_of("FLOAT", 5000, raw=True))
    graph = model.graph
    for message in (model, graph, graph.node[0], graph.initializer[0], graph.output[0]):
        message.doc_string = "Größe\0after a NUL"
        message.metadata_props.add(key="key", value="")
    model.MergeFrom(onnx.ModelProto(producer_name="p", producer_version="", model_version=0))
    graph.quantization_annotation.add(tensor_name="y").quant_parameter_tensor_names.add(key="S")
    model.training_info.add(algorithm=samples.relu().graph).update_binding.add(key="w", value="y")
    model.configuration.add(name="pair", num_devices=2, device=["a", "b"])
    sharding = graph.node[0].device_configurations.add(configuration_id="pair").sharding_spec.add()
    sharding.index_to_device_group_map.add(key=-1, value=[0, 1])
    sharding.sharded_dim.add(axis=0).simple_sharding.add(dim_param="N", num_shards=2)
    return model


def odd_names():
    model = samples.relu()
    names = ["y", "/a/b:0", " ", "名前 %s", "n" * 10_000]
    for source, name in pairwise(names):
        model.graph.node.append(helper.make_node("Neg", [source], [name], name=name, domain=""))
    return model


MODELS = [
    control_flow,
    local_functions,
    sparse_initializer,
    unsorted_nodes,
    omitted_and_passed_through,
    every_kind_of_type,
    every_kind_of_attribute,
    annotations,
    odd_names,
]


@pytest.mark.parametrize("make", MODELS)
def test_structure(program, make):
    check_round_trip(program, make())


def add_unknown_fields(message):
    for field, value in message.ListFields():
        if field.message_type:
            for inner in [value] if isinstance(value, Message) else value:
                add_unknown_fields(inner)
    message.MergeFromString(UNKNOWN_FIELDS)


@pytest.mark.parametrize("make", MODELS)
def test_unknown_fields_at_every_level(program, make):
    model = make()
    add_unknown_fields(model)
    check_round_trip(program, model)


def test_unknown_fields_survive_a_rewrite(program):
    model = samples.model("""g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> {
        a = Add(x, w) b = Identity(a) y = Softmax<axis = 0>(b) }""")
    add_unknown_fields(model)

    result = program.optimize(model, passes="cleanup")

    del model.graph.node[1]
    model.graph.node[1].input[0] = "a"
    assert result.model.SerializeToString() == model.SerializeToString()


def test_subgraphs_nested_to_the_limit(program):
    source = samples.nested_ifs(32)
    result = program.optimize(source, passes="[]")
    # Too deep for the protobuf library to parse, and only the order of fields may differ.
    assert sorted(result.data) == sorted(source)
    assert result.report["ops"]["after"] == {"If": 32, "Neg": 32, "Relu": 1}


@pytest.mark.parametrize("place", ["attribute", "function"])
def test_deep_types_that_no_pass_reads_are_copied_undecoded(program, place):
    deep = samples.nested_sequences(20_000)
    graph = samples.relu().graph.SerializeToString()
    if place == "attribute":
        node = helper.make_node("Optional", [], ["none"]).SerializeToString()
        node += wire.delimited(5, wire.delimited(1, b"type") + wire.delimited(14, deep))
        source = wire.model_around(graph + wire.delimited(1, node))
    else:
        value_info = wire.delimited(1, b"x") + wire.delimited(2, deep)
        source = wire.model_around(graph) + wire.delimited(25, wire.delimited(12, value_info))
    assert deep in program.optimize(source, passes="[]").data
