"""`POST /inspect` and `onnxfuse inspect`."""

import json

import onnx
import pytest

from tests.e2e.models import GELU, with_external_data
from tests.e2e.service import detail, run
from tests.support.models import parse

VARIED = parse("""
    <ir_version: 9, opset_import: ["" : 18, "local" : 1],
     producer_name: "maker", producer_version: "1.2">
    g (float[B,?,4] x, bool c, float[4] bias, seq(map(int64, float[2])) maps,
       optional(int8[1]) maybe, float[] any) => (float[B,S,4] y, int64[3] z)
    <float[4] bias = {1, 2, 3, 4}> {
      a = Add(x, bias)
      y = local.Twice(a)
      z = If(c) <then_branch = t () => (int64[3] p) { p = Constant<value = int64[3] {1, 2, 3}>() },
                 else_branch = e () => (int64[3] q) <int64[3] w = {4, 5, 6}> { q = Neg(w) }>
    }
    <domain: "local", opset_import: ["" : 18]>
    Twice (v) => (w) { u = Add(v, v)  w = Identity(u) }
    """).SerializeToString()


def inspect(service, **options):
    response = service.request("POST", "/inspect", **options)
    assert response.status_code == 200, response.text
    return response.json()


def test_every_form_gives_the_same_description(service, model_path):
    expected = {
        "ir_version": 9,
        "opsets": [{"domain": "ai.onnx", "version": 18}, {"domain": "local", "version": 1}],
        "producer": {"name": "maker", "version": "1.2"},
        "inputs": [
            {"name": "x", "type": "float32", "dims": ["B", None, 4]},
            {"name": "c", "type": "bool", "dims": []},
            {"name": "bias", "type": "float32", "dims": [4], "has_default": True},
            {"name": "maps", "type": "sequence<map<int64,float32>>", "dims": None},
            {"name": "maybe", "type": "optional<int8>", "dims": None},
            {"name": "any", "type": "float32", "dims": None},
        ],
        "outputs": [
            {"name": "y", "type": "float32", "dims": ["B", "S", 4]},
            {"name": "z", "type": "int64", "dims": [3]},
        ],
        "nodes": 5,
        "ops": {"Add": 1, "Constant": 1, "If": 1, "Neg": 1, "local.Twice": 1},
        "functions": [{"name": "local.Twice", "nodes": 2}],
        "bytes": {"file": len(VARIED), "weights": 64},
        "weights": {
            "float32": {"tensors": 1, "elements": 4, "bytes": 16},
            "int64": {"tensors": 2, "elements": 6, "bytes": 48},
        },
        "external_data": [],
    }
    model_path.write_bytes(VARIED)
    assert inspect(service, files={"model": VARIED}) == expected
    assert inspect(service, data=VARIED) == expected
    assert json.loads(run("inspect", "--json", model_path).stdout) == expected
    assert json.loads(run("inspect", "-", "--json", input=VARIED, text=False).stdout) == expected


def test_text(model_path):
    model_path.write_bytes(VARIED)
    done = run("inspect", model_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert {" ".join(line.split()) for line in done.stdout.splitlines()} >= {
        "producer maker 1.2",
        "opsets ai.onnx 18, local 1",
        "x float32[B, ?, 4]",
        "bias float32[4] (has a default)",
        "any float32",
        "y float32[B, S, 4]",
        "1 If",
        "2 local.Twice",
        "2 6 48 int64",
    }


def test_names_are_made_harmless(service, model_path):
    model_path.write_bytes(VARIED.replace(b"maybe", b"\x1b[2J\xff"))
    assert r"\x1b[2J\xff" in run("inspect", model_path).stdout
    assert inspect(service, data=model_path.read_bytes())["inputs"][4]["name"] == "\x1b[2J\ufffd"


def test_external_data_may_be_absent(service, model_path):
    model, files = with_external_data("here.bin", "gone.bin")
    found = inspect(service, files={"model": model, "data": ("here.bin", files["here.bin"])})
    assert found["external_data"] == [
        {"location": "here.bin", "tensors": 1, "needed_bytes": 256, "found_bytes": 256},
        {"location": "gone.bin", "tensors": 1, "needed_bytes": 256, "found_bytes": None},
    ]
    assert found["bytes"] == {"file": len(model), "weights": 2 * 256 + 3 * 4}

    model_path.write_bytes(model)
    model_path.with_name("here.bin").write_bytes(files["here.bin"])
    assert json.loads(run("inspect", model_path, "--json").stdout) == found
    assert run("inspect", model_path).stdout.endswith("missing  gone.bin\n")


def test_file_outside_the_models_folder_is_not_looked_at(tmp_path):
    model, files = with_external_data("../w.bin", str(tmp_path / "w.bin"))
    (tmp_path / "w.bin").write_bytes(files["../w.bin"])
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/model.onnx").write_bytes(model)
    found = json.loads(run("inspect", tmp_path / "inner/model.onnx", "--json").stdout)
    assert [file["found_bytes"] for file in found["external_data"]] == [None, None]


def with_huge_weights(count, elements):
    model = onnx.load_from_string(GELU)
    for index in range(count):
        tensor = model.graph.initializer.add(name=f"w{index}", data_type=onnx.TensorProto.INT8)
        tensor.dims.append(elements)
        tensor.data_location = onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="w.bin")
        tensor.external_data.add(key="offset", value=str(index % 4 * elements))
    return model.SerializeToString()


def test_terabytes_of_weights(service):
    found = inspect(service, data=with_huge_weights(4, 2**40))
    assert found["weights"]["int8"] == {"tensors": 4, "elements": 2**42, "bytes": 2**42}
    assert found["external_data"][0]["needed_bytes"] == 2**42


def test_sizes_that_overflow(service):
    response = service.request("POST", "/inspect", data=with_huge_weights(300, 2**55))
    assert "too large to count" in detail(response, 422, "invalid_model")


@pytest.mark.parametrize(
    ("content", "code"),
    [(b"PK\x03\x04" * 9, "not_onnx"), (GELU[:300], "invalid_model")],
    ids=["zip", "cut"],
)
def test_bad_model(service, model_path, content, code):
    message = detail(service.request("POST", "/inspect", data=content), 422, code)
    model_path.write_bytes(content)
    done = run("inspect", model_path)
    assert (done.returncode, done.stdout, done.stderr) == (1, "", f"onnxfuse: {message}\n")


@pytest.mark.parametrize("place", ["params", "data"])
def test_options_are_refused(service, place):
    response = service.request(
        "POST", "/inspect", files={"model": GELU}, **{place: {"target": "cpu"}}
    )
    assert '"target"' in detail(response, 400, "invalid_option")


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ("--json", "the model is missing"),
        ("a b", "takes one model"),
        ("a --json=no", "--json takes no value"),
        ("a --jsno", 'did you mean "--json"?'),
    ],
)
def test_wrong_usage(args, words):
    done = run("inspect", *args.split())
    assert done.returncode == 2
    assert words in done.stderr
