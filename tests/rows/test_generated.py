"""Both passes on small models, one variation at a time."""

import numpy as np
import onnx
import pytest

from tests.attention.design import WIDTH
from tests.attention.sketch import Sketch
from tests.rows.bodies import APART, FIXED, INNER, LAYERS, Body, Writer, build
from tests.rows.draws import plain, terms_of
from tests.rows.heads import POOLING, SELECTING, Heads
from tests.rows.inputs import RIGHT, VOCABULARY, make_feed
from tests.rows.judge import Terms, declines, judge
from tests.support.runtime import run

# As torch.nn.TransformerEncoder has it.
LENGTH_FIRST = Body(plain(layout="sequence_first"), length_first=True)
BODIES = {
    "opset 11": Body(plain(opset=11)),
    "opset 13": Body(plain(opset=13)),
    "bool mask": Body(plain(padding="where"), mask_type=np.bool_),
    "int32 mask": Body(plain(), mask_type=np.int32),
    "float mask": Body(plain(), mask_type=np.float32),
    "ids as mask": Body(plain(padding="select"), mask_type=None),
    "longer mask": Body(plain(mask_length="sliced")),
    "fill of -10000": Body(plain(fill=-1e4)),
    "infinite fill": Body(plain(fill=-np.inf)),
    "float16": Body(plain(half=True)),
    "static quantization": Body(plain(projection="qdq")),
    "flat products": Body(plain(projection="gemm")),
    "relative bias": Body(plain(relative=True), norm_first=True),
    "causal": Body(plain(causal="range", between="rotary", group=2), norm_first=True, gated=True),
    "fixed length": Body(plain(), dims=("B", FIXED[1])),
}


def judged(program, body, *heads, **options):
    return judge(program, build("rows", body, heads), terms_of(body), **options)


@pytest.mark.parametrize("head", POOLING + SELECTING)
def test_every_head_is_understood(program, head):
    result = judged(program, Body(plain()), head)
    assert "unpad" in result.fused, declines(result, "unpad")
    assert ("sink_slices" in result.fused) == (head in SELECTING), declines(result, "sink_slices")


@pytest.mark.parametrize("name", BODIES)
def test_a_pooled_body_drops_its_padding(program, name):
    result = judged(program, BODIES[name], "mean")
    assert "unpad" in result.fused, declines(result, "unpad")


@pytest.mark.parametrize("name", BODIES)
def test_a_classified_body_sinks_too(program, name):
    result = judged(program, BODIES[name], "last")
    assert "unpad" in result.fused, declines(result, "unpad")
    # A selection does not pass the Reshapes around a Gemm.
    assert ("sink_slices" in result.fused) == (BODIES[name].attention.projection != "gemm")


@pytest.mark.parametrize("leak", ["", "mild_fill"])
def test_the_portable_attention_drops_its_padding_too(program, leak):
    body = Body(plain(opset=23), leak=leak)
    result = judged(program, body, "mean", target="onnx", passes="default,unpad")
    assert result.report["ops"]["after"]["Attention"] == LAYERS
    assert ("unpad" in result.fused) == (not leak), declines(result, "unpad")


@pytest.mark.parametrize("step", APART)
def test_a_step_that_keeps_tokens_apart_does_not_hinder(program, step):
    result = judged(program, Body(plain(), step=step), "mean", "first")
    assert "unpad" in result.fused, declines(result, "unpad")


@pytest.mark.parametrize("head", ["mean", "first"])
def test_a_scale_that_all_tokens_share_keeps_them_all(program, head):
    result = judged(program, Body(plain(projection="dynamic")), head)
    assert "unpad" not in result.fused
    assert declines(result, "unpad")


@pytest.mark.parametrize("head", ["mean", "first", "end_by_gather_nd"])
def test_fixed_shapes_stay_fixed(program, head):
    result = judged(program, Body(plain(), dims=FIXED), head)
    assert not {"NonZero", "Compress"} & set(result.report["ops"]["after"])
    assert "unpad" not in result.fused
    assert ("sink_slices" in result.fused) == (head != "mean")


def test_token_outputs_beside_a_head_name_both_options(program):
    result = judged(program, Body(plain()), "mean", "tokens")
    assert "unpad" not in result.fused
    [decline] = declines(result, "unpad")
    assert decline["code"] == "needs_assumption"
    assert "outputs" in decline["message"]
    assert "padding_unread" in decline["message"]


def test_the_last_token_of_a_decoder_sinks_and_its_caches_stay_whole(program):
    body = Body(plain(cache=True, causal="range", between="rotary", group=2), norm_first=True)
    result = judged(program, body, "last")
    assert "sink_slices" in result.fused, declines(result, "sink_slices")
    assert "unpad" not in result.fused


@pytest.mark.parametrize("head", ["first", "mean"])
def test_an_attention_that_came_fused_still_takes_a_mask_of_one_column(program, head):
    s = Sketch("fused", 17)
    ids, mask = s.named_input("input_ids", "BS", np.int64), s.named_input("mask", "BM", np.int32)
    x = s.op("Gather", s.noise(VOCABULARY, WIDTH), ids)
    x = s.op("ms.Attention", x, s.noise(WIDTH, 3 * WIDTH), s.noise(3 * WIDTH), mask, num_heads=2)
    Heads(s, s.op("MatMul", x, s.noise(WIDTH, WIDTH)), WIDTH, ids, mask).write([head])
    # The kernel ignores such a mask, where others add the same fill to every key.
    result = judge(program, s.model(), Terms(hidden_tolerance=5e-3))
    assert ("sink_slices" if head == "first" else "unpad") in result.fused


def rows_of_activations(model, feed):
    """How many tokens each layer's activation is computed for."""
    del model.graph.output[:]
    names = [node.output[0] for node in model.graph.node if node.op_type == "Tanh"]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    [values] = run(model, [feed])
    return [value.size // INNER for value in values if value.shape[-1] == INNER]


@pytest.mark.parametrize(
    ("head", "passes", "rows"),
    [
        ("mean", "default", [RIGHT.sum(), RIGHT.sum()]),
        ("mean", "default,-unpad", [RIGHT.size, RIGHT.size]),
        ("first", "default", [RIGHT.sum(), len(RIGHT)]),
        ("first", "default,-unpad", [RIGHT.size, len(RIGHT)]),
        ("first", "default,-sink_slices", [RIGHT.sum(), RIGHT.sum()]),
    ],
)
def test_only_the_rows_that_are_read_are_computed(program, head, passes, rows):
    model = build("rows", Body(plain()), [head])
    result = program.optimize(model, passes=passes)
    assert rows_of_activations(result.model, make_feed(model, RIGHT, RIGHT.shape)) == rows


@pytest.mark.parametrize("head", ["mean", "max_by_term", "last", "end_by_gather_nd"])
def test_padding_is_dropped_where_the_length_comes_first(program, head):
    result = judged(program, LENGTH_FIRST, head)
    assert "unpad" in result.fused, declines(result, "unpad")
    feed = make_feed(result.model, RIGHT, RIGHT.shape)
    assert max(rows_of_activations(result.model, feed)) < RIGHT.size


def test_the_first_token_sinks_where_the_length_comes_first(program):
    s = Sketch("rows", 17)
    writer = Writer(s, LENGTH_FIRST)
    s.named_output("head.first", s.op("Gather", writer.turned(writer.states()), s.ints(0)), 2)
    result = judge(program, s.model(), terms_of(LENGTH_FIRST))
    feed = make_feed(result.model, RIGHT, RIGHT.shape)
    assert rows_of_activations(result.model, feed) == [RIGHT.sum(), len(RIGHT)]


def test_an_assignment_to_real_tokens_is_declined(program):
    result = judged(program, Body(plain()), "max_by_assigning_to_real")
    assert "unpad" not in result.fused
    assert declines(result, "unpad")
