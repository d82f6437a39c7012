"""The command line with a result of two files."""

import resource
import signal

import onnx
import pytest

from tests.e2e.large import WIDE_GELU, references, save_sparse, unpack
from tests.e2e.models import weights_of
from tests.e2e.service import run

ALWAYS = ("--external-data", "always")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def loaded_weights(path):
    return weights_of(onnx.load(path).SerializeToString())


def save_apart(path, location):
    model = onnx.load_from_string(WIDE_GELU)
    onnx.save(model, path, save_as_external_data=True, location=location)
    return path


@pytest.fixture
def source(tmp_path):
    return save_apart(tmp_path / "in.onnx", "in.onnx.data")


def test_data_is_named_after_the_output(source, tmp_path):
    out = tmp_path / "out.onnx"
    assert run("optimize", source, "-o", out, *ALWAYS).returncode == 0
    assert set(contents(tmp_path)) == {"in.onnx", "in.onnx.data", "out.onnx", "out.onnx.data"}
    assert references(out.read_bytes())["first"]["location"] == "out.onnx.data"
    assert loaded_weights(out) == weights_of(WIDE_GELU)


def test_in_place(source, tmp_path):
    before = contents(tmp_path)
    assert run("optimize", source, "-o", source, *ALWAYS).returncode == 0
    after = contents(tmp_path)
    assert {name for name in after if after[name] != before[name]} == set(before)
    assert loaded_weights(source) == weights_of(WIDE_GELU)


def limit_file_size():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))


@pytest.mark.parametrize("name", ["in.onnx", "out.onnx"])
def test_failed_write_changes_nothing(source, tmp_path, name):
    before = contents(tmp_path)
    done = run("optimize", source, "-o", tmp_path / name, *ALWAYS, preexec_fn=limit_file_size)
    assert (done.returncode, contents(tmp_path)) == (1, before)


def test_the_inputs_data_is_not_overwritten(tmp_path):
    source = save_apart(tmp_path / "in.onnx", "w.data")
    before = contents(tmp_path)
    done = run("optimize", source, "-o", tmp_path / "w.data", *ALWAYS)
    assert "will not overwrite" in done.stderr
    assert (done.returncode, contents(tmp_path)) == (1, before)


@pytest.mark.parametrize("name", ["in.onnx", "out.onnx"])
def test_report_cannot_take_the_place_of_the_inputs_data(source, tmp_path, name):
    before = contents(tmp_path)
    done = run("optimize", source, "-o", tmp_path / name, "--report", f"{source}.data")
    assert "will not overwrite" in done.stderr
    assert (done.returncode, contents(tmp_path)) == (1, before)


def test_report_cannot_take_the_place_of_the_data(source, tmp_path):
    out = tmp_path / "out"
    done = run("optimize", source, "-o", out, "--report", f"{out}.data", *ALWAYS)
    assert "must be a file of its own" in done.stderr
    assert not out.exists()


def test_standard_output_gets_a_tar(source):
    members = unpack(run("optimize", source, "-o", "-", *ALWAYS, text=False).stdout)
    assert list(members) == ["model.onnx", "model.onnx.data", "report.json"]
    assert references(members["model.onnx"])["first"]["location"] == "model.onnx.data"
    assert members["model.onnx.data"].startswith(weights_of(WIDE_GELU)["first"])


def test_links_of_a_hugging_face_cache(tmp_path):
    snapshot = tmp_path / "snapshots/main"
    snapshot.mkdir(parents=True)
    (tmp_path / "blobs").mkdir()
    source = save_apart(snapshot / "model.onnx", "model.onnx_data")
    for number, path in enumerate(list(snapshot.iterdir())):
        path.rename(tmp_path / f"blobs/{number}")
        path.symlink_to(f"../../blobs/{number}")
    assert run("optimize", source, "-o", tmp_path / "out.onnx", *ALWAYS).returncode == 0
    assert loaded_weights(tmp_path / "out.onnx") == weights_of(WIDE_GELU)


def test_large_weight_is_aligned_to_64_kib(tmp_path):
    source = save_sparse(tmp_path, {"small": (0, 1024), "far": ((4 << 30) + 3, 1 << 20)})
    assert run("optimize", source, "-o", tmp_path / "out", *ALWAYS).returncode == 0
    assert references((tmp_path / "out").read_bytes())["far"]["offset"] == "65536"
    assert (tmp_path / "out.data").read_bytes()[65536:].startswith(b"far\0")
