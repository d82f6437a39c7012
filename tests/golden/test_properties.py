"""Random spellings fuse, and neither near misses nor shape arithmetic change what is computed."""

import os
from collections import Counter
from random import Random

import pytest

from tests.golden.chains import random_chain
from tests.golden.draft import Draft
from tests.golden.formulas import FORMULAS
from tests.support.feeds import make_feeds
from tests.support.promises import optimize_checked

ROUNDS = range(int(os.environ.get("ONNXFUSE_ROUNDS", "3")))
NEAR_MISSES_PER_ROUND = 3
CHAINS_PER_ROUND = 12


def spell(name, turn, flaw=None):
    draft = Draft(f"{name} {turn}", flaw)
    draft.output(FORMULAS[name].spell(draft))
    return draft


def optimize(program, name, draft):
    model, formula = draft.model(), FORMULAS[name]
    options = {"passes": formula.passes, "target": formula.target}
    options |= {"runtime": formula.runtime} if formula.runtime else {}
    return optimize_checked(program, model, make_feeds(model), **options)


@pytest.mark.parametrize("turn", ROUNDS)
@pytest.mark.parametrize("name", FORMULAS)
def test_a_spelling_fuses(program, name, turn):
    result = optimize(program, name, spell(name, turn))

    left = Counter(node.op_type for node in result.model.graph.node if node.op_type != "Constant")
    allowed = FORMULAS[name].left.split()
    assert Counter(op for op in allowed if not op.endswith("?")) <= left
    assert left <= Counter(op.removesuffix("?") for op in allowed)
    assert list(result.fused) == FORMULAS[name].passes.split(",")
    assert result.report["declined"] == []


@pytest.mark.parametrize("turn", ROUNDS)
@pytest.mark.parametrize("name", FORMULAS)
def test_a_near_miss_is_left_alone_or_stays_equal(program, name, turn):
    flaws = range(spell(name, turn).flaws_offered)
    for flaw in Random(f"{name} {turn}").sample(flaws, min(len(flaws), NEAR_MISSES_PER_ROUND)):
        draft = spell(name, turn, flaw)
        result = optimize(program, name, draft)
        assert bool(result.fused) == (result.model != draft.model())


@pytest.mark.parametrize("seed", range(len(ROUNDS) * CHAINS_PER_ROUND))
def test_a_chain_folds_and_stays_equal(program, seed):
    model, feeds = random_chain(str(seed))
    for passes in ("shape_fold,constant_fold", "default"):
        assert optimize_checked(program, model, feeds, passes=passes).fused
