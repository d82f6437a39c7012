"""Find the output elements that padding leaves undefined.

No axis is guessed. The original runs again with the undefined values disturbed, and exactly the
elements that move are excused.
"""

from collections.abc import Iterator

import numpy as np
import onnx
from onnx import TensorProto, helper

from onnxfuse.worker.failures import UnverifiableError, failing_as
from onnxfuse.worker.findings import differences, refuse_differences, worst_difference
from onnxfuse.worker.flow import attribute, subgraphs
from onnxfuse.worker.masks import has_padding, without_blank_samples
from onnxfuse.worker.pair import Pair
from onnxfuse.worker.recall import Recaller
from onnxfuse.worker.roles import HIDING_SCORE, Input, Role
from onnxfuse.worker.trial import Feed, Trial

PREFIX = "onnxfuse.verify/"
LIMIT = "onnxfuse.limit"  # An added input: a row whose scores are all below it gets other weights.
ROUNDS = 3  # Several, since an element may round to its old value in one.
MIN_OPSET = 9  # That of Where.


def may_be_padding(pair: Pair, trial: Trial) -> bool:
    found = differences([trial])
    if not found or any(each.run.failure for each in found):
        return False
    return has_padding(_excusable(pair, trial.feed), pair.judge.inputs)


def excuse_padding(pair: Pair, trials: list[Trial]) -> None:
    """Judges the padded sets that differ again, without the elements that are undefined."""
    doubtful = [trial for trial in trials if may_be_padding(pair, trial)]
    if not doubtful:
        return
    certain = [trial for trial in trials if not may_be_padding(pair, trial)]
    pair.notes.hold(worst_difference(certain))
    try:
        with failing_as(UnverifiableError, "Padded positions differ and cannot be traced"):
            runner = pair.after(fill_masked_rows).original_again()
            for trial in doubtful:
                _find_free(pair, runner, trial)
    except (UnverifiableError, MemoryError):
        refuse_differences(certain)
        raise
    for trial in doubtful:
        for mode in trial.runs:
            pair.judge.compare(trial, mode)


def _ignores_padded(pair: Pair) -> bool:
    return "right_padding" in pair.original.setup.assume


def _excusable(pair: Pair, feed: Feed) -> Feed:
    """A sample without a real token has no padding to excuse: its outputs are read.

    Only a conversion to 16 bits cannot keep them, as it has no fill that absorbs the scores.
    """
    if _ignores_padded(pair) or pair.candidate.halved:
        return feed
    return without_blank_samples(feed, pair.judge.inputs)


def _find_free(pair: Pair, runner: Recaller, trial: Trial) -> None:
    feed = _excusable(pair, trial.feed)
    undisturbed = runner.run(feed | {LIMIT: np.array(-np.inf)})
    feeds = [feed]
    if _ignores_padded(pair):
        feeds += [with_other_padding(feed, pair.judge.inputs, n + 1) for n in range(ROUNDS)]
    for each in feeds:
        for name, moved in runner.run(each | {LIMIT: np.array(HIDING_SCORE)}).items():
            if isinstance(moved, np.ndarray) and moved.shape == undisturbed[name].shape:
                trial.free[name] = trial.free.get(name, False) | (moved != undisturbed[name])


def with_other_padding(feed: Feed, inputs: list[Input], step: int) -> Feed:
    changed = dict(feed)
    masks = [v for v in inputs if v.role == Role.MASK and np.ndim(feed[v.name]) == 2]
    past = max(
        (feed[v.name].shape[v.cache_axis] for v in inputs if v.role == Role.CACHE), default=0
    )
    for value in inputs:
        array = feed.get(value.name)
        if not isinstance(array, np.ndarray) or array.ndim < 2:
            continue
        batch, length = array.shape[:2]
        fits = [(batch, past + length), (batch, length)]
        mask = next((v for shape in fits for v in masks if feed[v.name].shape == shape), None)
        if mask is None:
            continue
        padded = ~mask.real_tokens(feed[mask.name])[:, -length:]
        changed[value.name] = array = array.copy()
        if value.role == Role.IDS:
            array[padded] = (array[padded] + step) % value.rows
        elif value.role == Role.DATA and array.dtype.kind == "f":
            array[padded] += np.random.default_rng(step).standard_normal(array[padded].shape)
    return changed


def fill_masked_rows(model: onnx.ModelProto) -> None:
    """Put other weights in each Softmax row whose keys are all masked."""
    opset = max(each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))
    if opset >= MIN_OPSET:
        model.graph.input.append(helper.make_tensor_value_info(LIMIT, TensorProto.FLOAT, []))
        _fill_rows(model.graph, opset)


def _fill_rows(graph: onnx.GraphProto, opset: int) -> None:
    for index in reversed(range(len(graph.node))):
        node = graph.node[index]
        for body in subgraphs(node):
            _fill_rows(body, opset)
        if node.op_type == "Softmax":
            weights, node.output[0] = node.output[0], PREFIX + node.output[0]
            for offset, added in enumerate(_filling(node, weights, opset), 1):
                graph.node.insert(index + offset, added)


def _filling(softmax: onnx.NodeProto, weights: str, opset: int) -> Iterator[onnx.NodeProto]:
    make = helper.make_node
    raw = softmax.output[0]
    scores, axes, top, hidden, fill = (f"{raw}/{index}" for index in range(5))
    axis = attribute(softmax, "axis", -1)
    yield make("Cast", [softmax.input[0]], [scores], to=TensorProto.FLOAT)
    if opset >= 18:
        yield make("Constant", [], [axes], value_ints=[axis])
        yield make("ReduceMax", [scores, axes], [top])
    else:
        yield make("ReduceMax", [scores], [top], axes=[axis])
    yield make("Less", [top, LIMIT], [hidden])
    # Cast needs the Softmax's type, which few graphs declare, and CastLike needs opset 15. So the
    # fill is made from the scores: -1 throughout a masked row, which no Softmax gives.
    yield make("Sign", [softmax.input[0]], [fill])
    yield make("Where", [hidden, fill, raw], [weights])
