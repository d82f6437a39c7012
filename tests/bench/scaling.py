"""The section on how the time grows with the number of nodes."""

import sys
from collections.abc import Iterator

import onnx

from . import markdown, synthetic
from .models import count_nodes
from .setting import Setting
from .timing import Cost, Task, time_interleaved, time_once

NODE_COUNTS = (10_000, 100_000)

HEADER = ("Nodes", "Nodes after", "Wall s", "Range", "CPU s", "Peak MB")


def make_task(setting: Setting, least_nodes: int) -> Task:
    model = synthetic.transformer(least_nodes)
    path = setting.scratch / f"transformer-{least_nodes}.onnx"
    onnx.save(model, path)
    output = setting.scratch / "result.onnx"
    name = f"{len(model.graph.node):,}"
    return Task(name, [setting.program, "optimize", path, "-o", output], output)


def row(setting: Setting, task: Task, cost: Cost) -> list[str]:
    """Runs the task once more, as the nodes that are left show that the passes had work."""
    time_once(setting, task)
    return [
        task.name,
        f"{count_nodes(task.output):,}",
        markdown.seconds(cost.wall_seconds),
        f"{markdown.seconds(cost.fastest_seconds)}-{markdown.seconds(cost.slowest_seconds)}",
        markdown.seconds(cost.cpu_seconds),
        markdown.megabytes(cost.peak_bytes),
    ]


def growth(small: Cost, large: Cost) -> str:
    wall = large.wall_seconds / small.wall_seconds
    cpu = large.cpu_seconds / small.cpu_seconds
    return f"The larger model takes {wall:.1f} times as long, and {cpu:.1f} times the CPU time."


def run(setting: Setting) -> Iterator[str]:
    yield "## Scaling"
    print("bench: scaling", file=sys.stderr)
    tasks = [make_task(setting, count) for count in NODE_COUNTS]
    costs = time_interleaved(setting, tasks)
    yield markdown.table(HEADER, [row(setting, task, costs[task.name]) for task in tasks])
    yield growth(*(costs[task.name] for task in tasks))
