"""Run a model only on inputs that it has not had yet.

The outputs of a closer look wait in files for the next candidate. In memory they would add to its
session's peak.
"""

import contextlib
import hashlib
import pickle
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from onnxfuse.worker.runner import Runner
from onnxfuse.worker.trial import Feed, Outputs

MAX_FOLDER_BYTES = 256 << 20


class Recaller:
    """Without a folder it keeps nothing. `subject` tells apart the models that share one."""

    def __init__(
        self, load: Callable[[], Runner], folder: Path | None = None, subject: str = ""
    ) -> None:
        self._load = load
        self._folder = folder
        self._subject = subject
        self._runner: Runner | None = None

    def knows(self, feed: Feed) -> bool:
        path = self._path(feed)
        return path is not None and path.exists()

    def prepare(self, feeds: Iterable[Feed]) -> None:
        """Loads the model now if these need it, for a caller to whom that failure is another."""
        if not all(map(self.knows, feeds)):
            self._loaded()

    def run(self, feed: Feed) -> Outputs:
        path = self._path(feed)
        if path and path.exists():
            with path.open("rb") as file:
                kept: Outputs = pickle.load(file)
            return kept
        outputs = self._loaded().run(feed)
        if path:
            _keep(outputs, path)
        return outputs

    def _loaded(self) -> Runner:
        self._runner = self._runner or self._load()
        return self._runner

    def _path(self, feed: Feed) -> Path | None:
        return self._folder / _digest(self._subject, feed) if self._folder else None


def _digest(subject: str, feed: Feed) -> str:
    digest = hashlib.sha256(subject.encode())
    for name, value in feed.items():
        for array in map(np.asarray, value if isinstance(value, list) else [value]):
            digest.update(repr((name, array.dtype, array.shape)).encode())
            is_text = array.dtype.kind == "O"
            digest.update(repr(array.tolist()).encode() if is_text else array.tobytes())
    return digest.hexdigest()


def _keep(outputs: Outputs, path: Path) -> None:
    """What finds no room is computed again. A crash in here leaves no half of a file."""
    draft = path.with_name("draft")
    with contextlib.suppress(OSError):
        path.parent.mkdir(exist_ok=True)
        used = sum(each.stat().st_size for each in path.parent.iterdir())
        if used + _size_bytes(outputs) > MAX_FOLDER_BYTES:
            return
        try:
            with draft.open("wb") as file:
                pickle.dump(outputs, file, pickle.HIGHEST_PROTOCOL)
            draft.rename(path)
        finally:
            draft.unlink(missing_ok=True)


def _size_bytes(value: object) -> int:
    if isinstance(value, dict):
        return sum(map(_size_bytes, value.values()))
    if isinstance(value, list):
        return sum(map(_size_bytes, value))
    return np.asarray(value).nbytes
