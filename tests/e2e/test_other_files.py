"""The command harms no file that it was not given, and no model beside its result."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import onnx
import pytest

from tests.e2e.large import WIDE_GELU, references
from tests.e2e.models import FUSED_OPS, op_types, weights_of
from tests.e2e.service import run
from tests.e2e.test_large_command import ALWAYS, loaded_weights, save_apart
from tests.e2e.verifying import HARMLESS, PYTHON
from tests.support.program import BINARY, HANG_TIMEOUT_S

OUT, DATA = Path("out.onnx"), Path("out.onnx.data")


@pytest.fixture(autouse=True)
def _beside_the_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.onnx").write_bytes(WIDE_GELU)


def optimize(*more, source="in.onnx"):
    """Returns the name of the result's data file, and standard error."""
    done = run("optimize", source, "-o", OUT, *ALWAYS, *more)
    assert done.returncode == 0, done.stderr
    assert loaded_weights(OUT) == weights_of(WIDE_GELU)
    return references(OUT.read_bytes())["first"]["location"], done.stderr


def old_pair():
    """Its data file differs from the one that the command writes."""
    save_apart(OUT, DATA.name)
    DATA.write_bytes(DATA.read_bytes() + b"old")
    return DATA.read_bytes()


def save_reader(path, location):
    model = onnx.load(OUT, load_external_data=False)
    for weight in model.graph.initializer:
        for entry in weight.external_data:
            if entry.key == "location":
                entry.value = location
    Path(path).write_bytes(model.SerializeToString())


def test_a_rerun_replaces_its_own_data():
    old = old_pair()
    Path("latest.onnx").symlink_to(OUT)
    assert optimize() == optimize() == (DATA.name, "")
    assert DATA.read_bytes() != old
    assert sorted(os.listdir()) == ["in.onnx", "latest.onnx", "out.onnx", "out.onnx.data"]


@pytest.mark.parametrize("keep", [shutil.copy, os.rename, os.link])
@pytest.mark.parametrize("name", ["other.onnx", ".backup"])
def test_data_that_another_model_reads_is_left(keep, name):
    old = old_pair()
    keep(OUT, name)
    said = f"onnxfuse: the weights are in out.onnx.1.data, since out.onnx.data belongs to {name}\n"
    assert optimize() == optimize() == ("out.onnx.1.data", said)
    assert DATA.read_bytes() == old
    assert len(os.listdir()) == 5


@pytest.mark.parametrize(
    "location",
    ["./out.onnx.data", "sub/..//out.onnx.data", "link", "here/link", "{}/out.onnx.data"],
)
def test_any_spelling_of_the_location_counts(tmp_path, location):
    old = old_pair()
    Path("sub").mkdir()
    Path("link").symlink_to(DATA)
    Path("here").symlink_to(".")
    save_reader("other.onnx", location.format(tmp_path))
    assert optimize()[0] == "out.onnx.1.data"
    assert DATA.read_bytes() == old


def test_a_hard_link_to_the_data_keeps_its_bytes():
    old = old_pair()
    os.link(DATA, "other.bin")
    save_reader("other.onnx", "other.bin")
    assert optimize() == (DATA.name, "")
    assert Path("other.bin").read_bytes() == old


@pytest.mark.parametrize("folder", [".", "elsewhere"])
def test_the_input_keeps_data_that_it_shares_with_the_old_result(folder):
    old = old_pair()
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "weights").symlink_to(DATA.absolute())
    save_reader(f"{folder}/source.onnx", "weights")
    assert optimize(source=f"{folder}/source.onnx")[0] == "out.onnx.1.data"
    assert DATA.read_bytes() == old


def test_in_place_beside_a_backup():
    old = old_pair()
    shutil.copy(OUT, "backup.onnx")
    assert optimize(source=OUT)[0] == optimize(source=OUT)[0] == "out.onnx.1.data"
    assert DATA.read_bytes() == old


def test_the_target_of_a_replaced_link_is_another_model():
    old = old_pair()
    OUT.rename("real.onnx")
    OUT.symlink_to("real.onnx")
    assert optimize(source=OUT)[0] == "out.onnx.1.data"
    assert DATA.read_bytes() == old


def test_a_model_whose_data_is_away_does_not_get_ours():
    old_pair()
    OUT.rename("other.onnx")
    DATA.unlink()
    assert optimize()[0] == "out.onnx.1.data"
    assert not DATA.exists()


@pytest.mark.parametrize(
    "make", [Path.touch, Path.mkdir, os.mkfifo, lambda path: path.symlink_to("nowhere")]
)
def test_what_merely_has_the_name_is_left(make):
    OUT.write_bytes(WIDE_GELU)
    make(DATA)
    before = DATA.lstat()
    name, said = optimize()
    assert (name, DATA.lstat().st_ino) == ("out.onnx.1.data", before.st_ino)
    assert "out.onnx.data did not belong to out.onnx" in said


def test_a_numbered_file_is_reused_once_the_usual_name_is_free():
    DATA.touch()
    optimize()
    DATA.unlink()
    assert optimize()[0] == "out.onnx.1.data"


def test_a_result_under_a_free_name_is_verified():
    save_apart(Path("source.onnx"), DATA.name)
    optimize("--verify", *PYTHON, "--report=report.json", source="source.onnx")
    assert json.loads(Path("report.json").read_text())["verification"]["verdict"] == "verified"


def test_the_search_passes_over_what_is_no_model():
    old_pair()
    os.mkfifo("pipe.onnx")
    Path("zeros.onnx").symlink_to("/dev/zero")
    Path("loop.onnx").symlink_to("loop.onnx")
    Path("folder.onnx").mkdir()
    Path("cut.onnx").write_bytes(WIDE_GELU[:100])
    with open("huge.onnx", "wb") as sparse:
        sparse.truncate(1 << 40)
    assert optimize() == (DATA.name, "")


@pytest.mark.parametrize("args", [("-o", DATA), ("-o", "new.onnx", "--report", DATA)])
def test_another_models_data_is_refused_as_an_output(args):
    old = old_pair()
    done = run("optimize", "in.onnx", *args)
    assert "will not overwrite out.onnx.data, which out.onnx needs" in done.stderr
    assert (done.returncode, DATA.read_bytes()) == (1, old)


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("source", ["in.onnx", "out.onnx"])
def test_links_are_replaced_and_the_blobs_of_a_cache_stay(link, source):
    old_pair()
    report = Path("report.json")
    report.write_text("{}")
    Path("blobs").mkdir()
    blobs = {}
    for path in (OUT, DATA, report):
        blob = path.rename(f"blobs/{len(blobs)}")
        blobs[blob] = blob.read_bytes()
        link(blob, path)
    assert optimize("--report", report, source=source) == (DATA.name, "")
    assert {blob: blob.read_bytes() for blob in Path("blobs").iterdir()} == blobs
    assert not any(path.is_symlink() for path in (OUT, DATA, report))


def test_a_link_to_the_input_is_replaced_and_the_input_stays():
    OUT.symlink_to("in.onnx")
    optimize()
    assert Path("in.onnx").read_bytes() == WIDE_GELU


def test_the_report_cannot_replace_what_the_input_links_to():
    Path("link").symlink_to("in.onnx")
    done = run("optimize", "link", "-o", OUT, "--report", "in.onnx")
    assert (done.returncode, Path("in.onnx").read_bytes()) == (2, WIDE_GELU)


def shell(script):
    command = ["bash", "-c", f'optimize() {{ "$0" optimize in.onnx "$@"; }}; {script}', BINARY]
    return subprocess.run(command, capture_output=True, timeout=HANG_TIMEOUT_S)


@pytest.mark.parametrize(
    "script",
    [
        "optimize -o /dev/stdout > got",
        "optimize -o /dev/fd/1 | cat > got",
        "optimize -o /dev/fd/7 7> got",
        "optimize -o >(cat > got) && wait $!",
        "ln -s /dev/stdout link; optimize -o link > got && test -L link",
        "ln -s /dev/fd/7 link; optimize -o link 7> got && test -L link",
        "mkfifo pipe; ln -s pipe link; cat pipe > got & optimize -o link && wait && test -L link",
        "ln -s /dev/null link; optimize -o got --report link && test -L link",
        "optimize -o /dev/null --report /dev/null && optimize -o got",
    ],
)
def test_streams_are_written_directly(script):
    done = shell(script)
    assert done.returncode == 0, done.stderr
    assert op_types(Path("got")) == FUSED_OPS


def test_a_descriptor_that_appends_keeps_what_was_there():
    assert shell("echo first > log; optimize -o out --report /dev/fd/7 7>> log").returncode == 0
    first, rest = Path("log").read_text().split("\n", 1)
    assert (first, json.loads(rest)["target"]) == ("first", "cpu")


@pytest.mark.parametrize("number", [3, 4, 9])
def test_a_descriptor_that_was_not_passed_is_refused(number):
    done = run("optimize", "in.onnx", "-o", OUT, "--report", f"/dev/fd/{number}")
    assert "Bad file descriptor" in done.stderr
    assert (done.returncode, os.listdir()) == (1, ["in.onnx"])


def test_a_result_without_weights_names_no_data_file():
    Path("small.onnx").write_bytes(HARMLESS)
    DATA.write_text("somebody else's")
    done = run("optimize", "small.onnx", "-o", OUT, *ALWAYS)
    assert (done.returncode, done.stderr) == (0, "")
    assert list(Path().glob("out.*.data")) == [DATA]
