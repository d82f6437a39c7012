"""The order of a search. Each stage leaves candidates that could be the result, should time end.

1. The default result, and each exact choice on top of the best so far.
2. Seeds, in which every site has one precision, as the passes by themselves would give.
3. The exact choices that were too close to call, on the fastest seed.
4. The seeds again, calibrated.
5. Mixtures of the seeds, from each site's saving and harm.
6. A longer race of the best.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from onnxfuse.worker.trial import Array
from onnxfuse.worker.tuning.board import Board
from onnxfuse.worker.tuning.journal import Dropped, Steps
from onnxfuse.worker.tuning.lab import Figures, Lab, additive
from onnxfuse.worker.tuning.mixing import Offer, evenly, mix, savings_of, shares_of_harm
from onnxfuse.worker.tuning.plan import FLOAT, NIBBLES, Made, Plan, Site
from onnxfuse.worker.tuning.seeds import seeds_of

# Shares of the budget to aim at. The samples that are held out only say yes or no to each.
AIMS = (0.93, 0.75, 0.55, 0.35, 0.15)
CORRECTIONS = 3
MOST_EXAMINED = 2  # Seeds whose harm is measured site by site.
LEAST_GAIN = 0.02
HUGE_HARM = 1e30

Seeds = dict[str, tuple[Plan, Figures]]  # By the names that seeds_of gives.


@dataclass(frozen=True)
class Choice:
    """A pass to toggle, or a form of attention."""

    name: str

    def on(self, plan: Plan) -> Plan:
        is_form = self.name in ("multi_head", "group_query")
        return replace(plan, attention=self.name) if is_form else plan.toggled(self.name)


class Search:
    def __init__(self, lab: Lab, board: Board, calibrates: bool) -> None:
        self._lab, self._board, self._calibrates = lab, board, calibrates
        self._base = board.default
        self._sites: list[Site] = []
        self.stage_end = 0.0  # The share of the whole that is done once this stage is.

    def steps(self, is_lossy: bool) -> Steps[None]:
        self.stage_end = 0.2 if is_lossy else 0.8
        undecided = yield from self._choose_exact()
        if is_lossy:
            yield from self._choose_lossy()
        if is_lossy and self._board.allowed.quantizing:
            yield from self._quantize(undecided)
        self.stage_end = 1
        finalists = self._board.finalists()
        speeds = (yield from self._lab.final(finalists)) if finalists else []
        for plan, speed in zip(
            finalists, [] if isinstance(speeds, Dropped) else speeds, strict=False
        ):
            self._board.retime(plan, speed)

    def _try(self, plan: Plan) -> Steps[Figures | None]:
        found = self._board.entries[plan] = yield from self._lab.figures(plan)
        return None if isinstance(found, Dropped) else found

    def _is_right(self, plan: Plan, found: Figures | None) -> bool:
        return found is not None and not self._board.excess(plan, found)

    def _differs(self, plan: Plan, other: Plan) -> Steps[bool]:
        one, two = (yield from self._lab.outline(plan)), (yield from self._lab.outline(other))
        return isinstance(one, Dropped) or isinstance(two, Dropped) or one.ops != two.ops

    def _choices(self) -> Iterator[Choice]:
        yield from map(Choice, self._board.allowed.tuned)
        if "attention" in self._base.passes:
            yield from (Choice("group_query"), Choice("multi_head"))

    def _choose_exact(self) -> Steps[list[Choice]]:
        """Gives those that made no clear difference."""
        best = yield from self._try(self._base)
        undecided = []
        for choice in self._choices():
            plan = choice.on(self._base)
            if not (yield from self._differs(plan, self._base)):
                continue
            found = yield from self._try(plan)
            if not found or not self._is_right(plan, found) or _loses_requirement(found, best):
                continue
            if not best or found.speed.beats(best.speed):
                self._base, best = plan, found
            elif not best.speed.beats(found.speed):
                undecided.append(choice)
        return undecided

    def _choose_lossy(self) -> Steps[None]:
        """A lossy pass that the job names stays if it pays and fits."""
        for name in self._board.allowed.lossy:
            before = self._board.entries[self._base]
            plan = self._base.toggled(name)
            if name == "float16" and self._calibrates:
                plan = replace(plan, is_calibrated=True)
            found = yield from self._try(plan)
            pays = found and (isinstance(before, Dropped) or found.speed.beats(before.speed))
            if name in self._board.allowed.required or (pays and self._is_right(plan, found)):
                self._base = plan

    def _quantize(self, undecided: list[Choice]) -> Steps[None]:
        self.stage_end = 0.4
        seeds = yield from self._sow(None, is_calibrated=False)
        yield from self._settle(undecided, seeds)
        self.stage_end = 0.55
        if self._calibrates:
            seeds = (yield from self._calibrate(seeds)) or seeds
        if seeds and any(plan.passes != self._base.passes for plan, _ in seeds.values()):
            seeds = yield from self._sow(list(seeds), is_calibrated=False)
        if useful := {name: seed for name, seed in seeds.items() if self._gains(seed[1])}:
            yield from self._mix(useful)

    def _seed_letters(self, base: Plan, is_calibrated: bool) -> Steps[dict[str, str]]:
        outline = yield from self._lab.outline(base.with_letters(""))
        self._sites = outline.sites if isinstance(outline, Made) else []
        return seeds_of(self._sites, self._board.allowed.quantizing, is_calibrated)

    def _sow(self, names: list[str] | None, is_calibrated: bool) -> Steps[Seeds]:
        seeds: Seeds = {}
        for name, letters in (yield from self._seed_letters(self._base, is_calibrated)).items():
            plan = self._base.with_letters(letters, is_calibrated)
            if (names is None or name in names) and (found := (yield from self._try(plan))):
                seeds[name] = plan, found
        return seeds

    def _settle(self, undecided: list[Choice], seeds: Seeds) -> Steps[None]:
        """Beside faster products, the other nodes count for more."""
        if not seeds:
            return
        name = max(seeds, key=lambda each: seeds[each][1].speed.speedup)
        rival, best = seeds[name]
        for choice in undecided if self._gains(best) else ():
            base = choice.on(self._base)
            plan = base.with_letters((yield from self._seed_letters(base, False)).get(name, ""))
            if plan.letters and (yield from self._differs(plan, rival)):
                found = yield from self._try(plan)
                if found and found.speed.beats(best.speed):
                    self._base, rival, best = base, plan, found

    def _gains(self, found: Figures) -> bool:
        base = self._board.entries.get(self._base) or self._board.entries[self._board.default]
        return isinstance(base, Dropped) or found.speed.beats(base.speed)

    def _calibrate(self, plain: Seeds) -> Steps[Seeds]:
        letters = yield from self._seed_letters(self._base, True)
        names = [name for name in letters if self._is_worth_calibrating(name, letters[name], plain)]
        while names:
            # Statistics for the letters that ask most serve all plans.
            every = "".join(
                max(each, key=_demand) for each in zip(*(letters[n] for n in names), strict=True)
            )
            passes = self._base.passes | {
                p
                for n in names
                for p in Plan(frozenset(), letters=letters[n]).all_passes(self._board.allowed)
            }
            failure = yield from self._lab.gather(Plan(passes, self._base.attention, every, True))
            if not failure:
                return (yield from self._sow(names, is_calibrated=True))
            fewer = [name for name in names if NIBBLES not in letters[name]]
            what = "4 bits" if 0 < len(fewer) < len(names) else "any precision"
            self._board.notes.append(f"The samples did not calibrate {what}: {failure.reason}.")
            names = fewer if len(fewer) < len(names) else []
        return {}

    def _is_worth_calibrating(self, name: str, letters: str, plain: Seeds) -> bool:
        """Calibration changes no speed, and for 4 bits it is slow."""
        if name not in plain:
            return "static" in name
        found, best = plain[name][1], self._board.best_speed()
        is_needed = bool(self._board.allowed.required)
        return is_needed or (
            self._gains(found) and not (NIBBLES in letters and best and best.beats(found.speed))
        )

    def _mix(self, seeds: Seeds) -> Steps[None]:
        self.stage_end = 0.85
        model = next(iter(seeds.values()))[0]
        offers = yield from self._offers(seeds)
        self.stage_end = 0.95
        base = self._board.entries.get(self._base)
        measure = self._lab.measure
        floor = additive(base.search_drift, measure) if isinstance(base, Figures) else 0
        scale = 1.0  # From the harm that is promised to the one that is measured.
        for aim in AIMS:
            budget = additive(aim * self._board.max_drift, measure) - floor
            for _ in range(CORRECTIONS):
                letters, saving, promised = mix(self._sites, offers, budget / scale)
                if not letters.strip(FLOAT) or not self._may_win(saving):
                    return
                plan = replace(model, letters=letters)
                drift = yield from self._lab.search_drift(plan)
                harm = HUGE_HARM if isinstance(drift, Dropped) else additive(drift, measure) - floor
                scale = min(max(harm / (promised or math.inf), scale / 4), 4 * scale)
                if 0.85 * budget <= harm <= 1.05 * budget:
                    break
            if harm <= additive(self._board.max_drift, measure) and self._is_right(
                plan, (yield from self._try(plan))
            ):
                return

    def _float_time(self) -> float:
        base = self._board.entries.get(self._base) or self._board.entries[self._board.default]
        return 1 / base.speed.speedup if isinstance(base, Figures) else 1

    def _may_win(self, saving: float) -> bool:
        best = self._board.best_speed()
        return not best or (self._float_time() - saving) * best.speedup < 1 - LEAST_GAIN

    def _offers(self, seeds: Seeds) -> Steps[list[Offer]]:
        yield from self._seed_letters(self._base, False)
        sites, float_time = self._sites, self._float_time()
        before = float_time * (yield from self._profile(self._base.with_letters("")))
        shares = yield from self._examine(seeds)
        offers = []
        for name, (plan, found) in seeds.items():
            letters, time = plan.letters or "", 1 / found.speed.speedup
            after = time * (yield from self._profile(plan))
            savings = savings_of(sites, letters, before, after, float_time - time)
            # A seed that was not examined is taken to hurt where the nearest one does.
            own = shares.get(name, next(iter(shares.values()), 0) + evenly(letters) / 4)
            own = own * (evenly(letters) > 0)
            harm = additive(found.search_drift, self._lab.measure)
            offers.append(Offer(letters, savings, harm * own / own.sum()))
        return offers

    def _profile(self, plan: Plan) -> Steps[Array]:
        shares = yield from self._lab.shares_of_time(plan)
        return np.zeros(len(self._sites)) if isinstance(shares, Dropped) else shares

    def _examine(self, seeds: Seeds) -> Steps[dict[str, Array]]:
        """Those that would win but for their drift, the nearest to the budget first."""
        best = self._board.best_speed()
        tempting = [
            name
            for name, (plan, found) in seeds.items()
            if self._board.excess(plan, found) and (not best or found.speed.beats(best))
        ]
        tempting.sort(key=lambda name: seeds[name][1].search_drift)
        shares = {}
        for name in tempting[:MOST_EXAMINED]:
            plan = seeds[name][0]

            def harm(letters: str, plan: Plan = plan) -> Steps[float]:
                found = yield from self._lab.harm(replace(plan, letters=letters))
                return HUGE_HARM if isinstance(found, Dropped) else found

            shares[name] = yield from shares_of_harm(self._sites, plan.letters or "", harm)
        return shares


def _loses_requirement(found: Figures, best: Figures | None) -> bool:
    return bool(found.unmet and best and not best.unmet)


def _demand(letter: str) -> int:
    return (letter != FLOAT) + (letter == NIBBLES)
