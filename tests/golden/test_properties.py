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


def optimize(program, name, model):
    formula = FORMULAS[name]
    options = {"passes": formula.passes, "target": formula.target}
    options |= {"runtime": formula.runtime} if formula.runtime else {}
    return optimize_checked(program, model, make_feeds(model), **options)


def with_shared_dims_fixed(model):
    [feed] = make_feeds(model, [{}])
    names = [dim.dim_param for v in model.graph.input for dim in v.type.tensor_type.shape.dim]
    for value in model.graph.input:
        for axis, dim in enumerate(value.type.tensor_type.shape.dim):
            if dim.dim_param and names.count(dim.dim_param) > 1:
                dim.dim_value = feed[value.name].shape[axis]
    return model


@pytest.mark.parametrize("turn", ROUNDS)
@pytest.mark.parametrize("name", FORMULAS)
def test_a_spelling_fuses(program, name, turn):
    """Where inputs share a dim, further nodes allow for a length of 1 in any one input."""
    varying = optimize(program, name, spell(name, turn).model())
    result = optimize(program, name, with_shared_dims_fixed(spell(name, turn).model()))

    left = Counter(node.op_type for node in result.model.graph.node if node.op_type != "Constant")
    allowed = FORMULAS[name].left.split()
    assert Counter(op for op in allowed if not op.endswith("?")) <= left
    assert left <= Counter(op.removesuffix("?") for op in allowed)
    for each in (result, varying):
        assert list(each.fused) == FORMULAS[name].passes.split(",")
        assert each.report["declined"] == []


@pytest.mark.parametrize("turn", ROUNDS)
@pytest.mark.parametrize("name", FORMULAS)
def test_a_near_miss_is_left_alone_or_stays_equal(program, name, turn):
    flaws = range(spell(name, turn).flaws_offered)
    for flaw in Random(f"{name} {turn}").sample(flaws, min(len(flaws), NEAR_MISSES_PER_ROUND)):
        draft = spell(name, turn, flaw)
        result = optimize(program, name, draft.model())
        assert bool(result.fused) == (result.model != draft.model())


@pytest.mark.parametrize("seed", range(len(ROUNDS) * CHAINS_PER_ROUND))
def test_a_chain_folds_and_stays_equal(program, seed):
    model, feeds = random_chain(str(seed))
    for passes in ("shape_fold,constant_fold", "default"):
        assert optimize_checked(program, model, feeds, passes=passes).fused
