"""Random graphs keep their outputs, and the comparison would notice if they did not."""

import os

import numpy as np
import pytest

from tests.differential.campaign import Tally, outcomes
from tests.differential.judge import COMPARED, EXCUSED, judge
from tests.differential.optimizer import Optimizer, started
from tests.differential.reference import SINGLE, UNSTEADY, Original, distance
from tests.differential.unusual import BLIND, EMPTY, LEFT, ONE, UNEQUAL, USUAL
from tests.golden.formulas import FORMULAS
from tests.support.apart import Crash, apart
from tests.support.feeds import make_feeds
from tests.support.models import nodes, parse
from tests.support.promises import LOSSY_PASSES

SEEDS = range(400)
# About two thirds of what those seeds give.
LEAST_FEEDS = {USUAL: 750, EMPTY: 340, UNEQUAL: 450, ONE: 300, BLIND: 80, LEFT: 90}
WITH_FORMULA = {formula.passes.split(",")[0] for formula in FORMULAS.values()}
EXACT_PASSES = WITH_FORMULA - LOSSY_PASSES


@pytest.fixture(scope="module")
def optimizer():
    with started() as running:
        yield running


def test_random_graphs_keep_their_outputs(optimizer):
    tally = Tally()
    # A rare pass may need further seeds once a generator changes.
    for seeds in (SEEDS, *(range(start, start + 50) for start in range(len(SEEDS), 1000, 50))):
        for seed, outcome in outcomes(optimizer, seeds):
            tally.add(seed, outcome)
        if set(tally.fired) >= EXACT_PASSES:
            break
    print(tally)
    assert tally.mismatches == {}
    assert tally.discarded.total() <= 0.05 * tally.compared
    assert tally.changed >= 0.9 * tally.compared
    assert tally.compared >= 0.95 * len(SEEDS)
    assert tally.exports >= 15
    assert tally.with_runtime >= 100
    for kind, least in LEAST_FEEDS.items():
        assert tally.feeds[kind, COMPARED] >= least, kind
        left_out = tally.feeds[kind, UNSTEADY] + tally.feeds[kind, EXCUSED]
        assert left_out <= 0.05 * least * seeds.stop / len(SEEDS), kind
    assert set(tally.fired) == EXACT_PASSES


def subtract_for_add(model):
    for node in nodes(model.graph):
        if node.op_type == "Add":
            node.op_type = "Sub"


def misjudge_alpha(model):
    for node in nodes(model.graph):
        if node.op_type == "QuickGelu":
            node.attribute[0].f *= 1.01


def lose_a_node(model):
    del model.graph.node[-1:]


def forbid_zero(model):
    for node in nodes(model.graph):
        if node.op_type == "Max":
            node.input[:] = node.input[:1]


def hide_keys_entirely(model):
    for attribute in (each for node in nodes(model.graph) for each in node.attribute):
        if attribute.name == "mask_filter_value":
            attribute.f = -np.inf


@pytest.mark.parametrize(
    ("fault", "sign"),
    [
        (subtract_for_add, "is off by"),
        (misjudge_alpha, "is off by"),
        (lose_a_node, "does not run"),
        (forbid_zero, EMPTY),
        (hide_keys_entirely, BLIND),
    ],
)
def test_a_faulty_optimizer_is_caught(optimizer, fault, sign):
    class Faulty(Optimizer):
        def optimize(self, model, options):
            result = super().optimize(model, options)
            fault(result.model)
            return result

    assert any(sign in judge(Faulty(optimizer.address), seed).mismatch for seed in SEEDS)


def test_a_failing_optimizer_is_a_mismatch(optimizer):
    class Failing(Optimizer):
        def optimize(self, model, options):
            return super().optimize(model, options | {"passes": "no_such_pass"})

    assert "the optimizer fails" in judge(Failing(optimizer.address), 1).mismatch


def test_a_crash_loses_one_item():
    def work(number):
        return 1 / number if number else os.abort()

    assert apart(work, [2, 0, 4]) == [0.5, Crash("SIGABRT"), 0.25]


@pytest.mark.parametrize(("factor", "is_steady"), [(2, True), (10000, False)])
def test_only_an_unsteady_original_is_discarded(factor, is_steady):
    model = parse(f"""<ir_version: 8, opset_import: ["" : 17]>
        g (float[B,8] x) => (float[B,8] y) <float factor = {{{factor}}}>
        {{ a = Mul(x, factor) y = Sin(a) }}""")
    reference = Original(model, SINGLE, 0).reference(make_feeds(model)[0])
    assert (reference != UNSTEADY) == is_steady


SOFTMAXES = {
    "plain": "y = Softmax(a)",
    "steadied": "most = ReduceMax<axes = [-1]>(a) b = Sub(a, most) y = Softmax(b)",
    "guarded": "p = Softmax(a) nan = IsNaN(p) y = Where(nan, zero, p)",
}


def leeway_of(softmax, fill, mask):
    """For each query of causal attention, as [batch, queries]."""
    model = parse(f"""<ir_version: 8, opset_import: ["" : 17]>
        g (float[B,3,3] x, bool[B,1,3] mask) => (float[B,3,3] y)
        <bool[3,3] causal = {{1, 0, 0, 1, 1, 0, 1, 1, 1}}, float zero = {{0}},
         float fill = {{{fill}}}>
        {{ seen = And(causal, mask) bias = Where(seen, zero, fill) a = Add(x, bias)
           {SOFTMAXES[softmax]} }}""")
    [feed] = make_feeds(model, [{"B": len(mask), "mask": [[row] for row in mask]}])
    return Original(model, SINGLE, 0).reference(feed).leeway[0].max(-1)


@pytest.mark.parametrize(
    ("softmax", "fill"),
    [("plain", "-3e38"), ("steadied", "-3e38"), ("plain", "-1e9"), ("guarded", "-inf")],
)
def test_only_a_padding_token_without_a_key_is_free(softmax, fill):
    leeway = leeway_of(softmax, fill, [[0, 1, 1], [0, 0, 0], [1, 1, 0]])
    assert leeway.tolist() == [[np.inf, 0, 0], [0, 0, 0], [0, 0, 0]]


@pytest.mark.parametrize("softmax", ["plain", "steadied"])
def test_a_sample_without_a_key_is_held_to_the_rounding_of_its_fill(softmax):
    blind, seeing = leeway_of(softmax, "-1e4", [[0, 0, 0], [1, 1, 1]])
    assert ((blind > 1e-4) & (blind < 3e-3)).all()
    assert not seeing.any()


def test_a_free_value_must_be_finite():
    assert distance(np.array([1.0]), np.array([9.0]), np.inf) == 0
    assert distance(np.array([1.0]), np.array([np.nan]), np.inf) == np.inf


@pytest.mark.parametrize(
    ("want", "got"),
    [
        ([1.0, -3e38], [1.001, -3e38]),
        ([1.0, 2.0], [1.0, np.nan]),
        ([1.0, -np.inf], [1.0, np.inf]),
        ([1.0], [[1.0]]),
        ([1.0], [1]),
        ([10**6], [10**6 + 1]),
    ],
)
def test_no_difference_hides(want, got):
    assert distance(np.array(want), np.array(want)) == 0
    assert distance(np.array(want), np.array(got)) > SINGLE.tolerance
