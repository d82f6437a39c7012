"""The worker's answers are those that plain numpy gives."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.samples.asking import (
    CHANNELS,
    CLIP,
    MOMENTS,
    RANGE,
    in_sets,
    last_answer,
    model_of,
    request_for,
    statistics,
)

PLAIN = "g (float[N,C] x) => (float[N,C] y) { p = Identity(x) y = Relu(x) }"


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def units(rows):
    rows = rows[rows.any(axis=1)].astype(np.float64)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def check_channels(answer, rows):
    expected = [rows.min(0, initial=0), rows.max(0, initial=0), (units(rows) ** 2).mean(0)]
    assert_allclose(answer, np.concatenate(expected), rtol=1e-5)


def check_moments(answer, rows):
    moments = units(rows).T @ units(rows) / len(units(rows))
    energies = moments.diagonal()
    energies = energies + (energies > 0) * 4 * np.median(energies[energies > 0]) / len(units(rows))
    np.fill_diagonal(moments, 1.1 * np.where(energies > 0, energies, energies.mean()))
    factor = answer.reshape(moments.shape).astype(np.float64)
    assert_array_equal(factor, np.triu(factor))
    assert (factor.diagonal() > 0).all()
    assert_allclose(factor @ moments @ factor.T, np.eye(len(moments)), atol=2e-3)


@pytest.mark.parametrize(("tokens", "channels"), [(200, 7), (1, 5), (3, 401), (300, 250)])
def test_channels_and_moments(gather, tokens, channels):
    """With dead channels, a huge one, a token of zeros, and fewer tokens than channels."""
    scales = 10 ** normal(channels)
    scales[:3] = 0, 1e3, 0
    feeds = [{"x": (normal(tokens, channels, seed=seed) + 2) * scales} for seed in range(3)]
    feeds[1]["x"][0] = 0
    probes = [(CHANNELS, "p", channels), (MOMENTS, "p", channels)]
    found = gather(model_of(PLAIN), probes, in_sets(feeds))
    rows = np.concatenate([feed["x"] for feed in feeds])
    check_channels(found[0], rows)
    check_moments(found[1], rows)


@pytest.mark.parametrize("opset", [8, 17, 21])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([2, 3], [0, 3]),
        ([np.nan, -5, np.nan, 1, *[np.nan] * 40], [-5, 1]),
        ([-np.inf, 7], [-np.inf, 7]),
        ([np.nan], [0, 0]),
        ([], None),
    ],
)
def test_range(gather, opset, values, expected):
    [found] = gather(model_of(PLAIN, opset), [(RANGE, "p", 0)], {"x": np.float32([values])})
    assert (None if found is None else found.tolist()) == expected


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_only_a_range_survives_what_is_not_finite(gather, bad):
    feeds = [{"x": np.float32([[1, 2]])}, {"x": np.float32([[bad, 3]])}, {"x": normal(4, 2) / 9}]
    probes = [(RANGE, "p", 0), (CLIP, "p", 0), (CHANNELS, "p", 2), (MOMENTS, "p", 2)]
    found = gather(model_of(PLAIN), probes, in_sets(feeds))
    assert found[0][1] == np.fmax(bad, 3)
    assert found[1:] == [None] * 3


def test_values_whose_squares_overflow(gather):
    x = normal(9, 4) * np.float32(1e30)
    check_channels(*gather(model_of(PLAIN), [(CHANNELS, "p", 4)], {"x": x}), x)


def loss(x, low, high):
    step = (high - low) / 255
    zero = np.round(-low / step)
    return np.mean(((np.clip(np.round(x / step) + zero, 0, 255) - zero) * step - x) ** 2)


@pytest.mark.parametrize("kind", ["tails", "rectified", "uniform"])
def test_clip_loses_as_little_as_a_search_finds(gather, kind):
    random = np.random.default_rng(0)
    x = random.uniform(-1, 3, 400_000) if kind == "uniform" else random.laplace(size=400_000)
    x = np.float32(np.maximum(x, 0) if kind == "rectified" else x)
    [found] = gather(model_of(PLAIN), [(CLIP, "p", 0)], {"x": x.reshape(4, -1)})
    shares = np.linspace(0.6, 1, 6)
    best = min(loss(x, x.min() * low, x.max() * high) for low in shares for high in shares)
    assert x.min() <= found[0] <= 0 < found[1] <= x.max()
    assert loss(x, *found) <= 1.03 * best
    assert kind != "tails" or best < 0.95 * loss(x, x.min(), x.max())


MASKED = """g (float[B,T,4] x, int64[B,M] mask, float[B,P,4] past) => (float[B,M,4] y, bool[B,M] z)
    <int64[2] flat = {-1, 4}, int64[1] line = {-1}, float[4] zeros = {0, 0, 0, 0}> {
    y = Concat<axis = 1>(past, x)
    z = Cast<to = 9>(mask)
    batch_first = Identity(x)
    length_first = Transpose<perm = [1, 0, 2]>(x)
    flat_batch = Reshape(x, flat)
    turned = Reshape(length_first, flat)
    flat_length = Add(zeros, turned)
    halved = Cast<to = 10>(x)
    with_cache = Identity(y)
    all = Reshape(y, flat)
    kept = Reshape(z, line)
    packed = Compress<axis = 0>(all, kept)
}"""


def padded_feed(batch, length, past):
    mask = np.ones((batch, past + length), np.int64)
    mask[1, -2:] = mask[2, : past + 1] = 0
    values = np.float32(np.float16(normal(*mask.shape, 4)))
    values[mask == 0] = 1000
    return {"x": values[:, past:], "mask": mask, "past": values[:, :past]}, values


@pytest.mark.parametrize("past", [0, 2])
def test_padding_is_left_out(gather, past):
    feed, values = padded_feed(3, 5, past)
    new = ["batch_first", "length_first", "flat_batch", "flat_length", "halved"]
    probes = [(CHANNELS, name, 4) for name in [*new, "with_cache", "packed"]]
    probes += [(MOMENTS, "flat_length", 4), (CLIP, "batch_first", 0), (RANGE, "batch_first", 0)]
    *channels, moments, clip, extremes = gather(model_of(MASKED), probes, feed)
    real = feed["x"][feed["mask"][:, past:] == 1]
    for index, found in enumerate(channels):
        check_channels(found, real if index < len(new) else values[feed["mask"] == 1])
    check_moments(moments, real)
    assert (clip[1] <= real.max(), extremes[1]) == (True, 1000)


def test_no_padding_gets_in_where_batch_and_length_are_equal(gather):
    names = ["batch_first", "length_first", "flat_batch", "flat_length"]
    found = gather(model_of(MASKED), [(CLIP, name, 0) for name in names], padded_feed(5, 5, 0)[0])
    assert all(0 < each[1] < 10 for each in found)


BRANCHED = """g (float[N,4] x, bool a, bool b) => (float[N,4] y) <int64 trips = {2}> {
    y = If(a) <then_branch = t () => (float[N,4] r) {
        r = If(b) <then_branch = tt () => (float[N,4] s) { s = Neg(x) deep = Identity(s) },
                   else_branch = te () => (float[N,4] u) { u = Abs(x) never = Identity(u) }>
    }, else_branch = e () => (float[N,4] v) {
        other = Identity(x)
        v = Loop(trips, "", x) <body = l (int64 i, bool go, float[N,4] w) => (bool on, float[N,4] z)
            { on = Identity(go) z = Add(w, other) looped = Identity(z) }>
    }>
    after = Identity(y)
}"""


def test_branches_are_reached_and_loops_are_not(gather):
    first, second = normal(3, 4), normal(5, 4, seed=1)
    feeds = [{"x": first, "a": True, "b": True}, {"x": second, "a": False, "b": True}]
    model = model_of(BRANCHED)
    probes = [(CHANNELS, "deep other never", 4), (CHANNELS, "after", 4)]
    probes += [(kind, name, 4 * (kind > 1)) for name in ("never", "looped") for kind in range(4)]
    both, after, *unseen = gather(model, probes, in_sets(feeds))
    check_channels(both, np.concatenate([-first, second]))
    check_channels(after, np.concatenate([-first, 3 * second]))
    assert unseen == [None] * 8

    probes = [(RANGE, name, 0) for name in ("deep", "never")]
    deep, never = gather(model, probes, in_sets(feeds))
    assert (deep.tolist(), never) == ([-first.max(), -first.min()], None)
    assert gather(model, [(RANGE, "looped", 0)], in_sets(feeds)) == [None]


def test_rounds_change_no_answer(ask, tmp_path):
    probes = [(kind, name, 4 * (kind > 1)) for name in ("packed", "halved") for kind in range(4)]
    arrays = in_sets([padded_feed(3, length, 1)[0] for length in (4, 6)])
    totals, answers = [], []
    for budget in (2**30, 1):
        request = request_for(tmp_path, model_of(MASKED), probes, arrays, budget_bytes=budget)
        totals.append(last_answer(ask, request)["total"])
        answers.append(np.concatenate(statistics(request)))
    assert totals == [1 * 2 + 8, 8 * 2 + 8]  # Rounds times sets, and a step for each answer.
    assert_array_equal(*answers)


def test_a_gpu_target_runs_without_its_provider(gather):
    [found] = gather(model_of(PLAIN), [(RANGE, "p", 0)], {"x": [[-1, 2]]}, target="cuda")
    assert found.tolist() == [-1, 2]


def test_an_input_with_a_default_may_be_left_out_or_given(gather):
    model = model_of("""g (float[2] x, float[1] k, float[1] late) => (float[2] y)
        <float[1] k = {3}, float[1] late = {1}> { p = Mul(x, k) y = Add(p, late) }""")
    feeds = [{"x": [0, 1]}, {"x": [0, 1], "k": [-2], "late": [5]}]
    assert gather(model, [(RANGE, "p", 0)], in_sets(feeds))[0].tolist() == [-2, 3]


@pytest.mark.parametrize(("positions", "length"), [(512, 256), (77, 64), (10, 4)])
def test_generated_sets_are_as_long_as_the_model_allows(ask, tmp_path, positions, length):
    model = model_of("""g (int64[B,T] ids) => (float[B,T,1] y) <int64 zero = {0}, int64 one = {1}> {
        shape = Shape(ids)
        length = Gather(shape, one)
        count = Cast<to = 1>(length)
        steps = Range(zero, length, one)
        places = Gather(positions, steps)
        words = Gather(table, ids)
        y = Add(words, places)
    }""")
    tables = {"table": np.arange(100), "positions": np.zeros(positions)}
    for name, table in tables.items():
        model.graph.initializer.append(
            onnx.numpy_helper.from_array(np.float32(table)[:, None], name)
        )
    request = request_for(tmp_path, model, [(RANGE, "count", 0), (RANGE, "y", 0)], None)
    sets = last_answer(ask, request)["total"] - 2
    count, words = statistics(request)
    assert (count[1], sets) == (length, min(2048 // length, 64))
    assert words[1] > 90


def test_generated_sets_take_both_branches_and_have_padding(gather):
    model = model_of("""g (float[B,T,4] x, int64[B,M] mask, float[B,P,4] past, bool[1] cached)
        => (float[B,M,4] y) <float one = {1}> {
        real = Cast<to = 1>(mask)
        hidden = Sub(one, real)
        y = If(cached) <then_branch = t () => (float[B,M,4] a) { a = Concat<axis = 1>(past, x) },
                        else_branch = e () => (float[B,M,4] b) { b = Identity(x) }>
    }""")
    a, b, hidden = gather(model, [(RANGE, name, 0) for name in ("a", "b", "hidden")], None)
    assert (a[1] > 0, b[1] > 0, hidden[1]) == (True, True, 1)
