"""Whether a quantized result reads its padding.

A lost mask can drift less than rounding does. But with other tokens in the padding it shows alone:
the result's real tokens then move, and the original's do not. Or they stay exactly as they are
when the mask hides nothing, and the original's move.
"""

from collections.abc import Callable
from functools import partial
from statistics import median
from typing import NoReturn

from onnxfuse.worker.drift import Drift, Sums
from onnxfuse.worker.failures import MismatchError, UnverifiableError, failing_as
from onnxfuse.worker.flow import Flow
from onnxfuse.worker.gauge import Gauge, tensor_pairs
from onnxfuse.worker.masks import has_blank_sample, has_padding, without_padding
from onnxfuse.worker.outline import read_outline
from onnxfuse.worker.padding import with_other_padding
from onnxfuse.worker.pair import Pair
from onnxfuse.worker.recall import Recaller
from onnxfuse.worker.runner import Runner
from onnxfuse.worker.trial import Feed, Mode, Trial

Change = Callable[[Feed], Feed]
Moves = dict[str, Sums]  # By output.

MAX_SETS = 2
STILL = 1e-2  # A relative movement up to this is none.
# These take one scale from all tokens, so that other padding rounds the real ones anew.
SHARED_SCALES = {"DynamicQuantizeLinear", "DynamicQuantizeMatMul", "DynamicQuantizeLSTM"}
ROUNDING_RATIO = 4  # That moves them by less than this many times their drift,
MIN_VALUES = 64  # unless they are so few that it is chance.


def refuse_leaks(pair: Pair, gauge: Gauge, trials: list[Trial]) -> None:
    inputs = pair.original.inputs
    padded = [
        trial
        for trial in trials
        if trial.name in gauge.pooled
        and has_padding(trial.feed, inputs)
        and not has_blank_sample(trial.feed, inputs)
    ][:MAX_SETS]
    if not padded:
        return
    tokens_changed = partial(with_other_padding, inputs=inputs, step=1)
    masks_opened = partial(without_padding, inputs=inputs)
    by_tokens, by_masks = _movements_of_result(pair, padded, [tokens_changed, masks_opened])
    if leaking := _beyond_rounding(pair, gauge, by_tokens):
        for name, own in _movement_of_original(pair, padded, tokens_changed).items():
            if name in leaking and own.relative <= STILL * leaking[name]:
                words = f"moves by {leaking[name]:.2g} of its norm, and the original's does not"
                _refuse(padded, name, f"with other tokens there, output {name} {words}")
    if deaf := {name for name, sums in by_masks.items() if not sums.squared_error}:
        for name, own in _movement_of_original(pair, padded, masks_opened).items():
            if name in deaf and own.relative > STILL:
                words = (
                    f"stays the same, and the original's moves by {own.relative:.2g} of its norm"
                )
                _refuse(padded, name, f"with a mask that hides nothing, output {name} {words}")


def _refuse(trials: list[Trial], name: str, evidence: str) -> NoReturn:
    for trial in trials:
        trial.runs[Mode.PLAIN].findings[name].ok = False
    raise MismatchError(f"The result reads its padding: {evidence}.")


def _movements_of_result(pair: Pair, trials: list[Trial], changes: list[Change]) -> list[Moves]:
    pair.notes.announce("result")
    with failing_as(MismatchError, "The result does not load again"):
        runner = pair.session(Mode.PLAIN)
    return [_movement(pair, runner, trials, change) for change in changes]


def _movement_of_original(pair: Pair, trials: list[Trial], change: Change) -> Moves:
    return _movement(pair, pair.original_again(), trials, change)


def _beyond_rounding(pair: Pair, gauge: Gauge, moves: Moves) -> dict[str, float]:
    with failing_as(MismatchError, "The result cannot be read"):
        nodes = Flow(read_outline(pair.candidate.path).graph).nodes
    rounds_anew = any(node.op_type in SHARED_SCALES for node in nodes)
    return {
        name: sums.relative
        for name, sums in moves.items()
        if sums.relative > (_rounding(pair, gauge, name, sums.values) if rounds_anew else STILL)
    }


def _rounding(pair: Pair, gauge: Gauge, name: str, values: int) -> float:
    """How far rounding anew may move an output. Most generated sets have no padding to leak."""
    by_set = gauge.readings[Mode.PLAIN].by_set
    drifts = [by_set[each, name].relative for each in gauge.pooled if (each, name) in by_set]
    if values < MIN_VALUES or not drifts:
        return 2 * pair.candidate.tolerance
    return min(max(STILL, ROUNDING_RATIO * median(drifts)), 2 * pair.candidate.tolerance)


def _movement(pair: Pair, runner: Runner | Recaller, trials: list[Trial], change: Change) -> Moves:
    """A model may refuse the changed inputs, which then show nothing."""
    original, moves = pair.original, Drift()
    unjudged = original.kinds.caches | original.random_values
    for trial in trials:
        try:
            with failing_as(UnverifiableError, "The model does not run"):
                before, after = runner.run(trial.feed), runner.run(change(trial.feed))
        except UnverifiableError:
            return {}
        for name in trial.runs[Mode.PLAIN].expected:
            for one, other in tensor_pairs(before[name], after[name]):
                if one.dtype.kind == "f" and name not in unjudged:
                    moves.add(name, one, other, original.padded[trial.name].get(name))
    return dict(moves.outputs)
