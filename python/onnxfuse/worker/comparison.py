"""Compare one output of the two models."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxfuse.worker.trial import Array, Finding

NOT_FINITE = "A value is not finite where the original's is."
PADDING_NOT_FINITE = "A value at a padded position is not finite."
RESIZED = "The size differs, and depends on decisions that rounding may flip."


@dataclass(frozen=True)
class Terms:
    tolerance: float | None  # None if drift judges the floats.
    is_random: bool = False
    # The inputs leave something undefined, such as a mean of no rows. Where the original then
    # gives NaN, it has no value to keep. An infinity is a value.
    nan_is_free: bool = False
    may_flip: bool = False  # What is not a float is decided by floats that drift.
    may_resize: bool = False  # So are its sizes.


def compare(expected: Any, actual: Any, terms: Terms, free: Array | None = None) -> Finding:
    if isinstance(expected, dict) and isinstance(actual, dict):
        if expected.keys() != actual.keys():
            return Finding(None, False, "The map has other keys.")
        expected, actual = (np.array([each[k] for k in expected]) for each in (expected, actual))
    if type(expected) is not type(actual):
        return Finding(None, False, "The output is of another kind.")
    if expected is None:
        return Finding(0.0, True, "The optional output is absent in both.")
    if isinstance(expected, list):
        if terms.may_resize and len(expected) != len(actual):
            return Finding(None, True, RESIZED)
        return _compare_sequences(expected, actual, terms)
    if expected.dtype != actual.dtype:
        return Finding(None, False, f"The type is {actual.dtype}, not {expected.dtype}.")
    if terms.is_random:
        return Finding(None, True, "The values depend on a random operator and are not compared.")
    if expected.shape != actual.shape:
        if terms.may_resize and expected.ndim == actual.ndim:
            return Finding(None, True, RESIZED)
        return Finding(
            None, False, f"The shape is {list(actual.shape)}, not {list(expected.shape)}."
        )
    if free is None or free.shape != expected.shape or not free.any():
        return _compare_values(expected, actual, terms)
    if actual.dtype.kind == "f" and (np.isfinite(expected) & ~np.isfinite(actual))[free].any():
        return Finding(None, False, PADDING_NOT_FINITE)
    finding = _compare_values(expected[~free], actual[~free], terms)
    excused = f"{free.sum()} of {free.size} values come from padding and need only be finite."
    finding.note = finding.note or excused
    return finding


def _compare_sequences(expected: list[Any], actual: list[Any], terms: Terms) -> Finding:
    if len(expected) != len(actual):
        return Finding(None, False, f"The sequence has {len(actual)} items, not {len(expected)}.")
    pairs = zip(expected, actual, strict=True)
    findings = [compare(one, other, terms) for one, other in pairs]
    worst = max(findings, key=severity, default=Finding(0.0, True))
    return Finding(worst.error, worst.ok, worst.note, sum(each.compared for each in findings))


def severity(finding: Finding) -> tuple[bool, float]:
    return not finding.ok, np.inf if finding.error is None else finding.error


def _compare_values(expected: Array, actual: Array, terms: Terms) -> Finding:
    if expected.dtype.kind != "f":
        wrong = np.count_nonzero(expected != actual)
        if not wrong:
            return Finding(0.0, True, None, expected.size)
        if terms.may_flip:
            note = f"{wrong} of {expected.size} decisions differ."
            return Finding(wrong / expected.size, True, note, expected.size)
        error = _error(expected, actual) if expected.dtype.kind in "biu" else None
        note = f"{wrong} of {expected.size} values differ, and this type must be equal."
        return Finding(error, False, note, expected.size)
    finite = np.isfinite(expected)
    if (finite & ~np.isfinite(actual)).any():
        return Finding(None, False, NOT_FINITE)
    undefined = np.isnan(expected) & terms.nan_is_free
    special = ~finite & ~undefined
    if not np.array_equal(expected[special], actual[special], equal_nan=True):
        return Finding(None, False, "A value differs where the original's is not finite.")
    error, ok = None, True
    if terms.tolerance is not None:
        error = _error(expected[finite], actual[finite])
        ok = error <= terms.tolerance
    note = f"{undefined.sum()} of {expected.size} values are NaN in the original and not compared."
    return Finding(error, ok, note if undefined.any() else None, int(finite.sum()))


def _error(expected: Array, actual: Array) -> float:
    return float(relative_errors(expected, actual).max(initial=0))


def relative_errors(expected: Array, actual: Array) -> Array:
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
        return np.asarray(np.nan_to_num(np.abs(wide - actual) / scale))
