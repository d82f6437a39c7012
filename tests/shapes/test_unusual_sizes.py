"""Dims of one name may differ and any dim may be 0, so neither may be folded away."""

import numpy as np
import pytest

from tests.support.models import parse
from tests.support.runtime import open_session

CONSTANTS = """<int64 zero = {0}, int64 one = {1}, int64[1] first = {0}, int64[1] second = {1},
    int64[1] far = {9223372036854775807}, float[2] pair = {10, 20}>"""
COUNT = "s = Shape(x) n = Gather(s, zero)"
NONE = {"x": np.ones((0, 2))}

# Inputs, nodes, a feed and its result.
CASES = {
    "a mean of nothing": (
        "float[N,2] x",
        f"""{COUNT} m = Max(n, one) f = Cast<to = 1>(m)
        t = ReduceSum(x, first) y = Div(t, f)""",
        NONE,
        [[0, 0]],
    ),
    "at most one": ("float[N,2] x", f"{COUNT} m = Min(n, one) y = Cast<to = 1>(m)", NONE, 0),
    "any at all": ("float[N,2] x", f"{COUNT} b = Cast<to = 9>(n) y = Cast<to = 1>(b)", NONE, 0),
    "a branch for nothing": (
        "float[N,2] x",
        f"""{COUNT} c = Equal(n, zero) y = If<
        then_branch = a () => (float[1,2] t) {{ t = ReduceSum(x, first) }},
        else_branch = b () => (float[1,2] e) {{ e = ReduceMean<axes = [0]>(x) }}>(c)""",
        NONE,
        [[0, 0]],
    ),
    "the last none, which is all": (
        "float[N,2] x, float[M] z",
        """s = Shape<end = 1>(x) from = Neg(s) t = Slice(z, from, far)
        u = Shape(t) y = Cast<to = 1>(u)""",
        NONE | {"z": np.ones(3)},
        [3],
    ),
    "height and width": (
        "float[size,size] x",
        """s = Shape(x) h = Gather(s, first) w = Gather(s, second) to = Concat<axis = 0>(w, h)
        y = Reshape(x, to)""",
        {"x": [[1, 2, 3], [4, 5, 6]]},
        [[1, 2], [3, 4], [5, 6]],
    ),
    "two lengths": (
        "float[S] x, float[S] z",
        "a = Shape(x) b = Shape(z) d = Sub(a, b) y = Cast<to = 1>(d)",
        {"x": np.ones(5), "z": np.ones(2)},
        [3],
    ),
    "two flattened maps": (
        "float[B,H,W] x, float[B,H,W] z",
        """rows = Shape<end = 1>(x) open = Neg(second) to = Concat<axis = 0>(rows, open)
        a = Reshape(x, to) b = Reshape(z, to) s = Shape(a) y = Expand(b, s)""",
        {"x": np.ones((1, 2, 2)), "z": [[[7]]]},
        [[7, 7, 7, 7]],
    ),
    "two joined lengths": (
        "float[P] x, float[P] z, float[S] new",
        "a = Concat<axis = 0>(x, new) b = Concat<axis = 0>(z, new) s = Shape(b) y = Expand(a, s)",
        {"x": [], "z": [1, 2], "new": [7]},
        [7, 7, 7],
    ),
    "an empty part before other rows": (
        "float[B,M] x, float[B,S] z",
        """a = Neg(x) b = Neg(z) c = Concat<axis = 1>(a, b) rows = Shape<end = 1>(b)
        t = ReduceSum<keepdims = 0>(c) y = Expand(t, rows)""",
        {"x": np.ones((1, 0)), "z": np.ones((3, 2))},
        [-6, -6, -6],
    ),
    "an empty part after other rows": (
        "float[B,S] x, float[B,M] z",
        "c = Concat<axis = 1>(x, z) rows = Shape<end = 1>(c) y = Cast<to = 1>(rows)",
        {"x": np.ones((3, 2)), "z": np.ones((1, 0))},
        [3],
    ),
    "no rows of another width": (
        "float[N,D] x, float[C] z",
        """rows = Shape<end = 1>(x) width = Shape(z) to = Concat<axis = 0>(rows, width)
        r = Reshape<allowzero = 1>(x, to) t = ReduceSum<keepdims = 0>(r, first) y = Add(t, z)""",
        {"x": np.ones((0, 0)), "z": [1, 2]},
        [1, 2],
    ),
    "a -1 that moves elements between rows": (
        "float[B,2] x, float[B] z",
        """rows = Shape(z) open = Neg(second) to = Concat<axis = 0>(rows, open) r = Reshape(x, to)
        y = Add(r, pair)""",
        {"x": [[1, 2]], "z": [0, 0]},
        [[11, 21], [12, 22]],
    ),
    "batches that only an empty Reshape compares": (
        "float[B,S] x, float[B,S] z",
        """t = Add(x, z) s = Shape(x) r = Reshape<allowzero = 1>(t, s)
        n = ReduceSum<keepdims = 0>(r) rows = Shape<end = 1>(t) y = Expand(n, rows)""",
        {"x": np.ones((1, 0)), "z": np.ones((3, 0))},
        [0, 0, 0],
    ),
    "two caches, one of them empty": (
        "float[P,1] x, float[P,1] z, float[S,1] new, float[1,S] q",
        """a = Concat<axis = 0>(x, new) b = Concat<axis = 0>(z, new) c = MatMul(a, q)
        d = MatMul(b, q) t = Add(c, d) s = Shape(t) e = Expand(c, s)
        n = ReduceSum<keepdims = 0>(t) y = Mul(e, n)""",
        {"x": np.ones((0, 1)), "z": [[1]], "new": [[2]], "q": [[1]]},
        [[14], [14]],
    ),
    "a cache without new tokens": (
        "float[B,P,1] x, float[B,S,1] new, float[B,1,1] q",
        """a = Concat<axis = 1>(x, new) t = MatMul(a, q) n = ReduceSum<keepdims = 0>(t)
        rows = Shape<end = 1>(a) others = Shape<end = 1>(new) more = Sub(rows, others)
        f = Cast<to = 1>(more) y = Add(n, f)""",
        {"x": np.ones((2, 1, 1)), "new": np.ones((1, 0, 1)), "q": [[[1]]]},
        [3],
    ),
    "a computed size of 0, which copies": (
        "float[B] x, float[C,T] z",
        """rows = Shape(x) open = Neg(second) to = Concat<axis = 0>(rows, open) r = Reshape(z, to)
        s = Shape<end = 1>(r) n = ReduceSum<keepdims = 0>(r) y = Expand(n, s)""",
        {"x": [], "z": [[7], [1]]},
        [8, 8],
    ),
    "one row against two": (
        "float[B,2] x, float[B,2] z",
        "t = Add(x, z) s = Shape(t) y = Expand(z, s)",
        {"x": np.ones((2, 2)), "z": [[1, 2]]},
        [[1, 2], [1, 2]],
    ),
}


@pytest.mark.parametrize("rewrites", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_the_result_keeps_the_value(program, name, rewrites):
    inputs, body, feed, wanted = CASES[name]
    dims = ",".join("?" * np.ndim(wanted))
    model = parse(f"""<ir_version: 8, opset_import: ["" : 17]>
        g ({inputs}) => (float{f"[{dims}]" if dims else ""} y) {CONSTANTS}
        {{ dead = Neg(x) {body} }}""")
    result = program.optimize(model)
    assert result.fused
    arrays = {key: np.array(value, np.float32) for key, value in feed.items()}
    [found] = open_session(result.model, rewrites).run(None, arrays)
    assert found.tolist() == wanted
