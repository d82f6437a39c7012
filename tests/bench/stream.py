"""A stream of small models, where the graph and the request cost more than the weights."""

import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from . import markdown
from .servers import Server, exchange, fresh_echo, fresh_service
from .setting import BenchmarkError, Setting

ZOO = Path(__file__).parents[1] / "models" / "zoo"
LAPS = 10


def milliseconds_each(server: Server, models: list[bytes]) -> float:
    start = time.perf_counter()
    for model in models * LAPS:
        status, answer = exchange(server, "/optimize", model)
        if status != 200:
            raise BenchmarkError(f"a small model got {status}: {answer[:200]!r}")
    return (time.perf_counter() - start) * 1000 / (LAPS * len(models))


def run(setting: Setting) -> Iterator[str]:
    yield "## A stream of small models"
    models = [path.read_bytes() for path in sorted(ZOO.glob("*.onnx"))]
    with fresh_echo(setting) as echo, fresh_service(setting) as service:
        rounds = [
            [milliseconds_each(server, models) for server in (echo, service)]
            for _ in range(setting.repeats + 1)
        ]
    floor, ours = map(statistics.median, zip(*rounds[1:], strict=True))
    header = ["Models", "Mean kB", "Bare upload and return, ms", "`POST /optimize`, ms", "Times"]
    row = [str(len(models)), f"{statistics.mean(map(len, models)) / 1e3:.0f}"]
    yield markdown.table(
        header, [[*row, f"{floor:.2f}", f"{ours:.2f}", markdown.ratio(ours / floor)]]
    )
