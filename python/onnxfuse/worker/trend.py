"""Whether a result's output rises and falls with the original's.

Beside a large common offset, even a constant has a small relative drift. So the offset is taken
out in two ways, and the result is regressed on what remains of the original. Rounding leaves the
slope near 1. A constant, or an unrelated output, has a slope of 0.
"""

import math
from dataclasses import dataclass

import numpy as np

from onnxfuse.worker.drift import Rows
from onnxfuse.worker.trial import Array

MIN_SLOPE = 1 / 4
STANDARD_ERRORS = 3  # By which a slope must be below that, so that it is not so by chance.
MIN_FREEDOM = 4  # With fewer degrees, the standard error is itself chance.
MIN_FREEDOM_FOR_RATIO = 64
MIN_VARIATION = 1e-2  # Of the output's norm. Less may rightly vanish in 8 bits.


@dataclass
class Regression:
    """Sums of products of deviations: of the original's with itself, of both, of the result's."""

    products: Array
    freedom: int = 0

    def varies(self, squared_norm: float, freedom: int = MIN_FREEDOM) -> bool:
        return bool(self.freedom >= freedom and self.products[0] > MIN_VARIATION**2 * squared_norm)

    def is_flat(self) -> bool:
        own, shared, other = map(float, self.products)
        slope = shared / own
        error = math.sqrt(max(other - slope * shared, 0) / own / self.freedom)
        return slope + STANDARD_ERRORS * error < MIN_SLOPE


class Trend:
    def __init__(self) -> None:
        self._squared_norm = 0.0
        self._within = Regression(np.zeros(3))  # Each row less its own mean.
        self._between = Regression(np.zeros(3))  # Each row less the mean row.
        self._count = 0
        self._means: Array = np.zeros((2, 0))

    def add(self, rows: Rows) -> None:
        both = np.stack([rows.expected, rows.actual])
        self._squared_norm += float(np.square(rows.expected).sum())
        lengths = rows.counts.sum(axis=1, keepdims=True)
        self._within.products += _products(
            (both - both.sum(axis=2, keepdims=True) / lengths) * rows.counts
        )
        self._within.freedom += int((lengths - 1).sum())
        self._add_between(both)

    def _add_between(self, both: Array) -> None:
        """Merges the moments as Chan et al. do. Rows of another width start a new mean."""
        count, means = both.shape[1], both.mean(axis=1)
        if means.shape != self._means.shape:
            self._count, self._means = 0, means
        share, shift = count / (self._count + count), means - self._means
        self._between.products += _products(both - means[:, None])
        self._between.products += _products(shift) * self._count * share
        # A row's elements may all move as one, so it counts once.
        self._between.freedom += count if self._count else count - 1
        self._count, self._means = self._count + count, self._means + shift * share

    def drift_without_offsets(self) -> float:
        """The relative drift of the rows less their means. 0 if too little is left to tell."""
        if not self._within.varies(self._squared_norm, MIN_FREEDOM_FOR_RATIO):
            return 0.0
        own, shared, other = map(float, self._within.products)
        return math.sqrt(max(own - 2 * shared + other, 0) / own)

    def fault(self) -> str | None:
        if self._within.varies(self._squared_norm) and self._within.is_flat():
            return "does not follow the original's along its last axis"
        if self._between.varies(self._squared_norm) and self._between.is_flat():
            return "does not follow the original's from one sample or token to the next"
        return None


def _products(deviations: Array) -> Array:
    one, other = deviations
    return np.array([(one * one).sum(), (one * other).sum(), (other * other).sum()])
