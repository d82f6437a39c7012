"""Each of the runtime's operators, against its own kernel or the stand-in for a GPU's."""

import pytest

from tests.support.feeds import make_feeds
from tests.support.models import nodes, parse
from tests.support.promises import check_second_run_is_idle, check_valid
from tests.support.runtime import check_same_outputs

X = "T[B,S,8] x"
NORM = f"{X}, T[B,S,8] skip, T[8] g, T[8] b, T[8] c"
EMBED = "int32[B,S] i, int32[B,S] k, T[9,8] w, T[9,8] p, T[4,8] s, T[8] g, T[8] b"
PIXELS = "T[B,S,2,8] x, float[8] g, float[8] b"
PACKED = f"{X}, T[8,24] w, T[24] b"
HEADS = "T[B,S,8] q, T[B,L,8] k, T[B,L,12] v"
SELF = "T[B,S,8] q, T[B,S,8] k, T[B,S,8] v"
GROUPS = "T[B,S,64] q, T[B,S,32] k, T[B,S,32] v, int32[B] l, int32 t"
CACHES = "T[B,2,P,16] pk, T[B,2,P,16] pv"
TABLES = "T[12,8] cos, T[12,8] sin"
MHA = "MultiHeadAttention<num_heads = 2"
GQA = "GroupQueryAttention<num_heads = 4, kv_num_heads = 2"
GROUP = "<groups = 2, activation"
LOWEST = "mask_filter_value = -3.4028235e38"

PADDED = {"B": 4, "S": 3, "m": [[1, 1, 0], [0, 1, 1], [0, 0, 0], [1, 1, 1]]}
PROMPT = {"B": 2, "S": 3, "l": [2, 2], "t": 3}
STEPS = [
    PROMPT | {"P": 0},
    PROMPT | {"P": 5},
    {"B": 2, "S": 1, "P": 4, "l": [4, 2], "t": 5},
    {"B": 2, "S": 1, "P": 8, "l": [1, 5], "t": 6},
    {"B": 1, "S": 3, "P": 2, "l": [4], "t": 5},
]

# The inputs, the node, and what to feed if not any numbers. An output's name ends in its rank.
CASES = [
    (X, "y3 = Gelu(x)"),
    (f"{X}, T[8] b", "y3 = BiasGelu(x, b)"),
    (f"{X}, T[8] b", "y3 = FastGelu(x, b)"),
    (X, "y3 = FastGelu(x)"),
    (X, "y3 = QuickGelu(x)"),
    (X, "y3 = QuickGelu<alpha = 1.0>(x)"),
    ("T[B,S,2560] x, T[2560] b", "y3 = BiasSplitGelu(x, b)"),
    (f"{X}, T[8,4] w, T[4] b", "y3 = GemmFastGelu(x, w, b)"),
    ("T[B,8,S] a, T[4,8] b", "y3 = FusedMatMul<alpha = 0.5, transA = 1, transB = 1>(a, b)"),
    ("T[S,B,2,8] a, T[B,2,8,4] b", "y4 = FusedMatMul<transBatchA = 1>(a, b)"),
    ("T[B,S,8] a, T[4,B,8] b", "y3 = FusedMatMul<transBatchB = 1, transB = 1>(a, b)"),
    ("T[B,8] a, T[4,8] w, T[4] c", 'y2 = FusedGemm<activation = "Relu", transB = 1>(a, w, c)'),
    (
        "T[B,8] a, T[8,4] w",
        'y2 = FusedGemm<activation = "HardSigmoid", activation_alpha = 0.1, '
        "activation_beta = 0.3>(a, w)",
    ),
    (
        "T[B,2,S,4] x, T[3,2,3,3] w, T[3] b, T[B,3,S,4] z",
        'y4 = FusedConv<activation = "Clip", activation_params = [-1.0, 2.0], '
        "pads = [1, 1, 1, 1]>(x, w, b, z)",
    ),
    (
        "T[B,2,S,4] x, T[3,2,1,1] w",
        'y4 = FusedConv<activation = "LeakyRelu", activation_params = [0.3]>(x, w)',
    ),
    ("T[B,S,4,2] x, T[3,1,3,2] w, T[3] b", "y4 = NhwcConv<strides = [1, 2]>(x, w, b)"),
    (NORM, "y3, , , sum3 = SkipLayerNormalization(x, skip, g, b, c)"),
    (f"{X}, T[S,8] skip, T[8] g", "y3 = SkipLayerNormalization<epsilon = 0.1>(x, skip, g)"),
    (NORM, "y3, , , sum3 = SkipSimplifiedLayerNormalization(x, skip, g, c)"),
    (
        f"{EMBED}, int32[B,S] m",
        "y3, int1, sum3 = EmbedLayerNormalization(i, k, w, p, s, g, b, m)",
        PADDED,
    ),
    (EMBED, "y3, int1 = EmbedLayerNormalization(i, , w, p, s, g, b, , k)"),
    (PIXELS, f"y4 = GroupNorm{GROUP} = 1>(x, g, b)"),
    (
        f"{PIXELS}, T[B,8] skip, T[8] c",
        f"y4, sum4 = SkipGroupNorm{GROUP} = 0>(x, g, b, skip, c)",
    ),
    (f"T[B,2,S,16] x, int64[B,S] i, {TABLES}", "y4 = RotaryEmbedding(x, i, cos, sin)"),
    (f"T[B,S,32] x, int64[1] i, {TABLES}", "y3 = RotaryEmbedding<interleaved = 1>(x, i, cos, sin)"),
    (
        f"T[B,S,48] x, int64[B,S] i, {TABLES}",
        "y3 = RotaryEmbedding<num_heads = 2, rotary_embedding_dim = 16>(x, i, cos, sin)",
    ),
    (PACKED, "y3 = Attention<num_heads = 2, qkv_hidden_sizes = [6, 6, 12], scale = 0.1>(x, w, b)"),
    (f"{PACKED}, int32[B] m", "y3 = Attention<num_heads = 2>(x, w, b, m)"),
    (
        f"{PACKED}, int32[N] m",
        "y3 = Attention<num_heads = 2>(x, w, b, m)",
        {"B": 2, "S": 4, "m": [3, 4, 1, 2]},
        {"B": 2, "S": 4, "m": [3, 2]},
    ),
    (f"{PACKED}, int32[B,S] m", f"y3 = Attention<num_heads = 2, {LOWEST}>(x, w, b, m)", PADDED),
    (
        f"{PACKED}, T[2,B,2,P,4] past",
        "y3, now5 = Attention<num_heads = 2, unidirectional = 1>(x, w, b, , past)",
    ),
    (f"{HEADS}, T[28] b, T[B,2,S,L] a", f"y3 = {MHA}>(q, k, v, b, , a)"),
    ("T[B,S,8] q, T[B,2,L,4] k, T[B,2,L,4] v, T[24] b", f"y3 = {MHA}>(q, k, v, b)"),
    (
        f"{SELF}, int32[B,S,S] m",
        f"y3 = {MHA}>(q, k, v, , m)",
        {"B": 1, "S": 2, "m": [[[1, 0], [2, 1]]]},
    ),
    (f"{SELF}, int32[B,S] m", f"y3 = {MHA}, unidirectional = 1, {LOWEST}>(q, k, v, , m)", PADDED),
    (
        HEADS,
        f"y3 = {MHA}, unidirectional = 1>(q, k, v)",
        {"S": 3, "L": 5},
        {"S": 1, "L": 4},
        {"S": 3, "L": 3},
    ),
    (
        f"{SELF}, T[B,2,P,4] pk, T[B,2,P,4] pv",
        f"y3, k4, v4 = {MHA}, unidirectional = 1>(q, k, v, , , , pk, pv)",
    ),
    (GROUPS, f"y3, k4, v4 = {GQA}, softcap = 2.0>(q, k, v, , , l, t)", PROMPT),
    (f"{GROUPS}, {CACHES}", f"y3, k4, v4 = {GQA}>(q, k, v, pk, pv, l, t)", *STEPS),
    (
        f"T[B,S,128] q, int32[B] l, int32 t, {CACHES}, {TABLES}",
        f"y3, k4, v4 = {GQA}, do_rotary = 1, local_window_size = 2>(q, , , pk, pv, l, t, cos, sin)",
        *STEPS,
    ),
    (
        f"{GROUPS}, {CACHES}, T[B,1,S,A] a",
        f"y3, k4, v4 = {GQA}, softcap = 2.0>(q, k, v, pk, pv, l, t, , , , a)",
        *(step | {"A": step["t"]} for step in STEPS),
    ),
]


def model_of(inputs, node, opset, dtype):
    outputs, call = node.split(" = ", 1)
    names = [name for name in outputs.split(", ") if name]
    declared = ", ".join(
        f"{'int32' if name.startswith('int') else dtype}[{','.join('?' * int(name[-1]))}] {name}"
        for name in names
    )
    return parse(
        f'<ir_version: 10, opset_import: ["" : {opset}, "com.microsoft" : 1]> '
        f"g ({inputs.replace('T[', dtype + '[')}) => ({declared}) "
        f"{{ {outputs} = com.microsoft.{call} }}"
    )


def check_becomes_standard(program, model, given, **options):
    result = program.optimize(model, target="onnx", **options)
    assert result.fused["standard_ops"] == 1
    check_valid(result.model, "onnx")
    check_same_outputs(model, result.model, make_feeds(model, given))
    check_second_run_is_idle(program, result, {"target": "onnx"} | options)
    return {node.op_type for node in nodes(result.model.graph)}


@pytest.mark.parametrize("opset", [11, 23])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case[1])
def test_an_operator_becomes_standard_and_stays_equal(program, case, opset):
    inputs, node, *given = case
    left = check_becomes_standard(program, model_of(inputs, node, opset, "float"), given)
    # No pass writes a standard group norm, and soft caps are the attention pass's to test.
    if opset == 23 and "GroupNorm" not in node and "softcap" not in node:
        assert left.isdisjoint({"Erf", "Softmax", "Sqrt"})


@pytest.mark.parametrize("kind", ["FastGelu", "SkipLayer", "SkipGroup", "Rotary", "GroupQuery"])
def test_float16_stays_equal(program, kind):
    inputs, node, *given = next(case for case in CASES if f"= {kind}" in case[1])
    check_becomes_standard(program, model_of(inputs, node, 13, "float16"), given)


@pytest.mark.parametrize("node", ["LayerNormalization", "SimplifiedLayerNormalization"])
def test_norms_in_the_default_domain_become_standard(program, node):
    model = parse(
        '<ir_version: 8, opset_import: ["" : 14]> g (float[B,2,4] x, float[2,4] w) => '
        f"(float[B,2,4] y) {{ y = {node}<axis = 1, epsilon = 0.1>(x, w) }}"
    )
    assert node not in check_becomes_standard(program, model, [])


def test_a_float16_norm_does_not_square_in_float16(program):
    node = "y2 = SkipSimplifiedLayerNormalization(x, x, g)"
    large = {"x": [[900, -700, 300, 1000]]}
    check_becomes_standard(program, model_of("T[1,4] x, T[4] g", node, 13, "float16"), [large])


def test_a_mask_that_turns_out_to_have_one_column_is_ignored(program):
    node = f"y3 = Attention<num_heads = 2, {LOWEST}>(x, w, b, m)"
    model = model_of(f"{PACKED}, int32[B,L] m", node, 17, "float")
    check_becomes_standard(program, model, [{"B": 2, "S": 3, "m": [[0], [1]]}, PADDED])


def test_bias_add_is_the_sum_of_three(program):
    """Only CUDA has a kernel."""
    inputs = "T[B,S,8] x, T[8] b, T[B,S,8] skip"
    model = model_of(inputs, "y3 = BiasAdd(x, b, skip)", 13, "float")
    result = program.optimize(model, target="onnx").model
    model.graph.node[0].op_type, model.graph.node[0].domain = "Sum", ""
    check_same_outputs(model, result, make_feeds(model))


def test_shapes_follow_through_a_long_chain(program):
    """Each product needs the rank of the one before, which the runtime's operator hides."""
    body = "\n".join(
        f"p{i} = com.microsoft.FusedMatMul<transA = 1>(x{i}, w)\nx{i + 1} = Tanh(p{i})"
        for i in range(100)
    )
    model = parse(
        '<ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]> '
        f"g (float[B,4,4] x0, float[4,4] w) => (float[B,4,4] x100) {{ {body} }}"
    )
    assert program.optimize(model, target="onnx").fused["standard_ops"] == 100
