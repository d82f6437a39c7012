"""The measurements of a search. Each has onnxfuse make a candidate, and is taken once."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from onnxfuse.worker.failures import failing_as
from onnxfuse.worker.flow import Flow
from onnxfuse.worker.outline import read_outline
from onnxfuse.worker.runner import Runner, session_options
from onnxfuse.worker.timing.bench import Bench
from onnxfuse.worker.timing.race import Speed
from onnxfuse.worker.timing.workload import Workload
from onnxfuse.worker.trial import Array, Mode, Trial
from onnxfuse.worker.tuning.coverage import Coverage, hidden_sites
from onnxfuse.worker.tuning.journal import Dropped, Journal, Order, Steps, T
from onnxfuse.worker.tuning.plan import Made, Passes, Plan, Ties
from onnxfuse.worker.tuning.profile import shares_of_time, sites_that_run
from onnxfuse.worker.tuning.reference import FaultError, LimitError, Reading, Reference

HEAT_S, JOINT_RACE_S = 0.6, 4.0
FINAL_SHARE = 0.15  # Of the time so far. The choice hangs on the last race.
# With fewer rows, a KL divergence comes from the few that are near a tie.
STEADY_ROWS = 200
COVERING_SETS = 16  # A profile of more grows large.


@dataclass(frozen=True)
class Figures:
    size_bytes: int
    runtime: str
    is_exact: bool
    unmet: str | None
    drift: float  # On the samples that are held out.
    relative_drift: float
    pooled_drift: float  # On those and the search's together, if the first fits the budget.
    speed: Speed


def make(kind: str, plan: str) -> Steps[Made]:
    reply = yield Order(kind, plan)
    if "refusal" in reply:
        error = LimitError if reply["is_limit"] else FaultError
        raise error(f"It cannot be made: {reply['refusal']}.")
    return Made.parse(**reply["made"])


@dataclass
class Lab:
    journal: Journal
    allowed: Passes
    measure: str
    max_drift: float
    provider: str
    bench: Bench
    reference: Reference
    workload: Workload
    start_s: float = field(default_factory=time.monotonic)

    def outline(self, plan: Plan) -> Steps[Made | Dropped]:
        """With no file."""
        return self._once("outline", plan, partial(make, "list"))

    def coverage(self, plan: Plan) -> Steps[Coverage | Dropped]:
        return self._once("coverage", plan, self._coverage)

    def gather(self, plan: Plan) -> Steps[Dropped | None]:
        return self._once("gather", plan, self._gather)

    def figures(self, plan: Plan) -> Steps[Figures | Dropped]:
        return self._once("figures", plan, self._figures)

    def search_drift(self, plan: Plan) -> Steps[float | Dropped]:
        work = partial(self._drift, self.reference.search, self.measure)
        return self._once("search", plan, work)

    def harm(self, plan: Plan) -> Steps[float | Dropped]:
        """A quick figure that grows with the drift, and adds up over sites."""
        glance = self.reference.glance
        is_steady = self.measure != "kl" or self.reference.rows(glance) >= STEADY_ROWS
        measure = self.measure if is_steady else "relative"
        found = yield from self._once("harm", plan, partial(self._drift, glance, measure))
        return found if isinstance(found, Dropped) else additive(found, measure)

    def shares_of_time(self, plan: Plan) -> Steps[Array | Dropped]:
        return self._once("profile", plan, partial(self._profile, plan.ties))

    def joint_race(self, plans: Sequence[Plan], is_final: bool) -> Steps[list[Speed] | Dropped]:
        share = FINAL_SHARE if is_final and len(plans) > 1 else 0
        budget_s = max(JOINT_RACE_S, share * (time.monotonic() - self.start_s))
        texts = [plan.text(self.allowed) for plan in plans]
        return self.journal.once(
            " ".join(["final" if is_final else "race", *texts]),
            partial(self._joint_race, texts, budget_s),
        )

    def _once(self, kind: str, plan: Plan, work: Callable[[str], Steps[T]]) -> Steps[T | Dropped]:
        text = plan.text(self.allowed)
        return self.journal.once(f"{kind} {text}", partial(work, text))

    def _coverage(self, plan: str) -> Steps[Coverage]:
        reference = self.reference
        if not reference.has_branches and not reference.unjudged:
            return Coverage((yield from make("list", plan)).sites)
        made = yield from make("draft", plan)
        path, sites = _path_of(made), made.sites
        ran = set(range(len(sites)))
        with failing_as(FaultError, "It cannot be profiled"):
            flow = Flow(read_outline(path).graph)
            if reference.has_branches:
                feeds = [trial.feed for trial in reference.held_out]
                spaced = feeds[:: math.ceil(len(feeds) / COVERING_SETS)]
                ran = sites_that_run(path, sites, spaced, self.provider)
        hidden = hidden_sites(sites, flow, reference.judged, reference.unjudged)
        return Coverage.of(sites, ran, hidden)

    def _gather(self, plan: str) -> Steps[None]:
        self.bench.unload()  # Another process needs the memory.
        reply = yield Order("gather", plan)
        if "refusal" in reply:
            raise FaultError(reply["refusal"])

    def _load(self, made: Made) -> Runner:
        with failing_as(FaultError, "It does not load"):
            return self.bench.load(_path_of(made))

    def _race(self, runners: list[Runner], budget_s: float) -> list[Speed]:
        with failing_as(FaultError, f"It does not run on {self.workload.words}"):
            return self.bench.race(runners, self.workload, budget_s)

    def _figures(self, plan: str) -> Steps[Figures]:
        made = yield from make("make", plan)
        runner, reference = self._load(made), self.reference
        reading = reference.read(runner, reference.held_out, Reading())
        drift, relative_drift = reading.figure(self.measure), reading.figure("relative")
        if not made.is_exact and drift <= self.max_drift:
            reference.read(runner, reference.search, reading)
        return Figures(
            size_bytes=made.size_bytes,
            runtime=made.runtime,
            is_exact=made.is_exact,
            unmet=made.unmet,
            drift=drift,
            relative_drift=relative_drift,
            pooled_drift=reading.figure(self.measure),
            speed=self._race([runner], HEAT_S)[0],
        )

    def _drift(self, trials: list[Trial], measure: str, plan: str) -> Steps[float]:
        made = yield from make("draft", plan)
        with failing_as(FaultError, "It does not load"):
            options = session_options(Mode.DEFAULT)
            runner = Runner(_path_of(made), self.provider, Mode.DEFAULT, options=options)
        return self.reference.read(runner, trials, Reading()).figure(measure)

    def _profile(self, ties: Ties, plan: str) -> Steps[Array]:
        made = yield from make("draft", plan)
        with failing_as(FaultError, "It cannot be profiled"):
            options = self.bench.options()
            path = _path_of(made)
            shares = shares_of_time(path, made.sites, self.workload, self.provider, options)
        for follower, leader in ties:
            shares[leader], shares[follower] = shares[leader] + shares[follower], 0
        return shares

    def _joint_race(self, plans: list[str], budget_s: float) -> Steps[list[Speed]]:
        runners = []
        for plan in plans:
            runners.append(self._load((yield from make("make", plan))))
        return self._race(runners, budget_s)


def additive(drift: float, measure: str) -> float:
    """Sites' errors are unrelated, so their squares add up. The other measures are such squares."""
    return min(drift, 1e100) ** 2 if measure == "relative" else drift


def _path_of(made: Made) -> Path:
    assert made.path
    return made.path
