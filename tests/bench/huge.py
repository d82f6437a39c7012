"""The section on a model of 5 GB, which the service must take in the memory of a small one."""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime

from . import drift, equality, markdown, service_model
from .feeds import Array
from .servers import Server, fresh_service
from .setting import BenchmarkError, Setting

LAYERS, WIDTH = 80, 4096  # 5 GiB

HEADER = (
    *("Passes", "Result MB", "Wall s", "Server CPU s", "Peak resident MB"),
    "Error in ONNX Runtime",
)


@dataclass(frozen=True)
class Case:
    """The passes of one request, and how its result is judged."""

    passes: str
    error: Callable[[Array, Array], float]
    tolerance: float


def largest_difference(expected: Array, actual: Array) -> float:
    return equality.relative_error(expected, actual, np.array(True))


CASES = (
    Case("default", largest_difference, equality.TOLERANCE),
    Case("default,int8", drift.relative, drift.INT8_TOLERANCE),
)


def output_of(path: Path) -> Array:
    options = onnxruntime.SessionOptions()
    # Then the runtime maps the weights, and needs no 5 GiB of its own.
    options.add_session_config_entry("session.disable_prepacking", "1")
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    x = np.random.default_rng(1).standard_normal((1, WIDTH), np.float32)
    return np.asarray(session.run(None, {"x0": x})[0])


def send_and_unpack(server: Server, source: Path, passes: str, folder: Path) -> None:
    # Otherwise a result under 2 GB would come as one file, and not as a tar.
    url = f"{server.url}/optimize?passes={passes}&external_data=always"
    command = ["curl", "-sS", "--fail", "--noproxy", "*", url]
    command += ["-F", f"model=@{source.name}", "-F", f"data=@{service_model.DATA_NAME}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=source.parent) as curl:
        subprocess.run(["tar", "-x", "-C", folder], stdin=curl.stdout, check=True)
    if curl.returncode:
        raise BenchmarkError(f"curl exited with status {curl.returncode}")


def row(setting: Setting, source: Path, expected: Array, case: Case) -> list[str]:
    print(f"bench: huge: {case.passes}", file=sys.stderr)
    folder = source.with_name("result")
    folder.mkdir()
    with fresh_service(setting) as server:
        start = time.perf_counter()
        send_and_unpack(server, source, case.passes, folder)
        wall, cpu, peak = time.perf_counter() - start, server.cpu_seconds(), server.peak_bytes()
    size = sum(path.stat().st_size for path in folder.iterdir())
    error = case.error(expected, output_of(folder / "model.onnx"))
    shutil.rmtree(folder)
    if not error <= case.tolerance:
        raise BenchmarkError(f"{case.passes} changed the outputs by {error:.1e}")
    return [
        f"`{case.passes}`",
        markdown.megabytes(size),
        markdown.seconds(wall),
        markdown.seconds(cpu),
        markdown.megabytes(peak),
        f"{error:.1e}",
    ]


def run(setting: Setting) -> Iterator[str]:
    folder = setting.scratch / "huge"
    folder.mkdir()
    source = service_model.save_with_data(folder, LAYERS, WIDTH)
    size = markdown.megabytes((folder / service_model.DATA_NAME).stat().st_size)
    yield f"## A model of {size} MB"
    expected = output_of(source)
    rows = [row(setting, source, expected, case) for case in CASES]
    shutil.rmtree(folder)
    yield markdown.table(HEADER, rows)
