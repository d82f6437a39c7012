"""Find the output elements that padding leaves undefined.

No axis is guessed. The original runs again with the undefined values disturbed, and exactly the
elements that move are excused.
"""

from collections.abc import Iterator

import numpy as np
import onnx
from onnx import TensorProto, helper

from flow import attribute, subgraphs
from roles import HIDING_SCORE, Input, Role
from runner import Runner
from trial import Array, Feed, Trial

PREFIX = "onnxfuse.verify/"
ROUNDS = 3  # Several, since an element may round to its old value in one.
MIN_OPSET = 9  # That of Where.


def padded_masks(feed: Feed, inputs: list[Input]) -> list[Array]:
    """Each mask that hides something, as true for real tokens."""
    masks = [v.real_tokens(feed[v.name]) for v in inputs if v.role == Role.MASK]
    return [mask for mask in masks if not np.all(mask)]


def excuse_padding(
    runner: Runner, trials: list[Trial], inputs: list[Input], ignores_padded: bool
) -> None:
    """Set each trial's `free`. With `ignores_padded`, all that padded tokens affect is free.

    `runner` has the original after `fill_masked_rows`.
    """
    for trial in trials:
        feeds = [trial.feed]
        if ignores_padded:
            feeds += [_with_other_padding(trial.feed, inputs, n + 1) for n in range(ROUNDS)]
        for feed in feeds:
            for name, moved in runner.run(feed).items():
                expected = trial.expected[name]
                if isinstance(moved, np.ndarray) and moved.shape == expected.shape:
                    trial.free[name] = trial.free.get(name, False) | (moved != expected)


def _with_other_padding(feed: Feed, inputs: list[Input], step: int) -> Feed:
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
    scores, axes, top, limit, hidden, fill = (f"{raw}/{index}" for index in range(6))
    axis = attribute(softmax, "axis", -1)
    yield make("Cast", [softmax.input[0]], [scores], to=TensorProto.FLOAT)
    if opset >= 18:
        yield make("Constant", [], [axes], value_ints=[axis])
        yield make("ReduceMax", [scores, axes], [top])
    else:
        yield make("ReduceMax", [scores], [top], axes=[axis])
    bound = helper.make_tensor(limit, TensorProto.FLOAT, [], [HIDING_SCORE])
    yield make("Constant", [], [limit], value=bound)
    yield make("Less", [top, limit], [hidden])
    # Cast needs the Softmax's type, which few graphs declare, and CastLike needs opset 15. So the
    # fill is made from the scores: -1 throughout a masked row, which no Softmax gives.
    yield make("Sign", [softmax.input[0]], [fill])
    yield make("Where", [hidden, fill, raw], [weights])
