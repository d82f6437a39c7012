"""A made-up model on a made-up processor, so that a search's choices depend on no clock."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import numpy as np

from onnxfuse.worker.timing.race import Speed
from onnxfuse.worker.trial import Array
from onnxfuse.worker.tuning.board import Board
from onnxfuse.worker.tuning.contest import Contest
from onnxfuse.worker.tuning.coverage import Coverage
from onnxfuse.worker.tuning.journal import Dropped, Order, Steps
from onnxfuse.worker.tuning.lab import Figures, Lab
from onnxfuse.worker.tuning.plan import Made, Passes, Plan, Site
from onnxfuse.worker.tuning.search import Search

T = TypeVar("T")

QUANTIZING = ["int8", "int8_weights", "int4_weights"]
TIMES = {"f": 1.0, "t": 0.3, "w": 0.3, "b": 0.6, "n": 0.2}
HARMS = {"f": 0.0, "t": 1.0, "w": 6.0, "b": 0.2, "n": 20.0}
WIDTHS = (64, 64, 256, 128)  # Of a layer's products.
OTHER_NODES = 0.1  # Their share of the original's time.


@dataclass
class Machine:
    """Stands in for a `Lab`. With `t`, all sites together drift by 1, and the loud ones by more."""

    layers: int = 6
    loud: dict[int, float] = field(default_factory=dict)
    pass_times: dict[str, float] = field(default_factory=dict)  # What each adds.
    held_out_factor: float = 1.0
    crashes_on: str = "?"
    times: dict[str, float] = field(default_factory=lambda: dict(TIMES))
    measure: str = "cosine"
    runs: int = 0
    flattery: Callable[[Plan], float] = lambda _: 1  # Of a race that it runs alone.

    def __post_init__(self) -> None:
        widths = WIDTHS * self.layers
        self.sites = [
            Site("product", 64, w, i, "f", "ftwbn", False, []) for i, w in enumerate(widths)
        ]
        self._work = np.array(widths) / sum(widths) * (1 - OTHER_NODES)
        self._harm = np.full(len(widths), 1 / len(widths))
        for index, harm in self.loud.items():
            self._harm[index] = harm

    def search(self, max_drift: float, calibrates: bool = False, **allowed: list[str]) -> Board:
        fields = {"exact": ["unpad"], "tuned": ["skip", "unpad"], "quantizing": QUANTIZING}
        fields |= {"every": ["skip", "unpad", *QUANTIZING], "defaults": ["unpad"]}
        board = Board(Passes(**fields | {"lossy": [], "required": []} | allowed), max_drift)
        for _ in Search(Contest(cast(Lab, self), board), calibrates).steps(max_drift > 0):
            self.runs += 1
        return board

    def drift(self, plan: Plan) -> float:
        harms = [HARMS[letter] for letter in self._letters(plan)]
        return float(self._harm @ harms) / (2 if plan.is_calibrated else 1)

    def speedup(self, plan: Plan) -> float:
        others = OTHER_NODES + sum(self.pass_times.get(name, 0) for name in plan.passes)
        return 1 / float(self._site_times(plan).sum() + others)

    def _letters(self, plan: Plan) -> str:
        return plan.letters or "f" * len(self.sites)

    def _site_times(self, plan: Plan) -> Array:
        return np.asarray(self._work * [self.times[letter] for letter in self._letters(plan)])

    def _speed(self, plan: Plan, factor: float = 1) -> Speed:
        return Speed(1, factor * self.speedup(plan), 0.02 * self.speedup(plan))

    def _run(self, plan: Plan, found: T) -> Steps[T | Dropped]:
        yield Order("make")
        return Dropped("It crashed.") if self.crashes_on in self._letters(plan) else found

    def outline(self, plan: Plan) -> Steps[Any]:
        return self._run(
            plan, Made(None, 0, "1.17", True, dict.fromkeys(plan.passes, 1), self.sites, None)
        )

    def coverage(self, plan: Plan) -> Steps[Any]:
        return self._run(plan, Coverage(self.sites))

    def gather(self, plan: Plan) -> Steps[Any]:
        return self._run(Plan(plan.passes), None)

    def figures(self, plan: Plan) -> Steps[Any]:
        drift = self.drift(plan)
        held_out = drift * self.held_out_factor
        pooled = (drift + held_out) / 2
        return self._run(
            plan,
            Figures(
                0,
                "1.17",
                not drift,
                None,
                held_out,
                0,
                pooled,
                self._speed(plan, self.flattery(plan)),
            ),
        )

    def search_drift(self, plan: Plan) -> Steps[Any]:
        return self._run(plan, self.drift(plan))

    harm = search_drift

    def shares_of_time(self, plan: Plan) -> Steps[Any]:
        return self._run(plan, self._site_times(plan) * self.speedup(plan))

    def joint_race(self, plans: Sequence[Plan], is_final: bool) -> Steps[Any]:
        return self._run(plans[0], [self._speed(plan) for plan in plans])
