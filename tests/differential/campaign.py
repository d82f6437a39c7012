"""Judge many seeds in a child process, and count what became of them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field
from multiprocessing import get_context
from pathlib import Path

from tests.differential.cases import is_export
from tests.differential.judge import Outcome, judge, prepare
from tests.differential.optimizer import Optimizer


@dataclass
class Tally:
    compared: int = 0
    exports: int = 0
    changed: int = 0
    redrawn: int = 0
    discarded: Counter[str] = field(default_factory=Counter)
    fired: Counter[str] = field(default_factory=Counter)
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
        if outcome.mismatch:
            self.mismatches[seed] = outcome.mismatch

    def __str__(self) -> str:
        lines = [
            f"compared: {self.compared} ({self.exports} mutated exports, {self.changed} rewritten)",
            f"mismatches: {len(self.mismatches)}",
            f"discarded: {self.discarded.total()} {dict(self.discarded)}",
            f"invalid drafts drawn again: {self.redrawn}",
            "graphs in which each pass fired:",
        ]
        return "\n".join(lines + [f"{count:8} {name}" for name, count in self.fired.most_common()])


def outcomes(
    optimizer: Optimizer, seeds: Iterable[int], dump: Path | None = None
) -> Iterator[tuple[int, Outcome]]:
    """Some kernels abort on a malformed node, which must end one seed and not the run."""
    child = _new_child()
    try:
        for seed in seeds:
            try:
                outcome = child.submit(judge, optimizer, seed, dump).result()
            except BrokenProcessPool:
                outcome, child = _blame(seed), _new_child()
            yield seed, outcome
            if outcome.mismatch and not optimizer.is_alive():
                break
    finally:
        child.shutdown()


def _new_child() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context("spawn"))


def _blame(seed: int) -> Outcome:
    with _new_child() as child:
        try:
            child.submit(prepare, seed, Outcome()).result()
        except BrokenProcessPool:
            return Outcome(discarded="the original aborts the runtime")
    return Outcome(mismatch="the result aborts the runtime")
