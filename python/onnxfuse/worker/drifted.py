"""The verdict on a quantized result, whose values may differ as long as they drift little."""

from collections.abc import Iterator
from typing import NamedTuple

from onnxfuse.worker.comparison import RESIZED
from onnxfuse.worker.failures import MismatchError, UnverifiableError, failing_as
from onnxfuse.worker.findings import WITH_DEFAULTS, refuse_differences
from onnxfuse.worker.gauge import Gauge, Reading
from onnxfuse.worker.leaks import refuse_leaks
from onnxfuse.worker.overflow import refuse_overflow
from onnxfuse.worker.pair import Pair
from onnxfuse.worker.sensitivity import own_drift
from onnxfuse.worker.trial import Mode, Trial

# Of the tolerance, as an absolute error: a probability of 2e-6 in place of 1e-6 is no fault.
NEGLIGIBLE_SHARE = 1 / 25
# A model that does not magnify drifts by the first, and so cannot reach the second of a fault.
DISTURBANCE_SHARE, OWN_SHARE = 1 / 10, 1 / 2
UNJUDGED = "Drift leaves out {}."


class Fault(NamedTuple):
    output: str
    is_pooled: bool  # It lies in the sets that the drift pools, not in those with a random cache.
    words: str
    drift: float | None = None  # The output's, if it is rounding that could have grown so large.


def check_drift(pair: Pair, gauge: Gauge, trials: list[Trial]) -> None:
    """Raises any verdict but `verified`."""
    pair.run_result([trial for trial in trials if not trial.skipped], Mode.PLAIN)
    trials = [trial for trial in trials if not trial.skipped]
    _judge(pair, gauge, trials, Mode.PLAIN)
    pair.run_with_defaults(trials)
    _judge(pair, gauge, trials, Mode.DEFAULT)
    refuse_leaks(pair, gauge, trials)
    _doubt_decisions(pair, gauge, trials)


def _judge(pair: Pair, gauge: Gauge, trials: list[Trial], mode: Mode) -> None:
    _give_errors(pair, gauge, trials, mode)
    refuse_overflow(pair, trials, mode)
    refuse_differences(trials)
    reading = gauge.readings[mode]
    faults = [*_excesses(pair, reading), *_broken_trends(pair, reading)]
    for name, is_pooled, *_ in faults:
        for trial in trials:
            if (trial.name, name) in reading.by_set and (trial.name in gauge.pooled) == is_pooled:
                trial.runs[mode].findings[name].ok = False
    if faults:
        subject = f"{WITH_DEFAULTS.capitalize()}, output" if mode == Mode.DEFAULT else "Output"
        where = "" if faults[0].is_pooled else ", on the sets with a cache"
        reason = f"{subject} {faults[0].output} {faults[0].words}{where}."
        _doubt_inputs(pair, [t for t in trials if t.name in gauge.pooled], faults, reason)
        raise MismatchError(reason)


def _doubt_inputs(pair: Pair, trials: list[Trial], faults: list[Fault], reason: str) -> None:
    """Raises UnverifiableError if the original magnifies rounding enough to explain each fault."""
    if any(fault.drift is None for fault in faults):
        return
    pair.notes.hold(reason)
    size = DISTURBANCE_SHARE * pair.candidate.tolerance
    with failing_as(MismatchError, f"{reason} The original does not run again"):
        own = own_drift(pair, trials, size)
    if all(own.get(each.output, 0) >= OWN_SHARE * (each.drift or 0) for each in faults):
        raise UnverifiableError(
            f"{reason} The original itself drifts by {own[faults[0].output]:.2g} when its random"
            f" inputs move by {size:g} of their size. Send samples or verify_inputs."
        )


def _give_errors(pair: Pair, gauge: Gauge, trials: list[Trial], mode: Mode) -> None:
    """Each output's error becomes its relative drift on that set."""
    for trial in trials:
        for name, finding in trial.runs[mode].findings.items() if mode in trial.runs else ():
            sums = gauge.readings[mode].by_set.get((trial.name, name))
            if not finding.ok:
                continue
            if sums:
                finding.error = sums.relative
            if trial.is_edge:
                finding.note = finding.note or UNJUDGED.format("unusual sets")
            elif trial.name not in gauge.pooled:
                finding.note = finding.note or UNJUDGED.format("sets with a random cache")
            elif name in pair.original.kinds.caches:
                finding.note = finding.note or UNJUDGED.format("caches")


def _excesses(pair: Pair, reading: Reading) -> Iterator[Fault]:
    limit, bounded = pair.candidate.tolerance, pair.original.kinds.bounded
    for name, sums in sorted(reading.drift.outputs.items(), key=lambda each: -each[1].relative):
        is_negligible = name in bounded and sums.largest_error <= NEGLIGIBLE_SHARE * limit
        if sums.relative > limit and not is_negligible:
            words = f"has a relative drift of {sums.relative:.3g}, and the tolerance is {limit:g}"
            yield Fault(name, True, words, sums.relative)


def _broken_trends(pair: Pair, reading: Reading) -> Iterator[Fault]:
    """What a large common offset hides from the relative drift."""
    # At 1, a row of equal values would be as near.
    limit = max(1.0, 2 * pair.candidate.tolerance)
    for (is_pooled, name), trend in reading.trends.items():
        drift = trend.drift_without_offsets() if is_pooled and name in reading.drift.outputs else 0
        if words := trend.fault():
            yield Fault(name, is_pooled, words)
        elif drift > limit:
            words = f"has a relative drift of {drift:.3g} once each row's mean is taken out"
            relative = reading.drift.outputs[name].relative
            yield Fault(
                name, is_pooled, words, relative if relative > pair.candidate.tolerance else None
            )


def _doubt_decisions(pair: Pair, gauge: Gauge, trials: list[Trial]) -> None:
    """A near tie flips with any rounding. Without the scores, that looks just like a fault."""
    advice = "Check the result on your task, or make their scores an output."
    for trial in (each for each in trials if not each.is_edge):
        for run in trial.runs.values():
            for name, finding in run.findings.items():
                if finding.note == RESIZED:
                    raise UnverifiableError(
                        f'On set "{trial.name}", output {name} has another size, which depends on'
                        f" decisions that rounding may flip. {advice}"
                    )
    for reading in gauge.readings.values():
        for name, count in reading.decisions.items():
            flips = reading.flips[name]
            if name in pair.original.kinds.hidden and flips > pair.candidate.tolerance * count:
                raise UnverifiableError(
                    f"Of {count} decisions in output {name}, {flips} differ. Rounding may flip"
                    f" them, but that is more than the tolerance. {advice}"
                )
