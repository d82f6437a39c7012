"""Every spelling of a rotary embedding fuses and stays equal, and near misses stay equal."""

import numpy as np
import pytest

from tests.attention.judge import ROUNDS, TARGETS, Judge, operators
from tests.attention.sketch import Sketch
from tests.attention.trials import Trial
from tests.attention.turning import halves, turn_halves, turn_whole
from tests.support.feeds import make_feeds

# The dims of x before the last, and those that the angles may have.
LAYOUTS = [
    (["B", 3, "S"], [["S"], [1, 1, "S"], ["B", 1, "S"], ["B", 1, 1]]),
    (["B", "S", 3], [["S", 1], ["B", "S", 1]]),
    (["B", "S"], [["S"], ["B", "S"]]),
]
SIZES = [{"B": 1, "S": 1}, {"B": 3, "S": 1}, {"B": 1, "S": 4}, {"B": 2, "S": 5}]


def widen(s, angles, rank, interleaved, flaw):
    other = s.op("Abs", angles) if flaw == "unequal_pairs" else angles
    if interleaved == (flaw == "other_table"):
        return s.op("Concat", angles, other, axis=-1)
    column = s.unsqueeze(angles, -1)
    pairs = s.op("Concat", column, column if other == angles else s.unsqueeze(other, -1), axis=-1)
    return s.reshape(pairs, *[0] * (rank - 1), -1)


def stored_tables(s, size, interleaved, flaw):
    """Rows of two constants, picked by position."""
    angles = s.numbers.normal(0, 2, (4, size // 2))
    angles = (
        np.repeat(angles, 2, -1) if interleaved != (flaw == "other_table") else np.tile(angles, 2)
    )
    angles[3, -1] += flaw == "unequal_pairs"
    ids = s.named_input("positions", ["B", "S"], np.int64)
    return [s.op("Gather", s.stored(table), ids) for table in (np.cos(angles), np.sin(angles))]


def tables(s, dims, size, form, interleaved, flaw):
    if form == "stored":
        return stored_tables(s, size, interleaved, flaw)
    angles = s.named_input("angles", [*dims, size // 2])
    if form == "whole":
        angles = widen(s, angles, len(dims) + 1, interleaved, flaw)
    return [s.op("Cos", angles), s.op("Sin", angles)]


def rotation(seed, target, form, interleaved, partial=False, flaw=""):
    s = Sketch(seed, 23)
    s.real = s.any_of(np.float32, np.float32, np.float16)
    s.opset = 23 if target == "onnx" else s.any_of(11, 13, 17, 21)
    dims, angle_dims = s.any_of(*LAYOUTS)
    size = s.any_of(4, 6, 16)
    angle_dims = [2, *dims] if flaw == "wider_angles" else s.any_of(*angle_dims)
    x = s.named_input("x", [*dims, size + 4 * partial])
    cos, sin = tables(s, angle_dims, size, form, interleaved, flaw)
    if form == "stored" and len(dims) == 3:
        cos, sin = (s.unsqueeze(table, dims.index(3)) for table in (cos, sin))
    x, *rest = s.split(x, -1, [size, 4]) if partial else [x]
    rank = len(dims) + 1 + (flaw == "wider_angles")
    turn = turn_halves if form == "halves" else turn_whole
    y = turn(s, x, cos, sin, (rank if form == "halves" else len(dims) + 1, size), interleaved, flaw)
    if partial:
        y = s.op("Concat", *[y, *rest][:: -1 if flaw == "rest_comes_first" else 1], axis=-1)
    s.named_output("y", y, rank)
    return s.model()


def results(program, model, target):
    judge = Judge(program, model, [Trial(feed) for feed in make_feeds(model, SIZES)])
    return [
        judge.optimize(passes=each, target=target)
        for each in ("rotary_embedding", "default,rotary_embedding")
    ]


forms = pytest.mark.parametrize("form", ["whole", "stored", "halves"])
pairings = pytest.mark.parametrize("interleaved", [False, True], ids=["split", "interleaved"])
turns = pytest.mark.parametrize("turn", ROUNDS)


@turns
@forms
@pairings
@pytest.mark.parametrize("partial", [False, True], ids=["full", "partial"])
@pytest.mark.parametrize("target", TARGETS)
def test_a_rotation_fuses(program, target, partial, interleaved, form, turn):
    model = rotation(
        f"{target} {partial} {interleaved} {form} {turn}", target, form, interleaved, partial
    )
    for result in results(program, model, target):
        assert operators(result.model)["RotaryEmbedding"] == 1
        assert not {"Neg", "Add", "Sub"} & set(operators(result.model))


@turns
@pairings
@pytest.mark.parametrize("form", ["whole", "stored"])
@pytest.mark.parametrize("flaw", ["unequal_pairs", "other_table"])
def test_a_pair_with_two_angles_is_declined(program, flaw, form, interleaved, turn):
    model = rotation(f"{flaw} {form} {turn}", "cpu", form, interleaved, flaw=flaw)
    for result in results(program, model, "cpu"):
        assert "rotary_embedding" not in result.fused
        assert [each["code"] for each in result.report["declined"]] == ["constant"]


@turns
@pairings
@pytest.mark.parametrize("form", ["whole", "halves"])
@pytest.mark.parametrize(
    ("flaw", "count"),
    [
        ("other_pairs", 0),
        ("swapped_halves", 0),
        ("other_sign", 0),
        ("wider_angles", 0),
        ("rest_comes_first", 1),
    ],
)
def test_a_near_miss_stays_equal(program, flaw, count, form, interleaved, turn):
    model = rotation(f"{flaw} {form} {turn}", "cpu", form, interleaved, bool(count), flaw)
    for result in results(program, model, "cpu"):
        assert operators(result.model)["RotaryEmbedding"] == count


@pytest.mark.parametrize(
    ("size", "axes", "count"), [(4, [-1], 1), (4, [0, -1], 0), (4, [-2, -1], 0), (2, [0], 0)]
)
def test_halves_that_are_stacked_on_other_axes_keep_their_shape(program, size, axes, count):
    s = Sketch("stacked", 17)
    a, b = halves(s, s.named_input("x", ["B", "S", size]), size, True)
    cos, sin = (s.named_input(name, ["S", size // 2]) for name in ("cos", "sin"))
    low = s.op("Sub", s.op("Mul", a, cos), s.op("Mul", b, sin))
    high = s.op("Add", s.op("Mul", b, cos), s.op("Mul", a, sin))
    y = s.op("Concat", s.unsqueeze(low, *axes), s.unsqueeze(high, *axes), axis=-1)
    s.named_output("y", y, 3 + len(axes))
    for result in results(program, s.model(), "cpu"):
        assert operators(result.model)["RotaryEmbedding"] == count
