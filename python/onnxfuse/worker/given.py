"""Read the caller's inputs from an .npz: keys `INPUT` for one set, or `SET/INPUT` for several."""

import zipfile
from collections.abc import Collection
from pathlib import Path

import numpy as np

from onnxfuse.worker.failures import UnverifiableError
from onnxfuse.worker.promises import broken_promise
from onnxfuse.worker.roles import Input
from onnxfuse.worker.trial import Array, Feed, Trial, brief

MAX_SETS = 64


def given_sets(path: Path, inputs: list[Input], assume: Collection[str]) -> list[Trial]:
    arrays = _read(path)
    groups: dict[str, dict[str, Array]] = {}
    if any(value.name in arrays for value in inputs) or not any("/" in key for key in arrays):
        groups["given"] = arrays
    else:
        for key, array in arrays.items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = array
    if len(groups) > MAX_SETS:
        raise UnverifiableError(f"The inputs hold {len(groups)} sets; the limit is {MAX_SETS}.")
    trials = [Trial(name, _feed(name, group, inputs)) for name, group in groups.items()]
    for trial in trials:
        trial.skipped = broken_promise(trial.feed, inputs, assume)
    return trials


def _read(path: Path) -> dict[str, Array]:
    try:
        with zipfile.ZipFile(path) as archive:
            return {
                name.removesuffix(".npy"): np.lib.format.read_array(
                    archive.open(name), allow_pickle=False
                )
                for name in archive.namelist()
            }
    except Exception as error:  # Each of zipfile, zlib and numpy has errors of its own.
        raise UnverifiableError(
            f"The inputs are not an .npz file of plain arrays: {brief(error)}"
        ) from error


def _feed(group: str, arrays: dict[str, Array], inputs: list[Input]) -> Feed:
    """Arrays that the model has no input for are left out, since exporters drop unused inputs."""
    feed = {}
    for value in inputs:
        if value.name in arrays:
            array = _fitted(arrays[value.name], value, f"Input {value.name} of set {group}")
            feed[value.name] = list(array) if value.is_sequence else array
        elif not value.has_default:
            held = ", ".join(arrays) or "nothing"
            raise UnverifiableError(f"Set {group} lacks input {value.name}; it holds {held}.")
    return feed


def _fitted(array: Array, value: Input, subject: str) -> Array:
    shape = array.shape[1:] if value.is_sequence else array.shape
    if value.dims is not None and (
        len(shape) != len(value.dims)
        or any(isinstance(d, int) and d != size for d, size in zip(value.dims, shape, strict=True))
    ):
        wanted = ", ".join(str(dim) or "?" for dim in value.dims)
        raise UnverifiableError(f"{subject} has shape {list(shape)}; the model takes [{wanted}].")
    if value.dtype is None:
        raise UnverifiableError(f"{subject} is not a tensor in the model.")
    if array.dtype.kind in ("U" if value.dtype.kind == "O" else "biuf"):
        converted = array.astype(value.dtype)
        if value.dtype.kind == "f" or np.array_equal(converted, array):
            return converted
    raise UnverifiableError(f"{subject} holds {array.dtype} values that {value.dtype} cannot.")
