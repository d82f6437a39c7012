"""The option `verify_timing`."""

from pathlib import Path
from typing import Any

import numpy as np

from onnxfuse.worker.original import Original
from onnxfuse.worker.roles import Input
from onnxfuse.worker.timing.bench import Bench, method_of
from onnxfuse.worker.timing.operators import shares_by_operator
from onnxfuse.worker.timing.race import Speed
from onnxfuse.worker.timing.workload import Workload, from_middle
from onnxfuse.worker.trial import Feed, Mode

BUDGET_S = 3.0
MOST_OPERATORS = 64


def timed(original: Original, result: Path) -> dict[str, Any] | None:
    """A model that the runtime's optimizer refuses has no time."""
    trials = original.trials_with_defaults()
    feeds = [trial.feed for trial in trials if Mode.DEFAULT in trial.runs and not trial.is_edge]
    if not feeds:
        return None
    # Generated sets are tiny, so the largest is the least unlike real work.
    largest = max(feeds, key=lambda each: _new_elements(each, original.inputs))
    bench = Bench(original)
    try:
        original.notes.announce("original")
        workload = bench.workload(from_middle(feeds) if original.setup.inputs else [largest])
        if workload is None:
            return None
        original.notes.announce("result")
        [speed] = bench.race([bench.load(result)], workload, BUDGET_S)
    except Exception:
        return None
    return {
        "original_ms": speed.original_ms,
        "result_ms": speed.original_ms / speed.speedup,
        "speedup": speed.speedup,
        "spread": speed.spread,
        **method_of(workload),
        "operators": _operators(original, bench, result, workload, speed),
    }


def _operators(
    original: Original, bench: Bench, result: Path, workload: Workload, speed: Speed
) -> list[dict[str, Any]] | None:
    """The profiler slows a run, so its shares are scaled to the times of the race."""
    setup = original.setup
    bench.unload()
    shares = []
    try:
        for side, path in (("original", setup.original), ("result", result)):
            original.notes.announce(side)
            options = bench.options()
            shares.append(shares_by_operator(path, setup.provider, options, workload, setup.folder))
    except Exception:
        return None
    before, after = ({op: s * speed.original_ms for op, s in each.items()} for each in shares)
    times = {op: (before.get(op, 0.0), after.get(op, 0.0) / speed.speedup) for op in before | after}
    longest = sorted(times, key=lambda op: -max(times[op]))[:MOST_OPERATORS]
    return [{"op": op, "original_ms": times[op][0], "result_ms": times[op][1]} for op in longest]


def _new_elements(feed: Feed, inputs: list[Input]) -> int:
    return sum(int(np.size(feed[v.name])) for v in inputs if v.name in feed and not v.cache_axis)
