"""Weights in files beside the model end up inside the result."""

import onnx
import pytest
from onnx import TensorProto

from tests.format import samples
from tests.support.models import copy_of, graphs
from tests.support.program import ROOT


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model").mkdir()
    return tmp_path / "model"


def save_apart(model, folder, **layout):
    path = folder / "model.onnx"
    layout = {"size_threshold": 0, "convert_attribute": True, **layout}
    onnx.save(copy_of(model), path, save_as_external_data=True, **layout)
    assert len(list(folder.iterdir())) > 1
    return path


def referring_to(folder, **entries):
    """A model whose four floats are said to lie where the entries say."""
    tensor = TensorProto(
        name="w", data_type=TensorProto.FLOAT, dims=[4], data_location=TensorProto.EXTERNAL
    )
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=value)
    (folder / "model.onnx").write_bytes(samples.holding(tensor).SerializeToString())
    return folder / "model.onnx"


def inlined(result):
    """An explicit DEFAULT location means the same as none."""
    for graph in graphs(result.model.graph):
        attributes = [each.t for node in graph.node for each in node.attribute]
        for tensor in (*graph.initializer, *attributes):
            if tensor.HasField("data_location") and tensor.data_location == tensor.DEFAULT:
                tensor.ClearField("data_location")
    return result.model


@pytest.mark.parametrize("one_file", [True, False])
def test_weights_everywhere_are_inlined(program, folder, one_file):
    model = samples.model("""g (bool c) => (float[N] y) {
        y = If(c) <then_branch = t () => (a) { a = Neg(inner) },
                   else_branch = e () => (b) { b = Add(outer, w) }> }""")
    weights = [samples.tensor_of("FLOAT", size, raw=True) for size in (3, 70_001, 5000)]
    weights[0].name, weights[1].name = "inner", "outer"
    model.graph.node[0].attribute[0].g.initializer.append(weights[0])
    model.graph.initializer.append(weights[1])
    model.graph.node.insert(0, samples.holding(weights[2], "constant").graph.node[0])
    path = save_apart(model, folder, all_tensors_to_one_file=one_file, location="weights.bin")

    assert inlined(program.optimize(path, passes="[]")) == model


def test_passes_read_external_constants(program, folder):
    model = onnx.load(ROOT / "examples/sample.onnx")
    for tensor in model.graph.initializer:
        values = onnx.numpy_helper.to_array(tensor)
        tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))

    result = program.optimize(save_apart(model, folder, location="weights.bin"))

    assert result.fused.items() >= {"attention": 2, "layer_norm": 4, "bias_gelu": 2}.items()
    assert inlined(result) == program.optimize(model).model


@pytest.mark.parametrize(
    ("entries", "skipped"),
    [({}, 0), ({"offset": "3"}, 3), ({"offset": "3", "length": "16", "checksum": "0"}, 3)],
)
def test_offset_and_length_are_optional(program, folder, entries, skipped):
    (folder / "data").mkdir()
    (folder / "data/w.bin").write_bytes(bytes(skipped) + bytes(range(16)))
    path = referring_to(folder, location="data/w.bin", **entries)

    tensor = program.optimize(path, passes="[]").model.graph.initializer[0]

    assert tensor.raw_data == bytes(range(16))
    assert not tensor.external_data


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"location": "absent.bin"}, "absent.bin"),
        ({"offset": "0"}, "names no file"),
        ({"location": "w.bin", "offset": "8", "length": "16"}, "w.bin"),
        ({"location": "w.bin", "offset": str(2**64 - 8), "length": "16"}, "offset"),
        ({"location": "w.bin", "offset": "-8"}, "offset"),
        ({"location": "w.bin", "length": "sixteen"}, "length"),
        ({"location": "w.bin", "length": "12"}, "12 bytes"),
    ],
)
def test_bad_references(program, folder, entries, cause):
    (folder / "w.bin").write_bytes(bytes(16))
    assert cause in program.refusal(referring_to(folder, **entries))


@pytest.mark.parametrize("absolute", [False, True])
def test_files_outside_the_models_folder_are_not_read(program, folder, absolute):
    outside = folder.parent / "outside.bin"
    outside.write_bytes(bytes(16))
    location = str(outside) if absolute else "../outside.bin"
    assert "outside.bin" in program.refusal(referring_to(folder, location=location))
