"""What onnxfuse reads if a crash or a limit ends this process. `worker.c` is the reader."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from onnxfuse.worker.findings import WITH_DEFAULTS
from onnxfuse.worker.trial import Mode, Trial, brief


class Notes:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.difference: str | None = None

    def announce(self, model: str) -> None:
        """Whose fault a crash is from now on: the `original`'s or the `result`'s."""
        self._write("progress", model)

    @contextlib.contextmanager
    def step(self, words: str) -> Iterator[None]:
        """If the original crashes in here, a new process gets the words in `Setup.crashed`."""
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
        (self._folder / name).write_text(text, encoding="utf-8")


def step_of(mode: Mode, trial: Trial | None = None) -> str:
    """Empty where a crash of the original leaves nothing to compare with."""
    if mode == Mode.PLAIN and not (trial and trial.is_edge):
        return ""
    where = f'on set "{brief(trial.name)}"' if trial else ""
    return f"{where} {WITH_DEFAULTS}".strip() if mode == Mode.DEFAULT else where
