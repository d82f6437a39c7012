"""Where a rule, and not a measurement, decides what the fused node is."""

from dataclasses import replace

import numpy as np
import pytest

from tests.attention.block import build
from tests.attention.design import WIDTH, Design
from tests.attention.judge import TARGETS, Judge, operators
from tests.attention.trials import Trial, trials
from tests.support.feeds import make_feeds
from tests.support.models import graphs, nodes, parse

DECODER = Design(causal="range", padding="select", cache=True, mask_length="sliced", group=2)
KEY_MASK_SLOTS = {"Attention": 3, "MultiHeadAttention": 4}
BIAS_SLOTS = {"Attention": 5, "MultiHeadAttention": 5, "GroupQueryAttention": 10}


def optimize(program, design, **options):
    model = build("operators", design)
    judge = Judge(program, model, trials(model, design, options.get("assume", "")))
    return judge.optimize(**options).model


def fused_node(program, design, **options):
    after = optimize(program, design, **options)
    [node] = [node for node in nodes(after.graph) if node.op_type in BIAS_SLOTS]
    return node


def has_input(node, slots):
    return any(node.input[slots[node.op_type] :][:1])


def is_causal(node):
    flags = {each.name for each in node.attribute if each.i}
    return node.op_type == "GroupQueryAttention" or bool(flags & {"unidirectional", "is_causal"})


def stored_numbers(model):
    tensors = [tensor for graph in graphs(model.graph) for tensor in graph.initializer]
    return sum(np.prod(each.dims) for each in tensors if each.data_type == each.FLOAT)


@pytest.mark.parametrize("design", [Design(), DECODER], ids=["encoder", "decoder"])
def test_target_onnx_gets_the_standard_operator(program, design):
    node = fused_node(program, replace(design, opset=23), target="onnx")
    assert (node.domain, node.op_type) == ("", "Attention")


@pytest.mark.parametrize(
    ("options", "operator"),
    [({}, "MultiHeadAttention"), ({"options": '{"float16_io": true}'}, "GroupQueryAttention")],
)
def test_cuda_gets_group_query_attention_if_its_caches_become_float16(program, options, operator):
    result = program.optimize(
        build("operators", DECODER),
        target="cuda",
        passes="default,float16",
        assume="right_padding,batch_1",
        **options,
    )
    assert operators(result.model)[operator] == 1
    assert KERNEL_LINE not in decline_lines(result)


KERNEL_LINE = (
    "(type): target cuda has no float32 GroupQueryAttention, so the 1 left in float32 will run on "
    "the CPU; without float16_io, attention picks another operator"
)


def decline_lines(result):
    return [f"({each['code']}): {each['message']}" for each in result.report["declined"]]


def test_cuda_is_told_of_a_group_query_attention_that_stays_float32(program):
    result = program.optimize(
        build("operators", DECODER),
        target="cuda",
        passes="default,float16",
        assume="right_padding,batch_1",
        options='{"float16_io": true}',
        float16_keep="GroupQueryAttention",
    )
    assert KERNEL_LINE in decline_lines(result)


def test_a_quantized_attention_meets_the_requirement(program):
    model = parse("""<ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]>
        g (uint8[1,3,8] x, int8[8,24] w, float[24] bias, float scale) => (float[1,3,8] y) {
            y = com.microsoft.QAttention<num_heads = 2>(x, w, bias, scale, scale)
        }""")
    assert program.optimize(model, require="attention").model == model


def test_target_onnx_keeps_the_softmax_below_opset_23(program):
    assert operators(optimize(program, Design(opset=21), target="onnx"))["Softmax"] == 1


@pytest.mark.parametrize("causal", ["range", "trilu", "table"])
@pytest.mark.parametrize("cache", [False, True])
def test_cuda_gets_a_causal_flag(program, causal, cache):
    node = fused_node(program, Design(causal=causal, cache=cache), target="cuda")
    assert is_causal(node)
    assert not has_input(node, BIAS_SLOTS)


@pytest.mark.parametrize("target", ["cpu", "cuda"])
@pytest.mark.parametrize(
    ("padding", "causal"), [("where", ""), ("select", ""), ("select", "range")]
)
def test_padding_becomes_a_key_mask(program, padding, causal, target):
    node = fused_node(program, Design(padding=padding, causal=causal), target=target)
    assert is_causal(node) == bool(causal)
    assert has_input(node, KEY_MASK_SLOTS)
    assert not has_input(node, BIAS_SLOTS)


def test_on_cuda_a_mask_that_is_multiplied_may_hold_any_number(program):
    design = Design(padding="add", fill=-1e4)
    model = build("operators", design)
    feeds = make_feeds(model, [{"B": 2, "S": 3, "mask": [[1, 2, 1], [2, 0, 2]]}])
    result = Judge(program, model, [Trial(feed) for feed in feeds]).optimize(target="cuda")
    assert result.fused["attention"] == 1


def test_a_mask_with_a_row_for_each_query_is_no_key_mask(program):
    model = parse("""
        <ir_version: 8, opset_import: ["" : 17]>
        g (float[1,S,4] q, float[1,4,T] k, float[1,T,4] v, bool[S,T] mask) => (float[1,S,4] y)
        <int64[1] zero = {0}, int64[1] one = {1}, float fill = {-1e9}> {
          s = MatMul(q, k)
          flat = Squeeze(s, zero)
          rows = Unsqueeze(flat, one)
          keep = Unsqueeze(mask, one)
          m = Where(keep, rows, fill)
          p = Softmax(m)
          matrix = Squeeze(p, one)
          weights = Unsqueeze(matrix, zero)
          y = MatMul(weights, v)
        }""")
    feeds = make_feeds(model, [{"S": 2, "T": 3, "mask": [[1, 0, 1], [0, 1, 1]]}])
    judge = Judge(program, model, [Trial(feed) for feed in feeds])
    assert judge.optimize(target="cuda", passes="attention").fused == {"attention": 1}


@pytest.mark.parametrize(("target", "half"), [("cpu", False), ("cuda", True)])
def test_promises_allow_group_query_attention(program, target, half):
    design = replace(DECODER, half=half)
    node = fused_node(program, design, target=target, assume="right_padding,batch_1")
    assert node.op_type == "GroupQueryAttention"
    assert not has_input(node, BIAS_SLOTS)


@pytest.mark.parametrize(
    ("changes", "options"),
    [
        ({}, {"target": "cpu"}),
        ({}, {"target": "cpu", "assume": "right_padding"}),
        ({"half": True}, {"target": "cuda", "assume": "batch_1"}),
        ({}, {"target": "cuda", "assume": "right_padding,batch_1"}),
        ({"half": True, "sliding": True}, {"target": "cuda", "assume": "right_padding,batch_1"}),
        ({"causal": ""}, {"target": "cpu", "assume": "right_padding,batch_1"}),
        ({"size": 6, "value_size": 6}, {"target": "cpu", "assume": "right_padding,batch_1"}),
    ],
    ids=["no promise", "any batch", "any padding", "float32", "window", "not causal", "size 6"],
)
def test_group_query_attention_is_avoided_where_it_is_wrong(program, changes, options):
    node = fused_node(program, replace(DECODER, **changes), **options)
    assert node.op_type != "GroupQueryAttention"


@pytest.mark.parametrize("target", ["cpu", "cuda"])
@pytest.mark.parametrize("branches", [False, True])
@pytest.mark.parametrize("packing", ["separate", "thirds", "by_head"])
def test_weights_are_stored_once(program, packing, branches, target):
    design = Design(packing=packing, branches=branches)
    after = optimize(program, design, target=target)
    assert "Softmax" not in operators(after)
    assert stored_numbers(after) < (WIDTH + 2) * 3 * design.heads * design.size


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("projection", "op_type"), [("dynamic", "MatMulInteger"), ("qdq", "MatMul")]
)
def test_quantized_projections_stay(program, projection, op_type, target):
    design = Design(opset=23, projection=projection)
    after = optimize(program, design, target=target, passes="attention")
    assert (operators(after)[op_type], operators(after)["Softmax"]) == (3, 0)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("causal", ["", "range"])
@pytest.mark.parametrize("half", [False, True])
@pytest.mark.parametrize(("padding", "fill"), [("select", -np.inf), ("add", -3e38)])
def test_a_guarded_row_without_keys_keeps_its_result(program, padding, fill, half, causal, target):
    design = Design(23, half, padding=padding, fill=fill, guard=True, causal=causal)
    model = build("operators", design)
    judge = Judge(program, model, trials(model, design))
    assert any(not trial.feed["mask"][0].any() for trial in judge.trials[:8])
    assert judge.optimize(target=target).fused["attention"] == 1


@pytest.mark.parametrize("target", TARGETS)
def test_a_standard_node_in_the_input_stays_right(program, target):
    model = parse("""
        <ir_version: 10, opset_import: ["" : 23]>
        g (float[B,4,S,8] q, float[B,2,S,8] k, float[B,2,S,8] v, float[B,2,P,8] pk,
           float[B,2,P,8] pv) => (float[B,4,S,8] y, float[B,2,?,8] nk, float[B,2,?,8] nv) {
          a, nk, nv = Attention<is_causal = 1, softcap = 2.0>(q, k, v, "", pk, pv)
          t = Transpose<perm = [0, 1, 3, 2]>(a)
          s = MatMul(q, t)
          p = Softmax(s)
          y = MatMul(p, a)
        }""")
    feeds = make_feeds(model, [{"S": 1, "P": 3}, {"P": 0}, {}])
    result = Judge(program, model, [Trial(feed) for feed in feeds]).optimize(target=target)
    assert result.fused["attention"] == 1
    assert model.graph.node[0] in result.model.graph.node
