"""The job's original model, with the sets that it ran and its outputs on them."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

from onnxfuse.worker.edges import edge_sets
from onnxfuse.worker.editing import Edit, edited
from onnxfuse.worker.failures import UnverifiableError, cause, failing_as
from onnxfuse.worker.fixed import broken_size, with_fixed_sizes
from onnxfuse.worker.flow import Flow
from onnxfuse.worker.generated import Generator, Runs, first_that_runs
from onnxfuse.worker.given import given_sets
from onnxfuse.worker.kept import Kept
from onnxfuse.worker.kinds import Kinds
from onnxfuse.worker.notes import Notes, step_of
from onnxfuse.worker.outline import read_outline
from onnxfuse.worker.recall import Recaller
from onnxfuse.worker.request import Setup
from onnxfuse.worker.roles import assign_role, declared_inputs
from onnxfuse.worker.runner import Runner
from onnxfuse.worker.trial import Mode, Run, Trial
from onnxfuse.worker.unread import Padded, padded_positions

CRASHED = "The original crashed ONNX Runtime."


class _SkippedError(Exception):
    """The original does not get through a step, so the result need not."""


class Original:
    """It holds no session: that would lie in memory beside each candidate's."""

    def __init__(self, setup: Setup, notes: Notes) -> None:
        self.setup = setup
        self.notes = notes
        self.trials: list[Trial] = []  # No comparison changes these.
        self._has_default_runs = False
        notes.announce("original")
        with failing_as(UnverifiableError, "The original cannot be read"):
            graph = read_outline(setup.original).graph
            self.flow = Flow(graph)
            self.declared = declared_inputs(graph)
            for value in self.declared:
                assign_role(value, self.flow)
            self.random_values = self.flow.random_values()
        self.inputs = with_fixed_sizes(self.declared, setup.shapes)
        self._outputs = list(graph.output)
        self.kept = Kept.of(setup, self._outputs, self.declared, self.flow)

    def run(self) -> None:
        """Adds each set to `trials`, under a name of its own."""
        names: Counter[str] = Counter()
        with failing_as(UnverifiableError, "The original does not load"):
            for trial in self._tried_sets():
                names[trial.name] += 1
                if names[trial.name] > 1:
                    trial.name += f", draw {names[trial.name]}"
                self.trials.append(trial)
        if all(trial.skipped for trial in self.trials):
            raise UnverifiableError(f"The original ran on no set: {self.trials[0].skipped}")
        if "padding_unread" in self.setup.assume:
            for trial in self.trials:
                trial.unread = self.padded.get(trial.name, {})

    @cached_property
    def padded(self) -> Padded:
        ran = [trial for trial in self.trials if not trial.skipped]
        return padded_positions(ran, self.declared, self._outputs, self.kept)

    @cached_property
    def kinds(self) -> Kinds:
        kept = [output for output in self._outputs if output.name in self.kept.names]
        return Kinds.of(kept, self.declared, self.flow)

    def fresh_trials(self) -> list[Trial]:
        """Copies for one comparison to fill in. They share the arrays."""
        return [
            replace(
                trial,
                runs={} if trial.skipped else {Mode.PLAIN: Run(trial.runs[Mode.PLAIN].expected)},
                skipped_by_default=None,
                free=dict(trial.unread),
            )
            for trial in self.trials
        ]

    def trials_with_defaults(self) -> list[Trial]:
        """Not part of `run`, so that a limit which ends this cannot hide a plain difference."""
        ran = [trial for trial in self.trials if not trial.skipped]
        if not self._has_default_runs:
            self._run_with_defaults(ran, Recaller(partial(self._session, Mode.DEFAULT)))
            self._has_default_runs = True
        return ran

    def add_default_runs(self, trials: list[Trial], edits: Sequence[Edit]) -> None:
        """Gives each set its run in Mode.DEFAULT, or the reason why it has none."""
        if edits:
            self._run_with_defaults(trials, self.again(edits, Mode.DEFAULT))
            return
        by_name = {trial.name: trial for trial in self.trials_with_defaults()}
        for trial in trials:
            kept = by_name[trial.name]
            trial.skipped_by_default = kept.skipped_by_default
            if Mode.DEFAULT in kept.runs:
                trial.runs[Mode.DEFAULT] = Run(kept.runs[Mode.DEFAULT].expected)

    def again(self, edits: Sequence[Edit], mode: Mode = Mode.PLAIN) -> Recaller:
        """For a closer look, with other inputs or an edited graph."""
        self.notes.announce("original")
        subject = " ".join([mode.name, *(edit.__name__ for edit in edits)])
        return Recaller(partial(self._session, mode, edits), self.setup.folder / "kept", subject)

    def _session(self, mode: Mode, edits: Sequence[Edit] = ()) -> Runner:
        self.notes.announce("original")
        path = self.setup.original
        content = edited(path, edits) if edits else None
        return Runner(path, self.setup.provider, mode, content, view=self.kept.view)

    def _tried_sets(self) -> Iterator[Trial]:
        if self.setup.inputs:
            given = given_sets(
                self.setup.inputs, self.declared, self.setup.assume, self.setup.are_samples
            )
            for trial in given:
                trial.skipped = trial.skipped or broken_size(trial.feed, self.inputs)
            runs = self._trier()
            yield from (first_that_runs([trial], runs) for trial in given)
            return
        generator = Generator(self.inputs, self.flow, self.setup.assume)
        runs = self._trier()
        usual = [first_that_runs(candidates, runs) for candidates in generator.usual_sets()]
        yield from usual
        # A model that runs only on nothing would be verified by its empty sets.
        if not all(trial.skipped for trial in usual):
            yield from edge_sets(generator, self.flow, runs)

    def _trier(self) -> Runs:
        """Gives a function that runs the original on a set, or notes in the set why it cannot."""
        runner = self._session(Mode.PLAIN)

        def runs(trial: Trial) -> bool:
            try:
                with self._unless_crashed(step_of(Mode.PLAIN, trial)):
                    trial.runs[Mode.PLAIN] = Run(runner.run(trial.feed))
                    trial.shapes = runner.shapes
            except Exception as error:
                trial.skipped = cause(error)
            return not trial.skipped

        return runs

    def _run_with_defaults(self, trials: list[Trial], runner: Recaller) -> None:
        try:
            with self._optional(step_of(Mode.DEFAULT), "The original does not load"):
                runner.prepare(trial.feed for trial in trials)
        except _SkippedError as error:
            for trial in trials:
                trial.skipped_by_default = str(error)
            return
        for trial in trials:
            try:
                with self._optional(step_of(Mode.DEFAULT, trial), "The original does not run"):
                    trial.runs[Mode.DEFAULT] = Run(runner.run(trial.feed))
            except _SkippedError as error:
                trial.skipped_by_default = str(error)

    @contextlib.contextmanager
    def _unless_crashed(self, step: str) -> Iterator[None]:
        if step in self.setup.crashed:
            raise _SkippedError(CRASHED)
        with self.notes.step(step):
            yield

    @contextlib.contextmanager
    def _optional(self, step: str, what: str) -> Iterator[None]:
        with self._unless_crashed(step), failing_as(_SkippedError, what):
            yield
