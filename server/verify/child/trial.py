"""What the verifier's parts hand to each other."""

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Feed = dict[str, Any]
Outputs = dict[str, Any]

MAX_MESSAGE = 400


class UnverifiableError(Exception):
    """Nothing can be said of the result. The message is the report's reason."""


@dataclass
class Trial:
    """One set of inputs, and what became of it."""

    name: str
    feed: Feed
    skipped: str | None = None
    expected: Outputs = field(default_factory=dict)
    actual: Outputs = field(default_factory=dict)
    failure: str | None = None  # Why the result did not run.
    free: dict[str, Array] = field(default_factory=dict)  # Elements that need only be finite.


def brief(text: object) -> str:
    """One short line: a runtime's messages can hold whole graphs."""
    line = " ".join(str(text).encode(errors="replace").decode().split())
    return line if len(line) <= MAX_MESSAGE else line[: MAX_MESSAGE - 3] + "..."
