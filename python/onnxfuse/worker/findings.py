"""Judge each output of a set, and say where the models differ most."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from onnxfuse.worker.comparison import Terms, compare, severity
from onnxfuse.worker.failures import MismatchError
from onnxfuse.worker.kinds import Kinds
from onnxfuse.worker.masks import has_blank_sample
from onnxfuse.worker.roles import Input, Role
from onnxfuse.worker.trial import Finding, Mode, Run, Trial

WITH_DEFAULTS = "with the runtime's default options"
REWRITES_MOVE_ORIGINAL = "The runtime's rewrites change the original here, but not the result."


@dataclass(frozen=True)
class Judge:
    tolerance: float
    inputs: list[Input]
    random: set[str]  # The values that depend on a random draw.
    kinds: Kinds | None = None  # Given if drift judges the values.

    def compare(self, trial: Trial, mode: Mode) -> None:
        """Fills in the run's findings. Called again, it looks at those that differed."""
        run = trial.runs[mode]
        for name in run.expected:
            if name not in run.findings or not run.findings[name].ok:
                run.findings[name] = self._finding(trial, mode, name)
        run.actual = {
            name: value
            for name, value in run.actual.items()
            if name in run.findings and not run.findings[name].ok
        }

    def _finding(self, trial: Trial, mode: Mode, name: str) -> Finding:
        run = trial.runs[mode]
        if name not in run.actual:
            return Finding(None, False, run.failure or "The result lacks this output.")
        terms = self._terms(trial, name)
        actual, free = run.actual[name], trial.free.get(name)
        finding = compare(run.expected[name], actual, terms, free)
        if finding.ok or mode == Mode.PLAIN:
            return finding
        # The original as it is written says what is right, and the runtime may depart from it.
        written = compare(trial.runs[Mode.PLAIN].expected[name], actual, terms, free)
        return replace(written, note=REWRITES_MOVE_ORIGINAL) if written.ok else finding

    def _terms(self, trial: Trial, name: str) -> Terms:
        terms = Terms(self.tolerance, name in self.random, self._lacks_data(trial))
        if self.kinds is None:
            return terms
        may_flip, may_resize = name in self.kinds.rounded, name in self.kinds.resizable
        return replace(terms, tolerance=None, may_flip=may_flip, may_resize=may_resize)

    def _lacks_data(self, trial: Trial) -> bool:
        """Whether a mean or a Softmax may be taken over nothing. Caches are appended to first."""
        arrays = [trial.feed.get(v.name) for v in self.inputs if v.role != Role.CACHE]
        is_empty = any(getattr(array, "size", None) == 0 for array in arrays)
        return is_empty or has_blank_sample(trial.feed, self.inputs)


@dataclass(frozen=True)
class Difference:
    trial: Trial
    mode: Mode
    output: str

    @property
    def run(self) -> Run:
        return self.trial.runs[self.mode]

    @property
    def finding(self) -> Finding:
        return self.run.findings[self.output]

    def __str__(self) -> str:
        if self.run.failure:
            return f'On set "{self.trial.name}": {self.run.failure}'
        error = self.finding.error
        where = f" {WITH_DEFAULTS}" if self.mode == Mode.DEFAULT else ""
        how = f". {self.finding.note}" if error is None else f" by {error:.2g}."
        return f'On set "{self.trial.name}"{where}, output {self.output} differs{how}'


def differences(trials: Iterable[Trial]) -> list[Difference]:
    """The most telling first: that on a usual set, without the runtime's rewrites, and largest."""
    found = [
        Difference(trial, mode, name)
        for trial in trials
        for mode, run in trial.runs.items()
        for name, finding in run.findings.items()
        if not finding.ok
    ]
    return sorted(
        found,
        key=lambda each: (not each.trial.is_edge, each.mode == Mode.PLAIN, severity(each.finding)),
        reverse=True,
    )


def worst_difference(trials: Iterable[Trial]) -> str | None:
    return next(map(str, differences(trials)), None)


def refuse_differences(trials: Iterable[Trial]) -> None:
    if difference := worst_difference(trials):
        raise MismatchError(difference)
