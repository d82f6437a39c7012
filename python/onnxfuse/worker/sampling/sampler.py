"""A gathering as a series of answers. `server/runtime/sampler.c` asks for them."""

import time
from collections.abc import Iterator
from typing import Any

from onnxfuse.worker.failures import UnverifiableError
from onnxfuse.worker.sampling.failure import failure_of
from onnxfuse.worker.sampling.gathering import Gathering

SLICE_S = 0.5


class Sampler:
    def __init__(self, fields: dict[str, Any]) -> None:
        self._steps = _steps(fields)
        self._progress = {"done": 0, "total": 0}

    def advance(self) -> dict[str, Any]:
        """Gives `done`, `total` and whether it `has_ended`, or a `failure` with its `reason`."""
        try:
            has_ended = self._work()
        except Exception as error:
            return failure_of(error, {UnverifiableError: "samples"})
        return {**self._progress, "has_ended": has_ended}

    def _work(self) -> bool:
        deadline = time.monotonic() + SLICE_S
        for done, total in self._steps:
            self._progress = {"done": done, "total": total}
            if done == 0 or time.monotonic() > deadline:
                return False
        return True


def _steps(fields: dict[str, Any]) -> Iterator[tuple[int, int]]:
    """So that a failure to start shows where any other does."""
    yield from Gathering(**fields).steps()
