"""A folder or an archive gives the folder that the command does."""

import os
import shutil

import pytest

import onnxfuse
from tests.e2e.models import GELU
from tests.package.test_api import command, contents, refusal, with_data


@pytest.fixture
def export(tmp_path):
    """With a link as in a Hugging Face cache, and a report that is the user's own."""
    folder = tmp_path / "export"
    with_data(folder / "onnx/encoder.onnx", "encoder.onnx_data")
    (tmp_path / "blob").write_bytes(GELU)
    (folder / "decoder.onnx").symlink_to(tmp_path / "blob")
    (folder / "report.json").write_text('{"accuracy": 1}')
    (folder / ("é" * 80)).write_text("a name that a plain tar header cannot hold")
    (folder / "2_Normalize").mkdir()
    return folder


def test_folder(optimize, export, tmp_path):
    result = optimize(export, external_data="always")
    result.save(tmp_path / "saved")
    expected = command(export, tmp_path / "expected", "--external-data", "always")
    assert contents(tmp_path / "saved") == contents(expected) == contents(result.path)
    assert (tmp_path / "saved/2_Normalize").is_dir()
    assert set(result.report["models"]) == {"decoder.onnx", "onnx/encoder.onnx"}
    assert refusal(lambda: result.model).code == "invalid_request"


@pytest.mark.parametrize("form", [None, "zip", "tar", "gztar"])
def test_one_model_keeps_its_folder(optimize, export, tmp_path, form):
    (export / "decoder.onnx").unlink()
    source = shutil.make_archive(tmp_path / "packed", form, export) if form else export
    optimize(source).save(tmp_path / "saved")
    assert contents(tmp_path / "saved") == contents(command(export, tmp_path / "expected"))


def test_a_folder_replaces_only_an_empty_one(export, tmp_path):
    result = onnxfuse.optimize(export)
    before = contents(tmp_path)
    for taken in (export, tmp_path / "blob"):
        assert refusal(result.save, taken).code == "io_error"
    assert contents(tmp_path) == before
    (tmp_path / "empty").mkdir()
    result.save(tmp_path / "empty")
    assert contents(tmp_path / "empty") == contents(result.path)


def test_a_folder_does_not_replace_the_working_directory(export, tmp_path, monkeypatch):
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    assert "working directory" in refusal(onnxfuse.optimize(export).save, ".").detail


def test_kept_data_must_be_the_originals(optimize, export, tmp_path):
    result = optimize(export / "onnx/encoder.onnx", external_data="keep")
    assert "notes" not in result.report
    weights = (export / "onnx/encoder.onnx_data").read_bytes()
    (tmp_path / "encoder.onnx_data").write_bytes(weights[::-1])
    assert "differs" in refusal(result.save, tmp_path / "kept.onnx").detail
    (tmp_path / "encoder.onnx_data").write_bytes(weights)
    result.save(tmp_path / "kept.onnx")
    assert (tmp_path / "kept.onnx").read_bytes() == result.path.read_bytes()


@pytest.mark.parametrize("mode", ["auto", "always", "keep"])
def test_saving_spares_a_models_weights(export, mode):
    result = onnxfuse.optimize(export / "onnx/encoder.onnx", external_data=mode)
    before = contents(export)
    assert "will not overwrite" in refusal(result.save, export / "onnx/encoder.onnx_data").detail
    assert contents(export) == before


def test_saving_again_under_another_ending(export, tmp_path):
    result = onnxfuse.optimize(export / "onnx/encoder.onnx")
    for _ in range(2):
        result.save(tmp_path / "model.pb")
        assert (tmp_path / "model.pb").read_bytes() == result.path.read_bytes()


def test_a_loop_of_links_is_named(optimize, export):
    (export / "onnx/up").symlink_to(export)
    assert "a link to a folder that holds it" in refusal(optimize, export).detail


def test_data_name_follows_the_saved_name(optimize, export, tmp_path):
    result = optimize(export / "onnx/encoder.onnx", external_data="always", data_name="*_data")
    (tmp_path / "saved").mkdir()
    result.save(tmp_path / "saved/fast.onnx")
    assert sorted(os.listdir(tmp_path / "saved")) == ["fast.onnx", "fast.onnx_data"]
