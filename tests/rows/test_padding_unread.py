"""With the caller's promise, token outputs and caches lose their padding too."""

import numpy as np
import pytest

from tests.attention.design import WIDTH
from tests.attention.sketch import Sketch
from tests.rows import draws, exports
from tests.rows.bodies import Body, Writer, build
from tests.rows.draws import plain
from tests.rows.exports import DECODERS, MASKED
from tests.rows.inputs import MIXED, make_feed, mask_of, usual_feeds
from tests.rows.judge import declines, judge
from tests.support.runtime import open_session, run

ASSUME = "padding_unread"
DECODER = {"cache": True, "causal": "range", "between": "rotary"}
BODIES = {
    "encoder": Body(plain()),
    "ids as mask": Body(plain(padding="where"), mask_type=None),
    "float16": Body(plain(half=True)),
    "decoder": Body(plain(**DECODER), norm_first=True),
    "keys of length 1": Body(plain(**DECODER | {"between": "unit"})),
    "grouped decoder": Body(plain(**DECODER, group=2, mask_length="sliced"), gated=True),
}


def check_unpadded(program, model, terms):
    result = judge(program, model, terms, assume=ASSUME)
    assert "unpad" in result.fused, declines(result, "unpad")
    feeds = usual_feeds(model)
    for feed, outputs in zip(feeds, run(result.model, feeds, rewrites=True), strict=True):
        padding = ~mask_of(feed)[:, -outputs[0].shape[1] :]
        assert not outputs[0][padding].any(), mask_of(feed)
    return result


@pytest.mark.parametrize("export", MASKED, ids=str)
def test_an_export_gives_real_tokens_and_zeros(program, export):
    check_unpadded(program, export.model(), exports.terms_of(export))


@pytest.mark.parametrize("export", MASKED, ids=str)
def test_the_portable_attention_gives_them_too(program, export):
    model = program.optimize(export.model(), passes="cleanup", opset="23").model
    options = {"target": "onnx", "passes": "default,unpad", "assume": ASSUME}
    result = judge(program, model, exports.terms_of(export), **options)
    assert "unpad" in result.fused, declines(result, "unpad")


def test_a_quantized_result_is_unpadded_before_opset_14(program):
    """There no Reshape makes a dim 0, so the mask reaches the attention by a Pad and a Slice."""
    [export] = (each for each in MASKED if str(each) == "bert.ts-eager-14")
    model = export.model()
    model.opset_import[0].version = 13
    for node in model.graph.node:
        if node.op_type == "Reshape":
            del node.attribute[:]
    whole = program.optimize(model, passes="default,int8").model
    result = program.optimize(model, passes="default,int8", assume=ASSUME)
    assert "Pad" in result.report["ops"]["after"]
    assert "unpad" in result.fused, declines(result, "unpad")
    feeds = usual_feeds(model)
    for rewrites in (False, True):
        runs = (run(each, feeds, rewrites=rewrites) for each in (whole, result.model))
        for feed, wants, gots in zip(feeds, *runs, strict=True):
            real = mask_of(feed)
            np.testing.assert_allclose(gots[0][real], wants[0][real], atol=0.02)


@pytest.mark.parametrize("name", BODIES)
def test_a_generated_model_gives_real_tokens_and_zeros(program, name):
    body = BODIES[name]
    check_unpadded(program, build("rows", body, ["tokens"]), draws.terms_of(body))


@pytest.mark.parametrize(
    ("body", "heads"),
    [
        (Body(plain()), ["tokens", "last"]),
        (Body(plain()), ["tokens", "unmasked_mean"]),
        (Body(plain(), step="convolve"), ["tokens"]),
        (Body(plain(), leak="mild_fill"), ["tokens"]),
    ],
    ids=["selected token", "unmasked mean", "convolution", "mild fill"],
)
def test_the_promise_does_not_cover_what_the_model_reads(program, body, heads):
    judge(program, build("rows", body, heads), draws.terms_of(body), assume=ASSUME)


ENDINGS = {
    "a score for each token": lambda s, x: s.op(
        "Sigmoid", s.with_axes("Squeeze", s.op("MatMul", x, s.noise(WIDTH, 1)), [2])
    ),
    "a forbidden class": lambda s, x: s.op("Add", x, s.constant([-np.inf] + [0] * (WIDTH - 1))),
}


@pytest.mark.parametrize(("ending", "rank"), list(zip(ENDINGS, (2, 3), strict=True)))
def test_padded_positions_are_zeros_whatever_comes_last(program, ending, rank):
    s = Sketch("ending", 17)
    s.named_output("y", ENDINGS[ending](s, Writer(s, Body(plain())).states()), rank)
    model = s.model()
    result = program.optimize(model, assume=ASSUME)
    [[want]], [[got]] = (
        run(each, [make_feed(model, MIXED, MIXED.shape)]) for each in (model, result.model)
    )
    np.testing.assert_allclose(got[MIXED], want[MIXED], atol=1e-4)
    assert not got[~MIXED].any()


def step_after_prompt(model):
    """The first output of one more token, on the cache that the model itself returned."""
    session = open_session(model, rewrites=True)
    prompt = MIXED[MIXED.any(axis=1)]
    batch, past = prompt.shape
    _, *caches = session.run(None, make_feed(model, prompt, prompt.shape))
    feed = make_feed(model, np.c_[prompt, np.ones(batch)], (batch, 1), past)
    names = [name for name in feed if name.startswith("past")]
    return session.run(None, feed | dict(zip(names, caches, strict=True)))[0]


@pytest.mark.parametrize("source", [*DECODERS, "decoder", "grouped decoder"], ids=str)
def test_decoding_goes_on_from_an_unpadded_prompt(program, source):
    is_generated = isinstance(source, str)
    model = build("rows", BODIES[source], ["tokens"]) if is_generated else source.model()
    want = step_after_prompt(model)
    result = program.optimize(model, assume=ASSUME)
    assert "unpad" in result.fused
    assert np.isfinite(want).all()
    got = step_after_prompt(result.model)
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-4 * np.abs(want).max())
