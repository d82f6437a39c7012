"""The section on weights that must be computed, beside the same weights when they are copied."""

import sys
from collections.abc import Iterator
from pathlib import Path

import onnx

from tests.support.projections import one_block

from . import markdown
from .setting import BenchmarkError, Setting
from .timing import Task, time_interleaved, time_once

WIDTH = 2048
HEADER = ("Passes", "Plain s", "Transposed s", "Times", "CPU s", "Peak MB")


def row(setting: Setting, models: dict[str, Path], passes: str) -> list[str]:
    output = setting.scratch / "result.onnx"
    command: list[str | Path] = [setting.program, "optimize", "--passes", passes, "-o", output]
    tasks = [Task(name, [*command, path], output) for name, path in models.items()]
    costs = time_interleaved(setting, tasks)
    time_once(setting, tasks[-1])
    if "Transpose" in {node.op_type for node in onnx.load(output).graph.node}:
        raise BenchmarkError("the weights were not transposed, so there is nothing to measure")
    plain, transposed = (costs[task.name] for task in tasks)
    return [
        f"`{passes}`",
        markdown.seconds(plain.wall_seconds),
        markdown.seconds(transposed.wall_seconds),
        markdown.ratio(transposed.wall_seconds / plain.wall_seconds),
        markdown.seconds(transposed.cpu_seconds),
        markdown.megabytes(transposed.peak_bytes),
    ]


def run(setting: Setting) -> Iterator[str]:
    yield "## Computed weights"
    print("bench: weights", file=sys.stderr)
    models = {name: setting.scratch / f"{name}.onnx" for name in ("plain", "transposed")}
    for name, path in models.items():
        onnx.save(one_block(WIDTH, name == "transposed"), path)
    yield markdown.table(HEADER, [row(setting, models, p) for p in ("default", "default,float16")])
