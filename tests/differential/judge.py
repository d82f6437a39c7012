"""Optimize the case of one seed, and compare the result with the original."""

import json
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np
import onnx

from tests.differential.cases import Case, make_case
from tests.differential.optimizer import Optimizer, OptimizerError
from tests.differential.reference import REFUSALS, REFUSED, UNSTEADY, Original, Outputs, Reference
from tests.differential.unusual import EMPTY, has_lone_float, kinds_of
from tests.support.apart import Crash, apart
from tests.support.feeds import Feed
from tests.support.program import Result
from tests.support.releases import INSTALLED, release
from tests.support.runtime import open_session

Run = Outputs | str | Crash  # A string is the runtime's refusal.

ATTEMPTS = 8
# What became of a feed that the original ran.
COMPARED = "compared"
EXCUSED = "refused by a fused attention, as it may"
NO_STAND_IN = "needs a GPU's attention"


@dataclass
class Outcome:
    discarded: str = ""
    mismatch: str = ""
    redrawn: int = 0
    asks_runtime: bool = False
    fused: list[str] = field(default_factory=list)
    feeds: Counter[tuple[str, str]] = field(default_factory=Counter)  # By kind and fate.


@dataclass
class Trial:
    reference: Reference
    kinds: list[str]
    fate: str = COMPARED


def judge(optimizer: Optimizer, seed: int, dump: Path | None = None) -> Outcome:
    outcome = Outcome()
    prepared = _prepare(seed, outcome)
    if not prepared:
        return outcome
    case, trials = prepared
    if dump:
        _dump(dump, case, trials)
    try:
        result = optimizer.optimize(case.model, case.options)
    except OptimizerError as error:
        fault = f"the optimizer fails: {error}"
    else:
        if dump:
            _save(dump / "result", result.model)
        outcome.fused, outcome.asks_runtime = list(result.fused), "runtime" in case.options
        needed = result.report.get("runtime", "1.17")
        if release(needed) <= INSTALLED:
            fault = _fault(case, trials, result)
        elif _must_run_here(case.options):
            fault = f"the result needs release {needed}"
        else:
            return Outcome(discarded="for a later release")
    outcome.feeds.update((kind, trial.fate) for trial in trials for kind in trial.kinds)
    if fault:
        outcome.mismatch = f"{fault.strip()}\n  {'; '.join(case.story)}\n  {case.options}"
    return outcome


def _must_run_here(options: dict[str, str]) -> bool:
    """The original has run here, and no case asks for a later release than the installed one."""
    return "runtime" in options or options == {"target": "cpu", "passes": "default"}


def _prepare(seed: int, outcome: Outcome) -> tuple[Case, list[Trial]] | None:
    """A blind mutation often breaks a model. Then the seed draws another."""
    for attempt in range(ATTEMPTS):
        case = make_case(seed, attempt)
        feeds = [*case.feeds, *case.unusual]
        references = apart(Original(case.model, case.precision, seed).reference, feeds)
        fates = [REFUSED if isinstance(each, Crash) else each for each in references]
        if REFUSED in fates[: len(case.feeds)]:
            outcome.redrawn += 1
            continue
        if UNSTEADY in fates[: len(case.feeds)]:
            outcome.discarded = UNSTEADY
            return None
        trials = []
        for turn, (feed, fate) in enumerate(zip(feeds, fates, strict=True)):
            kinds = kinds_of(case.model.graph, feed, turn < len(case.feeds))
            if isinstance(fate, Reference):
                trials.append(Trial(fate, kinds))
            else:
                outcome.feeds.update((kind, fate) for kind in kinds)
        return case, trials
    outcome.discarded = "invalid"
    return None


def _fault(case: Case, trials: list[Trial], result: Result) -> str:
    """With the runtime's rewrites off, then on."""
    has_attention = "attention" in result.fused
    for trial in trials:
        # The CPU's kernels, which stand in, crash on empty tensors that a GPU's take.
        if has_attention and EMPTY in trial.kinds and case.options["target"] in ("cuda", "rocm"):
            trial.fate = NO_STAND_IN
    jobs = [
        (rewrites, turn, trial)
        for rewrites in (False, True)
        for turn, trial in enumerate(trials)
        if trial.fate == COMPARED
    ]
    runs = _runs(result.model, [(rewrites, trial.reference.feed) for rewrites, _, trial in jobs])
    for (rewrites, turn, trial), run in zip(jobs, runs, strict=True):
        feed = trial.reference.feed
        if isinstance(run, str) and has_attention and has_lone_float(case.model.graph, feed):
            trial.fate = EXCUSED
            continue
        fault = _difference(case, trial.reference, run)
        if fault and not (rewrites and _is_the_runtimes(case, trial.reference, run)):
            return f"feed {turn} {trial.kinds}, rewrites {'on' if rewrites else 'off'}: {fault}"
    return ""


def _is_the_runtimes(case: Case, reference: Reference, run: Run) -> bool:
    """Whether its rewrites stop the original too, or move both models alike."""
    [original] = _runs(case.model, [(True, reference.feed)])
    if not isinstance(original, list):
        return True
    return not _difference(case, replace(reference, outputs=original), run)


def _runs(model: onnx.ModelProto, jobs: list[tuple[bool, Feed]]) -> list[Run]:
    session = cache(lambda rewrites: open_session(model, rewrites))

    def run(job: tuple[bool, Feed]) -> Outputs | str:
        try:
            return list(session(job[0]).run(None, job[1]))
        except (*REFUSALS, ValueError) as error:
            return str(error)

    return apart(run, jobs)


def _difference(case: Case, reference: Reference, run: Run) -> str:
    if isinstance(run, Crash):
        return f"the result crashes the runtime with {run.signal}"
    if isinstance(run, str):
        return f"the result does not run: {run}"
    outputs = zip(case.model.graph.output, reference.outputs, run, strict=True)
    for (value, want, got), off in zip(outputs, reference.distances(run), strict=True):
        if off > case.precision.tolerance:
            shapes = f"{want.dtype}{list(want.shape)} and {got.dtype}{list(got.shape)}"
            return f"{value.name} is off by {off:.2g}, between {shapes}"
    return ""


def _dump(folder: Path, case: Case, trials: list[Trial]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    _save(folder / "original", case.model)
    (folder / "case.json").write_text(json.dumps({"story": case.story, "options": case.options}))
    for turn, trial in enumerate(trials):
        np.savez(folder / f"feed{turn}.npz", allow_pickle=False, **trial.reference.feed)


def _save(stem: Path, model: onnx.ModelProto) -> None:
    onnx.save(model, stem.with_suffix(".onnx"))
    stem.with_suffix(".txt").write_text(onnx.printer.to_text(model))
