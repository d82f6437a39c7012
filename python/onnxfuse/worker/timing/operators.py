"""Where a model's time goes, by the runtime's own profiler."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnxruntime

from onnxfuse.worker.runner import Runner
from onnxfuse.worker.timing.workload import Workload
from onnxfuse.worker.trial import Mode, brief

REPEATS = 3
HOLDERS = {"If", "Loop", "Scan"}  # Their time is that of the nodes inside.


def shares_by_operator(
    path: Path, provider: str, options: onnxruntime.SessionOptions, workload: Workload, folder: Path
) -> dict[str, float]:
    """The operators are those that the runtime runs, after its own rewrites."""
    options.enable_profiling = True
    options.profile_file_prefix = str(folder / "operators")
    runner = Runner(path, provider, Mode.DEFAULT, options=options)
    for feed, _ in workload.glimpse * REPEATS:
        runner.call(feed)()
    runs = list(_runs(runner.end_profiling()))
    times: dict[str, float] = defaultdict(float)
    for index, (_, weight) in enumerate(workload.glimpse):
        repeats = runs[index :: len(workload.glimpse)]
        for name in repeats[0]:
            # The least time is the one that nothing else has disturbed.
            times[name] += weight * min(run[name] for run in repeats)
    total = sum(times.values()) or 1
    return {name: time / total for name, time in times.items()}


def take_events(path: Path) -> Any:
    """Reads a profile, and removes it."""
    text = path.read_bytes().decode(errors="replace")
    path.unlink()
    return json.loads(text, strict=False)


def is_kernel(event: dict[str, Any]) -> bool:
    return event["name"].endswith("_kernel_time") and event["args"].get("op_name") not in HOLDERS


def _runs(path: Path) -> Iterator[dict[str, float]]:
    times: dict[str, float] = defaultdict(float)
    for event in take_events(path):
        if event["name"] == "model_run":
            yield times
            times = defaultdict(float)
        elif is_kernel(event):
            times[brief(event["args"]["op_name"])] += event["dur"]
