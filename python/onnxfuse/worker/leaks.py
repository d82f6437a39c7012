"""Whether a quantized result reads its padding.

A lost mask can drift less than rounding does. But with other tokens in the padding it shows alone:
the result's real tokens then move, and the original's do not.
"""

from onnxfuse.worker.drift import Drift
from onnxfuse.worker.failures import MismatchError, UnverifiableError, failing_as
from onnxfuse.worker.flow import Flow
from onnxfuse.worker.gauge import Gauge, tensor_pairs
from onnxfuse.worker.masks import has_blank_sample, has_padding
from onnxfuse.worker.outline import read_outline
from onnxfuse.worker.padding import with_other_padding
from onnxfuse.worker.pair import Pair
from onnxfuse.worker.recall import Recaller
from onnxfuse.worker.runner import Runner
from onnxfuse.worker.trial import Mode, Trial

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
    pair.notes.announce("result")
    with failing_as(MismatchError, "The result does not run with other padding"):
        moves = _movement(pair, pair.session(Mode.PLAIN), padded)
        nodes = Flow(read_outline(pair.candidate.path).graph).nodes
    rounds_anew = any(node.op_type in SHARED_SCALES for node in nodes)
    leaking = {
        name: sums.relative
        for name, sums in moves.outputs.items()
        if sums.relative > (_rounding(pair, gauge, name, sums.values) if rounds_anew else STILL)
    }
    if not leaking:
        return
    with failing_as(UnverifiableError, "The original does not run with other padding"):
        own = _movement(pair, pair.original_again(), padded)
    for name, move in leaking.items():
        if own.outputs[name].relative <= STILL * move:
            for trial in padded:
                trial.runs[Mode.PLAIN].findings[name].ok = False
            raise MismatchError(
                f"The result reads its padding: with other tokens there, output {name} moves by"
                f" {move:.2g} of its norm, and the original's does not."
            )


def _rounding(pair: Pair, gauge: Gauge, name: str, values: int) -> float:
    """How far rounding anew may move an output. Its least drift is that of a set without a leak."""
    by_set = gauge.readings[Mode.PLAIN].by_set
    drifts = [by_set[each, name].relative for each in gauge.pooled if (each, name) in by_set]
    if values < MIN_VALUES or not drifts:
        return 2 * pair.candidate.tolerance
    return min(max(STILL, ROUNDING_RATIO * min(drifts)), 2 * pair.candidate.tolerance)


def _movement(pair: Pair, runner: Runner | Recaller, trials: list[Trial]) -> Drift:
    original, moves = pair.original, Drift()
    unjudged = original.kinds.caches | original.random_values
    for trial in trials:
        before = runner.run(trial.feed)
        after = runner.run(with_other_padding(trial.feed, original.inputs, 1))
        for name in trial.runs[Mode.PLAIN].expected:
            for one, other in tensor_pairs(before[name], after[name]):
                if one.dtype.kind == "f" and name not in unjudged:
                    moves.add(name, one, other, original.padded[trial.name].get(name))
    return moves
