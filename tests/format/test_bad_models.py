"""A bad model gives exit status 1, a message that names the cause, and no output."""

import io
import json
import pickle
import re
import struct
import zipfile

import pytest
from onnx import TensorProto

from tests.format import samples, wire
from tests.support.program import ROOT

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:%064d\nsize 435\n" % 0


def check_refused(program, source, *causes):
    message = program.refusal(source)
    for cause in causes:
        assert re.search(cause, message), message


def torch_zip():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({}, protocol=2))
    return buffer.getvalue()


def safetensors():
    header = json.dumps({"w": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}}).encode()
    return struct.pack("<Q", len(header)) + header + bytes(4)


OTHER_FILES = {
    "empty": (b"", "empty"),
    "lfs_pointer": (LFS_POINTER, "Git LFS pointer"),
    "torch_zip": (torch_zip(), "PyTorch"),
    "torch_pickle": (pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2), "PyTorch"),
    "safetensors": (safetensors(), "safetensors"),
    "html": (b"<!DOCTYPE html>\n<html><body>Sign in</body></html>", "HTML"),
    "html_after_blank_lines": (b"\r\n\r\n<html><body>404</body></html>", "HTML"),
    "zeros": (bytes(4096), "not an ONNX"),
    "no_graph": (wire.integer(1, 8), "graph"),
}


@pytest.mark.parametrize("name", OTHER_FILES)
def test_other_files(program, name):
    check_refused(program, *OTHER_FILES[name])


def test_truncated_files(program):
    data = (ROOT / "examples/sample.onnx").read_bytes()
    sizes = {
        *range(1, 40),
        *range(40, len(data), len(data) // 90),
        *range(len(data) - 12, len(data)),
    }
    for size in sorted(sizes):
        # A cut between two fields leaves valid protobuf that lacks the graph or the opset.
        check_refused(program, data[:size], "truncated|no graph|no opset")


def test_file_truncated_inside_a_weight(program):
    data = samples.holding(samples.tensor_of("FLOAT", 70_001, raw=True)).SerializeToString()
    check_refused(program, data[:100_000], "truncated")


def branch(body):
    return f"y = If(c) <then_branch = t () => (r) {{ {body} }}, else_branch = e () => (x) {{ }}>"


BAD_BODIES = {
    "cycle": ("ping = Add(x, pong) pong = Neg(ping) y = Neg(pong)", "cycle", "ping|pong"),
    "own_input": ("y = Neg(x) snake = Neg(snake)", "cycle", "snake"),
    "cycle_through_subgraph": (branch("r = Neg(y)"), "cycle"),
    "cycle_in_subgraph": (branch("r = Neg(s) s = Neg(r)"), "cycle"),
    "undefined_input": ("y = Add(x, ghost)", "defined", "ghost"),
    "undefined_output": ("z = Neg(x)", "defined", r"\by\b"),
    "undefined_in_subgraph": (branch("r = Neg(ghost)"), "defined", "ghost"),
    "subgraph_value_used_outside": (
        branch("inner = Neg(x) r = Neg(inner)") + " z = Neg(inner)",
        "defined",
        "inner",
    ),
    "two_producers": ("twin = Neg(x) twin = Abs(x) y = Neg(twin)", "twice", "twin"),
    "same_output_twice": ("twin, twin = Dropout(x) y = Neg(twin)", "twice", "twin"),
    "input_produced": ("x = Not(c) y = Neg(x)", "twice", r"\bx\b"),
    "initializer_produced": ("weight = Neg(x) y = Neg(weight)", "twice", "weight"),
}


@pytest.mark.parametrize("name", BAD_BODIES)
def test_bad_graphs(program, name):
    body, *causes = BAD_BODIES[name]
    head = "g (float[N] x, bool c) => (float[N] y) <float weight = {1}>"
    check_refused(program, samples.model(f"{head} {{ {body} }}"), *causes)


@pytest.mark.parametrize("place", ["initializer", "constant"])
@pytest.mark.parametrize("raw", [True, False], ids=["raw", "typed"])
@pytest.mark.parametrize("type_name", ["FLOAT", "FLOAT16", "INT64", "INT4", "COMPLEX64", "STRING"])
def test_data_that_disagrees_with_the_dims(program, type_name, raw, place):
    for size, claimed in [(6, 8), (6, 4), (0, 2), (70_000, 70_002), (70_000, 69_998)]:
        tensor = samples.tensor_of(type_name, size, raw=raw)
        tensor.dims[0] = claimed
        check_refused(program, samples.holding(tensor, place), r"\bw\b", "dims")


@pytest.mark.parametrize("dims", [[-1], [-2, -2], [2**62, 4], [2**32, 2**32], [2**62]], ids=str)
def test_impossible_dims(program, dims):
    """The large ones wrap around to a size of zero bytes."""
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=dims, raw_data=b"")
    check_refused(program, samples.holding(tensor), r"\bw\b", "dim")


def test_name_with_a_nul(program):
    model = samples.relu()
    model.graph.node[0].input[0] = "x\0other"
    check_refused(program, model, "NUL")


@pytest.mark.parametrize("depth", [33, 3000])
def test_subgraphs_nested_past_the_limit(program, depth):
    check_refused(program, samples.nested_ifs(depth), "nest", r"\b32\b")


@pytest.mark.parametrize("field", [11, 12, 13], ids=["input", "output", "value_info"])
def test_deeply_nested_types(program, field):
    """protobuf-c recurses without a limit, so these would overflow its stack."""
    value_info = wire.delimited(1, b"x") + wire.delimited(2, samples.nested_sequences(20_000))
    graph = samples.relu().graph.SerializeToString() + wire.delimited(field, value_info)
    check_refused(program, wire.model_around(graph), "nest")
