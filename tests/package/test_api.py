"""`onnxfuse.optimize` and `Client.optimize` give what the command does."""

import gc
import os
import pickle
import shutil

import numpy as np
import onnx
import pytest

import onnxfuse
from tests.e2e.models import GELU, gelu_model
from tests.e2e.service import run
from tests.e2e.verifying import LOSSY

WIDE = gelu_model(width=32)


def with_data(path, location="weights.bin", model=WIDE):
    (path.parent / location).parent.mkdir(parents=True, exist_ok=True)
    copy = onnx.load_from_string(model.SerializeToString())
    onnx.save(copy, path, save_as_external_data=True, location=location)
    return path


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def command(source, output, *flags):
    output.parent.mkdir(exist_ok=True)
    done = run("optimize", source, "-o", output, *flags)
    assert done.returncode == 0, done.stderr
    return output


def refusal(call, *args, **options):
    with pytest.raises(onnxfuse.Error) as caught:
        call(*args, **options)
    return caught.value


def test_each_form_of_a_model(optimize, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / '-my "é".onnx'
    path.write_bytes(GELU)
    expected = command(path, tmp_path / "expected.onnx").read_bytes()
    for model in (path, path.name, GELU, memoryview(GELU), onnx.load_from_string(GELU)):
        result = optimize(model)
        result.save("out.onnx")
        assert (tmp_path / "out.onnx").read_bytes() == expected
        assert result.model == onnx.load_from_string(expected)
        assert result.report["counters"]["gelu"] == 1
    assert len(list(tmp_path.iterdir())) == 3


def test_options_in_the_forms_of_python(optimize):
    shapes = {"x": (np.int64(2), 8)}
    result = optimize(GELU, passes=("gelu",), shapes=shapes, opset=20, target=None, outputs={"y"})
    assert result.report["passes"] == ["gelu"]
    assert result.report["opset"]["after"] == 20
    assert [dim.dim_value for dim in result.model.graph.input[0].type.tensor_type.shape.dim] == [
        2,
        8,
    ]
    assert optimize(GELU, passes=[]).model == onnx.load_from_string(GELU)


@pytest.mark.parametrize("location", ["weights.bin", 'sub/a "é" 100%.bin'])
def test_data_files_are_found(optimize, tmp_path, location):
    source = with_data(tmp_path / "model.onnx", location)
    assert optimize(source).model == onnx.load(command(source, tmp_path / "expected.onnx"))


def test_each_saved_model_has_a_data_file_of_its_own(optimize, tmp_path):
    source = with_data(tmp_path / "model.onnx")
    result = optimize(source, external_data="always")
    (tmp_path / "saved").mkdir()
    for name in ("a.onnx", "b.onnx"):
        result.save(tmp_path / "saved" / name)
        expected = command(source, tmp_path / "expected" / name, "--external-data", "always")
    assert contents(tmp_path / "saved") == contents(tmp_path / "expected")
    assert len(contents(tmp_path / "saved")) == 4
    assert result.model == onnx.load(expected)


def test_kept_weights_tie_the_result_to_their_folder(optimize, tmp_path):
    source = with_data(tmp_path / "source/model.onnx")
    result = optimize(source, external_data="keep")
    assert refusal(result.save, tmp_path / "far.onnx").code == "missing_data"
    result.save(tmp_path / "source/near.onnx")
    expected = command(source, tmp_path / "source/expected.onnx", "--external-data", "keep")
    assert (tmp_path / "source/near.onnx").read_bytes() == expected.read_bytes()
    assert result.model == onnx.load(expected, load_external_data=False)


def test_a_failed_save_changes_nothing(tmp_path, monkeypatch):
    def fill_the_disk(source, draft):
        draft.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    result = onnxfuse.optimize(GELU)
    (tmp_path / "out.onnx").write_bytes(b"earlier")
    os.mkfifo(tmp_path / "pipe")
    for target in ("pipe", ".", "absent/out.onnx"):
        assert refusal(result.save, tmp_path / target).code == "io_error"
    monkeypatch.setattr(shutil, "copyfile", fill_the_disk)
    assert refusal(result.save, tmp_path / "out.onnx").code == "no_space"
    assert sorted(os.listdir(tmp_path)) == ["out.onnx", "pipe"]
    assert (tmp_path / "out.onnx").read_bytes() == b"earlier"


def test_arrays_are_samples_and_inputs(optimize):
    feeds = [{"x": np.random.default_rng(size).normal(size=(size, 32))} for size in (2, 3)]
    passes = "default,float16"
    found = optimize(WIDE, passes=passes, samples=feeds, verify_inputs=feeds[0]).report
    assert found["verification"]["verdict"] == "verified"
    assert (found["verification"]["inputs"], len(found["verification"]["sets"])) == ("given", 1)
    wrong = refusal(optimize, WIDE, passes=passes, samples={"file": np.ones(1)})
    assert (wrong.code, "holds file, which is no input" in wrong.detail) == ("invalid_option", True)


@pytest.mark.parametrize(
    ("model", "options", "code", "words"),
    [
        (GELU, {"passes": "gleu"}, "invalid_option", 'did you mean "gelu"'),
        (GELU, {"pases": "gelu"}, "invalid_option", 'did you mean "passes"'),
        (GELU, {"runtime": 1.20}, "invalid_option", "must be a string"),
        (GELU, {"opset": object()}, "invalid_option", "wrong type"),
        (GELU, {"samples": np.ones(2)}, "invalid_option", "a dict of arrays"),
        (GELU, {"verify_inputs": {"x": [None]}}, "invalid_option", "not a plain array"),
        (GELU, {"verify_inputs": "absent.npz"}, "io_error", "absent.npz"),
        (GELU[:-9], {}, "invalid_model", ""),
        (gelu_model(half=0.6), {"require": ["gelu"]}, "requirement_unmet", "0.6"),
        ("absent.onnx", {}, "io_error", "absent.onnx"),
        (7, {}, "not_onnx", "not int"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_carry_their_code(optimize, scratch, model, options, code, words):
    error = refusal(optimize, model, **options)
    assert error.code == code
    assert words in error.detail
    assert pickle.loads(pickle.dumps(error)).problem == error.problem
    assert list(scratch.iterdir()) == []


def test_a_refused_result_comes_with_its_report(tmp_path):
    np.savez(tmp_path / "x.npz", x=np.linspace(-4, 4, 16).reshape(2, 8))
    options = {"verify_tolerance": 2e-6, "verify_inputs": tmp_path / "x.npz"}
    error = refusal(onnxfuse.optimize, GELU, **LOSSY, **options)
    assert error.code == "verification_failed"
    assert error.report["verification"]["pass"] == "gelu_approximation"


def test_temporary_files_go_with_the_result(optimize, scratch):
    with optimize(GELU) as result:
        assert scratch in result.path.parents
    assert list(scratch.iterdir()) == []
    assert optimize(GELU).report
    gc.collect()
    assert list(scratch.iterdir()) == []
