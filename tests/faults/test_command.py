"""Each write and each allocation of `onnxfuse optimize` fails in turn."""

import io
import json
import re
import shutil
import subprocess
import tarfile
import zipfile

import onnx
import pytest
from onnx.external_data_helper import set_external_data

from tests.e2e.folders import read_folder, write_folder
from tests.e2e.models import GELU, gelu_model
from tests.faults.injection import DISK_FAULTS, FAULTY, NO_MEMORY
from tests.support.program import HANG_TIMEOUT_S


def reader_of(location):
    model = gelu_model(width=32)
    weight = model.graph.initializer[0]
    weight.raw_data = b"moved"
    set_external_data(weight, location)
    weight.ClearField("raw_data")
    return model.SerializeToString()


OLD_MODEL = reader_of("out.onnx.data")
OLD_FILES = {"out.onnx": OLD_MODEL, "out.onnx.data": b"old data", "report.json": b'{"old": 1}'}
FOLDER = {"in/a.onnx": GELU, "in/b/c.onnx": GELU, "in/config.json": b"{}"}
OLD_FOLDER = {"out/a.onnx": OLD_MODEL, "out/out.onnx.data": b"old data"}
FOLDER_STRIDE = 5  # Most of its many allocations are those of a single model again.
WIDTHS = {"several_writers": 1024, "quantized": 96}  # 8 MiB take threads.
SPLIT = ["--external-data", "always"]

# The files that are there beside the input, and the arguments.
JOBS = {
    "new_file": ({}, ["-o", "out.onnx"]),
    "old_file": (OLD_FILES, ["-o", "out.onnx", "--report", "report.json"]),
    "new_pair": ({}, ["-o", "out.onnx", "--report", "report.json", *SPLIT]),
    "old_pair": (OLD_FILES, ["-o", "out.onnx", "--report", "report.json", *SPLIT]),
    "shared_data": (OLD_FILES | {"copy.onnx": OLD_MODEL}, ["-o", "out.onnx", *SPLIT]),
    "in_place": ({}, ["-o", "in.onnx", *SPLIT]),
    "folder": (FOLDER | OLD_FOLDER, ["-o", "out", "--report", "report.json"]),
    "zip": (FOLDER, ["-o", "out.zip"]),
    "tar_gz": (FOLDER, ["-o", "out.tar.gz"]),
    "quantized": (OLD_FILES, ["-o", "out.onnx", "--passes", "int8", "--data-name", "*_", *SPLIT]),
    "several_writers": (OLD_FILES, ["-o", "out.onnx"]),
}


def files_in(folder):
    assert not list(folder.glob(".onnxfuse-*"))
    return read_folder(folder)


def members_of(name, content):
    if name.endswith(".zip"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return {path: archive.read(path) for path in archive.namelist()}
    with tarfile.open(fileobj=io.BytesIO(content)) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar if member.isfile()}


def without_timings(files):
    report = json.loads(files.get("report.json", "{}"))
    for each in report.get("models", {}).values():
        del each["timings_ms"]
    packed = {
        name: without_timings(members_of(name, content))
        for name, content in files.items()
        if name.endswith((".zip", ".gz"))
    }
    return files | packed | {"report.json": report | {"timings_ms": None}}


def sweep(injector, folder, fault, job):
    """Returns how many runs failed."""
    old_files, arguments = JOBS[job]
    model = gelu_model(width=WIDTHS.get(job, 32))
    onnx.save(model, folder / "in.onnx", save_as_external_data=True, location="in.onnx.data")
    before = files_in(folder) | old_files

    def run():
        shutil.rmtree(folder)
        folder.mkdir()
        write_folder(folder, before)
        return subprocess.run(
            [
                FAULTY,
                "optimize",
                "in" if "in/a.onnx" in old_files else "in.onnx",
                "--passes",
                "gelu",
                *arguments,
            ],
            cwd=folder,
            env=injector.environment,
            capture_output=True,
            text=True,
            timeout=HANG_TIMEOUT_S,
        )

    assert run().returncode == 0
    expected = without_timings(files_in(folder))
    failures = 0
    for place in injector.places(FOLDER_STRIDE if (job, fault) == ("folder", NO_MEMORY) else 1):
        with injector.failing(fault, place):
            done = run()
        if done.returncode == 0:
            assert without_timings(files_in(folder)) == expected
            continue
        assert done.returncode == 1, done.stderr
        assert re.search(fault.cause, done.stderr)
        assert files_in(folder) == before
        failures += 1
    return failures


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("fault", DISK_FAULTS, ids=lambda fault: fault.name)
def test_disk(injector, tmp_path, fault, job):
    failures = sweep(injector, tmp_path, fault, job)
    calls = set(injector.failed_calls)
    assert ("pwrite64" if job == "several_writers" else "write") in calls
    if fault.error:
        assert failures >= 3
        assert calls >= {"mkostemp64", "close", "renameat2"}
        assert ("fallocate64" in calls) == (job == "several_writers")
        assert ("fsync" in calls) == (job == "in_place")


@pytest.mark.parametrize("job", ["old_pair", "shared_data", "folder"])
def test_heap(injector, tmp_path, job):
    assert sweep(injector, tmp_path, NO_MEMORY, job) > 100
