"""What a search chooses, where the right answer is known."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from onnxfuse.worker.tuning.journal import Dropped
from onnxfuse.worker.tuning.plan import Plan
from tests.tuning.machine import TIMES, Machine


@pytest.mark.parametrize("layers", [6, 100])
def test_only_the_sites_that_cause_the_drift_are_spared(layers):
    machine = Machine(layers, loud={5: 40, 18: 25})
    chosen = machine.search(1.2, quantizing=["int8"]).chosen()
    assert [index for index, letter in enumerate(chosen.letters) if letter == "f"] == [5, 18]


def test_the_number_of_runs_does_not_grow_with_the_layers():
    machines = [Machine(layers, loud={5: 40}) for layers in (12, 400)]
    for machine in machines:
        machine.search(0.8)
    assert machines[1].runs <= machines[0].runs + 3


@pytest.mark.parametrize("seed", range(8))
def test_a_looser_budget_is_never_slower_and_no_fitting_seed_wins(seed):
    random = np.random.default_rng(seed)
    layers = int(random.integers(2, 30))
    loud = {int(site): float(random.exponential(2)) for site in random.integers(0, 4 * layers, 3)}
    machine = Machine(layers, loud, held_out_factor=random.uniform(0.7, 1.5))
    speedups = []
    for budget in (0, 0.05, 0.3, 1, 4, 15, 500):
        chosen = machine.search(budget).chosen()
        assert machine.drift(chosen) * machine.held_out_factor <= budget
        speedups.append(machine.speedup(chosen))
        for letter in "twbn":
            seed_plan = chosen.with_letters(letter * len(machine.sites))
            if machine.drift(seed_plan) * max(1, machine.held_out_factor) <= budget:
                assert machine.speedup(seed_plan) <= 1.03 * speedups[-1]
    assert all(looser >= tighter / 1.03 for tighter, looser in pairwise(speedups))
    assert speedups[-1] > 3 * speedups[0]


def test_a_budget_between_two_seeds_buys_a_mixture_of_them():
    machine = Machine()
    chosen = machine.search(10).chosen()
    assert set(chosen.letters) == {"t", "n"}
    assert machine.speedup(chosen) > 1.1 * machine.speedup(chosen.with_letters("t" * 24))


def test_samples_that_drift_more_than_those_of_the_search_lower_the_aim():
    machine = Machine(held_out_factor=2.5)
    chosen = machine.search(1.0, quantizing=["int8"]).chosen()
    assert 0.25 < machine.drift(chosen) <= 0.4


def test_a_lucky_held_out_figure_does_not_let_a_candidate_pass():
    machine = Machine(held_out_factor=0.1)
    board = machine.search(0.3, quantizing=["int8"])
    assert machine.drift(board.chosen()) <= 0.3
    assert "search's samples" in board.objection(board.default.with_letters("t" * 24))


def test_a_tie_goes_to_the_more_exact_candidate():
    machine = Machine(times=TIMES | {"w": 0.295, "n": 0.295})
    chosen = machine.search(500, calibrates=True).chosen()
    assert (set(chosen.letters), chosen.is_calibrated) == ({"t"}, True)


def test_four_bits_are_not_calibrated_where_eight_are_faster():
    board = Machine(times=TIMES | {"n": 0.7}).search(0.01, calibrates=True)
    assert {plan.letters[0] for plan in board.entries if plan.is_calibrated} >= {"t", "b"}
    assert not any(plan.is_calibrated and "n" in plan.letters for plan in board.entries)


def test_the_default_stays_if_nothing_clearly_beats_it():
    machine = Machine(times=dict.fromkeys("twbn", 0.985) | {"f": 1}, pass_times={"skip": -0.01})
    board = machine.search(500)
    assert board.chosen() == board.default


@pytest.mark.parametrize(
    ("pass_times", "passes"),
    [({"skip": -0.08}, {"skip", "unpad"}), ({"unpad": 0.2}, set()), ({"skip": 0.2}, {"unpad"})],
)
def test_a_budget_of_zero_chooses_among_exact_passes(pass_times, passes):
    board = Machine(pass_times=pass_times).search(0)
    assert board.chosen() == Plan(frozenset(passes))
    assert all(plan.letters is None for plan in board.entries)


def test_a_pass_that_pays_only_beside_fast_products_is_found():
    chosen = Machine(pass_times={"skip": -0.02}).search(500).chosen()
    assert "skip" in chosen.passes


@pytest.mark.parametrize("budget", [0, 500])
def test_a_lucky_race_wins_nothing(budget):
    machine = Machine(
        pass_times={"skip": 0.01}, flattery=lambda p: 1.2 if "skip" in p.passes else 1
    )
    assert "skip" not in machine.search(budget).chosen().passes


def test_an_unlucky_race_loses_nothing():
    machine = Machine(
        times=TIMES | {"n": 0.26}, flattery=lambda p: 0.8 if "n" in (p.letters or "") else 1
    )
    assert set(machine.search(500).chosen().letters) == {"n"}


def test_a_precision_that_crashes_is_dropped_and_the_rest_go_on():
    board = Machine(crashes_on="n").search(500)
    assert isinstance(board.entries[board.default.with_letters("n" * 24)], Dropped)
    assert set(board.chosen().letters) == {"t"}


@pytest.mark.parametrize(
    ("budget", "passes", "is_noted"),
    [(0, {"skip"}, False), (1e-6, {"skip"}, True), (1e-4, set(), False), (1e-3, {"skip"}, False)],
)
def test_rounding_is_past_a_budget_only_if_it_must_be_and_says_so(budget, passes, is_noted):
    board = Machine(pass_times={"skip": -0.08}).search(0, exact=[], tuned=["skip"])
    board.max_drift = budget
    for plan, found in board.entries.items():
        drift = 5e-4 if plan.passes else 1e-5
        board.entries[plan] = replace(found, drift=drift, relative_drift=drift)
    assert (board.chosen().passes, bool(board.caveats())) == (passes, is_noted)


def test_a_required_pass_is_used_although_it_is_slower():
    chosen = Machine().search(500, required=["int8_weights"]).chosen()
    assert "b" in chosen.letters


def test_a_required_pass_that_drifts_too_far_says_how_far():
    board = Machine().search(1e-3, quantizing=["int8"], required=["int8"])
    assert board.chosen() is None
    assert board.why_none().endswith("drift too far, by 1 or more.")
