"""Models whose padded tokens do reach an output, and seeded mixes. ONNXFUSE_ROUNDS draws more."""

import os
from random import Random

import numpy as np
import pytest

from tests.rows.bodies import LEAKS, MIXING, Body, build
from tests.rows.draws import draw, plain, terms_of
from tests.rows.heads import NEAR_MISSES, POOLING, SELECTING
from tests.rows.inputs import RIGHT, make_feed, with_other_padding
from tests.rows.judge import declines, judge
from tests.support.runtime import run

SEEDS = range(8 * int(os.environ.get("ONNXFUSE_ROUNDS", "3")))
CASES = {
    **{head: (Body(plain()), [head]) for head in NEAR_MISSES},
    **{step: (Body(plain(), step=step), ["mean"]) for step in MIXING},
    **{leak: (Body(plain(), leak=leak), ["mean"]) for leak in LEAKS},
    "second reader": (Body(plain()), ["mean", "first", "unmasked_max"]),
    "classified convolution": (Body(plain(), step="convolve"), ["first"]),
    "classified mild fill": (Body(plain(), leak="mild_fill"), ["first"]),
    # Its first token sees no key, and so weighs them all alike.
    "blind to itself": (
        Body(plain(causal="range", padding="where", order="where"), leak="blind_to_itself"),
        ["mean"],
    ),
}


def reads_padding(model):
    feed = make_feed(model, RIGHT, RIGHT.shape)
    ones, others = run(model, [feed, with_other_padding(feed)])
    return any(np.abs(a - b).max() > 1e-3 for a, b in zip(ones, others, strict=True))


def test_a_masked_mean_reads_no_padding():
    assert not reads_padding(build("rows", Body(plain()), ["mean"]))


@pytest.mark.parametrize("name", CASES)
def test_padding_that_is_read_is_computed(program, name):
    body, heads = CASES[name]
    model = build("rows", body, heads)
    assert reads_padding(model)
    result = judge(program, model, terms_of(body))
    assert "unpad" in result.fused or declines(result, "unpad")


@pytest.mark.parametrize("seed", SEEDS)
def test_any_mix_is_equal(program, seed):
    random = Random(seed)
    heads = random.sample(POOLING + SELECTING, random.choice([1, 1, 1, 2, 3]))
    flaw = {}
    match random.choice(["", "", "", "head", "step", "leak"]):
        case "head":
            heads = [*heads[1:], random.choice(NEAR_MISSES)]
        case "step":
            flaw["step"] = random.choice(MIXING)
        case "leak":
            flaw["leak"] = random.choice(LEAKS)
    body = draw(f"rows {seed}", **flaw)
    judge(program, build(str(seed), body, heads), terms_of(body))
