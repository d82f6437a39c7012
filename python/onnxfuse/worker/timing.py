"""Time both models as users run them."""

import numpy as np

from notes import Notes
from request import Request
from roles import Input
from runner import Runner
from trial import Feed, Mode, Trial


def timed(
    request: Request, notes: Notes, trials: list[Trial], inputs: list[Input]
) -> dict[str, float] | None:
    """On the largest usual set. A model that the runtime's optimizer refuses has no time."""
    feeds = [trial.feed for trial in trials if Mode.DEFAULT in trial.runs and not trial.is_edge]
    if not feeds:
        return None
    feed = max(feeds, key=lambda each: _new_elements(each, inputs))
    times = []
    for model, path in (("original", request.original), ("result", request.result)):
        notes.announce(model)
        try:
            times.append(Runner(path, request.provider, Mode.DEFAULT, timed=True).median_ms(feed))
        except Exception:
            return None
    return {"original_ms": times[0], "result_ms": times[1], "speedup": times[0] / times[1]}


def _new_elements(feed: Feed, inputs: list[Input]) -> int:
    return sum(int(np.size(feed[v.name])) for v in inputs if v.name in feed and not v.cache_axis)
