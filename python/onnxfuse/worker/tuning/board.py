"""The candidates that a search has measured, and the choice among them."""

from dataclasses import dataclass, field, replace

from onnxfuse.worker.timing.race import Speed
from onnxfuse.worker.tuning.journal import Dropped
from onnxfuse.worker.tuning.lab import Figures
from onnxfuse.worker.tuning.plan import Passes, Plan

# An exact candidate may drift by this, or by so many times what the default one does.
ROUNDING, ROUNDING_TIMES = 1e-3, 4
MOST_FINALISTS = 4
# Other work on the machine can move a speed-up by this factor from one race to the next.
CLOSE = 1.25


@dataclass
class Board:
    allowed: Passes
    max_drift: float
    entries: dict[Plan, Figures | Dropped] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def default(self) -> Plan:
        return Plan(frozenset(self.allowed.exact))

    def objection(self, plan: Plan) -> str | None:
        """Why it cannot be chosen, however fast it is."""
        found = self.entries[plan]
        if isinstance(found, Dropped):
            return found.reason
        return self._unmet(plan, found) or self._excess(plan, found)

    def why_none(self) -> str:
        drifts = [
            max(found.drift, found.pooled_drift)
            for plan, found in self.entries.items()
            if isinstance(found, Figures) and not self._unmet(plan, found)
        ]
        if drifts and self.allowed.required:
            return f"The candidates that meet require drift too far, by {min(drifts):.2g} or more."
        return f"No candidate will do, not even the default result. {self.objection(self.default)}"

    def _unmet(self, plan: Plan, found: Figures) -> str | None:
        missing = set(self.allowed.required) - plan.all_passes(self.allowed)
        if missing or found.unmet:
            return f"It does not meet require: {found.unmet or f'it lacks {min(missing)}'}."
        return None

    def _excess(self, plan: Plan, found: Figures) -> str | None:
        if found.is_exact:
            return None if plan == self.default else self._excess_of_exact(found)
        if found.drift > self.max_drift:
            return "It drifts too far."
        if found.pooled_drift > self.max_drift:
            return f"With the search's samples it drifts by {found.pooled_drift:.2g}."
        return None

    def _excess_of_exact(self, found: Figures) -> str | None:
        """Its rounding may be past a budget only if that of the default result is too."""
        usual = self.entries.get(self.default)
        rounding = ROUNDING_TIMES * usual.relative_drift if isinstance(usual, Figures) else 0
        if found.relative_drift > max(ROUNDING, rounding):
            return "It differs from the original by more than rounding."
        is_kept = (
            self.max_drift > 0 and isinstance(usual, Figures) and usual.drift <= self.max_drift
        )
        return "It drifts too far." if is_kept and found.drift > self.max_drift else None

    def caveats(self) -> list[str]:
        chosen = self.fitting().get(self.chosen() or self.default)
        if not chosen or not chosen.drift > self.max_drift > 0:
            return []
        return [f"Even the exact result drifts by {chosen.drift:.2g}, which is past the budget."]

    def fitting(self) -> dict[Plan, Figures]:
        return {
            plan: found
            for plan, found in self.entries.items()
            if isinstance(found, Figures) and not self.objection(plan)
        }

    def best_speed(self) -> Speed | None:
        speeds = (found.speed for found in self.fitting().values())
        return max(speeds, key=lambda speed: speed.speedup, default=None)

    def chosen(self) -> Plan | None:
        """The most exact of those that the fastest does not clearly beat."""
        fitting, best = self.fitting(), self.best_speed()
        if best is None:
            return None
        floor = fitting[self.default].speed.speedup if self.default in fitting else 0

        def inexactness(plan: Plan) -> tuple[bool, bool, float]:
            found = fitting[plan]
            rank = -found.speed.speedup if found.is_exact else found.pooled_drift
            return not found.is_exact, plan != self.default, rank

        near = (
            p for p, f in fitting.items() if not best.beats(f.speed) and f.speed.speedup >= floor
        )
        return min(near, key=inexactness)

    def leaders(self) -> list[Plan]:
        """The chosen one and the fastest, on which the choice rests."""
        fitting, chosen = self.fitting(), self.chosen()
        return [chosen, max(fitting, key=lambda p: fitting[p].speed.speedup)] if chosen else []

    def finalists(self) -> list[Plan]:
        """Those two, and the fastest of the others that a closer look might prefer."""
        fitting, best = self.fitting(), self.best_speed()
        near = [p for p, f in fitting.items() if best and CLOSE * f.speed.speedup > best.speedup]
        near.sort(key=lambda plan: (plan != self.default, -fitting[plan].speed.speedup))
        # Variants of one precision would else take every place.
        leaders = self.leaders()
        unlike = {frozenset(plan.letters or ""): plan for plan in reversed(leaders + near)}
        near.sort(key=lambda plan: plan != self.default and plan not in unlike.values())
        return list(dict.fromkeys(leaders + near))[:MOST_FINALISTS]

    def speed_of(self, plan: Plan) -> Speed | None:
        found = self.entries.get(plan)
        return found.speed if isinstance(found, Figures) else None

    def is_right(self, plan: Plan) -> bool:
        found = self.entries.get(plan)
        return isinstance(found, Figures) and not self._excess(plan, found)

    def is_outdone(self, plan: Plan) -> bool:
        """Whether a clearly faster candidate fits, or drifts less."""
        own = self.entries[plan]
        return isinstance(own, Figures) and any(
            isinstance(found, Figures)
            and found.speed.beats(own.speed)
            and (found.drift < own.drift or not self.objection(other))
            for other, found in self.entries.items()
        )

    def retime(self, plan: Plan, speed: Speed) -> None:
        found = self.entries[plan]
        assert isinstance(found, Figures)
        self.entries[plan] = replace(found, speed=speed)
