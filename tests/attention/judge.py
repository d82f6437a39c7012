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
from tests.support.runtime import open_session, run

Outputs = list[NDArray[Any]]

ROUNDS = range(max(1, int(os.environ.get("ONNXFUSE_ROUNDS", "3")) // 3))
TARGETS = ("cpu", "cuda", "onnx")
# Relative to an output's largest value. Softmax turns the scores' absolute rounding error into a
# relative one, so these are wider than for a single operator.
TOLERANCES = {np.dtype(np.float32): 2e-5, np.dtype(np.float16): 1e-2}


@cache
def _child() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context("spawn"))


def _run_each(model: onnx.ModelProto, feeds: list[Feed], rewrites: bool) -> list[Outputs | str]:
    session = open_session(model, rewrites)
    runs: list[Outputs | str] = []
    for feed in feeds:
        try:
            runs.append(session.run(None, feed))
        except Exception as error:  # The runtime's errors have no narrower common base.
            runs.append(str(error))
    return runs


def run_apart(model: onnx.ModelProto, feeds: list[Feed], rewrites: bool) -> list[Outputs | str]:
    """Some kernels abort on a malformed node, which must fail one test and not end the run."""
    try:
        return _child().submit(_run_each, model, feeds, rewrites).result()
    except BrokenProcessPool:
        _child.cache_clear()
        raise


def operators(model: onnx.ModelProto) -> Counter[str]:
    return Counter(node.op_type for node in nodes(model.graph))


def _defined_outputs(model: onnx.ModelProto, trial: Trial, rewrites: bool) -> Outputs | None:
    try:
        [outputs] = run_apart(model, [trial.feed], rewrites)
    except BrokenProcessPool:
        return None
    return None if isinstance(outputs, str) else outputs


class Judge:
    """With the runtime's rewrites off and on. An unusual trial counts where the original runs."""

    def __init__(self, program: Program, model: onnx.ModelProto, trials: list[Trial]) -> None:
        self.program, self.model = program, model
        self.trials = [trial for trial in trials if not trial.is_unusual]
        self.wanted = run(model, [trial.feed for trial in self.trials])
        for trial in trials:
            runs = (_defined_outputs(model, trial, rewrites) for rewrites in (True, False))
            if trial.is_unusual and next(runs) and (outputs := next(runs)):
                self.trials.append(trial)
                self.wanted.append(outputs)

    def optimize(self, **options: str) -> Result:
        result = optimize_checked(self.program, self.model, [], **options)
        for rewrites in (False, True):
            found = run_apart(result.model, [trial.feed for trial in self.trials], rewrites)
            for trial, wants, gots in zip(self.trials, self.wanted, found, strict=True):
                shapes = {name: array.shape for name, array in trial.feed.items()}
                where = f"{options}, rewrites {rewrites}, {shapes}, mask {trial.feed.get('mask')}"
                try:
                    self._check(trial, wants, gots, where)
                except AssertionError:
                    # The rewrites may move both models alike, as where they quantize a product.
                    if not rewrites or not (moved := _defined_outputs(self.model, trial, True)):
                        raise
                    self._check(trial, moved, gots, where)
        return result

    def _check(self, trial: Trial, wants: Outputs, gots: Outputs | str, where: str) -> None:
        assert not isinstance(gots, str), f"{gots}: {where}"
        for value, want, got in zip(self.model.graph.output, wants, gots, strict=True):
            terms = trial if value.name in ("y", "probabilities") else Trial(trial.feed)
            turn = _by_query if value.name == "probabilities" else np.asarray
            _compare(turn(want), turn(got), terms, f"{value.name} with {where}")


def _by_query(probabilities: NDArray[Any]) -> NDArray[Any]:
    return probabilities.swapaxes(1, 2)


def _compare(want: NDArray[Any], got: NDArray[Any], trial: Trial, where: str) -> None:
    assert (got.shape, got.dtype) == (want.shape, want.dtype), where
    assert np.isfinite(got[np.isfinite(want)]).all(), where
    share = np.full(want.shape, TOLERANCES.get(want.dtype, 0))
    if trial.blind is not None and trial.free is not None and want.size:
        share[np.broadcast_to(trial.blind, want.shape[:2])] += trial.rounding
        share[np.broadcast_to(trial.free, want.shape[:2])] = np.inf
    counts = np.isfinite(share)
    want, got = want[counts], got[counts]
    allowed = share[counts] * np.abs(want[np.isfinite(want)]).max(initial=0)
    with np.errstate(invalid="ignore"):
        close = (got == want) | (np.abs(got - want) <= allowed)
    close |= np.isnan(got) & np.isnan(want)
    assert close.all(), f"off by {np.abs(got - want).max()}, allowed {allowed.max()}: {where}"
