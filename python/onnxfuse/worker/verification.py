"""Compare a candidate with the original, as closely as it takes to reach a verdict."""

from onnxfuse.worker.drifted import check_drift
from onnxfuse.worker.failures import UnverifiableError
from onnxfuse.worker.findings import differences, worst_difference
from onnxfuse.worker.noise import refuse_unless_noise
from onnxfuse.worker.overflow import naming_overflow, refuse_overflow
from onnxfuse.worker.padding import excuse_padding, may_be_padding
from onnxfuse.worker.pair import Pair
from onnxfuse.worker.rounding import rounds_activations
from onnxfuse.worker.trial import Mode, Trial
from onnxfuse.worker.unrounded import compare_unrounded


def check_result(pair: Pair, trials: list[Trial]) -> str | None:
    """Returns what limits the verdict `verified`, if anything does. Any other verdict is raised."""
    reason = None
    if pair.gauge and pair.candidate.quantized:
        check_drift(pair, pair.gauge, trials)
    else:
        reason = _check_elements(pair, trials)
    pair.notes.hold(None)
    usual = [trial.runs[Mode.PLAIN] for trial in trials if not (trial.is_edge or trial.skipped)]
    if not any(finding.compared for run in usual for finding in run.findings.values()):
        raise UnverifiableError(
            "Nothing could be compared: every output is random, empty or not finite."
        )
    return reason


def _check_elements(pair: Pair, trials: list[Trial]) -> str | None:
    flow = pair.original.flow
    pair.run_result([trial for trial in trials if not trial.skipped], Mode.PLAIN)
    trials = [trial for trial in trials if not trial.skipped]
    pair.notes.hold(worst_difference(t for t in trials if not may_be_padding(pair, t)))
    pair.run_with_defaults(trials)
    if pair.candidate.lossy:
        for mode in Mode:
            refuse_overflow(pair, trials, mode)
    excuse_padding(pair, trials)
    found = differences(trials)
    if found and rounds_activations(flow) and not any(each.run.failure for each in found):
        return compare_unrounded(pair, flow, trials)
    with naming_overflow(pair, trials):
        refuse_unless_noise(pair, trials)
    return None
