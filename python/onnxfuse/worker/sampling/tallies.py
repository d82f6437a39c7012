"""For each kind of probe, what is kept of the values seen so far. It has a fixed size."""

from abc import ABC, abstractmethod

import numpy as np

from onnxfuse.worker.sampling.factor import inverse_factor
from onnxfuse.worker.trial import Array

FLOAT_BYTES = 4


class Tally(ABC):
    def __init__(self, channels: int) -> None:
        self.channels = channels
        self._is_seen = False
        self._is_spoilt = False

    @staticmethod
    def size_bytes(channels: int) -> int:
        return 8 * FLOAT_BYTES * channels

    def add(self, value: Array) -> None:
        if value.size and not self._is_spoilt:
            self._is_seen = True
            self._is_spoilt = not self._take(value)

    def answer(self) -> Array | None:
        """What follows the leading 1. Only the first call is right."""
        return self._conclude() if self._is_seen and not self._is_spoilt else None

    @abstractmethod
    def _take(self, value: Array) -> bool:
        """False if no answer can follow."""

    @abstractmethod
    def _conclude(self) -> Array | None: ...


class Range(Tally):
    _least = _greatest = 0.0

    def _take(self, value: Array) -> bool:
        self._least = np.fmin.reduce(value, axis=None, initial=self._least)
        self._greatest = np.fmax.reduce(value, axis=None, initial=self._greatest)
        return True

    def _conclude(self) -> Array:
        return np.array([self._least, self._greatest])


class Clip(Tally):
    """Counts elements by their upper 16 bits. Such bins need no range, and so no second run."""

    BINS = 2**16
    STEPS = 255
    CHUNK = 2**20  # bincount widens what it counts.
    SHARES = 2.0 ** -(np.arange(160) / 16)  # Of an extreme, at which the range may end.

    def __init__(self, channels: int) -> None:
        super().__init__(channels)
        self._counts = np.zeros(self.BINS, np.int64)
        self._ends = np.zeros(2)

    @staticmethod
    def size_bytes(channels: int) -> int:
        return 8 * Clip.BINS

    def _take(self, value: Array) -> bool:
        self._ends = np.array([value.min(initial=self._ends[0]), value.max(initial=self._ends[1])])
        bits = value.reshape(-1).view(np.uint32)
        for start in range(0, len(bits), self.CHUNK):
            self._counts += np.bincount(bits[start : start + self.CHUNK] >> 16, minlength=self.BINS)
        return bool(np.isfinite(self._ends).all())

    def _conclude(self) -> Array:
        bins = np.flatnonzero(self._counts)
        ends = self._ends.astype(np.float64)
        middles = ((bins << 16) | 0x8000).astype(np.uint32).view(np.float32).clip(*ends)
        best = ends.copy()
        for side in (1, 0, 1, 0):
            ranges = np.tile(best, (len(self.SHARES), 1))
            ranges[:, side] = ends[side] * self.SHARES
            best = ranges[np.argmin(self._losses(middles, ranges) @ self._counts[bins])]
        return best

    def _losses(self, values: Array, ranges: Array) -> Array:
        """The expected squared error of each value in each range. Zero is always a step."""
        low, high = ranges[:, :1], ranges[:, 1:]
        rounding = np.minimum(((high - low) / self.STEPS) ** 2 / 12, values.astype(np.float64) ** 2)
        return np.asarray((values - values.clip(low, high)) ** 2 + rounding)


class _OfTokens(Tally):
    _count = 0  # Of the tokens that have a length.

    def _take(self, value: Array) -> bool:
        if value.shape[-1:] != (self.channels,):
            return False
        rows = value.reshape(-1, self.channels)
        lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
        if not np.isfinite(lengths).all():
            return False
        has_length = lengths > np.finfo(np.float32).tiny
        scales = np.divide(1, lengths, out=np.zeros_like(lengths), where=has_length)
        self._count += int(has_length.sum())
        self._take_rows(rows, rows * scales.astype(np.float32)[:, None])
        return True

    @abstractmethod
    def _take_rows(self, rows: Array, units: Array) -> None: ...


class Channels(_OfTokens):
    def __init__(self, channels: int) -> None:
        super().__init__(channels)
        self._least, self._greatest, self._squares = np.zeros((3, channels))

    def _take_rows(self, rows: Array, units: Array) -> None:
        np.minimum(self._least, rows.min(axis=0), out=self._least)
        np.maximum(self._greatest, rows.max(axis=0), out=self._greatest)
        self._squares += np.einsum("ij,ij->j", units, units, dtype=np.float64)

    def _conclude(self) -> Array:
        return np.stack([self._least, self._greatest, self._squares / max(self._count, 1)])


class Moments(_OfTokens):
    BATCH_ROWS = 256  # With fewer, to walk the sums costs more than the product.
    DOUBT_TOKENS = 4

    def __init__(self, channels: int) -> None:
        super().__init__(channels)
        self._sums = np.zeros((channels, channels), np.float32)
        self._waiting: list[Array] = []

    @staticmethod
    def size_bytes(channels: int) -> int:
        return FLOAT_BYTES * channels * (channels + Moments.BATCH_ROWS)

    def _take_rows(self, rows: Array, units: Array) -> None:
        self._waiting.append(units)
        if sum(map(len, self._waiting)) >= self.BATCH_ROWS:
            self._add_waiting()

    def _add_waiting(self) -> None:
        if self._waiting:
            units = np.concatenate(self._waiting)
            self._waiting.clear()
            self._sums += units.T @ units

    def _conclude(self) -> Array | None:
        self._add_waiting()
        if not self._count:
            return None
        # Else a channel that happens to be faint in a few tokens would be given all the errors.
        energies = self._sums.diagonal()
        usual = np.median(energies[energies > 0]) / self._count
        np.fill_diagonal(self._sums, energies + (energies > 0) * self.DOUBT_TOKENS * usual)
        self._sums /= self._count
        return inverse_factor(self._sums)


# In the order of `enum probe_kind`.
KINDS: list[type[Tally]] = [Range, Clip, Channels, Moments]
