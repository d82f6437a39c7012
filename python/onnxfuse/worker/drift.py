"""How far a result's outputs are from the original's. Only sums are kept, never the outputs."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from onnxfuse.worker.trial import Array

MEASURES = ("cosine", "kl", "relative")
CHUNK_ELEMENTS = 1 << 18

Figures = dict[str, float]


class Rows(NamedTuple):
    """Some vectors along the last axis, in float64. An element that does not count is 0 in both."""

    expected: Array
    actual: Array
    counts: Array


def rows_of(expected: Array, actual: Array, padded: Array | None = None) -> Iterator[Rows]:
    """Without padding and what is not finite. A masked logit's lowest number counts as such."""
    if not expected.size:
        return
    width = expected.shape[-1] if expected.ndim else 1
    step = max(1, CHUNK_ELEMENTS // width)
    extreme = np.finfo(expected.dtype).max / 2
    fits = padded is not None and padded.shape == expected.shape
    hidden = np.atleast_2d(padded) if padded is not None and fits else None
    wanted, got = expected.reshape(-1, width), actual.reshape(-1, width)
    for start in range(0, len(wanted), step):
        part = slice(start, start + step)
        counts = (np.abs(wanted[part]) < extreme) & np.isfinite(got[part])
        if hidden is not None:  # It is broadcast, and a reshape would copy it whole.
            counts &= ~hidden[np.unravel_index(start + np.arange(len(counts)), hidden.shape[:-1])]
        if (real := counts.any(axis=1)).any():
            one, other = (np.where(counts, each[part], 0)[real] for each in (wanted, got))
            yield Rows(one.astype(np.float64), other.astype(np.float64), counts[real])


@dataclass
class Sums:
    """The drift of one output."""

    rows: int = 0
    values: int = 0
    cosine: float = 0.0
    kl: float = 0.0
    squared_error: float = 0.0
    squared_norm: float = 0.0
    largest_error: float = 0.0

    @staticmethod
    def of(rows: Rows) -> "Sums":
        error = rows.actual - rows.expected
        return Sums(
            rows=len(error),
            values=int(rows.counts.sum()),
            cosine=float(_cosine_distances(rows).sum()),
            kl=_divergence(rows),
            squared_error=float(np.square(error).sum()),
            squared_norm=float(np.square(rows.expected).sum()),
            largest_error=float(np.abs(error).max()),
        )

    def add(self, other: "Sums") -> None:
        self.rows += other.rows
        self.values += other.values
        self.cosine += other.cosine
        self.kl += other.kl
        self.squared_error += other.squared_error
        self.squared_norm += other.squared_norm
        self.largest_error = max(self.largest_error, other.largest_error)

    @property
    def relative(self) -> float:
        """Where the original is all zeros, the error's root mean square."""
        return _finite(math.sqrt(self.squared_error / (self.squared_norm or self.values or 1)))

    def figures(self) -> Figures:
        rows = self.rows or 1
        cosine, kl = _finite(self.cosine / rows), _finite(self.kl / rows)
        return {"cosine": cosine, "kl": kl, "relative": self.relative}


class Drift:
    """Pools any number of sets. Of several outputs, the largest figure counts."""

    def __init__(self) -> None:
        self.outputs: dict[str, Sums] = defaultdict(Sums)

    def add(self, name: str, expected: Array, actual: Array, padded: Array | None = None) -> None:
        for rows in rows_of(expected, actual, padded):
            self.outputs[name].add(Sums.of(rows))

    def figures(self) -> Figures | None:
        return largest([sums.figures() for sums in self.outputs.values()])


def largest(figures: list[Figures]) -> Figures | None:
    return {m: max(each[m] for each in figures) for m in MEASURES} if figures else None


def _finite(figure: float) -> float:
    """Rounding can take a sum below 0, and squares of doubles can overflow."""
    return max(figure, 0.0) if math.isfinite(figure) else float(np.finfo(np.float64).max)


def _cosine_distances(rows: Rows) -> Array:
    """A vector of zeros is at 0 from another, and at 1 from all else."""
    one, other = np.linalg.norm(rows.expected, axis=1), np.linalg.norm(rows.actual, axis=1)
    products, norms = (rows.expected * rows.actual).sum(axis=1), one * other
    cosines = np.divide(products, norms, out=(one == other).astype(np.float64), where=norms > 0)
    return np.asarray(1 - cosines)


def _divergence(rows: Rows) -> float:
    wanted, got = _log_softmax(rows.expected, rows.counts), _log_softmax(rows.actual, rows.counts)
    gaps = np.subtract(wanted, got, out=np.zeros_like(got), where=rows.counts)
    return float((np.exp(wanted) * gaps).sum())


def _log_softmax(logits: Array, counts: Array) -> Array:
    shifted = np.where(counts, logits, -np.inf)
    shifted -= shifted.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))
