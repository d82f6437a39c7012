"""Run the original, then the result, and reach a verdict."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import onnxruntime

from edges import edge_sets
from failures import MismatchError, UnverifiableError, failing_as
from findings import Judge, differences, worst_difference
from flow import Flow
from generated import Generator, first_that_runs
from given import given_sets
from noise import refuse_unless_noise
from notes import Notes
from outline import read_outline
from padding import excuse_padding, may_be_padding
from pair import Pair
from report import reported_sets
from request import Request
from roles import assign_role, declared_inputs
from rounding import rounds_activations
from timing import timed
from trial import Mode, Trial, brief
from unrounded import compare_unrounded

CUT_SHORT = "A closer look was cut short."


def verify(request: Request) -> dict[str, Any]:
    has_provider = request.provider in onnxruntime.get_available_providers()
    notes = Notes(request.notes)
    trials: list[Trial] = []
    verdict, reason, timing = "verified", None, None
    try:
        if not has_provider:
            raise UnverifiableError(f"This ONNX Runtime has no {request.provider}.")
        pair, flow = _read_original(request, notes)
        _run_original(pair, flow, trials)
        reason = _check_result(pair, flow, [trial for trial in trials if not trial.skipped])
        timing = timed(request, notes, trials, pair.judge.inputs) if request.timing else None
    except UnverifiableError as error:
        verdict, reason = "not_verified", brief(error)
    except MismatchError as error:
        verdict, reason = "mismatch", brief(error)
    except MemoryError:
        verdict, reason = "not_verified", "The verifier ran out of memory."
        if notes.difference:
            verdict, reason = "mismatch", f"{notes.difference} {CUT_SHORT} {reason}"
    return {
        "verdict": verdict,
        "reason": reason,
        "tolerance": request.tolerance,
        "runtime": onnxruntime.__version__,
        "provider": request.provider if has_provider else None,
        "inputs": "given" if request.inputs else "generated",
        "sets": reported_sets(trials),
        "timing": timing,
    }


def _read_original(request: Request, notes: Notes) -> tuple[Pair, Flow]:
    notes.announce("original")
    with failing_as(UnverifiableError, "The original cannot be read"):
        graph = read_outline(request.original).graph
        flow = Flow(graph)
        inputs = declared_inputs(graph)
        for value in inputs:
            assign_role(value, flow)
        return Pair(request, notes, Judge(request.tolerance, inputs, flow.random_values())), flow


def _run_original(pair: Pair, flow: Flow, trials: list[Trial]) -> None:
    """Adds each set to `trials`, under a name of its own."""
    names: Counter[str] = Counter()
    with failing_as(UnverifiableError, "The original does not load"):
        for trial in _tried_sets(pair, flow):
            names[trial.name] += 1
            if names[trial.name] > 1:
                trial.name += f", draw {names[trial.name]}"
            trials.append(trial)
    if all(trial.skipped for trial in trials):
        raise UnverifiableError(f"The original ran on no set: {trials[0].skipped}")


def _tried_sets(pair: Pair, flow: Flow) -> Iterator[Trial]:
    request, inputs = pair.request, pair.judge.inputs
    if request.inputs:
        given = given_sets(request.inputs, inputs, request.assume)
        runs = pair.trier()
        yield from (first_that_runs([trial], runs) for trial in given)
        return
    generator = Generator(inputs, flow, request.assume)
    runs = pair.trier()
    usual = [first_that_runs(candidates, runs) for candidates in generator.usual_sets()]
    yield from usual
    # A model that runs only on nothing would be verified by its empty sets.
    if not all(trial.skipped for trial in usual):
        yield from edge_sets(generator, flow, runs)


def _check_result(pair: Pair, flow: Flow, trials: list[Trial]) -> str | None:
    """Returns what limits the verdict `verified`, if anything does."""
    pair.run_result(trials, Mode.PLAIN)
    trials = [trial for trial in trials if not trial.skipped]
    pair.notes.hold(worst_difference(t for t in trials if not may_be_padding(pair, t)))
    pair.run_with_defaults(trials)
    excuse_padding(pair, trials)
    found, reason = differences(trials), None
    if found and rounds_activations(flow) and not any(each.run.failure for each in found):
        reason = compare_unrounded(pair, flow, trials)
    else:
        refuse_unless_noise(pair, trials)
    pair.notes.hold(None)
    usual = [trial.runs[Mode.PLAIN] for trial in trials if not trial.is_edge]
    if not any(finding.compared for run in usual for finding in run.findings.values()):
        raise UnverifiableError(
            "Nothing could be compared: every output is random, empty or not finite."
        )
    return reason
