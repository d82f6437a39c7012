"""Every pass meets near misses: those of its formulas, and those made from its text cases."""

import os
import subprocess
from random import Random

import numpy as np
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument

from tests.golden.case import all_cases
from tests.golden.formulas import FORMULAS
from tests.golden.mutants import mutants
from tests.support.program import BINARY
from tests.support.promises import QUANTIZING_PASSES, optimize_checked
from tests.support.runtime import run

SAMPLE = int(os.environ.get("ONNXFUSE_ROUNDS", "3"))
CASES = all_cases()
WITH_FORMULA = {formula.passes.split(",")[0] for formula in FORMULAS.values()}
# A changed constant can push an activation past 65504, which that pass does not promise to see.
FORMULA_ONLY = {"float16"}
# No runtime loads what it rewrites, so test_erfc.py compares its results with Python's.
NOT_RUNNABLE = {"erfc"}


def cases_of(name):
    return [case for case in CASES if case.name.startswith(f"{name}/")]


def rewrites(name, case):
    return any(line.startswith(f"{name}: fused") for line in case.expected_report())


def is_comparable(model, feeds):
    """A change can break a model, say by halving the scales of a Resize."""
    try:
        outputs = [output for each in run(model, feeds) for output in each]
    except (Fail, InvalidArgument):
        return False
    return all(each.size == 0 or np.isfinite(each).any() for each in outputs)


def test_every_pass_has_a_case_that_it_rewrites_and_one_that_it_leaves():
    listing = subprocess.run([BINARY, "passes"], capture_output=True, text=True, check=True)
    names = {row.split()[0] for row in listing.stdout.split("\n\n")[0].splitlines()[1:]}
    assert FORMULA_ONLY <= WITH_FORMULA <= names
    # Their weights are too large for text, so tests/quantize has both kinds of case.
    for name in names - QUANTIZING_PASSES:
        assert {rewrites(name, case) for case in cases_of(name)} == {True, False}, name


@pytest.mark.parametrize(
    "name", sorted({case.name.split("/")[0] for case in CASES} - FORMULA_ONLY - NOT_RUNNABLE)
)
def test_a_changed_case_stays_equal(program, name):
    cases = [case for case in cases_of(name) if rewrites(name, case)]
    candidates = [(case, *mutant) for case in cases for mutant in mutants(case.model())]
    Random(name).shuffle(candidates)
    checked = 0
    for case, change, model in candidates:
        feeds = case.feeds(model)
        if not feeds or not is_comparable(model, feeds):
            continue
        print(f"{case.name}: {change}")
        optimize_checked(program, model, feeds, **case.options)
        checked += 1
        if name in WITH_FORMULA and checked == SAMPLE:
            break
    assert checked, "no case of this pass can be changed and run, so it is not tested here"
