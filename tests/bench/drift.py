"""Measures how far the outputs of a lossy result are from the original's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .feeds import Array

# The relative drift that `verify` allows by default; see docs/reference/verification.md.
INT8_TOLERANCE = 0.25
INT4_TOLERANCE = 0.5


def relative(expected: Array, actual: Array) -> float:
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))


def cosine(expected: Array, actual: Array) -> float:
    lengths = np.linalg.norm(expected, axis=-1) * np.linalg.norm(actual, axis=-1)
    return float(np.mean(1 - (expected * actual).sum(axis=-1) / lengths))


def log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def kl(expected: Array, actual: Array) -> float:
    wanted, got = log_softmax(expected), log_softmax(actual)
    return float((np.exp(wanted) * (wanted - got)).sum(axis=-1).mean())


@dataclass(frozen=True)
class Measure:
    """A mean over the rows of an output."""

    title: str
    option: str  # As `drift` names it.
    of: Callable[[Array, Array], float]


KL, COSINE = Measure("KL", "kl", kl), Measure("1 - cos", "cosine", cosine)


class Baseline:
    """The first output of an original on sets of equal size, to compare results with."""

    def __init__(self, original: Any, feeds: Sequence[dict[str, Array]]) -> None:
        self.output = original.get_outputs()[0].name
        self.measure = KL if self.output == "logits" else COSINE
        self.feeds = feeds
        self.expected = [original.run([self.output], feed)[0] for feed in feeds]

    def drift(self, session: Any) -> float:
        results = (session.run([self.output], feed)[0] for feed in self.feeds)
        drifts = [
            self.measure.of(expected.astype(np.float64), actual.astype(np.float64))
            for expected, actual in zip(self.expected, results, strict=True)
        ]
        return float(np.mean(drifts))
