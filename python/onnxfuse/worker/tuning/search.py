"""The order of a search. Each stage leaves candidates that could be the result, should time end.

1. The default result, and each exact choice on top of the best so far.
2. Seeds, in which every site has one precision, as the passes by themselves would give.
3. The exact choices that were too close to call, on the fastest seed.
4. The seeds again, calibrated.
5. Mixtures of the seeds, from each site's saving and harm.
6. A longer race of the best.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial

from onnxfuse.worker.timing.race import Speed
from onnxfuse.worker.tuning.contest import Contest, beats
from onnxfuse.worker.tuning.journal import Steps
from onnxfuse.worker.tuning.lab import Figures
from onnxfuse.worker.tuning.ladder import Ladder
from onnxfuse.worker.tuning.plan import FLOAT, NIBBLES, STATIC, Plan, passes_of
from onnxfuse.worker.tuning.seeds import seeds_of

Choice = Callable[[Plan], Plan]
Seeds = dict[str, Plan]  # Those that run, by the names that seeds_of gives.

LEAST_GAIN = 1.05

NO_SITES = (
    "Nothing could be quantized. A job with the pass int8 and no max_drift gives the reasons."
)


class Search:
    def __init__(self, contest: Contest, calibrates: bool) -> None:
        self.contest, self._board, self._calibrates = contest, contest.board, calibrates
        self._base = self._board.default  # The choices so far, with every site in float.
        self._float_speed: Speed | None = None

    def steps(self, is_lossy: bool) -> Steps[None]:
        self.contest.stage_end = 0.2 if is_lossy else 0.8
        undecided = yield from self._choose_exact()
        if is_lossy:
            yield from self._choose_lossy()
        if is_lossy and self._board.allowed.quantizing:
            yield from self._quantize(undecided)
        self.contest.stage_end = 1
        yield from self.contest.conclude()

    def _choices(self) -> Iterator[Choice]:
        yield from (partial(Plan.toggled, name=name) for name in self._board.allowed.tuned)
        if "attention" in self._base.passes:
            yield partial(replace, is_multi_head=True)

    def _choose_exact(self) -> Steps[list[Choice]]:
        """Gives those that made no clear difference."""
        yield from self.contest.enter(self._base)
        undecided = []
        for choice in self._choices():
            plan = choice(self._base)
            if not (yield from self.contest.differ(plan, self._base)):
                continue
            yield from self.contest.enter(plan)
            if not self._board.is_right(plan) or self._is_unmet(plan) > self._is_unmet(self._base):
                continue
            if (yield from self.contest.overtakes(plan, self._base)):
                self._base = plan
            elif not beats(self._board.speed_of(self._base), self._board.speed_of(plan)):
                undecided.append(choice)
        self._float_speed = self._board.speed_of(self._base)
        return undecided

    def _is_unmet(self, plan: Plan) -> bool:
        found = self._board.entries[plan]
        return isinstance(found, Figures) and found.unmet is not None

    def _choose_lossy(self) -> Steps[None]:
        """A lossy pass that the job names stays if it pays and fits."""
        for name in self._board.allowed.lossy:
            plan = self._base.toggled(name)
            if name == "float16" and self._calibrates:
                plan = replace(plan, is_calibrated=True)
            speed = yield from self.contest.enter(plan)
            pays = beats(speed, self._float_speed) and self._board.is_right(plan)
            if pays or name in self._board.allowed.required:
                self._base, self._float_speed = plan, speed

    def _quantize(self, undecided: list[Choice]) -> Steps[None]:
        self.contest.stage_end = 0.4
        plain = yield from self._sow(None, is_calibrated=False)
        if not any(site.choices != FLOAT for site in (yield from self.contest.sites(self._base))):
            self._board.notes.append(NO_SITES)
        yield from self._settle(undecided, plain)
        self.contest.stage_end = 0.55
        seeds = (yield from self._calibrate(plain)) if self._calibrates else {}
        if not seeds:
            gaining = [name for name, plan in plain.items() if self._gains(plan)]
            seeds = yield from self._sow(gaining, is_calibrated=False)
        if useful := [plan for plan in seeds.values() if self._gains(plan)]:
            float_time = 1 / self._float_speed.speedup if self._float_speed else 1
            yield from Ladder(self.contest, useful, float_time).climb_down()

    def _gains(self, plan: Plan) -> bool:
        """Not beyond the noise, which would lose a precision to one restless race."""
        speed, floor = self._board.speed_of(plan), self._float_speed
        return speed is not None and (floor is None or speed.speedup > LEAST_GAIN * floor.speedup)

    def _seed_letters(self, base: Plan, is_calibrated: bool) -> Steps[dict[str, str]]:
        sites = yield from self.contest.sites(base)
        return seeds_of(sites, self._board.allowed.quantizing, is_calibrated)

    def _sow(self, names: Collection[str] | None, is_calibrated: bool) -> Steps[Seeds]:
        seeds: Seeds = {}
        for name, letters in (yield from self._seed_letters(self._base, is_calibrated)).items():
            plan = yield from self.contest.lettered(self._base, letters, is_calibrated)
            if (names is None or name in names) and (yield from self.contest.enter(plan)):
                seeds[name] = plan
        return seeds

    def _settle(self, undecided: list[Choice], seeds: Seeds) -> Steps[None]:
        """Beside faster products, the other nodes count for more."""
        speeds = {name: speed for name, p in seeds.items() if (speed := self._board.speed_of(p))}
        name = max(speeds, key=lambda each: speeds[each].speedup, default=None)
        if name is None or not self._gains(seeds[name]):
            return
        rival = seeds[name]
        for choice in undecided:
            base = choice(self._base)
            letters = (yield from self._seed_letters(base, False)).get(name, "")
            plan = yield from self.contest.lettered(base, letters)
            if plan.letters and (yield from self.contest.differ(plan, rival)):
                yield from self.contest.enter(plan)
                if (yield from self.contest.overtakes(plan, rival)):
                    self._base, rival = base, plan

    def _calibrate(self, plain: Seeds) -> Steps[Seeds]:
        every = yield from self._seed_letters(self._base, True)
        wanted = {n: each for n, each in every.items() if self._is_worth_it(each, plain.get(n))}
        while wanted:
            covering = yield from self._covering(list(wanted.values()))
            failure = yield from self.contest.lab.gather(covering)
            if not failure:
                return (yield from self._sow(wanted, is_calibrated=True))
            fewer = {name: each for name, each in wanted.items() if NIBBLES not in each}
            wanted = fewer if len(fewer) < len(wanted) else {}
            what = "4 bits" if wanted else "any precision"
            self._board.notes.append(f"The samples did not calibrate {what}: {failure.reason}.")
        return {}

    def _is_worth_it(self, letters: str, plain: Plan | None) -> bool:
        """Calibration changes no speed, and for 4 bits it is slow."""
        if plain is None:
            return STATIC in letters
        if passes_of(letters) & set(self._board.allowed.required):
            return True
        return self._gains(plain) and not (NIBBLES in letters and self._board.is_outdone(plain))

    def _covering(self, seeds: list[str]) -> Steps[Plan]:
        """A plan whose statistics serve all of these, and their mixtures."""
        letters = "".join(max(each, key=_demand) for each in zip(*seeds, strict=True))
        plan = yield from self.contest.lettered(self._base, letters, is_calibrated=True)
        return replace(plan, passes=plan.passes | passes_of("".join(seeds)))


def _demand(letter: str) -> int:
    return (letter != FLOAT) + (letter == NIBBLES)
