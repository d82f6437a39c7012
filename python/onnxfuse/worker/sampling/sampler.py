"""A gathering as a series of answers. `server/runtime/sampler.c` asks for them."""

import errno
import time
from collections.abc import Iterator
from typing import Any

from onnxfuse.worker.failures import UnverifiableError
from onnxfuse.worker.sampling.gathering import Gathering
from onnxfuse.worker.sampling.session import UnloadableError
from onnxfuse.worker.sampling.sets import MisfitError
from onnxfuse.worker.trial import brief

SLICE_S = 0.5


class Sampler:
    def __init__(self, fields: dict[str, Any]) -> None:
        self._steps = _steps(fields)
        self._progress = {"done": 0, "total": 0}

    def advance(self) -> dict[str, Any]:
        """Gives `done`, `total` and whether it `has_ended`, or a `failure` with its `reason`."""
        try:
            has_ended = self._work()
        except (MisfitError, UnverifiableError) as error:
            return {"failure": "samples", "reason": brief(error)}
        except UnloadableError as error:
            return {"failure": "model", "reason": brief(error)}
        except MemoryError:
            return {"failure": "memory", "reason": "The verifier ran out of memory."}
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            return {"failure": "disk", "reason": "The verifier's disk is full."}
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
