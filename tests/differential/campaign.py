"""Judge many seeds in a child process, and count what became of them."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field
from multiprocessing import get_context
from pathlib import Path

from tests.differential.cases import is_export
from tests.differential.judge import Outcome, judge
from tests.differential.optimizer import Optimizer
from tests.differential.unusual import KINDS

BATCH = 500  # Seeds for one child.


@dataclass
class Tally:
    compared: int = 0
    exports: int = 0
    changed: int = 0
    redrawn: int = 0
    discarded: Counter[str] = field(default_factory=Counter)
    fired: Counter[str] = field(default_factory=Counter)
    feeds: Counter[tuple[str, str]] = field(default_factory=Counter)  # By kind and fate.
    with_runtime: int = 0
    mismatches: dict[int, str] = field(default_factory=dict)

    def add(self, seed: int, outcome: Outcome) -> None:
        self.redrawn += outcome.redrawn
        if outcome.discarded:
            self.discarded[outcome.discarded] += 1
            return
        self.compared += 1
        self.exports += is_export(seed)
        self.changed += bool(outcome.fused)
        self.fired.update(outcome.fused)
        self.feeds += outcome.feeds
        self.with_runtime += outcome.asks_runtime
        if outcome.mismatch:
            self.mismatches[seed] = outcome.mismatch

    def fates(self, kind: str) -> dict[str, int]:
        return {fate: count for (each, fate), count in self.feeds.most_common() if each == kind}

    def __str__(self) -> str:
        lines = [
            f"compared: {self.compared} ({self.exports} mutated exports, {self.changed} rewritten)",
            f"mismatches: {len(self.mismatches)}",
            f"discarded: {self.discarded.total()} {dict(self.discarded)}",
            f"invalid drafts drawn again: {self.redrawn}",
            f"with the option runtime: {self.with_runtime}",
            *(f"feeds, {kind}: {self.fates(kind)}" for kind in KINDS),
            "graphs in which each pass fired:",
        ]
        return "\n".join(lines + [f"{count:8} {name}" for name, count in self.fired.most_common()])


def outcomes(
    optimizer: Optimizer, seeds: range, dump: Path | None = None
) -> Iterator[tuple[int, Outcome]]:
    """The parts of a model are run as it is composed. A crash there must not end the run."""
    while seeds:
        batch = seeds[:BATCH]
        with _new_child() as child:
            for seed, future in [(s, child.submit(judge, optimizer, s, dump)) for s in batch]:
                error = future.exception()
                outcome = _blame(seed, error) if error else future.result()
                seeds = seeds[1:]
                yield seed, outcome
                if outcome.mismatch and not optimizer.is_alive():
                    return
                if isinstance(error, BrokenProcessPool):
                    break


def _new_child() -> ProcessPoolExecutor:
    context = get_context("forkserver")
    context.set_forkserver_preload([judge.__module__])
    return ProcessPoolExecutor(1, context)


def _blame(seed: int, error: BaseException) -> Outcome:
    if not isinstance(error, BrokenProcessPool):
        return Outcome(mismatch=f"the check itself fails: {error.__cause__ or error}")
    return Outcome(discarded="a part aborts the runtime")
