"""A folder or an archive through the command."""

import gzip
import json
import lzma
import os
import random
import re
import shutil
import signal
import subprocess
from pathlib import Path

import onnx
import pytest

from tests.e2e.folders import (
    EXPORT,
    MODELS,
    check_export,
    read_folder,
    saved_apart,
    write_folder,
    zipped,
)
from tests.e2e.large import WIDE_GELU, pack, references, unpack
from tests.e2e.models import FUSED_OPS, GELU, gelu_model, op_types, weights_of
from tests.e2e.service import run, wait_until
from tests.e2e.verifying import ENDLESS, HARMLESS, PYTHON
from tests.support.program import BINARY, HANG_TIMEOUT_S

IN, OUT = Path("in"), Path("out")
ALWAYS = ("--external-data", "always")


@pytest.fixture(autouse=True)
def _beside_the_export(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_folder(IN, EXPORT)


def optimize(*args):
    done = run("optimize", *args, "--json")
    assert done.returncode == 0, done.stderr
    assert not list(Path().rglob(".onnxfuse-*"))
    return json.loads(done.stdout)


def refusal(*args, **options):
    before = set(Path().rglob("*")), read_folder(Path())
    done = run("optimize", *args, **options)
    assert done.returncode == 1
    assert (set(Path().rglob("*")), read_folder(Path())) == before
    return done.stderr


def result_of(files, *args):
    optimize(write_folder(Path("own"), files), "-o", OUT, *args)
    result = read_folder(OUT)
    for name in result:
        if name.endswith(".onnx"):
            assert weights_of(onnx.load(OUT / name).SerializeToString()) == weights_of(WIDE_GELU)
    return result


def test_folder_with_its_modes_and_empty_folders():
    (IN / "2_Normalize").mkdir()
    (IN / "config.json").chmod(0o600)
    (IN / "onnx").chmod(0o700)
    done = run("optimize", "in/", "-o", "out/")
    check_export(read_folder(OUT))
    assert (OUT / "2_Normalize").is_dir()
    assert [(OUT / n).stat().st_mode & 0o777 for n in ("config.json", "onnx")] == [0o600, 0o700]
    lines = done.stdout.splitlines()
    assert [line for line in lines if line.startswith("==")] == [f"== {m}" for m in MODELS]
    assert lines[-1].startswith("2 models: 14 -> 6 nodes")
    assert read_folder(IN) == EXPORT


def test_report_has_the_totals_and_each_models_own():
    (IN / "miss.onnx").write_bytes(gelu_model(half=0.6).SerializeToString())
    report = optimize(IN, "--dry-run")
    alone = optimize(IN / "miss.onnx", "--dry-run")
    models = report.pop("models")
    assert list(models) == ["encoder.onnx", "miss.onnx", "onnx/decoder.onnx"]
    assert models["miss.onnx"] | {"timings_ms": 0} == alone | {"timings_ms": 0}
    assert list(report) == [key for key in alone if key != "interface"]
    assert (report["counters"]["gelu"], report["ops"]["after"]["MatMul"]) == (2, 6)
    assert report["bytes"]["after"] == sum(each["bytes"]["after"] for each in models.values())
    assert report["declined"] == [each | {"model": "miss.onnx"} for each in alone["declined"]] != []
    assert run("optimize", IN, "--dry-run", "-q", "-o", OUT).stdout == ""
    assert not OUT.exists()


def test_cache_of_links_is_followed_and_keeps_its_blobs():
    for name in EXPORT:
        link = Path("snapshot", name)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to((IN / name).resolve())
    optimize("snapshot", "-o", "snapshot")
    check_export(read_folder(Path("snapshot")))
    assert read_folder(IN) == EXPORT


@pytest.mark.parametrize("suffix", ["tar", "tgz", "tar.bz2", "tar.xz", "tar.zst", "zip"])
def test_archive_out_and_in_again(suffix):
    (IN / "hollow").mkdir()
    optimize(IN, "-o", f"a.{suffix}")
    optimize(f"a.{suffix}", "-o", OUT)
    files = read_folder(OUT)
    assert list(json.loads(files.pop("report.json"))["models"]) == MODELS
    check_export(files)
    assert (OUT / "hollow").is_dir()
    if suffix != "tar.zst":
        shutil.unpack_archive(f"a.{suffix}", "theirs")
        assert read_folder(Path("theirs")) == read_folder(OUT)


def test_pipes():
    done = run("optimize", "-", "-o", "-", input=lzma.compress(pack(EXPORT)), text=False)
    files = unpack(done.stdout)
    assert json.loads(files.pop("report.json"))["counters"]["gelu"] == 2
    check_export(files)
    assert b"2 models" in done.stderr


def test_the_services_tar_is_a_model_or_a_folder(service):
    Path("a.tar").write_bytes(service.optimize(WIDE_GELU, external_data="always").content)
    optimize("a.tar", "-o", "a.onnx", "--verify", *PYTHON)
    assert weights_of(Path("a.onnx").read_bytes()) == weights_of(WIDE_GELU)
    optimize("a.tar", "-o", OUT)
    assert set(read_folder(OUT)) == {"model.onnx", "model.onnx.data", "report.json"}
    assert json.loads(run("inspect", "a.tar", "--json").stdout)["external_data"][0]["found_bytes"]


def test_an_archive_in_a_folder_is_not_opened():
    (IN / "z.onnx").write_bytes(pack(EXPORT))
    assert "a tar archive" in refusal(IN, "-o", OUT)


def test_several_models_are_no_file():
    Path("a.zip").write_bytes(zipped(EXPORT))
    assert "has several models" in refusal("a.zip", "-o", "a.onnx")
    assert "is a folder" in refusal(IN, "-o", "a.onnx")
    assert "is a file" in refusal(IN, "-o", IN / "config.json")
    assert "neither" in refusal(IN / "encoder.onnx", "-o", OUT, "--folder")


@pytest.mark.parametrize("target", ["out", "in", "in/fused"])
def test_running_again_gives_the_same(target):
    optimize(IN, "-o", target)
    optimize(IN, "-o", target)
    check_export(read_folder(Path(target)))


@pytest.mark.parametrize("name", ["notes.txt", "config.json", "mine.onnx", "onnx/deep/x"])
def test_nobodys_files_are_lost(name):
    optimize(IN, "-o", OUT)
    write_folder(OUT, {name: GELU})
    assert f"its {name}" in refusal(IN, "-o", OUT)


def test_folders_that_cannot_be_replaced():
    OUT.mkdir()
    assert "will not replace" in refusal(IN / "onnx", "-o", IN)
    assert "working directory" in refusal(".", "-o", ".", cwd=IN)
    assert "outside the result" in refusal(IN, "-o", OUT, "--report", OUT / "report.json")
    assert "will not overwrite" in refusal(IN, "-o", OUT, "--report", IN / "encoder.onnx")


def test_bad_member_is_named_and_the_old_result_stays():
    optimize(IN, "-o", OUT)
    (IN / "z.onnx").write_bytes(b"version https://git-lfs.github.com/spec/v1\n")
    assert "z.onnx: " in refusal(IN, "-o", OUT)
    (IN / "z.onnx").unlink()
    (IN / "onnx/decoder.onnx_data").rename(IN / "decoder.onnx_data")
    assert '"onnx/decoder.onnx_data", which is not in the folder' in refusal(IN, "-o", "new")


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda path: path.symlink_to("absent"), "cannot follow the link in/x"),
        (lambda path: path.symlink_to("."), "a folder that holds it"),
        (os.mkfifo, "neither a file nor a folder"),
    ],
)
def test_odd_entries(make, words):
    make(IN / "x")
    assert words in run("optimize", IN, "-o", OUT).stderr
    assert os.listdir() == ["in"]


def test_an_interrupt_leaves_nothing():
    (IN / "z.onnx").write_bytes(ENDLESS)
    command = [BINARY, "optimize", IN, "-o", OUT, "--verify", *PYTHON]
    (IN / MODELS[1]).unlink()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        wait_until(lambda: list(Path().glob(".onnxfuse-*/encoder.onnx")))
        process.terminate()
        assert process.wait(HANG_TIMEOUT_S) == -signal.SIGTERM
    assert os.listdir() == ["in"]


def test_data_files_keep_the_folders_way_of_naming():
    files = saved_apart("a.onnx", "a.onnx_data") | saved_apart("b.onnx", "weights.bin")
    files |= {"c.onnx": WIDE_GELU, "d.onnx": WIDE_GELU, "d.onnx_data": b"a stranger's"}
    result = result_of(files, *ALWAYS)
    assert set(result) - set(files) == {"c.onnx_data", "d.onnx.1_data"}
    assert result["d.onnx_data"] == b"a stranger's"


def test_shared_data_goes_unless_a_kept_model_reads_it():
    files = saved_apart("a.onnx", "w.bin") | saved_apart("b.onnx", "w.bin")
    assert set(result_of(files)) == {"a.onnx", "a.onnx.data", "b.onnx", "b.onnx.data"}
    assert result_of(files | {"old.pb": files["a.onnx"]})["w.bin"] == files["w.bin"]


def test_a_checkpoint_that_is_a_data_file_too_is_kept():
    files = saved_apart("a.onnx", "model.safetensors")
    files["model.safetensors"] += b"what only its other readers need"
    result = result_of(files)
    assert set(result) == {*files, "a.onnx.data"}
    assert result["model.safetensors"] == files["model.safetensors"]


def test_keep_copies_the_data_files():
    files = saved_apart("a.onnx", "w.bin")
    assert result_of(files, "--external-data", "keep")["w.bin"] == files["w.bin"]


def test_data_name_in_a_folder():
    files = saved_apart("a.onnx", "w.bin") | {"b.onnx": WIDE_GELU}
    assert set(result_of(files, "--data-name", "*_data", *ALWAYS)) == {
        "a.onnx",
        "a.onnx_data",
        "b.onnx",
        "b.onnx_data",
    }
    assert 'b.onnx: "data_name" gives w' in refusal("own", "-o", OUT, "--data-name=w", *ALWAYS)


def test_data_name_of_one_model():
    Path("a.onnx").write_bytes(WIDE_GELU)
    for _ in range(2):
        optimize("a.onnx", "-o", IN / "b.onnx", "--data-name", "*_data", *ALWAYS)
    assert references((IN / "b.onnx").read_bytes())["first"]["location"] == "b.onnx_data"
    assert weights_of(onnx.load(IN / "b.onnx").SerializeToString()) == weights_of(WIDE_GELU)
    for taken in ("b.onnx_data", "config.json"):
        assert taken in refusal("a.onnx", "-o", IN / "c.onnx", "--data-name", taken, *ALWAYS)
    notes = optimize("a.onnx", "-o", "c.onnx", "--data-name", "w")["notes"]
    assert [note["option"] for note in notes] == ["data_name"]


def test_keep_into_another_folder_needs_the_data_there():
    args = (IN / MODELS[1], "-o", "kept.onnx", "--external-data", "keep")
    assert 'copy "decoder.onnx_data"' in refusal(*args)
    piped = run("optimize", args[0], "-o", "-", *args[3:], text=False).stdout
    data = Path(shutil.copy(IN / "onnx/decoder.onnx_data", "."))
    optimize(*args)
    assert Path("kept.onnx").read_bytes() == piped
    assert weights_of(onnx.load("kept.onnx").SerializeToString()) == weights_of(WIDE_GELU)
    data.write_bytes(data.read_bytes()[::-1])
    assert "differs from the original's" in refusal(*args)


def test_keep_from_an_archive_looks_where_the_model_will():
    files = saved_apart("a.onnx", "w.bin")
    Path("a.tar").write_bytes(pack({"a.onnx": files["a.onnx"], "sub/w.bin": files["w.bin"]}))
    args = ("a.tar", "-o", "a.onnx", "--external-data", "keep")
    write_folder(Path(), {"sub/w.bin": files["w.bin"]})
    assert 'copy "w.bin"' in refusal(*args)
    Path("sub/w.bin").rename("w.bin")
    optimize(*args)


@pytest.mark.parametrize("compress", [bytes, lzma.compress])
def test_a_tar_cut_between_two_members_gives_no_part_of_the_folder(compress):
    whole = pack({"a.onnx": GELU, "config.json": b"{}"})
    Path("a.tar").write_bytes(compress(whole[: whole.index(b"config.json")]))
    assert "cut short" in refusal("a.tar", "-o", OUT)


@pytest.mark.parametrize("suffix", ["tgz", "tar.bz2", "tar.xz", "zip"])
def test_a_flipped_bit_is_noticed(suffix):
    (IN / "noise").write_bytes(random.Random(0).randbytes(300_000))
    archive = Path(f"a.{suffix}")
    optimize(IN, "-o", archive)
    content = bytearray(archive.read_bytes())
    content[len(content) // 2] ^= 1
    archive.write_bytes(content)
    assert re.search("damaged|compressed with", refusal(archive, "-o", OUT))


@pytest.mark.parametrize("padding", [b"", bytes(9000)], ids=["bare", "padded"])
def test_gzip_in_one_stream_or_several(padding):
    tar = pack(EXPORT)
    for streams in ([tar], [tar[:1001], tar[1001:]], [tar, b""]):
        Path("a.tgz").write_bytes(b"".join(map(gzip.compress, streams)) + padding)
        optimize("a.tgz", "-o", OUT)
        check_export(read_folder(OUT))
    wrong = gzip.compress(tar, 0).replace(b"long", b"Long")
    Path("a.tgz").write_bytes(wrong + padding)
    assert "gzip's checksum" in refusal("a.tgz", "-o", OUT)


@pytest.mark.parametrize("packed", [pack, zipped])
def test_large_attributes_are_left_out_too(packed):
    Path("a").write_bytes(packed({"._encoder.onnx": bytes(3 << 20)} | EXPORT))
    optimize("a", "-o", OUT)
    check_export(read_folder(OUT))


def test_require_wants_no_decline_anywhere_and_the_operator_somewhere():
    write_folder(IN, {"a.onnx": HARMLESS, "z.onnx": HARMLESS})
    optimize(IN, "--dry-run", "--require", "gelu")
    assert "none of its operators" in refusal(IN, "-o", OUT, "--require", "layer_norm")
    (IN / "miss.onnx").write_bytes(gelu_model(half=0.6).SerializeToString())
    failure = json.loads(run("optimize", IN, "-o", OUT, "--require", "gelu", "--json").stdout)
    assert failure["detail"].startswith('miss.onnx: required pass "gelu" declined')
    assert list(failure["report"]["models"]) == ["a.onnx", "encoder.onnx", "miss.onnx"]
    assert not OUT.exists()


def test_outputs_and_shapes_go_to_the_models_that_have_them():
    other = gelu_model()
    other.graph.output.add(name="p").type.CopyFrom(other.graph.output[0].type)
    (IN / "two.onnx").write_bytes(other.SerializeToString())
    (IN / "fixed.onnx").write_bytes(HARMLESS)
    models = optimize(IN, "-o", OUT, "--outputs", "p", "--shapes", "B=2")["models"]
    assert [path for path in models if "outputs" in models[path]] == ["two.onnx"]
    assert [path for path in models if "shapes" not in models[path]] == ["fixed.onnx"]
    assert (op_types(OUT / "two.onnx"), op_types(OUT / "encoder.onnx")) == (["MatMul"], FUSED_OPS)
    assert '"q", which names no output' in refusal(IN, "-o", "new", "--outputs", "p,q")
    assert '"S=1", which names no input' in refusal(IN, "-o", "new", "--shapes", "B=1,S=1")
