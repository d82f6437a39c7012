"""Run a candidate on the original's sets. Only one session exists at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from onnxfuse.worker.editing import Edit, edited
from onnxfuse.worker.failures import MismatchError, failing_as
from onnxfuse.worker.findings import WITH_DEFAULTS, Judge
from onnxfuse.worker.gauge import Gauge
from onnxfuse.worker.notes import Notes, step_of
from onnxfuse.worker.original import Original
from onnxfuse.worker.recall import Recaller
from onnxfuse.worker.request import Candidate
from onnxfuse.worker.runner import Runner
from onnxfuse.worker.trial import Mode, Trial

NAMES_SETTLE = "A result may hold the caller to the names of these axes."


@dataclass(frozen=True)
class Pair:
    original: Original
    candidate: Candidate
    gauge: Gauge | None = None  # It sees each run of the result as it is.
    edits: Sequence[Edit] = ()  # Made to both models.

    @property
    def notes(self) -> Notes:
        return self.original.notes

    @property
    def judge(self) -> Judge:
        original = self.original
        kinds = original.kinds if self.candidate.quantized else None
        return Judge(self.candidate.tolerance, original.inputs, original.random_values, kinds)

    def after(self, edit: Edit) -> "Pair":
        return replace(self, gauge=None, edits=[*self.edits, edit])

    def original_again(self) -> Recaller:
        return self.original.again(self.edits)

    def run_with_defaults(self, trials: list[Trial]) -> None:
        """Compares in Mode.DEFAULT, on the sets on which the original runs that way."""
        self.original.add_default_runs(trials, self.edits)
        if ran := [trial for trial in trials if Mode.DEFAULT in trial.runs]:
            self.run_result(ran, Mode.DEFAULT)

    def run_result(self, trials: list[Trial], mode: Mode) -> None:
        how = f" {WITH_DEFAULTS}" if mode == Mode.DEFAULT else ""
        self.notes.announce("result")
        with (
            self.notes.step(step_of(mode)),
            failing_as(MismatchError, f"The result does not load{how}"),
        ):
            runner = self.session(mode, self.edits)
        for trial in trials:
            run = trial.runs[mode]
            try:
                with (
                    self.notes.step(step_of(mode, trial)),
                    failing_as(MismatchError, f"The result does not run{how}"),
                ):
                    run.actual = runner.run(trial.feed)
            except MismatchError as error:
                if trial.repeats_floats and mode == Mode.PLAIN:
                    trial.skipped, trial.runs = f"{NAMES_SETTLE} {error}", {}
                    continue
                run.failure = str(error)
            if self.gauge:
                self.gauge.add(trial, mode)
            self.judge.compare(trial, mode)

    def session(self, mode: Mode, edits: Sequence[Edit] = ()) -> Runner:
        path = self.candidate.path
        content = edited(path, edits) if edits else None
        view = self.original.kept.widened
        return Runner(path, self.original.setup.provider, mode, content, view=view)
