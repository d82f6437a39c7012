"""Values that have the mask's dims, and whose rows are not its tokens in their order."""

import numpy as np
import pytest
from onnx import compose

from tests.attention.design import WIDTH
from tests.attention.sketch import Sketch
from tests.rows.bodies import FIXED, Body, Writer, build
from tests.rows.draws import plain
from tests.rows.heads import Heads
from tests.rows.inputs import MIXED, RIGHT, make_feed
from tests.rows.judge import declines
from tests.support.promises import optimize_checked
from tests.support.runtime import run

BATCH, LENGTH = FIXED


def shift(s, x):
    zeros = s.op("Expand", s.constant(0), s.vector(s.dim(x, 0), 1, WIDTH))
    return s.slice(s.op("Concat", zeros, x, axis=1), 1, 0, s.dim(x, 1))


def unshift(s, x):
    return s.slice(x, 1, 1, LENGTH)


def shuffle(s, x, blocks=2):
    return s.reshape(s.transpose(s.reshape(x, 0, blocks, -1, WIDTH), 0, 2, 1, 3), 0, -1, WIDTH)


def unshuffle(s, x):
    return shuffle(s, x, blocks=3)


def reverse(s, x):
    return s.slice(x, 1, -1, -(2**62), -1)


@pytest.mark.parametrize(
    ("move", "restore", "before", "after"),
    [(shift, unshift, LENGTH, LENGTH - 1), (shuffle, unshuffle, 6, 6), (reverse, reverse, 6, 6)],
)
def test_a_product_of_moved_tokens_keeps_the_real_ones(program, move, restore, before, after):
    s = Sketch("moved", 17)
    writer = Writer(s, Body(plain(), dims=("B", before)))
    states = restore(s, writer.linear(move(s, writer.states()), WIDTH, WIDTH))
    Heads(s, states, WIDTH, "input_ids", s.slice("mask", 1, 0, after)).write(["mean"])
    model = s.model()
    optimize_checked(program, model, [make_feed(model, MIXED[:, :before], (BATCH, before))])


def towers(head):
    """Two encoders side by side, whose axes share their names. The last one is pooled."""
    model = compose.add_prefix(build("other", Body(plain()), [head]), "other/")
    pooled = build("pooled", Body(plain()), ["mean"])
    model.graph.MergeFrom(pooled.graph)
    feeds = [
        {f"other/{name}": value for name, value in make_feed(pooled, a, a.shape).items()}
        | make_feed(pooled, b, b.shape)
        for a, b in ((MIXED, MIXED[::-1]), (RIGHT, MIXED))
    ]
    return model, feeds


@pytest.mark.parametrize("head", ["mean", "first", "end_by_gather_nd"])
def test_one_tower_does_not_take_the_mask_of_another(program, head):
    result = optimize_checked(program, *towers(head))
    assert "unpad" in result.fused or declines(result, "unpad")


def test_the_promise_clears_no_real_token_of_another_tower(program):
    model, feeds = towers("tokens")
    result = program.optimize(model, assume="padding_unread")
    for feed, wants, gots in zip(feeds, run(model, feeds), run(result.model, feeds), strict=True):
        real = feed["other/mask"] == 1
        np.testing.assert_allclose(gots[0][real], wants[0][real], atol=1e-4)
        np.testing.assert_allclose(gots[1], wants[1], atol=1e-4)
