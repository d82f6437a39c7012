"""A norm of summed lookups fuses where the kernel is right for every input, and only there."""

import numpy as np
import pytest

from tests.attention.judge import ROUNDS, Judge, operators
from tests.attention.sketch import Sketch
from tests.attention.trials import Trial
from tests.support.feeds import make_feeds

WIDTH = 8
SIZES = [{"B": 1, "S": 1}, {"B": 3, "S": 1}, {"B": 1, "S": 4}, {"B": 2, "S": 5}]

POSITIONS = {
    "input": lambda s: s.named_input("positions", ["B", "S"], np.int64),
    "shared_input": lambda s: s.named_input("positions", [1, "S"], np.int32),
    "range": lambda s: s.range(0, s.dim("ids", 1)),
    "offset": lambda s: s.unsqueeze(s.op("Add", s.range(0, s.dim("ids", 1)), s.ints(2)), 0),
    "buffer": lambda s: s.slice(s.ints([np.arange(16)]), 1, 0, s.dim("ids", 1)),
    "counted": lambda s: s.op(
        "CumSum", s.cast(s.test("Greater", "ids", s.ints(1)), np.int64), s.ints(1)
    ),
}
WRONG_POSITIONS = {
    "negative": lambda s: s.op("Sub", s.range(0, s.dim("ids", 1)), s.ints(2)),
    "negative_offset": lambda s: s.op("Add", "ids", s.ints(-3)),
    "negative_buffer": lambda s: s.slice(s.ints([np.arange(16) - 1]), 1, 0, s.dim("ids", 1)),
    "one_for_each_row": lambda s: s.named_input("positions", ["B", 1], np.int64),
    "one_for_all": lambda s: s.ints(3),
}


def embedding(seed, positions, flaw="", segment_count=0, half=False):
    s = Sketch(seed, 17, half)
    ids = s.named_input("ids", ["B", "S"], np.int64)
    words = s.op("Gather", s.noise(20, WIDTH), ids)
    places = s.op("Gather", s.noise(16, 1 if flaw == "narrow_table" else WIDTH), positions(s))
    terms = [s.op("Mul", words, s.like(words, 3)) if flaw == "scaled_words" else words, places]
    if flaw == "shared_segments" or segment_count or s.any_of(True, False):
        segments = s.named_input(
            "segments", [1 if flaw == "shared_segments" else "B", "S"], np.int64
        )
        terms.append(s.op("Gather", s.noise(segment_count or 4, WIDTH), segments))
    total = s.combine("Add", *terms)
    parameters = [s.noise(WIDTH) for _ in range(s.any_of(1, 2))]
    axis = 1 if flaw == "other_axis" else -1
    y = s.op("LayerNormalization", total, *parameters, axis=axis, epsilon=s.any_of(1e-5, 0.1))
    s.named_output("y", y, 3)
    if s.any_of(True, False):
        s.named_output("total", total, 3)
    return s.model()


def fused_counts(program, model, target="cpu", sizes=SIZES):
    judge = Judge(program, model, [Trial(feed) for feed in make_feeds(model, sizes)])
    results = (
        judge.optimize(passes=each, target=target)
        for each in ("embed_layer_norm", "default,embed_layer_norm")
    )
    return [operators(result.model)["EmbedLayerNormalization"] for result in results]


@pytest.mark.parametrize("turn", ROUNDS)
@pytest.mark.parametrize(("target", "half"), [("cpu", False), ("cuda", False), ("cuda", True)])
@pytest.mark.parametrize("name", POSITIONS)
def test_an_embedding_fuses(program, name, target, half, turn):
    model = embedding(f"{name} {target} {turn}", POSITIONS[name], half=half)
    assert fused_counts(program, model, target) == [1, 1]


@pytest.mark.parametrize("name", ["input", "range"])
def test_there_may_be_more_segments_than_positions(program, name):
    assert fused_counts(program, embedding(name, POSITIONS[name], segment_count=18)) == [1, 1]


def test_a_sequence_may_be_longer_than_the_table_of_positions(program):
    model = embedding("long", POSITIONS["input"])
    assert fused_counts(program, model, sizes=[{"S": 40}]) == [1, 1]


@pytest.mark.parametrize("turn", ROUNDS)
@pytest.mark.parametrize("name", WRONG_POSITIONS)
def test_positions_that_the_kernel_refuses_stay_unfused(program, name, turn):
    assert fused_counts(program, embedding(f"{name} {turn}", WRONG_POSITIONS[name])) == [0, 0]


@pytest.mark.parametrize("turn", ROUNDS)
@pytest.mark.parametrize("flaw", ["narrow_table", "scaled_words", "shared_segments", "other_axis"])
def test_a_near_miss_stays_unfused(program, flaw, turn):
    assert fused_counts(program, embedding(f"{flaw} {turn}", POSITIONS["range"], flaw)) == [0, 0]
