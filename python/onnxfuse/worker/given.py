"""Read the caller's inputs from an .npz: keys `INPUT` for one set, or `SET/INPUT` for several.

The input example of an MLflow model may stand in for the file, and is one set.
"""

import contextlib
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from onnxfuse.worker.example import is_example, read_example
from onnxfuse.worker.failures import UnverifiableError
from onnxfuse.worker.promises import broken_promise
from onnxfuse.worker.roles import Input
from onnxfuse.worker.trial import Array, Feed, Trial, brief

MAX_SETS = 64


class Archive:
    """Reads one set at a time."""

    def __init__(self, path: Path, inputs: list[Input]) -> None:
        self.sets: dict[str, dict[str, str]] = {}  # The members, by set and by input.
        self._example = read_example(path, inputs) if is_example(path) else None
        if self._example is not None:
            self.sets["input_example"] = {name: name for name in self._example}
            return
        with _reading():
            self._zip = zipfile.ZipFile(path)
        members = {member.removesuffix(".npy"): member for member in self._zip.namelist()}
        if any(value.name in members for value in inputs) or not any("/" in k for k in members):
            self.sets["given"] = members
        else:
            for key, member in members.items():
                group, _, name = key.partition("/")
                self.sets.setdefault(group, {})[name] = member

    def read(self, group: str) -> dict[str, Array]:
        return {name: self._array(member) for name, member in self.sets[group].items()}

    def _array(self, member: str) -> Array:
        if self._example is not None:
            return self._example[member]
        with _reading(f"{member}: "), self._zip.open(member) as file:
            return np.lib.format.read_array(file, allow_pickle=False)


@contextlib.contextmanager
def _reading(place: str = "") -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each of zipfile, zlib and numpy has errors of its own.
        raise UnverifiableError(
            f"The inputs are not an .npz file of plain arrays: {place}{brief(error)}"
        ) from error


def given_sets(
    path: Path, inputs: list[Input], assume: Collection[str], are_samples: bool
) -> list[Trial]:
    """Of samples, which may be many more, the first sets will do."""
    archive = Archive(path, inputs)
    names = list(archive.sets)[: MAX_SETS if are_samples else None]
    if len(names) > MAX_SETS:
        raise UnverifiableError(f"The inputs hold {len(names)} sets; the limit is {MAX_SETS}.")
    trials = [Trial(name, fitted_feed(name, archive.read(name), inputs)) for name in names]
    for trial in trials:
        trial.skipped = broken_promise(trial.feed, inputs, assume)
    return trials


def fitted_feed(group: str, arrays: dict[str, Array], inputs: list[Input]) -> Feed:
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
        with np.errstate(invalid="ignore"):  # NaN as an integer.
            converted = array.astype(value.dtype)
        if value.dtype.kind == "f" or np.array_equal(converted, array):
            return converted
    raise UnverifiableError(f"{subject} holds {array.dtype} values that {value.dtype} cannot.")
