"""Compare two quantized models that differ once more, without their rounding."""

from collections.abc import Iterable

from onnxfuse.worker.comparison import NOT_FINITE, Terms, compare, severity
from onnxfuse.worker.failures import MismatchError, failing_as
from onnxfuse.worker.findings import differences, worst_difference
from onnxfuse.worker.flow import Flow
from onnxfuse.worker.noise import refuse_unless_noise
from onnxfuse.worker.outline import read_outline
from onnxfuse.worker.padding import excuse_padding
from onnxfuse.worker.pair import Pair
from onnxfuse.worker.rounding import keeps_rounding, removable_roundings, remove_rounding
from onnxfuse.worker.trial import Finding, Mode, Run, Trial, brief

# Two models that round alike lie about as far from each other as from the unrounded one. Over
# fewer values, the ratio of the two distances is chance.
MAX_ROUNDING_RATIO, MIN_VALUES_FOR_RATIO = 10, 16
ROUNDING_HINT = (
    "The model rounds activations in a way that cannot be taken out, which may magnify a last bit."
    " Check the result on your task, or set verify_tolerance."
)


def compare_unrounded(pair: Pair, flow: Flow, trials: list[Trial]) -> str:
    """Gives the reason for `verified`. The sets get the findings that decide the verdict."""
    difference = worst_difference(trials)
    pair.notes.hold(difference)
    failing = f"{difference} It does not run without its rounding"
    roundings = removable_roundings(flow)
    with failing_as(MismatchError, failing):
        alike = roundings == removable_roundings(Flow(read_outline(pair.candidate.path).graph))
    # Both models must round alike, or taking that out would hide a real difference.
    if not alike or not roundings:
        _refuse(pair, trials, ROUNDING_HINT if alike else "The two models do not round alike.")

    exact = pair.after(remove_rounding)
    with failing_as(MismatchError, failing):
        unrounded = _run(exact, trials)
    excuse_padding(exact, unrounded)
    if differences(unrounded):
        _take_findings(trials, unrounded)
        note = ROUNDING_HINT if keeps_rounding(flow) else "Rounding is not the cause."
        _refuse(exact, unrounded, note)
    if _exceeds_rounding(trials, unrounded):
        raise MismatchError(
            f"{difference} That is far more than the original's own rounding explains."
        )
    largest = _largest_difference(trials)
    _take_findings(trials, unrounded)
    return (
        "Compared without the rounding of activations, which magnifies a last bit."
        f" With it, {largest}"
    )


def _refuse(pair: Pair, trials: list[Trial], note: str) -> None:
    try:
        refuse_unless_noise(pair, trials)
    except MismatchError as mismatch:
        raise MismatchError(f"{mismatch} {note}") from mismatch


def _run(pair: Pair, trials: list[Trial]) -> list[Trial]:
    def expecting() -> list[Trial]:
        runner = pair.original_again()
        return [
            Trial(
                t.name,
                t.feed,
                t.is_edge,
                runs={Mode.PLAIN: Run(runner.run(t.feed))},
                free=dict(t.unread),
            )
            for t in trials
        ]

    unrounded = expecting()
    pair.run_result(unrounded, Mode.PLAIN)
    pair.run_with_defaults(unrounded)
    return unrounded


def _take_findings(trials: list[Trial], unrounded: list[Trial]) -> None:
    for trial, exact in zip(trials, unrounded, strict=True):
        trial.runs, trial.skipped_by_default = exact.runs, exact.skipped_by_default


def _exceeds_rounding(trials: list[Trial], unrounded: list[Trial]) -> bool:
    """A rounding that has moved to another value is gone from the second run, but shows here."""
    found = differences(trials)
    if any(each.finding.note == NOT_FINITE for each in found):
        return True
    for name in {each.output for each in found}:
        own = _own_rounding(name, trials, unrounded)
        if sum(each.compared for each in own) < MIN_VALUES_FOR_RATIO:
            continue
        limit = MAX_ROUNDING_RATIO * max(severity(each)[1] for each in own)
        if any((each.finding.error or 0) > limit for each in found if each.output == name):
            return True
    return False


def _own_rounding(name: str, trials: list[Trial], unrounded: list[Trial]) -> list[Finding]:
    """How far its rounding moves an output of the original, if that is a float tensor."""
    findings = []
    for trial, exact in zip(trials, unrounded, strict=True):
        one, other = (each.runs[Mode.PLAIN].expected[name] for each in (trial, exact))
        if hasattr(one, "dtype") and one.dtype.kind == "f":
            findings.append(compare(one, other, Terms(0), trial.free.get(name)))
    return findings


def _largest_difference(trials: Iterable[Trial]) -> str:
    worst = max(differences(trials), key=lambda each: severity(each.finding))
    if worst.finding.error is None:
        return f"output {brief(worst.output)} differs. {worst.finding.note}"
    return f"outputs differ by up to {worst.finding.error:.2g}."
