"""The section on quantization: its cost, and each result's size, speed and drift."""

import statistics
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from . import corpus, latency, markdown, peer_cache, quantizers
from .drift import Baseline
from .feeds import make_feed
from .models import Model
from .peer_cache import Made
from .setting import BenchmarkError, Setting
from .timing import Task, time_once
from .workloads import WORKLOADS

CLOCK = latency.CLOCKS["cpu"]


@dataclass(frozen=True)
class Choice:
    """A pass of ours, beside the default ones."""

    quantizer: str
    with_samples: bool = False

    def __str__(self) -> str:
        return f"`{self.quantizer}`" + (" with samples" if self.with_samples else "")


@dataclass(frozen=True)
class Field:
    """Those that compete on one kind of model."""

    ours: Sequence[Choice]
    peers: Sequence[str]


TRANSFORMERS = Field(
    (
        Choice("int8"),
        Choice("int8", with_samples=True),
        Choice("int8_weights"),
        Choice("int4_weights"),
        Choice("int4_weights", with_samples=True),
    ),
    (
        "quantize_dynamic",
        "quantize_dynamic-careful",
        "MatMulNBitsQuantizer",
        "MatMulNBitsQuantizer-careful",
    ),
)
CONVOLUTIONS = Field(
    (Choice("int8_static", with_samples=True),),
    ("quantize_static", "quantize_static-careful", "quantize_static-unsigned"),
)
FIELDS = {
    "embedder": TRANSFORMERS,
    "classifier": TRANSFORMERS,
    "smollm": TRANSFORMERS,
    "resnet": CONVOLUTIONS,
    "gpt2": TRANSFORMERS,
    "vit_classifier": TRANSFORMERS,
}
DEFAULT_MODELS = ("embedder", "classifier", "smollm", "resnet")


@dataclass(frozen=True)
class Entry:
    """A row of the table, and the session whose speed-ups will complete it."""

    name: str
    session: Any
    cells: list[str] = field(default_factory=list)


def enter(name: str, made: Made, baseline: Baseline) -> Entry:
    try:
        session = latency.open_session(made.path, CLOCK)
        drift = baseline.drift(session)
    except Exception as error:  # The runtime's errors share no other base.
        raise BenchmarkError(f"{name} does not run: {error}") from error
    cells = [markdown.seconds(made.cost.wall_seconds), markdown.seconds(made.cost.cpu_seconds)]
    cells += map(markdown.megabytes, (made.cost.peak_bytes, made.path.stat().st_size))
    return Entry(name, session, [*cells, f"{drift:#.2g}"])


def ours(
    setting: Setting, model: Model, choice: Choice, samples: Path, baseline: Baseline
) -> Entry:
    print(f"bench: {model.name}: {choice}", file=sys.stderr)
    output = setting.scratch / "result.onnx"
    command: list[str | Path] = [setting.program, "optimize", model.path, "-o", output]
    command += ["--passes", f"default,{choice.quantizer}"]
    if choice.with_samples:
        # The samples run in the same ONNX Runtime as the peers' do.
        worker = f"ONNXFUSE_VERIFY_PYTHON={sys.executable}"
        command = ["env", worker, *command, "--samples", samples]
    cost = time_once(setting, Task(str(choice), command, output))
    entry = enter(str(choice), Made(output, cost), baseline)
    # A file that stayed would be flushed to disk while we measure.
    output.unlink()
    return entry


def peer(setting: Setting, model: Model, name: str, samples: Path, baseline: Baseline) -> Entry:
    command = partial(quantizers.command, name, model, samples)
    made = peer_cache.fetch(setting, f"onnxruntime.{name}", model, command)
    return enter(name.replace("-", ", "), made, baseline)


def add_speeds(setting: Setting, model: Model, original: Entry, results: Sequence[Entry]) -> None:
    """Appends a cell for each workload: the original's time, and each result's speed-up."""
    sessions = {entry.name: entry.session for entry in (original, *results)}
    for batch in WORKLOADS[model.name]:
        print(f"bench: {model.name}: {batch.name}", file=sys.stderr)
        feed = make_feed(original.session.get_inputs(), batch, model)
        seconds = latency.time_rounds(sessions, feed, CLOCK, setting.repeats)
        base = seconds[original.name]
        original.cells.append(f"{statistics.median(base) * 1e3:,.1f} ms")
        for entry in results:
            entry.cells.append(markdown.ratio(latency.speed_up(base, seconds[entry.name])))


def prepare(setting: Setting, model: Model) -> tuple[Any, Path, Baseline]:
    """The original's session, the file of samples, and its outputs on the other inputs."""
    session = latency.open_session(model.path, CLOCK)
    inputs = corpus.gather(session.get_inputs(), model)
    samples = setting.scratch / "samples.npz"
    inputs.save_samples(samples)
    return session, samples, Baseline(session, inputs.held_out)


def table_of(model: Model, baseline: Baseline, entries: Sequence[Entry]) -> str:
    header = ["", "Wall s", "CPU s", "Peak MB", "Size MB", f"Drift, {baseline.measure.title}"]
    header += [batch.name for batch in WORKLOADS[model.name]]
    rows = [[entry.name, *entry.cells] for entry in entries]
    return f"### {model.name}\n\n{markdown.table(header, rows)}"


def measure_model(setting: Setting, model: Model) -> Iterator[str]:
    session, samples, baseline = prepare(setting, model)
    competing = FIELDS[model.name]
    results = [ours(setting, model, choice, samples, baseline) for choice in competing.ours]
    failures = []
    for name in competing.peers if setting.with_peers else ():
        try:
            results.append(peer(setting, model, name, samples, baseline))
        except BenchmarkError as error:
            failures.append(f"- {' '.join(str(error).split())}")
    size = markdown.megabytes(model.path.stat().st_size)
    original = Entry("original", session, ["", "", "", size, ""])
    add_speeds(setting, model, original, results)
    yield table_of(model, baseline, [original, *results])
    if failures:
        yield "Failing:\n\n" + "\n".join(failures)


def run(setting: Setting) -> Iterator[str]:
    for model in setting.models:
        if model.name not in FIELDS:
            raise BenchmarkError(f"`quantizing` takes {', '.join(FIELDS)}, not {model.name}")
    yield "## Quantizing\n\nThe columns after the drift are speed-ups over the original."
    for model in setting.models:
        yield from measure_model(setting, model)
