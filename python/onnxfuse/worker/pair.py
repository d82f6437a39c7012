"""Run the original and the result on sets of inputs. Only one session exists at a time."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from editing import Edit, edited
from failures import MismatchError, cause, failing_as
from findings import WITH_DEFAULTS, Judge
from notes import Notes
from request import Request
from runner import Runner
from trial import Mode, Run, Trial, brief

NAMES_SETTLE = "A result may hold the caller to the names of these axes."
CRASHED = "The original crashed ONNX Runtime."


class _SkippedError(Exception):
    """The original does not get through a step, so the result need not."""


@dataclass(frozen=True)
class Pair:
    request: Request
    notes: Notes
    judge: Judge
    edits: Sequence[Edit] = ()  # Made to both models.

    def after(self, edit: Edit) -> "Pair":
        return replace(self, edits=[*self.edits, edit])

    def original(self, mode: Mode = Mode.PLAIN) -> Runner:
        self.notes.announce("original")
        return self._runner(self.request.original, mode)

    def trier(self) -> Callable[[Trial], bool]:
        """Gives a function that runs the original on a set, or notes in the set why it cannot."""
        runner = self.original()

        def runs(trial: Trial) -> bool:
            try:
                with self._unless_crashed(_step(Mode.PLAIN, trial)):
                    trial.runs[Mode.PLAIN] = Run(runner.run(trial.feed))
            except Exception as error:
                trial.skipped = cause(error)
            return not trial.skipped

        return runs

    def run_with_defaults(self, trials: list[Trial]) -> None:
        """Runs both models in Mode.DEFAULT, on the sets on which the original runs that way."""
        try:
            self._run_original_with_defaults(trials)
        except _SkippedError as error:
            for trial in trials:
                trial.skipped_by_default = str(error)
        if ran := [trial for trial in trials if Mode.DEFAULT in trial.runs]:
            self.run_result(ran, Mode.DEFAULT)

    def _run_original_with_defaults(self, trials: list[Trial]) -> None:
        with self._optional(_step(Mode.DEFAULT), "The original does not load"):
            runner = self.original(Mode.DEFAULT)
        for trial in trials:
            try:
                with self._optional(_step(Mode.DEFAULT, trial), "The original does not run"):
                    trial.runs[Mode.DEFAULT] = Run(runner.run(trial.feed))
            except _SkippedError as error:
                trial.skipped_by_default = str(error)

    def run_result(self, trials: list[Trial], mode: Mode) -> None:
        how = f" {WITH_DEFAULTS}" if mode == Mode.DEFAULT else ""
        self.notes.announce("result")
        with (
            self.notes.step(_step(mode)),
            failing_as(MismatchError, f"The result does not load{how}"),
        ):
            runner = self._runner(self.request.result, mode)
        for trial in trials:
            run = trial.runs[mode]
            try:
                with (
                    self.notes.step(_step(mode, trial)),
                    failing_as(MismatchError, f"The result does not run{how}"),
                ):
                    run.actual = runner.run(trial.feed)
            except MismatchError as error:
                if trial.repeats_floats and mode == Mode.PLAIN:
                    trial.skipped, trial.runs = f"{NAMES_SETTLE} {error}", {}
                    continue
                run.failure = str(error)
            self.judge.compare(trial, mode)

    def _runner(self, path: Path, mode: Mode) -> Runner:
        content = edited(path, self.edits) if self.edits else None
        return Runner(path, self.request.provider, mode, content)

    @contextlib.contextmanager
    def _unless_crashed(self, step: str) -> Iterator[None]:
        if step in self.request.crashed:
            raise _SkippedError(CRASHED)
        with self.notes.step(step):
            yield

    @contextlib.contextmanager
    def _optional(self, step: str, what: str) -> Iterator[None]:
        with self._unless_crashed(step), failing_as(_SkippedError, what):
            yield


def _step(mode: Mode, trial: Trial | None = None) -> str:
    """Empty where a crash of the original leaves nothing to compare with."""
    if mode == Mode.PLAIN and not (trial and trial.is_edge):
        return ""
    where = f'on set "{brief(trial.name)}"' if trial else ""
    return f"{where} {WITH_DEFAULTS}".strip() if mode == Mode.DEFAULT else where
