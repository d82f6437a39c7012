"""Optimize a model and compare what the two compute."""

import os
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from multiprocessing import get_context
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from tests.attention.trials import Trial
from tests.support.feeds import Feed
from tests.support.models import nodes
from tests.support.program import Program, Result
from tests.support.promises import optimize_checked
from tests.support.runtime import run

ROUNDS = range(max(1, int(os.environ.get("ONNXFUSE_ROUNDS", "3")) // 3))
TARGETS = ("cpu", "cuda", "onnx")
# Relative to an output's largest value. Softmax turns the scores' absolute rounding error into a
# relative one, so these are wider than for a single operator.
TOLERANCES = {np.dtype(np.float32): 2e-5, np.dtype(np.float16): 1e-2}


@cache
def _child() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context("spawn"))


def run_apart(model: onnx.ModelProto, feeds: list[Feed]) -> list[list[NDArray[Any]]]:
    """Some kernels abort on a malformed node, which must fail one test and not end the run."""
    try:
        return _child().submit(run, model, feeds).result()
    except BrokenProcessPool:
        _child.cache_clear()
        raise


def operators(model: onnx.ModelProto) -> Counter[str]:
    return Counter(node.op_type for node in nodes(model.graph))


class Judge:
    def __init__(self, program: Program, model: onnx.ModelProto, trials: list[Trial]) -> None:
        self.program, self.model, self.trials = program, model, trials
        self.feeds = [trial.feed for trial in trials]
        self.wanted = run(model, self.feeds)

    def optimize(self, **options: str) -> Result:
        result = optimize_checked(self.program, self.model, [], **options)
        runs = zip(self.trials, self.wanted, run_apart(result.model, self.feeds), strict=True)
        for trial, wants, gots in runs:
            shapes = {name: array.shape for name, array in trial.feed.items()}
            for value, want, got in zip(self.model.graph.output, wants, gots, strict=True):
                where = f"{value.name} with {options} for {shapes}, mask {trial.feed.get('mask')}"
                _compare(want, got, trial.rows if value.name == "y" else None, where)
        return result


def _compare(
    want: NDArray[Any], got: NDArray[Any], rows: NDArray[np.bool_] | None, where: str
) -> None:
    assert (got.shape, got.dtype) == (want.shape, want.dtype), where
    assert np.isfinite(got[np.isfinite(want)]).all(), where
    if rows is not None:
        want, got = want[rows], got[rows]
        assert np.isfinite(want).all(), where
    allowed = TOLERANCES.get(want.dtype, 0) * np.abs(want[np.isfinite(want)]).max(initial=0)
    close = np.isclose(got, want, rtol=0, atol=allowed, equal_nan=True)
    assert close.all(), f"off by {np.abs(got - want).max()}, allowed {allowed}: {where}"
