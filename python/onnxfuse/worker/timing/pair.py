"""The option `verify_timing`."""

from pathlib import Path
from typing import Any

import numpy as np

from onnxfuse.worker.original import Original
from onnxfuse.worker.roles import Input
from onnxfuse.worker.timing.bench import Bench, method_of
from onnxfuse.worker.timing.workload import from_middle
from onnxfuse.worker.trial import Feed, Mode

BUDGET_S = 3.0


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
    }


def _new_elements(feed: Feed, inputs: list[Input]) -> int:
    return sum(int(np.size(feed[v.name])) for v in inputs if v.name in feed and not v.cache_axis)
