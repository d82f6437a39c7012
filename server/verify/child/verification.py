"""Run the original, then the result, and reach a verdict. Only one session exists at a time."""

import contextlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from comparison import NOT_FINITE, Finding, compare, severity
from editing import Edit, edited
from flow import Flow
from generated import Generator
from given import given_sets
from outline import read_outline
from padding import excuse_padding, fill_masked_rows, padded_masks
from roles import assign_role, declared_inputs
from rounding import keeps_rounding, removable_roundings, remove_rounding, rounds_activations
from runner import PROVIDERS, Runner
from trial import Outputs, Trial, UnverifiableError, brief

MAX_SETS_BYTES = 900_000
# Two models that round alike lie about as far from each other as from the unrounded one. Over
# fewer values, the ratio of the two distances is chance.
MAX_ROUNDING_RATIO, MIN_VALUES_FOR_RATIO = 10, 16
OUT_OF_MEMORY = ("bad_alloc", "Failed to allocate")
CUT_SHORT = "A closer look was cut short."
ROUNDING_HINT = (
    "The model rounds activations in a way that cannot be taken out, which may magnify a last bit."
    " Check the result on your task, or set verify_tolerance."
)


class MismatchError(Exception):
    """The result is wrong. The message is the report's reason."""


@dataclass
class Request:
    original: Path
    result: Path
    inputs: Path | None
    tolerance: float
    provider: str
    assume: list[str]
    timing: bool
    progress: Path | None
    difference: Path | None

    @staticmethod
    def parse(fields: dict[str, Any]) -> "Request":
        return Request(
            original=Path(fields["original"]).absolute(),
            result=Path(fields["result"]).absolute(),
            inputs=Path(fields["inputs"]) if fields.get("inputs") else None,
            tolerance=fields.get("tolerance", 1e-4),
            provider=PROVIDERS[fields.get("target", "cpu")],
            assume=fields.get("assume") or [],
            timing=fields.get("timing", False),
            progress=Path(fields["progress"]) if fields.get("progress") else None,
            difference=Path(fields["difference"]) if fields.get("difference") else None,
        )


def verify(request: Request) -> dict[str, Any]:
    has_provider = request.provider in onnxruntime.get_available_providers()
    check = Check(request)
    verdict, reason, timing = "verified", None, None
    try:
        if not has_provider:
            raise UnverifiableError(f"This ONNX Runtime has no {request.provider}.")
        reason = check.run()
        timing = check.timing() if request.timing else None
    except UnverifiableError as error:
        verdict, reason = "not_verified", brief(error)
    except MismatchError as error:
        verdict, reason = "mismatch", brief(error)
    except MemoryError:
        verdict, reason = "not_verified", "The verifier ran out of memory."
        if check.difference:
            verdict, reason = "mismatch", f"{check.difference} {CUT_SHORT} {reason}"
    return {
        "verdict": verdict,
        "reason": reason,
        "tolerance": request.tolerance,
        "runtime": onnxruntime.__version__,
        "provider": request.provider if has_provider else None,
        "inputs": "given" if request.inputs else "generated",
        "sets": check.sets(),
        "timing": timing,
    }


@contextlib.contextmanager
def _failing_as(kind: type[Exception], what: str) -> Iterator[None]:
    """ONNX Runtime's errors share no base class but Exception."""
    try:
        yield
    except (UnverifiableError, MemoryError):
        raise
    except Exception as error:
        if any(sign in str(error) for sign in OUT_OF_MEMORY):
            raise MemoryError from error
        raise kind(f"{what}: {_cause(error)}") from error


def _cause(error: Exception) -> str:
    return brief(str(error).removeprefix("[ONNXRuntimeError] : "))


class Check:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._trials: list[Trial] = []
        self._findings: dict[str, dict[str, Finding]] = {}
        self.difference: str | None = None

    def run(self) -> str | None:
        """Returns what limits the verdict `verified`, if anything does."""
        self._announce("original")
        with _failing_as(UnverifiableError, "The original cannot be read"):
            candidates = self._read_original()
        with _failing_as(UnverifiableError, "The original does not load"):
            self._run_original(candidates)
        ran = [trial for trial in self._trials if not trial.skipped]
        if not ran:
            raise UnverifiableError(f"The original ran on no set: {self._trials[0].skipped}")
        self._announce("result")
        with _failing_as(MismatchError, "The result does not load"):
            self._run_result(ran)
        try:
            self._assess(ran)
        except MismatchError as mismatch:
            if not rounds_activations(self._flow) or any(trial.failure for trial in ran):
                raise
            self._hold(str(mismatch))
            return self._assess_unrounded(ran, mismatch)
        return None

    def _assess(self, trials: list[Trial], edits: Sequence[Edit] = ()) -> None:
        self._announce("original")
        self._compare(trials)
        if doubtful := [trial for trial in trials if self._may_be_padding(trial)]:
            certain = [trial for trial in trials if not self._may_be_padding(trial)]
            self._hold(self._worst_difference(certain))
            try:
                with _failing_as(UnverifiableError, "Padded positions differ and cannot be traced"):
                    self._excuse(doubtful, edits)
            except (UnverifiableError, MemoryError):
                self._refuse_differences(certain)
                raise
        self._judge(trials)
        self._hold(None)

    def _hold(self, difference: str | None) -> None:
        """What stands if a limit ends the process, which is likelier once weights are loaded."""
        self.difference = difference and brief(difference)
        if self._request.difference:
            self._request.difference.write_text(self.difference or "", encoding="utf-8")

    def _assess_unrounded(self, trials: list[Trial], mismatch: MismatchError) -> str:
        """Both models must round alike, or taking that out would hide a real difference."""
        request = self._request
        roundings = removable_roundings(self._flow)
        with _failing_as(MismatchError, f"{mismatch} It does not run without its rounding"):
            result = Flow(read_outline(request.result).graph)
            alike = roundings == removable_roundings(result)
            unrounded = self._run_unrounded(trials) if alike and roundings else None
        if not alike:
            raise MismatchError(f"{mismatch} The two models do not round alike.")
        if unrounded is None:
            raise MismatchError(f"{mismatch} {ROUNDING_HINT}")
        rounded = dict(self._findings)
        try:
            self._assess(unrounded, [remove_rounding])
        except MismatchError as rest:
            note = ROUNDING_HINT if keeps_rounding(self._flow) else "Rounding is not the cause."
            raise MismatchError(f"{rest} {note}") from rest
        for name in trials[0].expected:
            findings = [rounded[trial.name][name] for trial in trials]
            if _exceeds_rounding(findings, _own_rounding(name, trials, unrounded)):
                self._findings = rounded
                raise MismatchError(
                    f"{mismatch} That is far more than the original's own rounding explains."
                )
        return (
            "Compared without the rounding of activations, which magnifies a last bit."
            f" With it, {_largest_difference(rounded.values())}"
        )

    def _run_unrounded(self, trials: list[Trial]) -> list[Trial]:
        def outputs_of(path: Path) -> list[Outputs]:
            runner = self._runner(path, [remove_rounding])
            return [runner.run(trial.feed) for trial in trials]

        expected, actual = outputs_of(self._request.original), outputs_of(self._request.result)
        return [
            Trial(trial.name, trial.feed, expected=one, actual=other)
            for trial, one, other in zip(trials, expected, actual, strict=True)
        ]

    def _runner(self, path: Path, edits: Sequence[Edit]) -> Runner:
        return Runner(path, self._request.provider, edited=edited(path, edits))

    def _announce(self, model: str) -> None:
        if self._request.progress:
            self._request.progress.write_text(model)

    def _read_original(self) -> Iterable[Iterable[Trial]]:
        request = self._request
        graph = read_outline(request.original).graph
        self._flow = flow = Flow(graph)
        self._random = flow.random_values()
        self._inputs = declared_inputs(graph)
        for value in self._inputs:
            assign_role(value, flow)
        if request.inputs:
            return [[trial] for trial in given_sets(request.inputs, self._inputs, request.assume)]
        return Generator(self._inputs, flow, request.assume).sets()

    def _run_original(self, sets: Iterable[Iterable[Trial]]) -> None:
        runner = Runner(self._request.original, self._request.provider)
        names: Counter[str] = Counter()
        for candidates in sets:
            trial = _first_that_runs(runner, candidates)
            names[trial.name] += 1
            if names[trial.name] > 1:
                trial.name += f", draw {names[trial.name]}"
            self._trials.append(trial)

    def _run_result(self, trials: list[Trial]) -> None:
        runner = Runner(self._request.result, self._request.provider)
        for trial in trials:
            try:
                with _failing_as(MismatchError, "The result does not run"):
                    trial.actual = runner.run(trial.feed)
            except MismatchError as error:
                trial.failure = str(error)

    def _compare(self, trials: list[Trial]) -> None:
        for trial in trials:
            self._findings[trial.name] = {n: self._finding(trial, n) for n in trial.expected}

    def _finding(self, trial: Trial, name: str) -> Finding:
        if name not in trial.actual:
            return Finding(None, False, trial.failure or "The result lacks this output.")
        expected, actual, free = trial.expected[name], trial.actual[name], trial.free.get(name)
        return compare(expected, actual, self._request.tolerance, free, name in self._random)

    def _may_be_padding(self, trial: Trial) -> bool:
        differs = not all(finding.ok for finding in self._findings[trial.name].values())
        return differs and not trial.failure and bool(padded_masks(trial.feed, self._inputs))

    def _excuse(self, trials: list[Trial], edits: Sequence[Edit]) -> None:
        request = self._request
        runner = self._runner(request.original, [*edits, fill_masked_rows])
        excuse_padding(runner, trials, self._inputs, "right_padding" in request.assume)
        self._compare(trials)

    def _worst_difference(self, trials: list[Trial]) -> str | None:
        findings = [(t, name, f) for t in trials for name, f in self._findings[t.name].items()]
        failed = [each for each in findings if not each[2].ok]
        if not failed:
            return None
        trial, name, worst = max(failed, key=lambda each: severity(each[2]))
        if trial.failure:
            return f'On set "{trial.name}": {trial.failure}'
        how = f". {worst.note}" if worst.error is None else f" by {worst.error:.2g}."
        return f'On set "{trial.name}", output {name} differs{how}'

    def _refuse_differences(self, trials: list[Trial]) -> None:
        if difference := self._worst_difference(trials):
            raise MismatchError(difference)

    def _judge(self, trials: list[Trial]) -> None:
        self._refuse_differences(trials)
        if not any(f.compared for trial in trials for f in self._findings[trial.name].values()):
            raise UnverifiableError(
                "Nothing could be compared: every output is random, empty or not finite."
            )

    def timing(self) -> dict[str, float] | None:
        """On the largest set. A model that the runtime's optimizer refuses has no time."""
        request = self._request
        feeds = [trial.feed for trial in self._trials if not trial.skipped]
        feed = max(feeds, key=self._new_elements)
        times = []
        for model, path in (("original", request.original), ("result", request.result)):
            self._announce(model)
            try:
                times.append(Runner(path, request.provider, optimized=True).median_ms(feed))
            except Exception:
                return None
        return {"original_ms": times[0], "result_ms": times[1], "speedup": times[0] / times[1]}

    def _new_elements(self, feed: dict[str, Any]) -> int:
        names = [v.name for v in self._inputs if v.name in feed and not v.cache_axis]
        return sum(int(np.size(feed[name])) for name in names)

    def sets(self) -> list[dict[str, Any]]:
        """If the report would be too long, each set keeps its worst outputs."""
        limit = max((len(each) for each in self._findings.values()), default=0)
        while True:
            sets = [self._set(trial, limit) for trial in self._trials]
            if len(json.dumps(sets)) <= MAX_SETS_BYTES or limit == 0:
                return sets
            limit //= 2

    def _set(self, trial: Trial, limit: int) -> dict[str, Any]:
        findings = list(self._findings.get(trial.name, {}).items())
        if len(findings) > limit:
            findings = sorted(findings, key=lambda each: severity(each[1]), reverse=True)[:limit]
        outputs = [
            {"name": brief(name), "error": each.error, "ok": each.ok, "note": each.note}
            for name, each in findings
        ]
        return {"name": brief(trial.name), "skipped": trial.skipped, "outputs": outputs}


def _own_rounding(name: str, trials: list[Trial], unrounded: list[Trial]) -> list[Finding]:
    """How far its rounding moves an output of the original, if that is a float tensor."""
    return [
        compare(trial.expected[name], exact.expected[name], 0, trial.free.get(name), False)
        for trial, exact in zip(trials, unrounded, strict=True)
        if isinstance(trial.expected[name], np.ndarray) and trial.expected[name].dtype.kind == "f"
    ]


def _exceeds_rounding(findings: list[Finding], own: list[Finding]) -> bool:
    """A rounding that has moved to another value is gone from the second run, but shows here."""
    if any(each.note == NOT_FINITE for each in findings):
        return True
    if sum(each.compared for each in own) < MIN_VALUES_FOR_RATIO:
        return False
    limit = MAX_ROUNDING_RATIO * max(severity(each)[1] for each in own)
    return any(not each.ok and (each.error or 0) > limit for each in findings)


def _largest_difference(sets: Iterable[dict[str, Finding]]) -> str:
    name, worst = max((each for one in sets for each in one.items()), key=lambda e: severity(e[1]))
    if worst.error is None:
        return f"output {brief(name)} differs. {worst.note}"
    return f"outputs differ by up to {worst.error:.2g}."


def _first_that_runs(runner: Runner, candidates: Iterable[Trial]) -> Trial:
    """If none does, the first, with the reason."""
    first = None
    for trial in candidates:
        first = first or trial
        if trial.skipped:
            continue
        try:
            trial.expected = runner.run(trial.feed)
            return trial
        except Exception as error:
            trial.skipped = _cause(error)
    assert first is not None
    return first
