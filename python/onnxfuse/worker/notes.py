"""What onnxfuse reads if a crash or a limit ends this process. `comparison.c` is the reader."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from trial import brief


class Notes:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self.difference: str | None = None

    def announce(self, model: str) -> None:
        """Whose fault a crash is from now on: the `original`'s or the `result`'s."""
        self._write("progress", model)

    @contextlib.contextmanager
    def step(self, words: str) -> Iterator[None]:
        """If the original crashes in here, a new process gets the words in `Request.crashed`."""
        self._write("step", words)
        try:
            yield
        finally:
            self._write("step", "")

    def hold(self, difference: str | None) -> None:
        """What stands if a limit ends the process, which is likelier once weights are loaded."""
        self.difference = difference and brief(difference)
        self._write("difference", self.difference or "")

    def _write(self, name: str, text: str) -> None:
        if self._folder:
            (self._folder / name).write_text(text, encoding="utf-8")
