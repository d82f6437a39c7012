"""Only forms that the target and its release run rightly, and none that is heavier."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnx import helper

from tests.attention.block import build
from tests.attention.design import LOWEST, Design
from tests.attention.judge import Judge, operators
from tests.attention.trials import Trial, trials
from tests.support.feeds import make_feeds
from tests.support.models import copy_of, nodes, parse
from tests.support.runtime import run

RELATIVE = Design(relative=True)
OPAQUE = Design(padding="select", causal="range", sliding=True)
DECODER = Design(causal="range", padding="where", cache=True, mask_length="sliced", group=2)
STANDARD = replace(DECODER, opset=23, standard="repeated")
PADDED = Design(23, standard="repeated", padding="select")
ORDERED = ["Add", "MultiHeadAttention"]
SLOTS = {"Attention": (3, 5), "MultiHeadAttention": (4, 5), "GroupQueryAttention": (11, 10)}


def optimize(program, design, **options):
    model = build("forms", design)
    return Judge(program, model, trials(model, design, options.get("assume", ""))).optimize(
        **options
    )


def fused_node(model):
    [node] = [node for node in nodes(model.graph) if node.op_type in SLOTS]
    return node


def attribute(node, name):
    return next((helper.get_attribute_value(a) for a in node.attribute if a.name == name), None)


def values_of(model, names, **sizes):
    """What the named values hold in a run."""
    probe = copy_of(model)
    del probe.graph.output[:]
    probe.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in names)
    return run(probe, make_feeds(model, [sizes]))[0]


def masks_of(model, **sizes):
    """The fused node's key mask and bias, or None."""
    node = fused_node(model)
    names = [(node.input[slot:] or [""])[0] for slot in SLOTS[node.op_type]]
    return [values_of(model, [name], **sizes)[0] if name else None for name in names]


@pytest.mark.parametrize(
    ("design", "runtime", "shape", "needed"),
    [
        (RELATIVE, "", (2, 4, 5, 5), "1.17"),
        (RELATIVE, "1.19", (2, 4, 5, 5), "1.17"),
        (RELATIVE, "1.20", (1, 4, 5, 5), "1.20"),
        (OPAQUE, "", (2, 4, 5, 5), "1.17"),
        (OPAQUE, "1.21", (2, 4, 5, 5), "1.17"),
        (OPAQUE, "1.21.1", (2, 1, 5, 5), "1.21.1"),
    ],
)
def test_a_bias_repeats_only_from_the_release_that_gets_it_right(
    program, design, runtime, shape, needed
):
    model = build("forms", design)
    for value in model.graph.input:
        value.type.tensor_type.shape.dim[0].dim_value = 2
        value.type.tensor_type.shape.dim[1].dim_value = 5
    judge = Judge(program, model, [Trial(feed) for feed in make_feeds(model)])
    result = judge.optimize(**({"runtime": runtime} if runtime else {}))
    assert masks_of(result.model)[1].shape == shape
    assert result.report["runtime"] == needed


@pytest.mark.parametrize(("runtime", "needed"), [("1.20.1", "1.20"), ("1.21", "1.21")])
def test_a_memory_gets_a_key_mask_from_the_release_that_reads_it_rightly(program, runtime, needed):
    model = build("forms", Design(cross=True, padding="add"))
    for value in model.graph.input:
        value.type.tensor_type.shape.dim[0].dim_value = 1
    for value in model.graph.input[1:]:
        value.type.tensor_type.shape.dim[1].dim_value = 5
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 2
    feeds = make_feeds(model, [{"mask": [[1, 0, 1, 1, 0]]}])
    result = Judge(program, model, [Trial(feed) for feed in feeds]).optimize(runtime=runtime)
    key_mask, _ = masks_of(result.model)
    assert (key_mask is not None) == (runtime == "1.21")
    assert result.report["runtime"] == needed


def test_a_promise_may_need_a_later_release_that_older_ones_refuse(program):
    result = optimize(program, DECODER, assume="right_padding,batch_1")
    node = fused_node(result.model)
    assert (node.op_type, attribute(node, "softcap")) == ("GroupQueryAttention", 0)
    assert result.report["runtime"] == "1.20"


def test_a_named_release_outweighs_a_promise(program):
    result = optimize(program, DECODER, assume="right_padding,batch_1", runtime="1.19")
    assert fused_node(result.model).op_type == "MultiHeadAttention"
    assert result.report["runtime"] == "1.17"


@pytest.mark.parametrize(("runtime", "is_fused_whole"), [("1.23", False), ("1.25", True)])
def test_grouped_float16_heads_stay_split_for_releases_that_merge_them_wrongly(
    program, runtime, is_fused_whole
):
    result = optimize(program, Design(23, half=True, group=2), target="onnx", runtime=runtime)
    assert (attribute(fused_node(result.model), "q_num_heads") == 4) == is_fused_whole
    assert result.report["runtime"] == runtime


@pytest.mark.parametrize(("runtime", "inputs"), [("1.23", 4), ("1.24", 6)])
def test_the_standard_operator_holds_the_cache_once_it_takes_an_empty_one(program, runtime, inputs):
    design = replace(DECODER, opset=23)
    result = optimize(program, design, target="onnx", runtime=runtime, assume="batch_1")
    assert len(fused_node(result.model).input) == inputs
    assert result.report["runtime"] == runtime


def test_an_opset_that_the_release_cannot_load_is_refused(program):
    refusal = program.refusal(build("forms", Design()), opset="23", runtime="1.22")
    assert "opset 23 loads from ONNX Runtime 1.23 on" in refusal


@pytest.mark.parametrize(
    ("body", "opset", "loader", "needed"),
    [
        ("y = LpNormalization(x)", "22", "1.21", "1.25"),
        (
            "s = Constant<value_float = 1.0>() q = QuantizeLinear(x, s) y = Cast<to = 1>(q)",
            "23",
            "1.23",
            "1.24",
        ),
    ],
)
def test_a_kernel_may_come_later_than_its_opset(program, body, opset, loader, needed):
    model = parse(
        f'<ir_version: 8, opset_import: ["" : 17]> g (float[2] x) => (float[2] y) {{ {body} }}'
    )
    assert program.optimize(model, opset=opset).report["runtime"] == needed
    refusal = program.refusal(model, opset=opset, runtime=loader)
    assert f"of opset {opset} loads from ONNX Runtime {needed} on" in refusal


def bare_block(opset, inputs, keys="k = Identity(key) v = Identity(value)", outputs=""):
    return parse(f"""<ir_version: 8, opset_import: ["" : {opset}]>
        g (float[B,2,S,8] q, float[B,1,1,T] mask, {inputs}) => (float[B,2,S,8] y {outputs}) {{
            {keys}
            t = Transpose<perm = [0, 1, 3, 2]>(k)
            s = MatMul(q, t)
            m = Add(s, mask)
            p = Softmax<axis = 3>(m)
            y = MatMul(p, v)
        }}""")


@pytest.mark.parametrize(("target", "opset"), [("cpu", 13), ("cpu", 17), ("onnx", 23)])
def test_no_keys_give_zeros_where_hidden_keys_give_nan(program, target, opset):
    model = bare_block(opset, "float[B,2,T,8] key, float[B,2,T,8] value")
    # The first run leaves NaN in the memory that the second gets.
    hidden, empty = make_feeds(model, [{"B": 2, "S": 3, "T": keys} for keys in (4, 0)])
    hidden["mask"][:] = -np.inf
    result = program.optimize(model, target=target)
    assert result.fused["attention"] == 1
    [[nans], [zeros]] = run(result.model, [hidden, empty])
    assert np.isnan(nans).all()
    assert zeros.shape == (2, 2, 3, 8)
    assert not zeros.any()


def test_scores_that_all_rows_share_are_made_once(program):
    model = bare_block(17, "float[1,2,T,8] key, float[1,2,T,8] value")
    assert program.optimize(model).fused["attention"] == 1
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
    assert "attention" not in program.optimize(model).fused


@pytest.mark.parametrize("opset", [13, 17])
def test_a_cache_is_copied_once(program, opset):
    model = bare_block(
        opset,
        "float[B,2,S,8] key, float[B,2,S,8] value, float[B,2,P,8] old_k, float[B,2,P,8] old_v",
        "k = Concat<axis = 2>(old_k, key) v = Concat<axis = 2>(old_v, value)",
        ", float[B,2,T,8] k, float[B,2,T,8] v",
    )
    sizes = [(2, 1, 50), (0, 1, 3), (0, 0, 0)]
    feeds = make_feeds(model, [{"B": b, "S": s, "P": p, "T": p + s} for b, s, p in sizes])
    trials = [Trial(feed, is_unusual=not feed["q"].size) for feed in feeds]
    result = Judge(program, model, trials).optimize()
    assert result.fused["attention"] == 1
    # A Reshape shares its input's memory, unless it makes an output of the model.
    copies = [n for n in result.model.graph.node if n.op_type != "Reshape" or n.output[0] in "kv"]
    probe = copy_of(result.model)
    del probe.graph.output[:]
    probe.graph.output.extend(helper.make_empty_tensor_value_info(n.output[0]) for n in copies)
    assert sum(each.size >= feeds[0]["old_k"].size for each in run(probe, feeds[:1])[0]) == 2


@pytest.mark.parametrize(
    "design", [RELATIVE, Design(value_size=5), Design(scale="none")], ids=["bias", "size", "scale"]
)
def test_weights_are_packed_only_where_later_tools_keep_the_node(program, design):
    assert fused_node(optimize(program, Design()).model).op_type == "Attention"
    assert fused_node(optimize(program, design).model).op_type == "MultiHeadAttention"


@pytest.mark.parametrize(
    ("design", "options", "fused"),
    [
        (Design(23, standard="repeated"), {}, ("com.microsoft", "Attention")),
        (PADDED, {}, None),
        (PADDED, {"runtime": "1.28"}, ("com.microsoft", "Attention")),
        (STANDARD, {}, ("", "Attention")),
        (STANDARD, {"assume": "right_padding,batch_1"}, ("com.microsoft", "GroupQueryAttention")),
        (replace(STANDARD, standard="grouped"), {}, None),
        (STANDARD, {"target": "onnx"}, None),
        (replace(STANDARD, opset=25), {}, ("com.microsoft", "MultiHeadAttention")),
    ],
    ids=[
        "packed",
        "padded",
        "padded_later",
        "repeated",
        "promised",
        "grouped",
        "onnx",
        "without_a_kernel",
    ],
)
def test_a_standard_attention_is_replaced_where_that_is_faster(program, design, options, fused):
    result = optimize(program, design, **options)
    node = fused_node(result.model)
    assert result.fused.get("attention", 0) == bool(fused)
    assert (node.domain, node.op_type) == (fused or ("", "Attention"))
    if fused and design.group > 1:
        assert (attribute(node, "kv_num_heads") or attribute(node, "num_heads")) == 2


@pytest.mark.parametrize("mask", ["bool", "float"])
def test_a_function_body_takes_a_short_mask_and_keys_of_one_row(program, mask):
    model = parse(f"""<ir_version: 10, opset_import: ["" : 25]>
        g (float[B,2,S,8] q, float[C,2,T,8] k, float[C,2,T,8] v, {mask}[S,M] m)
        => (float[B,2,S,8] y) {{ y = Attention(q, k, v, m) }}""")
    sizes = [(3, 5), (3, 1), (3, 2), (1, 5)]
    feeds = make_feeds(model, [{"B": 3, "C": c, "S": 4, "T": 5, "M": m} for c, m in sizes])
    result = Judge(program, model, [Trial(feed) for feed in feeds]).optimize()
    assert fused_node(result.model).op_type == "MultiHeadAttention"


@pytest.mark.parametrize(
    ("design", "inputs", "needed"),
    [(replace(DECODER, cap=0.5), 7, "1.20"), (replace(DECODER, sinks="last"), 12, "1.23")],
    ids=["cap", "sinks"],
)
def test_group_query_attention_takes_caps_and_sinks(program, design, inputs, needed):
    result = optimize(program, design, assume="right_padding,batch_1")
    node = fused_node(result.model)
    assert (node.op_type, len(node.input)) == ("GroupQueryAttention", inputs)
    assert result.report["runtime"] == needed


def test_a_cap_is_worth_padding_group_query_attention(program):
    result = optimize(program, Design(causal="trilu", cap=0.5), runtime="1.20")
    assert fused_node(result.model).op_type == "GroupQueryAttention"


def test_cuda_keeps_grouped_heads_out_of_the_queries(program):
    heads = [
        attribute(fused_node(optimize(program, DECODER, target=target).model), "num_heads")
        for target in ("cpu", "cuda")
    ]
    assert heads == [2, 4]


@pytest.mark.parametrize("fill", [LOWEST, -np.inf])
@pytest.mark.parametrize("padding", ["add", "where", "select"])
def test_cuda_gets_no_bias_that_its_kernels_overflow_on(program, padding, fill):
    result = optimize(program, replace(OPAQUE, padding=padding, fill=fill), target="cuda")
    _, bias = masks_of(result.model, B=1, S=3, mask=[[0, 1, 0]])
    assert np.float32(-1e30) <= bias.min() < -1e18


def test_cuda_gets_lengths_under_right_padding(program):
    result = optimize(program, Design(padding="add"), target="cuda", assume="right_padding")
    lengths, bias = masks_of(result.model, B=2, S=3, mask=[[1, 1, 0], [1, 0, 0]])
    assert (lengths.tolist(), bias) == ([2, 1], None)


@pytest.mark.parametrize("design", [RELATIVE, OPAQUE], ids=["table", "window"])
def test_rocm_gets_packed_attention_with_a_whole_bias(program, design):
    result = optimize(program, design, target="rocm", runtime="1.22")
    assert fused_node(result.model).op_type == "Attention"
    assert masks_of(result.model, B=2, S=3)[1].shape == (2, 4, 3, 3)


@pytest.mark.parametrize(
    "design", [Design(cross=True), Design(scale="none"), replace(DECODER, half=True)]
)
def test_rocm_declines_what_its_packed_attention_cannot_do(program, design):
    result = optimize(program, design, target="rocm", assume="right_padding,batch_1")
    assert operators(result.model)["Softmax"] == 1
    assert [d["code"] for d in result.report["declined"] if d["pass"] == "attention"] == ["target"]


def largest_value(model, feed):
    probe = copy_of(model)
    known = {value.name for value in model.graph.output}
    made = (name for node in model.graph.node for name in node.output if name not in known)
    probe.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in made if name)
    return max(array.size for array in run(probe, [feed])[0])


@pytest.mark.parametrize("target", ["cpu", "cuda", "onnx"])
@pytest.mark.parametrize("padding", ["", "add"])
@pytest.mark.parametrize("rows", [1, "B"])
def test_one_memory_is_not_copied_for_each_row(program, rows, padding, target):
    model = build("forms", Design(23, cross=True, padding=padding))
    if rows == 1:
        model.graph.input[1].type.tensor_type.shape.dim[0].dim_value = 1
    [feed] = make_feeds(model, [{"B": 9, "S": 1, "L": 40}])
    feed["memory"] = feed["memory"][:1]
    feed |= {"mask": np.ones((9, 40), np.int64)} if padding else {}
    result = Judge(program, model, [Trial(feed)]).optimize(target=target)
    assert result.fused["attention"] == 1
    assert largest_value(result.model, feed) <= largest_value(model, feed)


def converted_block(heads):
    """As a converter writes it: each axis has its own name, and each product has rank 3."""
    return parse(f"""<ir_version: 8, opset_import: ["" : 17]>
        g (float[A,{heads},S,8] q, float[B,{heads},T,8] memory, float[C,1,U,V] mask)
        => (float[?,?,?] y)
        <int64[1] heads = {{{heads}}}, int64[2] rest = {{-1, 8}}> {{
            q_rows = Shape<end = 1>(q)
            rows = Shape<end = 1>(memory)
            queries = Shape<start = 2, end = 3>(q)
            keys = Shape<start = 2, end = 3>(memory)
            q_blocks = Mul(q_rows, heads)
            blocks = Mul(rows, heads)
            q_dims = Concat<axis = 0>(q_blocks, rest)
            k_dims = Concat<axis = 0>(blocks, rest)
            flat_q = Reshape(q, q_dims)
            k = Reshape(memory, k_dims)
            t = Transpose<perm = [0, 2, 1]>(k)
            flat_s = MatMul(flat_q, t)
            most = Max(q_rows, rows)
            s_dims = Concat<axis = 0>(most, heads, queries, keys)
            s = Reshape(flat_s, s_dims)
            m = Add(s, mask)
            p = Softmax(m)
            p_rows = Shape<end = 1>(p)
            p_blocks = Mul(p_rows, heads)
            p_rest = Shape<start = 2>(p)
            p_dims = Concat<axis = 0>(p_blocks, p_rest)
            flat_p = Reshape(p, p_dims)
            v = Neg(k)
            y = MatMul(flat_p, v)
        }}""")


@pytest.mark.parametrize("heads", [1, 2])
def test_any_axis_of_a_converted_block_may_broadcast(program, heads):
    model = converted_block(heads)
    usual = {"A": 9, "B": 9, "C": 9, "S": 2, "U": 2, "T": 40, "V": 40}
    ones = ["", "C", "S", "U", "V", "CUV"] + (["A", "AB", "B"] if heads == 1 else [])
    feeds = make_feeds(model, [usual | dict.fromkeys(names, 1) for names in ones])
    result = Judge(program, model, [Trial(feed) for feed in feeds]).optimize()
    assert result.fused["attention"] == 1
    assert largest_value(result.model, feeds[-1]) <= largest_value(model, feeds[-1])


LAYER = """
    t{n} = Transpose<perm = [0, 2, 1]>(x{n})
    v{n} = Neg(x{n})
    s{n} = MatMul(x{n}, t{n})
    a{n} = Add(s{n}, table{n})
    m{n} = Add(a{n}, mask)
    p{n} = Softmax(m{n})
    x{next} = MatMul(p{n}, v{n})"""


@pytest.mark.parametrize("batch", ["B", 2])
def test_each_layers_bias_is_made_when_its_layer_runs(program, tmp_path, batch):
    model = parse(f"""<ir_version: 8, opset_import: ["" : 17]>
        g (float[{batch},2,4] x0, float[{batch},1,2] mask) => (float[{batch},2,4] x3)
        <float[2,2] table0 = {{0, 1, 2, 3}}, float[2,2] table1 = {{1, 0, 2, 3}},
         float[2,2] table2 = {{2, 1, 0, 3}}>
        {{ {"".join(LAYER.format(n=n, next=n + 1) for n in range(3))} }}""")
    feeds = make_feeds(model)
    result = Judge(program, model, [Trial(feed) for feed in feeds]).optimize()
    steps = [op for op in order_of_work(result.model, feeds[0], tmp_path) if op in ORDERED]
    assert steps == ORDERED * 3


def order_of_work(model, feed, folder):
    options = onnxruntime.SessionOptions()
    options.enable_profiling = True
    options.profile_file_prefix = str(folder / "profile")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    session.run(None, feed)
    events = json.loads(Path(session.end_profiling()).read_text())
    return [e["args"]["op_name"] for e in events if e["name"].endswith("_kernel_time")]
