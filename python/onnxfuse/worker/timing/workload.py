"""What a model is timed on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from onnxfuse.worker.trial import Feed, brief

Round = list[tuple[Feed, float]]  # Each run with its weight. Their sum stands for the whole.
Seconds = Callable[[Feed], float | None]  # The original's time, or None if it does not run.

MOST_SETS = 8
ROUND_S = 0.25
MOST_SHAPES = 8


@dataclass(frozen=True)
class Workload:
    words: str
    typical: Feed
    rounds: list[Round]  # All alike, and together the whole.
    glimpse: Round  # A short stand-in for the profiler.

    def shapes(self) -> dict[str, list[int]]:
        """A decoder's many caches add nothing."""
        first = list(self.typical.items())[:MOST_SHAPES]
        return {brief(name): list(np.shape(value)) for name, value in first}


def size_of(feed: Feed) -> int:
    return sum(int(np.size(value)) for value in feed.values())


def from_middle(feeds: Sequence[Feed]) -> list[Feed]:
    """The median by size, then the quartiles and so on, so that any first few are typical."""
    ranked = sorted(feeds, key=size_of)
    shares = (int(f"{turn:b}"[::-1], 2) / 2 ** turn.bit_length() for turn in range(1, 64))
    places = dict.fromkeys(int(share * len(ranked)) for share in shares)
    return [ranked[place] for place in places] if ranked else []


def of_sets(feeds: Sequence[Feed], seconds: Seconds) -> Workload | None:
    """As many of the first feeds as make a short round."""
    taken: list[Feed] = []
    spent = 0.0
    for feed in feeds[:MOST_SETS]:
        if (time := seconds(feed)) is None:
            continue
        spent += time
        if taken and spent > ROUND_S:
            break
        taken.append(feed)
    if not taken:
        return None
    runs = [(feed, 1 / len(taken)) for feed in taken]
    shape = "x".join(map(str, np.shape(max(taken[0].values(), key=np.size, default=())))) or "1"
    words = f"an input of {shape}" if len(taken) == 1 else f"{len(taken)} inputs such as {shape}"
    return Workload(words, taken[0], [runs], runs)
