"""The com.microsoft operators that the CPU runs, and standard attention."""

import re

import pytest

from tests.shapes.cases import check_known, model_of
from tests.support.program import ROOT

NO_CPU_KERNEL = {
    "BiasSplitGelu",
    "GemmFastGelu",
    "GroupNorm",
    "NhwcConv",
    "QOrderedAttention",
    "QOrderedGelu",
    "QOrderedLayerNormalization",
    "QOrderedMatMul",
    "SkipGroupNorm",
}
X = "float[B, S, 8] x"
QKV = "float[B, S, 8] q, float[B, T, 8] k, float[B, T, 12] v"
PAST = "float[B, 2, past, 4] pk, float[B, 2, past, 6] pv"
TABLES = "int32[B, S] ids, float[9, 8] words, float[9, 8] places, float[8] g"
SCALE = "s = Constant<value = float {0.5}>() z = Constant<value = uint8 {1}>()"
# GroupQueryAttention is told its lengths: two new tokens after three.
LENGTHS = "last = Constant<value = int32[1] {4}>() total = Constant<value = int32 {5}>()"
CACHE = "float[1, 1, 3, 8] pk, float[1, 1, 3, 8] pv"
GROUPED = "ms.GroupQueryAttention<num_heads = 2, kv_num_heads = 1>"

CASES = [
    (f"{X}, float[8] b",
     "a = ms.Gelu(x) c = ms.BiasGelu(a, b) d = ms.FastGelu(c, b) y = ms.QuickGelu(d)"),
    (X, f"{SCALE} a = ms.QuantizeLinear(x, s, z) y = ms.DequantizeLinear(a, s, z)"),
    (f"{X}, uint8[8, 3] w", f"{SCALE} y = ms.DynamicQuantizeMatMul(x, w, s, z)"),
    ("uint8[B, S, 8] x, uint8[8, 3] w", f"{SCALE} y = ms.MatMulIntegerToFloat(x, w, s, s)"),
    ("float[B, S, 16] x, uint8[3, 1, 8] w, float[3] s",
     "y = ms.MatMulNBits<K = 16, N = 3, bits = 4, block_size = 16>(x, w, s)"),
    (f"{X}, float[1, S, 8] skip, float[8] g",
     "y, , , sum = ms.SkipLayerNormalization(x, skip, g, g, g)"),
    (f"{X}, float[S, 8] skip, float[8] g",
     "y, , , sum = ms.SkipSimplifiedLayerNormalization(x, skip, g)"),
    (TABLES, "y, mask, sum = ms.EmbedLayerNormalization(ids, , words, places, , g, g)"),
    (TABLES, "y, mask = ms.EmbedLayerNormalization(ids, , words, places, , g, g, ids)"),
    (f"{X}, int64[B, S] at, float[9, 2] c", "y = ms.RotaryEmbedding(x, at, c, c)"),
    (f"{X}, float[8, 12] w, float[12] b", "y = ms.Attention<num_heads = 2>(x, w, b)"),
    (f"{X}, float[8, 14] w, float[14] b",
     "y = ms.Attention<num_heads = 2, qkv_hidden_sizes = [4, 4, 6]>(x, w, b)"),
    (f"{X}, float[8, 12] w, float[12] b, float[2, B, 2, past, 2] p",
     "y, present = ms.Attention<num_heads = 2>(x, w, b, , p)"),
    (QKV, "y, nk, nv = ms.MultiHeadAttention<num_heads = 2>(q, k, v)"),
    (f"{QKV}, {PAST}", "y, nk, nv = ms.MultiHeadAttention<num_heads = 2>(q, k, k, , , , pk, pk)"),
    ("float[B, S, 8] q, float[B, 2, T, 4] k, float[B, 2, T, 4] v",
     "y = ms.MultiHeadAttention<num_heads = 2>(q, k, v)"),
    (f"float[1, S, 16] q, float[1, S, 8] k, float[1, S, 8] v, {CACHE}",
     f"{LENGTHS} y, open_k, open_v = {GROUPED}(q, k, v, pk, pv, last, total)"),
    (f"float[1, S, 32] q, {CACHE}",
     f"{LENGTHS} y, open_k, open_v = {GROUPED}(q, , , pk, pv, last, total)"),
    (f"{QKV}, {PAST}",
     "y, nk, nv = Attention<q_num_heads = 2, kv_num_heads = 2>(q, k, v, , pk, pv)"),
    ("float[B, 4, S, 4] q, float[B, 2, T, 4] k, float[B, 2, T, 6] v", "y = Attention(q, k, v)"),
    ("float[B, S, 8] q, float[B, T, 4] k, float[B, T, 6] v",
     'y, "", "", scores = Attention<q_num_heads = 2, kv_num_heads = 1>(q, k, v)'),
]  # fmt: skip


@pytest.mark.parametrize(("inputs", "body"), CASES, ids=range(len(CASES)))
def test_claims_hold(tmp_path, inputs, body):
    given = [{"S": 2}] if GROUPED in body else []
    check_known(model_of(inputs, body.replace("ms.", "com.microsoft."), 23), tmp_path, given)


def test_every_operator_has_a_case():
    known = re.findall(r"OP\(MS_\w+, (\w+),", (ROOT / "optimizer/ops/table.h").read_text())
    tested = re.findall(r"ms\.(\w+)", " ".join(body for _, body in CASES))
    assert set(known) - set(tested) == NO_CPU_KERNEL
