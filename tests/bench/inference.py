"""The section on how fast the results run, beside the original and the peers' results."""

import statistics
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from . import latency, markdown
from .contenders import ORIGINAL, TWIN, Contender, gather
from .equality import Reference
from .feeds import Array, Batch
from .latency import CLOCKS, Clock
from .models import Model
from .setting import BenchmarkError, Setting
from .workloads import WORKLOADS

DEFAULT_MODELS = tuple(WORKLOADS)

Seconds = Mapping[str, Sequence[float]]


@dataclass
class Tables:
    """What one clock has measured so far."""

    tools: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    flag_rows: list[list[str]] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def cell(contender: Contender, seconds: Seconds) -> str:
    if not contender.session:
        return "fails"
    figure = f"{latency.speed_up(seconds[ORIGINAL], seconds[contender.name]):.2f}"
    return figure if contender.verdict.equal else f"{figure} (wrong)"


def label(batch: Batch, feed: dict[str, Array]) -> str:
    if not batch.is_text:
        return batch.name
    return f"{batch.name}, {1 - feed['attention_mask'].mean():.0%} padding"


def add_rows(
    tables: Tables, lead: list[str], contenders: Sequence[Contender], seconds: Seconds
) -> None:
    tools = [each for each in contenders if each.role in ("ours", "peer")]
    original = f"{statistics.median(seconds[ORIGINAL]) * 1e3:,.1f}"
    noise = f"{latency.noise(seconds[ORIGINAL], seconds[TWIN]):.0%}"
    tables.tools = [tool.name for tool in tools]
    tables.rows.append([*lead, original, noise, *(cell(tool, seconds) for tool in tools)])
    tables.flag_rows += [
        [each.name, *lead, cell(each, seconds)]
        for each in contenders
        if each.role in ("assuming", "variant")
    ]


def measure_model(
    setting: Setting, model: Model, reference: Reference, clock: Clock, tables: Tables
) -> None:
    print(f"bench: {model.name}, {clock.title}: loading and judging", file=sys.stderr)
    contenders = gather(setting, model, reference, clock)
    for wrong in (each for each in contenders if not each.verdict.equal):
        detail = " ".join(wrong.verdict.detail.split())
        if wrong.role in ("ours", "assuming"):
            raise BenchmarkError(f"{wrong.name} changed the outputs of {model.name}: {detail}")
        tables.faults.append(f"- {wrong.name} on `{model.name}`: {detail}")
    sessions = {c.name: c.session for c in contenders if c.session}
    for batch in WORKLOADS[model.name]:
        print(f"bench: {model.name}: {batch.name}", file=sys.stderr)
        feed = reference.feeds[batch]
        seconds = latency.time_rounds(sessions, feed, clock, setting.repeats)
        add_rows(tables, [f"`{model.name}`", label(batch, feed)], contenders, seconds)


def blocks(clock: Clock, tables: Tables) -> Iterator[str]:
    yield f"### By {clock.title}"
    yield markdown.table(["Model", "Input", "Original ms", "Noise", *tables.tools], tables.rows)
    if tables.flag_rows:
        rows = sorted(tables.flag_rows, key=lambda row: row[0])
        yield markdown.table(["onnxfuse with", "Model", "Input", "Speed-up"], rows)
    if tables.faults:
        yield "Wrong or failing:\n\n" + "\n".join(tables.faults)


def run(setting: Setting) -> Iterator[str]:
    for model in setting.models:
        if model.name not in WORKLOADS:
            raise BenchmarkError(f"tests/bench/workloads.py has no inputs for {model.name}")
    yield "## Inference\n\nSpeed-ups over the original; above 1 is faster."
    found = {CLOCKS[name]: Tables() for name in setting.clocks}
    for model in setting.models:
        reference = Reference(model, WORKLOADS[model.name])
        # One after the other, as each clock needs sessions of its own and they fill the memory.
        for clock, tables in found.items():
            measure_model(setting, model, reference, clock, tables)
    for clock, tables in found.items():
        yield from blocks(clock, tables)
