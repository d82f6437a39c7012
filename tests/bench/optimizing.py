"""The section on what it costs to optimize a model, beside the floors and the peers."""

import json
import statistics
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from . import drift, markdown, peers
from .equality import HALF_TOLERANCE, TOLERANCE, Reference, Verdict
from .models import Model, count_nodes
from .servers import Server, fresh_echo, fresh_service
from .setting import BenchmarkError, Setting
from .timing import Cost, Task, summarize, time_interleaved, time_once

DEFAULT_MODELS = ("bert", "minilm", "gpt2", "smollm")

COPY = "`cp`"
COMMAND_LINE = "`onnxfuse optimize`"
HALVED = "`onnxfuse optimize --passes default,float16`"
INT8 = "`onnxfuse optimize --passes default,int8`"
INT4 = "`onnxfuse optimize --passes default,int4_weights`"
ECHO = "bare upload and return"
SERVICE = "`POST /optimize`"

DRIFT_TOLERANCES = {INT8: drift.INT8_TOLERANCE, INT4: drift.INT4_TOLERANCE}
LOSSY = (HALVED, INT8, INT4)

HEADER = ("", "Wall s", "Range", "Times its floor", "CPU s", "Peak MB", "Nodes", "Equal")


@dataclass(frozen=True)
class Outcome:
    """What an optimizer made of a model."""

    nodes: int
    verdict: Verdict


def headers_path(output: Path) -> Path:
    return output.with_suffix(".headers")


def upload_task(name: str, server: Server, model: Model, output: Path) -> Task:
    # Neither a .curlrc nor a proxy may come between us and the server.
    curl = ["curl", "--disable", "--noproxy", "*", "--silent", "--show-error", "--fail"]
    request = ["--form", f'model=@"{model.path}"', f"{server.url}/optimize"]
    files = ["--dump-header", str(headers_path(output)), "--output", str(output)]
    return Task(name, [*curl, *request, *files], output, server)


def fusion_counts(output: Path) -> str:
    for line in headers_path(output).read_text().splitlines():
        name, _, value = line.partition(":")
        if name.lower() == "x-fusion-counts":
            return ", ".join(f"`{key}` {n:,}" for key, n in json.loads(value).items() if n)
    raise BenchmarkError("the service answered without X-Fusion-Counts")


def phase_times(setting: Setting, task: Task) -> str:
    """The medians of the report's own timings, which leave out the start and the writing."""
    report = setting.scratch / "report.json"
    reporting = replace(task, command=[*task.command, "--report", report])
    runs = []
    for _ in range(setting.repeats):
        time_once(setting, reporting)
        runs.append(json.loads(report.read_text())["timings_ms"])
    task.output.unlink()
    return ", ".join(f"{key} {statistics.median(r[key] for r in runs):.0f} ms" for key in runs[0])


@contextmanager
def fast_tasks(setting: Setting, model: Model) -> Iterator[dict[str, Task]]:
    """Yields us and our floors. The servers are new, so their peak memory is this model's."""
    output = setting.scratch / "result.onnx"
    with fresh_echo(setting) as echo, fresh_service(setting, "--log-level", "error") as service:
        optimize: list[str | Path] = [setting.program, "optimize", model.path, "-o", output]
        tasks = [
            Task(COPY, ["cp", model.path, output], output),
            Task(COMMAND_LINE, optimize, output),
            Task(HALVED, [*optimize, "--passes", "default,float16"], output),
            Task(INT8, [*optimize, "--passes", "default,int8"], output),
            Task(INT4, [*optimize, "--passes", "default,int4_weights"], output),
            upload_task(ECHO, echo, model, output),
            upload_task(SERVICE, service, model, output),
        ]
        yield {task.name: task for task in tasks}


def judge(task: Task, reference: Reference) -> Verdict:
    if task.name in DRIFT_TOLERANCES:
        return reference.judge_drift(task.output, DRIFT_TOLERANCES[task.name])
    return reference.judge(task.output, HALF_TOLERANCE if task.name == HALVED else TOLERANCE)


def examine(task: Task, reference: Reference) -> Outcome:
    outcome = Outcome(count_nodes(task.output), judge(task, reference))
    task.output.unlink()
    return outcome


def row(
    name: str, cost: Cost, floor: Cost | None = None, outcome: Outcome | None = None
) -> list[str]:
    extremes = f"{markdown.seconds(cost.fastest_seconds)}-{markdown.seconds(cost.slowest_seconds)}"
    return [
        name,
        markdown.seconds(cost.wall_seconds),
        extremes if cost.fastest_seconds < cost.slowest_seconds else "",
        markdown.ratio(cost.wall_seconds / floor.wall_seconds) if floor else "",
        markdown.seconds(cost.cpu_seconds),
        markdown.megabytes(cost.peak_bytes),
        *([f"{outcome.nodes:,}", str(outcome.verdict)] if outcome else []),
    ]


def peer_row(
    setting: Setting, peer: str, model: Model, reference: Reference, floor: Cost
) -> list[str]:
    """Runs a peer once. Its failure is a result, not the end of the benchmark."""
    print(f"bench: {model.name}: {peer}", file=sys.stderr)
    output = setting.scratch / "result.onnx"
    task = Task(peer, peers.command(peer, model, output), output)
    try:
        sample = time_once(setting, task)
    except BenchmarkError as error:
        return [peer, *[""] * (len(HEADER) - 2), str(Verdict(equal=False, detail=str(error)))]
    return row(peer, summarize([sample]), floor, examine(task, reference))


def examine_ours(setting: Setting, task: Task, reference: Reference) -> Outcome:
    """Runs us once more for the result. A wrong one makes the times meaningless."""
    time_once(setting, task)
    outcome = examine(task, reference)
    # What a lossy pass loses depends on the model, so its row shows a miss as a peer's would.
    if not outcome.verdict.equal and task.name not in LOSSY:
        raise BenchmarkError(f"{task.name} changed the outputs: {outcome.verdict.detail}")
    return outcome


def measure_model(setting: Setting, model: Model) -> str:
    print(f"bench: {model.name}: onnxfuse and the floors", file=sys.stderr)
    reference = Reference(model)
    rows = []
    with fast_tasks(setting, model) as tasks:
        costs = time_interleaved(setting, list(tasks.values()))
        for floor, ours in ((COPY, [COMMAND_LINE, *LOSSY]), (ECHO, [SERVICE])):
            rows.append(row(floor, costs[floor]))
            for name in ours:
                outcome = examine_ours(setting, tasks[name], reference)
                rows.append(row(name, costs[name], costs[floor], outcome))
        counts = fusion_counts(tasks[SERVICE].output)
        phases = phase_times(setting, tasks[COMMAND_LINE])
    if setting.with_peers:
        rows += [peer_row(setting, peer, model, reference, costs[COPY]) for peer in peers.PEERS]
    size = markdown.megabytes(model.path.stat().st_size)
    title = f"### {model.name}: {size} MB, {count_nodes(model.path):,} nodes"
    notes = f"Before writing: {phases}. Counters: {counts}."
    return f"{title}\n\n{markdown.table(HEADER, rows)}\n\n{notes}"


def run(setting: Setting) -> Iterator[str]:
    yield "## Optimizing a model"
    for model in setting.models:
        yield measure_model(setting, model)
