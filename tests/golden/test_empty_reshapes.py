"""A Reshape that a pass writes takes the empty tensors that the original took."""

import pytest

from tests.support.feeds import make_feeds
from tests.support.models import parse
from tests.support.promises import optimize_checked

ROTATION = """g (float[B,S,4] x, float[B,S,2] cos, float[B,S,2] sin) => (float[B,S,4] y) {
    a, b = Split<axis = -1>(x)
    ac = Mul(a, cos) bs = Mul(b, sin) low = Sub(ac, bs)
    bc = Mul(b, cos) as = Mul(a, sin) high = Add(bc, as)
    y = Concat<axis = -1>(low, high) }"""
ATTENTION = """g (float[B,2,S,4] q, float[B,2,L,4] k, float[B,2,L,4] v, float[B,1,1,L] bias)
    => (float[B,2,S,4] y) {
    t = Transpose<perm = [0, 1, 3, 2]>(k)
    s = MatMul(q, t)
    m = Add(s, bias)
    p = Softmax<axis = 3>(m)
    y = MatMul(p, v) }"""
# The runtime's rewrites would put -1 for the batch of the past, beside its length of 0.
CACHED = """g (float[B,S,8] x, float[B,2,P,4] past, float[B,1,1,T] bias)
    => (float[B,S,8] y, float[B,2,T,4] k, float[B,2,T,4] v)
    <int64[4] split = {0, 0, 2, 4}, int64[3] merged = {0, 0, -1}> {
    r = Reshape(x, split)
    q = Transpose<perm = [0, 2, 1, 3]>(r)
    n = Neg(q)
    k = Concat<axis = 2>(past, q)
    v = Concat<axis = 2>(past, n)
    t = Transpose<perm = [0, 1, 3, 2]>(k)
    s = MatMul(q, t)
    m = Add(s, bias)
    p = Softmax<axis = 3>(m)
    a = MatMul(p, v)
    b = Transpose<perm = [0, 2, 1, 3]>(a)
    y = Reshape(b, merged) }"""


@pytest.mark.parametrize("opset", [13, 14], ids=["without allowzero", "with allowzero"])
@pytest.mark.parametrize(
    ("text", "sizes", "fusion"),
    [
        (ROTATION, [{}, {"B": 0}, {"S": 0}], "rotary_embedding"),
        (ATTENTION, [{}, {"B": 0}, {"S": 0}], "attention"),
        (CACHED, [{"S": 3, "P": 2, "T": 5}, {"S": 3, "P": 0, "T": 3}], "attention"),
    ],
    ids=["rotation", "attention", "cached"],
)
def test_a_fused_model_takes_an_empty_dim(program, text, sizes, fusion, opset):
    model = parse(f'<ir_version: 8, opset_import: ["" : {opset}]> {text}')
    feeds = make_feeds(model, sizes)
    assert optimize_checked(program, model, feeds).fused[fusion] == 1
