"""The errors that end a verification. Each one's message is the report's reason."""

import contextlib
from collections.abc import Iterator

from onnxfuse.worker.trial import brief

OUT_OF_MEMORY = ("bad_alloc", "Failed to allocate")


class UnverifiableError(Exception):
    """Nothing can be said of the result."""


class MismatchError(Exception):
    """The result is wrong."""


@contextlib.contextmanager
def failing_as(kind: type[Exception], what: str) -> Iterator[None]:
    """ONNX Runtime's errors share no base class but Exception."""
    try:
        yield
    except (UnverifiableError, MemoryError):
        raise
    except Exception as error:
        if any(sign in str(error) for sign in OUT_OF_MEMORY):
            raise MemoryError from error
        raise kind(f"{what}: {cause(error)}") from error


def cause(error: Exception) -> str:
    return brief(str(error).removeprefix("[ONNXRuntimeError] : "))
