"""Both passes on real exports, once a head is attached."""

from concurrent.futures.process import BrokenProcessPool

import numpy as np
import pytest

from tests.rows.exports import ENCODERS, IMAGE_MODELS, terms_of, with_heads
from tests.rows.heads import COMPUTED_PLACE, FIXED_PLACE, POOLING
from tests.rows.inputs import make_feed
from tests.rows.judge import declines, judge, run_twice
from tests.support.promises import optimize_checked
from tests.support.runtime import run

each_encoder = pytest.mark.parametrize("export", ENCODERS, ids=str)


@each_encoder
@pytest.mark.parametrize("head", POOLING)
def test_a_pooling_head_drops_the_padding(program, export, head):
    result = judge(program, with_heads(export, [head]), terms_of(export))
    assert "unpad" in result.fused, declines(result, "unpad")
    assert "sink_slices" not in result.fused


@each_encoder
@pytest.mark.parametrize("head", [FIXED_PLACE[0], FIXED_PLACE[-1], *COMPUTED_PLACE[:3]])
def test_a_classifying_head_sinks_too(program, export, head):
    result = judge(program, with_heads(export, [head]), terms_of(export))
    assert {"unpad", "sink_slices"} <= set(result.fused), result.report["declined"]


@each_encoder
def test_a_mix_of_heads_drops_the_padding(program, export):
    model = with_heads(export, ["mean", "max_by_where", "first", "end_by_gather_nd"])
    result = judge(program, model, terms_of(export))
    assert "unpad" in result.fused, declines(result, "unpad")


@each_encoder
def test_token_outputs_are_declined_with_the_option_that_helps(program, export):
    result = program.optimize(export.path)
    assert "unpad" not in result.fused
    [decline] = declines(result, "unpad")
    assert decline["code"] == "needs_assumption"
    assert "padding_unread" in decline["message"]


@pytest.mark.parametrize("export", IMAGE_MODELS, ids=str)
def test_a_class_token_sinks(program, export):
    result = optimize_checked(program, with_heads(export, ["first"]), export.feeds())
    assert "sink_slices" in result.fused, declines(result, "sink_slices")
    assert "NonZero" not in result.report["ops"]["after"]


@pytest.mark.parametrize("export", [each for each in ENCODERS if "bert" in str(each)], ids=str)
def test_a_split_attention_does_not_crash_on_a_batch_that_the_original_refuses(program, export):
    """On old releases the original's Reshapes refuse an empty batch, which ms.Attention takes."""
    model = with_heads(export, ["first"])
    run(model, export.feeds()[:1])  # An old release may not load it at all.
    result = program.optimize(model).model
    for runs in run_twice(result, [make_feed(model, np.ones((0, 4)), (0, 4))]):
        assert not isinstance(runs[0], BrokenProcessPool)
