"""The section on how fast the results run, beside the original and the peers' results."""

import statistics
import sys
from collections.abc import Iterator, Mapping, Sequence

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


def results(contenders: Sequence[Contender]) -> list[Contender]:
    return [contender for contender in contenders if contender.role != "original"]


def cell(contender: Contender, seconds: Seconds) -> str:
    if not contender.session:
        return "fails"
    figure = f"{latency.speed_up(seconds[ORIGINAL], seconds[contender.name]):.3f}"
    return figure if contender.verdict.equal else f"{figure} (wrong)"


def label(batch: Batch, feed: dict[str, Array]) -> str:
    if not batch.is_text:
        return batch.name
    return f"{batch.name}, {1 - feed['attention_mask'].mean():.0%} padding"


def row(name: str, contenders: Sequence[Contender], seconds: Seconds) -> list[str]:
    return [
        name,
        f"{statistics.median(seconds[ORIGINAL]) * 1e3:,.2f}",
        f"{latency.noise(seconds[ORIGINAL], seconds[TWIN]):.1%}",
        *(cell(contender, seconds) for contender in results(contenders)),
    ]


def faults(contenders: Sequence[Contender]) -> str:
    return "\n".join(
        f"- {contender.name}: {' '.join(contender.verdict.detail.split())}"
        for contender in contenders
        if not contender.verdict.equal
    )


def measure_model(
    setting: Setting, model: Model, reference: Reference, clock: Clock
) -> Iterator[str]:
    print(f"bench: {model.name}, {clock.title}: loading and judging", file=sys.stderr)
    contenders = gather(setting, model, reference, clock)
    sessions = {c.name: c.session for c in contenders if c.session}
    rows = []
    for batch in WORKLOADS[model.name]:
        print(f"bench: {model.name}: {batch.name}", file=sys.stderr)
        feed = reference.feeds[batch]
        seconds = latency.time_rounds(sessions, feed, clock, setting.repeats)
        rows.append(row(label(batch, feed), contenders, seconds))
    names = [contender.name for contender in results(contenders)]
    header = ["Input", "Original ms", "Noise", *names]
    yield f"### {model.name}: {clock.title}\n\n{markdown.table(header, rows)}"
    if listed := faults(contenders):
        yield f"Wrong or failing:\n\n{listed}"
    for contender in contenders:
        if contender.role in ("ours", "assuming") and not contender.verdict.equal:
            raise BenchmarkError(f"{contender.name} changed the outputs of {model.name}")


def run(setting: Setting) -> Iterator[str]:
    for model in setting.models:
        if model.name not in WORKLOADS:
            raise BenchmarkError(f"tests/bench/workloads.py has no inputs for {model.name}")
    yield "## Inference\n\nSpeed-ups over the original; above 1 is faster."
    for model in setting.models:
        reference = Reference(model, WORKLOADS[model.name])
        # One after the other, as each clock needs sessions of its own and they fill the memory.
        for name in setting.clocks:
            yield from measure_model(setting, model, reference, CLOCKS[name])
