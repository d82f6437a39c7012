"""Compare one output of the two models."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from trial import Array

NOT_FINITE = "A value is not finite where the original's is."


@dataclass
class Finding:
    error: float | None
    ok: bool
    note: str | None = None
    compared: int = 0  # How many elements had to agree.


def compare(
    expected: Any, actual: Any, tolerance: float, free: Array | None, is_random: bool
) -> Finding:
    if isinstance(expected, dict) and isinstance(actual, dict):
        if expected.keys() != actual.keys():
            return Finding(None, False, "The map has other keys.")
        expected, actual = (np.array([each[k] for k in expected]) for each in (expected, actual))
    if type(expected) is not type(actual):
        return Finding(None, False, "The output is of another kind.")
    if expected is None:
        return Finding(0.0, True, "The optional output is absent in both.")
    if isinstance(expected, list):
        return _compare_sequences(expected, actual, tolerance, is_random)
    if expected.dtype != actual.dtype:
        return Finding(None, False, f"The type is {actual.dtype}, not {expected.dtype}.")
    if is_random:
        return Finding(None, True, "The values depend on a random operator and are not compared.")
    if expected.shape != actual.shape:
        return Finding(
            None, False, f"The shape is {list(actual.shape)}, not {list(expected.shape)}."
        )
    if free is None or not free.any():
        return _compare_values(expected, actual, tolerance)
    if actual.dtype.kind == "f" and (np.isfinite(expected) & ~np.isfinite(actual))[free].any():
        return Finding(None, False, "A value at a padded position is not finite.")
    finding = _compare_values(expected[~free], actual[~free], tolerance)
    excused = f"{free.sum()} of {free.size} values come from padding and need only be finite."
    finding.note = finding.note or excused
    return finding


def _compare_sequences(
    expected: list[Any], actual: list[Any], tolerance: float, is_random: bool
) -> Finding:
    if len(expected) != len(actual):
        return Finding(None, False, f"The sequence has {len(actual)} items, not {len(expected)}.")
    pairs = zip(expected, actual, strict=True)
    findings = [compare(one, other, tolerance, None, is_random) for one, other in pairs]
    worst = max(findings, key=severity, default=Finding(0.0, True))
    return Finding(worst.error, worst.ok, worst.note, sum(each.compared for each in findings))


def severity(finding: Finding) -> tuple[bool, float]:
    return not finding.ok, np.inf if finding.error is None else finding.error


def _compare_values(expected: Array, actual: Array, tolerance: float) -> Finding:
    if expected.dtype.kind != "f":
        wrong = np.count_nonzero(expected != actual)
        if not wrong:
            return Finding(0.0, True, None, expected.size)
        error = _error(expected, actual) if expected.dtype.kind in "biu" else None
        note = f"{wrong} of {expected.size} values differ, and this type must be equal."
        return Finding(error, False, note, expected.size)
    finite = np.isfinite(expected)
    if not np.isfinite(actual[finite]).all():
        return Finding(None, False, NOT_FINITE)
    if not np.array_equal(expected[~finite], actual[~finite], equal_nan=True):
        return Finding(None, False, "A value differs where the original's is not finite.")
    error = _error(expected[finite], actual[finite])
    return Finding(error, error <= tolerance, None, int(finite.sum()))


def _error(expected: Array, actual: Array) -> float:
    """Relative to the largest value, or absolute if the original is all zeros."""
    wide = expected.astype(np.float64)
    sizes = np.abs(wide)
    if expected.dtype.kind == "f":
        # A masked logit holds the type's lowest number, beside which any error would vanish.
        extreme = sizes >= np.finfo(expected.dtype).max / 2
        scale = np.where(extreme, sizes, sizes.max(initial=0, where=~extreme) or 1)
    else:
        scale = np.asarray(sizes.max(initial=0) or 1)
    with np.errstate(over="ignore"):
        return float(np.nan_to_num((np.abs(wide - actual) / scale).max(initial=0)))
