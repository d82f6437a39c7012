"""With external_data=keep the result refers to the data files that the caller has."""

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.e2e.models import gelu_model
from tests.format import samples

UNSENT_LINE = (
    "gelu: declined at y (data_not_sent): "
    "half is needed, and external_data=keep leaves it in its data file"
)


def save_apart(folder, size_threshold):
    model = gelu_model(width=32)
    for tensor in model.graph.initializer:
        if tensor.name not in ("one", "root2"):
            array = onnx.numpy_helper.to_array(tensor)
            tensor.CopyFrom(onnx.numpy_helper.from_array(array, tensor.name))
    path = folder / "model.onnx"
    layout = {"location": "w.bin", "size_threshold": size_threshold}
    onnx.save(model, path, save_as_external_data=True, **layout)
    return path


def outputs(path):
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return session.run(None, {"x": np.linspace(-2, 2, 64, dtype=np.float32).reshape(2, 32)})


def test_graph_alone_is_fused_and_runs_with_the_old_data(program, tmp_path):
    path = save_apart(tmp_path, size_threshold=1024)
    data = (tmp_path / "w.bin").rename(tmp_path / "away")

    result = program.optimize(path, external_data="keep")

    assert result.fused == {"gelu": 1}
    assert len(result.data) < 1024
    data.rename(tmp_path / "w.bin")
    (tmp_path / "fused.onnx").write_bytes(result.data)
    np.testing.assert_allclose(outputs(tmp_path / "fused.onnx"), outputs(path), atol=1e-5)


def test_small_constant_is_read_from_a_file_that_is_at_hand(program, tmp_path):
    result = program.optimize(save_apart(tmp_path, size_threshold=0), external_data="keep")
    assert result.fused == {"gelu": 1}
    assert [t.external_data[0].value for t in result.model.graph.initializer] == ["w.bin"] * 2


def test_constant_that_is_not_at_hand_is_a_decline(program, tmp_path):
    path = save_apart(tmp_path, size_threshold=0)
    (tmp_path / "w.bin").unlink()

    result = program.optimize(path, external_data="keep", passes="gelu")

    line = "{pass}: declined at {node} ({code}): {message}"
    assert [line.format_map(each) for each in result.report["declined"]] == [UNSENT_LINE]
    assert result.model == onnx.load(path, load_external_data=False)


@pytest.fixture
def function_with_external_data():
    tensor = samples.tensor_of("FLOAT", 4, raw=True)
    onnx.external_data_helper.set_external_data(tensor, "w.bin")
    tensor.ClearField("raw_data")
    model = samples.relu()
    body = samples.holding(tensor, "constant").graph.node
    model.functions.add(name="Four", domain="local", output=["y"], node=body)
    return model


def test_external_data_in_a_function_needs_keep(program, function_with_external_data):
    assert "external_data=keep" in program.refusal(function_with_external_data)
    result = program.optimize(function_with_external_data, external_data="keep")
    assert result.model == function_with_external_data
