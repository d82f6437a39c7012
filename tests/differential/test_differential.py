"""Random graphs keep their outputs, and the comparison would notice if they did not."""

import numpy as np
import pytest

from tests.differential.campaign import Tally, outcomes
from tests.differential.judge import judge
from tests.differential.optimizer import Optimizer, started
from tests.differential.reference import SINGLE, UnsteadyError, distance, make_reference
from tests.golden.formulas import FORMULAS
from tests.support.feeds import make_feeds
from tests.support.models import nodes, parse
from tests.support.promises import LOSSY_PASSES

SEEDS = range(400)
EXACT_PASSES = {formula.passes.split(",")[0] for formula in FORMULAS.values()} - LOSSY_PASSES


@pytest.fixture(scope="module")
def optimizer():
    with started() as running:
        yield running


def test_random_graphs_keep_their_outputs(optimizer):
    tally = Tally()
    # A rare pass may need further seeds once a generator changes.
    for seeds in (SEEDS, range(400, 700), range(700, 1000)):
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


@pytest.mark.parametrize(
    ("fault", "sign"),
    [(subtract_for_add, "is off by"), (misjudge_alpha, "is off by"), (lose_a_node, "does not run")],
)
def test_a_faulty_optimizer_is_caught(optimizer, fault, sign):
    class Faulty(Optimizer):
        def optimize(self, model, options):
            result, fused = super().optimize(model, options)
            fault(result)
            return result, fused

    assert any(sign in judge(Faulty(optimizer.address), seed).mismatch for seed in SEEDS)


def test_a_failing_optimizer_is_a_mismatch(optimizer):
    class Failing(Optimizer):
        def optimize(self, model, options):
            return super().optimize(model, options | {"passes": "no_such_pass"})

    assert "the optimizer fails" in judge(Failing(optimizer.address), 1).mismatch


def reference_of(body):
    model = parse(f"""<ir_version: 8, opset_import: ["" : 17]>
        g (float[B,8] x) => (float[B,8] y) <float small = {{2}}, float large = {{10000}}>
        {{ {body} }}""")
    return make_reference(model, make_feeds(model), SINGLE, 0)


@pytest.mark.parametrize(
    "body",
    [
        "a = Mul(x, $N) y = Sin(a)",
        "a = Sub(x, $N) y = Softmax(a)",
        "a = Sub(x, $N) most = ReduceMax<axes = [-1]>(a) b = Sub(a, most) y = Softmax(b)",
    ],
    ids=["steep", "masked", "masked and steadied"],
)
def test_only_an_unsteady_original_is_discarded(body):
    assert len(reference_of(body.replace("$N", "small")).outputs) == 2
    with pytest.raises(UnsteadyError):
        reference_of(body.replace("$N", "large"))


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
