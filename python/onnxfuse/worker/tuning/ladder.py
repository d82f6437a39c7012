"""Mixtures of the seeds for ever smaller shares of the budget, until one fits."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from onnxfuse.worker.trial import Array
from onnxfuse.worker.tuning.board import CLOSE
from onnxfuse.worker.tuning.contest import Contest, beats
from onnxfuse.worker.tuning.journal import Dropped, Steps
from onnxfuse.worker.tuning.lab import additive
from onnxfuse.worker.tuning.mixing import Offer, evenly, mix, savings_of, shares_of_harm
from onnxfuse.worker.tuning.plan import FLOAT, Plan, Site

# The samples that are held out only say yes or no to each of these shares.
AIMS = (0.93, 0.75, 0.55, 0.35, 0.15)
NEAR_AIM = (0.85, 1.05)
CORRECTIONS, MOST_CORRECTION = 3, 4
MOST_RIVALS = 3
LEAST_GAIN = 0.02
HUGE_HARM = 1e30


class Ladder:
    """The seeds differ in their letters alone. `float_time` is a share of the original's."""

    def __init__(self, contest: Contest, seeds: list[Plan], float_time: float) -> None:
        self._contest, self._board, self._lab = contest, contest.board, contest.lab
        self._seeds, self._float_time = seeds, float_time
        self._twin = seeds[0].with_letters("")
        self._sites: list[Site] = []
        self._floor = 0.0  # The harm of other lossy passes.
        self._scale = 1.0  # From the harm that is promised to the one that is measured.

    def climb_down(self) -> Steps[None]:
        self._contest.stage_end = 0.85
        self._sites = yield from self._contest.sites(self._twin)
        if self._twin.passes & set(self._board.allowed.lossy):
            self._floor = yield from self._harm(self._twin)
        offers = yield from self._offers()
        self._contest.stage_end = 0.95
        for aim in AIMS:
            plan = yield from self._aim_at(aim, offers)
            if plan is None:
                return
            if (yield from self._harm(plan)) <= self._budget(1):
                yield from self._contest.enter(plan)
                if self._board.is_right(plan):
                    return

    def _budget(self, aim: float) -> float:
        return additive(aim * self._board.max_drift, self._lab.measure) - self._floor

    def _harm(self, plan: Plan) -> Steps[float]:
        drift = yield from self._lab.search_drift(plan)
        if isinstance(drift, Dropped):
            return HUGE_HARM
        return max(additive(drift, self._lab.measure) - self._floor, 0)

    def _aim_at(self, aim: float, offers: list[Offer]) -> Steps[Plan | None]:
        """None if no mixture for this aim, and so for none below, could be the fastest."""
        budget, plan = self._budget(aim), None
        for _ in range(CORRECTIONS):
            letters, saving, promised = mix(self._sites, offers, budget / self._scale)
            if not letters.strip(FLOAT) or not self._may_win(saving):
                break
            plan = replace(self._seeds[0], letters=letters)
            harm = yield from self._harm(plan)
            least, most = self._scale / MOST_CORRECTION, self._scale * MOST_CORRECTION
            self._scale = min(max(harm / (promised or math.inf), least), most)
            if NEAR_AIM[0] * budget <= harm <= NEAR_AIM[1] * budget:
                break
        return plan

    def _may_win(self, saving: float) -> bool:
        best = self._board.best_speed()
        return not best or (self._float_time - saving) * best.speedup < 1 - LEAST_GAIN

    def _speedup(self, plan: Plan) -> float:
        speed = self._board.speed_of(plan)
        return speed.speedup if speed else 0

    def _tempting(self) -> list[Plan]:
        """The seeds that would win but for their drift, the fastest first."""
        board, best = self._board, self._board.best_speed()
        over = [p for p in self._seeds if not board.is_right(p) and beats(board.speed_of(p), best)]
        return sorted(over, key=self._speedup, reverse=True)

    def _confirm_temptations(self) -> Steps[None]:
        """To examine a seed takes long, and noise may have made it look fast."""
        best = max(self._board.fitting(), key=self._speedup, default=None)
        if best is None:
            return
        close = [p for p in self._tempting() if self._speedup(p) < CLOSE * self._speedup(best)]
        if close:
            yield from self._contest.retime([best, *close[:MOST_RIVALS]])

    def _offers(self) -> Steps[list[Offer]]:
        yield from self._confirm_temptations()
        harms = {}
        for plan in self._seeds:
            harms[plan] = yield from self._harm(plan)
        examined = min(self._tempting(), key=harms.__getitem__, default=None)
        known = np.zeros(len(self._sites))
        if examined:
            glance = partial(self._glance, examined)
            known = yield from shares_of_harm(self._sites, examined.letters or "", glance)
        before = self._float_time * (yield from self._profile(self._twin))
        offers = []
        for plan in self._seeds:
            letters, time = plan.letters or "", 1 / self._speedup(plan)
            after = time * (yield from self._profile(plan))
            savings = savings_of(self._sites, letters, before, after, self._float_time - time)
            shares = known if plan == examined else _borrowed(known, letters)
            offers.append(Offer(letters, savings, harms[plan] * shares))
        return offers

    def _glance(self, seed: Plan, letters: str) -> Steps[float]:
        found = yield from self._lab.harm(replace(seed, letters=letters))
        return HUGE_HARM if isinstance(found, Dropped) else found

    def _profile(self, plan: Plan) -> Steps[Array]:
        shares = yield from self._lab.shares_of_time(plan)
        return np.zeros(len(self._sites)) if isinstance(shares, Dropped) else shares


def _borrowed(known: Array, letters: str) -> Array:
    """Other precisions mostly hurt where the examined one does."""
    even = evenly(letters)
    shares = (known + even / 4) * (even > 0)
    return np.asarray(shares / shares.sum())
