"""Slices, reshapes and size arithmetic, at the sizes where they clamp or come out empty."""

from itertools import product

import pytest

from tests.shapes.cases import check, check_known, ints, model_of

LARGEST = 2**63 - 1
INDICES = (-LARGEST, -3, -1, 0, 1, 3, LARGEST)


@pytest.mark.parametrize("length", ["S", "past"])
@pytest.mark.parametrize("step", [1, 2, -1, -2])
def test_slices(tmp_path, length, step):
    """Each is also broadcast against the whole, which fails at some sizes."""
    for start, end in product(INDICES, INDICES):
        body = ints("start", start) + ints("end", end) + ints("axis", 0) + ints("step", step)
        body += "cut = Slice(x, start, end, axis, step) twice = Concat<axis = 0>(x, x)"
        verify = check_known if step > 0 else check
        verify(model_of(f"float[{length}] x", body), tmp_path)
        if step == 1 and start >= 0 and end > start + 1:
            check_known(model_of(f"float[{length}] x", body + " y = Add(cut, x)"), tmp_path)


@pytest.mark.parametrize("allowzero", [0, 1])
@pytest.mark.parametrize(
    "target",
    ["copy, copy, rest", "b, p, rest", "rest, p, four", "p, b, rest", "b, rest", "p, rest", "rest"],
)
def test_reshapes_of_an_empty_cache(tmp_path, target, allowzero):
    body = f"""{ints("copy", 0)} {ints("rest", -1)} {ints("four", 4)}
        longer = Concat<axis = 1>(x, x)
        b = Shape<end = 1>(x)
        p = Shape<start = 1, end = 2>(x)
        target = Concat<axis = 0>({target})
        y = Reshape<allowzero = {allowzero}>(x, target)"""
    check(model_of("float[B, past, 4] x", body), tmp_path)


@pytest.mark.parametrize(
    "op", ["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "Equal", "Less", "GreaterOrEqual"]
)
def test_arithmetic_on_sizes(tmp_path, op):
    body = f"""{ints("three", 3)} {ints("axis", 1)}
        s = Shape(x)
        t = Shape(z)
        low = Sub(s, three)
        down = Neg(s)
        size = Abs(low)
        a = Concat<axis = 0>(s, t, low, down, size, three)
        column = Unsqueeze(a, axis)
        b = Concat<axis = 0>(s, t, down, three)
        y = {op}(column, b)
        narrow = Cast<to = 6>(y)
        truth = Cast<to = 9>(y)"""
    check_known(model_of("float[S] x, float[T] z", body), tmp_path)


@pytest.mark.parametrize(
    "body",
    [
        "c = Concat<axis = 1>(cache, x) k = Transpose<perm = [0, 2, 1]>(c)"
        " s = MatMul(x, k) y = Softmax(s)",
        "a = Transpose<perm = [1, 0, 2]>(cache) b = Transpose<perm = [1, 0, 2]>(x)"
        " c = Concat<axis = 0>(a, b) k = Transpose<perm = [1, 2, 0]>(c)"
        " s = MatMul(x, k) y = Softmax(s)",
        # Outside attention either part may be the empty one, whose batch does not count.
        "a = Neg(cache) open = Concat<axis = 1>(a, x) y = ReduceSum(open)",
        "k = Transpose<perm = [0, 2, 1]>(cache) y = MatMul(x, k)",
    ],
)
def test_a_cache_may_be_empty(tmp_path, body):
    check_known(model_of("float[B, past, 4] cache, float[B, S, 4] x", body), tmp_path)


def test_a_window_of_a_table_has_the_length_asked_for(tmp_path):
    """GPT-2's causal mask: the columns show that the rows were not clamped either."""
    body = f"""{ints("zero", 0)} {ints("axes", 0, 1)}
        keys = Concat<axis = 0>(cache, x)
        scores = Einsum<equation = "i,j->ij">(x, keys)
        seen = Shape(cache)
        total = Shape(keys)
        starts = Concat<axis = 0>(seen, zero)
        ends = Concat<axis = 0>(total, total)
        mask = Slice(table, starts, ends, axes)
        y = Add(mask, scores)"""
    claims = check(model_of("float[past] cache, float[S] x, float[6, 6] table", body), tmp_path)
    assert claims.values["y"].dims == claims.values["scores"].dims


@pytest.mark.parametrize(("split", "keepdims"), [("", 0), ("", 1), ("two", 1), ("one", 0)])
def test_a_part_of_a_sequence(tmp_path, split, keepdims):
    body = f"""two = Constant<value_int = 2>() one = Constant<value_int = 1>()
        open = SplitToSequence<keepdims = {keepdims}>(x{split and ", " + split})
        y = SequenceAt(open, one)"""
    verify = check if split and not keepdims else check_known
    verify(model_of("float[S, 3] x", body), tmp_path)


@pytest.mark.parametrize(
    ("opset", "body"),
    [
        (7, "y = Slice<starts = [1], ends = [-1], axes = [1]>(x)"),
        (7, "y = Upsample<scales = [1.0, 1.0, 2.0, 3.0]>(x)"),
        (7, "y = Pad<pads = [0, 1, 0, 2, 0, 1, 3, 0]>(x)"),
        (7, "y, i = TopK<k = 2, axis = 1>(x)"),
        (7, "a, b = Split<axis = 2, split = [1, 3]>(x)"),
        (7, "a, b = Split<axis = 1>(x)"),
        (7, "a = Unsqueeze<axes = [0, 5]>(x) y = Squeeze<axes = [0, 1]>(a)"),
        (7, "a = ReduceSum<axes = [1], keepdims = 0>(x) y = Flatten<axis = 2>(a)"),
        (9, "s = Constant<value = float[4] {1, 1, 2, 2}>() y = Upsample(x, s)"),
        (10, "s = Constant<value = float[4] {1, 1, 0.5, 2}>() y = Resize(x, s)"),
        (11, "s = Constant<value = float[4] {1, 0.25, 3, 1}>() r = Constant<value = float[0] {}>()"
             " y = Resize(x, r, s)"),
        (12, "a = Softmax<axis = 1>(x) y = ArgMax<axis = -1, keepdims = 0>(a)"),
        (13, ints("p", 0, -1, 0, 0, 0, -1, 0, 1) + "y = Pad(x, p)"),
        (18, "a, b, c = Split<axis = 1, num_outputs = 3>(x)"),
    ],
)  # fmt: skip
def test_each_opset_has_its_spelling(tmp_path, opset, body):
    check_known(model_of("float[B, S, 4, 6] x", body, opset), tmp_path)
