"""Optimize a model and compare what the two compute, sequence by sequence."""

from collections.abc import Iterator
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from typing import Any, cast

import numpy as np
import onnx
import pytest
from numpy.typing import NDArray

from tests.rows.heads import POOLING
from tests.rows.inputs import Mask, mask_of, odd_feeds, usual_feeds
from tests.support.apart import Crash, apart
from tests.support.feeds import Feed
from tests.support.program import Program, Result
from tests.support.promises import optimize_checked
from tests.support.releases import REFUSALS
from tests.support.runtime import open_session

Array = NDArray[Any]
Run = list[Array] | Exception

# Rounding moves a value across a step of quantization now and then, in few sequences.
STRAY_SHARE, STRAY_TOLERANCE = 0.1, 0.2


@dataclass(frozen=True)
class Terms:
    """What the promise of equal outputs means for one model."""

    tolerance: float = 1e-4  # Of a sequence's largest value, or of 1.
    # For a sequence that is all padding. A fill that is added rounds all its scores.
    hidden_tolerance: float = 1e-4
    causal: bool = False
    leaks: bool = False  # Padded tokens reach real ones.
    quantized: bool = False


def declines(result: Result, name: str) -> list[dict[str, Any]]:
    return [each for each in result.report["declined"] if each["pass"] == name]


def run_twice(model: onnx.ModelProto, feeds: list[Feed]) -> tuple[list[Run], list[Run]]:
    """With the runtime's rewrites off, then on. It crashes on some originals and odd sizes."""
    session = cache(partial(open_session, model))

    def attempt(case: tuple[bool, Feed]) -> Run:
        rewrites, feed = case
        try:
            return list(session(rewrites).run(None, feed))
        except REFUSALS as error:
            return cast(Exception, error)

    runs = [
        BrokenProcessPool(run.signal) if isinstance(run, Crash) else run
        for run in apart(attempt, list(product((False, True), feeds)))
    ]
    return runs[: len(feeds)], runs[len(feeds) :]


def outputs_of(run: Run) -> list[Array]:
    if isinstance(run, Exception):
        raise run
    return run


def judge(program: Program, model: onnx.ModelProto, terms: Terms, **options: str) -> Result:
    """Checks every promise, with the runtime's rewrites off and on."""
    feeds = usual_feeds(model)
    usual = len(feeds)
    # An assumption about padded positions says nothing of a mask that does not fit the ids.
    feeds += [] if "assume" in options else odd_feeds(model)
    plain, moved = run_twice(model, feeds)
    if any(isinstance(run, BrokenProcessPool) for run in moved[:usual]):
        pytest.skip("the runtime's rewrites crash on the original")
    counted = [
        index
        for index, runs in enumerate(zip(plain, moved, strict=True))
        if index < usual or not any(isinstance(run, Exception) for run in runs)
    ]
    feeds = [feeds[index] for index in counted]
    wanted = [[outputs_of(runs[index]) for index in counted] for runs in (plain, moved)]
    result = optimize_checked(program, model, [], **options)
    comparison = Comparison(model, terms, "padding_unread" in result.report["assume"])
    plain, moved = run_twice(result.model, feeds)
    comparison.check(feeds, wanted[:1], plain)
    # The rewrites may move both models alike, as where they quantize a product.
    comparison.check(feeds, wanted, moved)
    return result


class Comparison:
    def __init__(self, model: onnx.ModelProto, terms: Terms, padding_unread: bool) -> None:
        self.names = [value.name for value in model.graph.output]
        self.terms, self.padding_unread = terms, padding_unread

    def check(self, feeds: list[Feed], wanted: list[list[list[Array]]], found: list[Run]) -> None:
        """`wanted` holds one or more right answers for each feed."""
        misses: dict[str, float] = {}
        compared = 0
        for index, (feed, run) in enumerate(zip(feeds, found, strict=True)):
            where = f"ids {feed['input_ids'].shape} and mask {mask_of(feed).astype(int).tolist()}"
            assert not isinstance(run, Exception), f"{run!r} with {where}"
            answers = [list(self.errors(feed, each[index], run, where)) for each in wanted]
            for name, errors in zip(self.names, zip(*answers, strict=True), strict=True):
                for row, error in enumerate(np.min(errors, axis=0)):
                    compared += 1
                    if error > self.tolerance(feed, row):
                        misses[f"{name}[{row}] with {where}"] = float(error)
        assert len(misses) <= self.terms.quantized * STRAY_SHARE * compared, misses
        assert max(misses.values(), default=0) <= STRAY_TOLERANCE, misses

    def tolerance(self, feed: Feed, row: int) -> float:
        mask = mask_of(feed)
        is_hidden = len(mask) and not mask[row % len(mask)].any()
        return self.terms.hidden_tolerance if is_hidden else self.terms.tolerance

    def errors(
        self, feed: Feed, wants: list[Array], gots: list[Array], where: str
    ) -> Iterator[Array]:
        """For each output, how far each sequence is off."""
        for name, want, got in zip(self.names, wants, gots, strict=True):
            assert (got.shape, got.dtype) == (want.shape, want.dtype), f"{name} with {where}"
            defined = np.isfinite(want)
            assert np.isfinite(got[defined]).all(), f"{name} with {where}"
            counts = defined & ~self.free(name, feed, want.shape)
            want, got = (np.where(counts, each, 0).astype(np.float64) for each in (want, got))
            rest = tuple(range(1, want.ndim))
            yield np.abs(got - want).max(rest, initial=0) / np.abs(want).max(rest, initial=1)

    def free(self, name: str, feed: Feed, shape: tuple[int, ...]) -> Mask:
        """The elements of an output that may take any finite value."""
        mask = mask_of(feed)
        # Padding ahead of a causal sequence's first real token sees no key.
        blind = self.terms.causal & (mask.cumsum(1) == 0) & mask.any(1, keepdims=True)
        if self.padding_unread and len(shape) > 2:
            return along_tokens(~mask, shape)
        if not blind.any():
            return np.array(False)
        if self.terms.leaks:
            return np.array(True)
        if len(shape) > 2:
            return along_tokens(blind, shape)
        new = np.s_[:, -feed["input_ids"].shape[1] :]
        return np.asarray(
            (blind[new] & read_by(name.removeprefix("head."), feed["input_ids"], mask[new])).any(1)[
                :, None
            ]
        )


def along_tokens(mask: Mask, shape: tuple[int, ...]) -> Mask:
    """For [batch, new tokens, width], or a cache of [batch, heads, all tokens, size]."""
    return mask[:, None, :, None] if len(shape) == 4 else mask[:, -shape[1] :, None]


def read_by(head: str, ids: Array, mask: Mask) -> Mask:
    if head in POOLING:
        # The new tokens may all be padding while the past is not, or the other way round.
        return np.asarray(mask | ~mask.any(1, keepdims=True))
    places = {"first": 0, "last": -1, "end": ids.argmax(1), "last_real": mask.sum(1) - 1}
    place = places.get(head.partition("_by_")[0])
    if place is None:
        return np.ones_like(mask)
    return np.asarray(np.arange(ids.shape[1]) == np.reshape(place, (-1, 1)) % ids.shape[1])
