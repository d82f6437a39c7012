"""Time both models as users run them."""

from pathlib import Path

import numpy as np

from onnxfuse.worker.original import Original
from onnxfuse.worker.roles import Input
from onnxfuse.worker.runner import Runner
from onnxfuse.worker.trial import Feed, Mode


def timed(original: Original, result: Path) -> dict[str, float] | None:
    """On the largest usual set. A model that the runtime's optimizer refuses has no time."""
    trials = original.trials_with_defaults()
    feeds = [trial.feed for trial in trials if Mode.DEFAULT in trial.runs and not trial.is_edge]
    if not feeds:
        return None
    feed = max(feeds, key=lambda each: _new_elements(each, original.inputs))
    provider, times = original.setup.provider, []
    for model, path in (("original", original.setup.original), ("result", result)):
        original.notes.announce(model)
        try:
            times.append(Runner(path, provider, Mode.DEFAULT, timed=True).median_ms(feed))
        except Exception:
            return None
    return {"original_ms": times[0], "result_ms": times[1], "speedup": times[0] / times[1]}


def _new_elements(feed: Feed, inputs: list[Input]) -> int:
    return sum(int(np.size(feed[v.name])) for v in inputs if v.name in feed and not v.cache_axis)
