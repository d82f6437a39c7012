"""What all stages of a search do: measure candidates, and put the figures on the board."""

from dataclasses import dataclass, replace

from onnxfuse.worker.timing.race import Speed
from onnxfuse.worker.tuning.board import CLOSE, Board
from onnxfuse.worker.tuning.coverage import Coverage
from onnxfuse.worker.tuning.journal import Dropped, Steps
from onnxfuse.worker.tuning.lab import Lab
from onnxfuse.worker.tuning.plan import Plan, Site

MOST_FINALS = 3


@dataclass
class Contest:
    lab: Lab
    board: Board
    stage_end: float = 0.0  # The share of the search that is done once this stage is.

    def enter(self, plan: Plan) -> Steps[Speed | None]:
        """None if it is dropped."""
        if plan not in self.board.entries:
            self.board.entries[plan] = yield from self.lab.figures(plan)
        return self.board.speed_of(plan)

    def retime(self, plans: list[Plan], is_final: bool = False) -> Steps[None]:
        """One longer race tells close rivals apart better than a short one for each."""
        speeds = (yield from self.lab.joint_race(plans, is_final)) if plans else []
        if not isinstance(speeds, Dropped):
            for plan, speed in zip(plans, speeds, strict=True):
                self.board.retime(plan, speed)

    def overtakes(self, plan: Plan, rival: Plan) -> Steps[bool]:
        speed, other = self.board.speed_of(plan), self.board.speed_of(rival)
        if speed and other and speed.beats(other) and speed.speedup < CLOSE * other.speedup:
            yield from self.retime([rival, plan])
        return beats(self.board.speed_of(plan), self.board.speed_of(rival))

    def conclude(self) -> Steps[None]:
        """Until the choice rests on one race, and not on figures from a calmer minute."""
        for _ in range(MOST_FINALS):
            finalists = self.board.finalists()
            yield from self.retime(finalists, is_final=True)
            if set(self.board.leaders()) <= set(finalists):
                return

    def sites(self, base: Plan) -> Steps[list[Site]]:
        return (yield from self._coverage(base)).sites

    def lettered(self, base: Plan, letters: str, is_calibrated: bool = False) -> Steps[Plan]:
        ties = (yield from self._coverage(base)).ties
        return replace(base.with_letters(letters, is_calibrated), ties=ties)

    def _coverage(self, base: Plan) -> Steps[Coverage]:
        found = yield from self.lab.coverage(base.with_letters(""))
        notes = (
            [f"The sites could not be listed. {found.reason}"]
            if isinstance(found, Dropped)
            else found.notes()
        )
        self.board.notes += [note for note in notes if note not in self.board.notes]
        return Coverage([]) if isinstance(found, Dropped) else found

    def differ(self, plan: Plan, other: Plan) -> Steps[bool]:
        one, two = (yield from self.lab.outline(plan)), (yield from self.lab.outline(other))
        return isinstance(one, Dropped) or isinstance(two, Dropped) or one.ops != two.ops


def beats(speed: Speed | None, other: Speed | None) -> bool:
    """None stands for a candidate that does not run."""
    return speed is not None and (other is None or speed.beats(other))
