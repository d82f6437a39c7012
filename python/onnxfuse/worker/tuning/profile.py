"""Where a candidate's time goes, by the runtime's own profiler."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from onnxfuse.worker.editing import edited
from onnxfuse.worker.runner import Runner, session_options
from onnxfuse.worker.timing.operators import REPEATS, is_kernel, take_events
from onnxfuse.worker.timing.workload import Workload
from onnxfuse.worker.trial import Array, Feed, Mode
from onnxfuse.worker.tuning.plan import Site

# The runtime's rewrites keep a node's name as a part of the new one's.
MARK = re.compile(r"<site (\d+)>")


def shares_of_time(
    path: Path,
    sites: list[Site],
    workload: Workload,
    provider: str,
    options: onnxruntime.SessionOptions,
) -> Array:
    """For each site. It is 0 where the runtime has replaced the nodes by ones of other names."""
    runner = _profiled(path, sites, provider, options)
    for feed, _ in workload.glimpse * REPEATS:
        runner.call(feed)()
    runs = np.array(list(_runs(runner.end_profiling(), len(sites))))
    # The least of each node's times is the one that nothing else has disturbed.
    quickest = runs.reshape(REPEATS, len(workload.glimpse), -1).min(axis=0)
    times = np.array([weight for _, weight in workload.glimpse]) @ quickest
    return np.asarray(times[:-1] / max(times.sum(), 1))


def sites_that_run(path: Path, sites: list[Site], feeds: list[Feed], provider: str) -> set[int]:
    runner = _profiled(path, sites, provider, session_options(Mode.PLAIN))
    for feed in feeds:
        runner.call(feed)()
    marks = (MARK.search(event["name"]) for event in take_events(runner.end_profiling()))
    return {int(mark[1]) for mark in marks if mark} & set(range(len(sites)))


def _profiled(
    path: Path, sites: list[Site], provider: str, options: onnxruntime.SessionOptions
) -> Runner:
    owners = {value: index for index, site in enumerate(sites) for value in site.values}

    def mark(model: onnx.ModelProto) -> None:
        for number, node in enumerate(_nodes(model.graph)):
            if node.output and node.output[0] in owners:
                node.name = f"<site {owners[node.output[0]]}>{number}"

    options.enable_profiling = True
    options.profile_file_prefix = str(path.with_suffix(".profile"))
    return Runner(path, provider, Mode.DEFAULT, edited(path, [mark]), options)


def _nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _nodes(attribute.g)


def _runs(path: Path, sites: int) -> Iterator[Array]:
    """The microseconds of each site, and last those of all other nodes."""
    times = np.zeros(sites + 1)
    for event in take_events(path):
        name = event["name"]
        if name == "model_run":
            yield times
            times = np.zeros(sites + 1)
        elif is_kernel(event):
            marked = MARK.search(name)
            times[min(int(marked[1]), sites) if marked else sites] += event["dur"]
