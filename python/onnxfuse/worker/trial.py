"""What the verifier's parts hand to each other."""

from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Feed = dict[str, Any]
Outputs = dict[str, Any]

MAX_MESSAGE = 400


class Mode(Enum):
    PLAIN = auto()  # The graph as it is written.
    DEFAULT = auto()  # As users run it: the runtime rewrites it on loading.


@dataclass
class Finding:
    error: float | None
    ok: bool
    note: str | None = None
    compared: int = 0  # How many elements had to agree.


@dataclass
class Run:
    """Both models on one set, in one mode."""

    expected: Outputs
    actual: Outputs = field(default_factory=dict)  # Only those that differ are kept.
    failure: str | None = None  # Why the result did not run.
    findings: dict[str, Finding] = field(default_factory=dict)


@dataclass
class Trial:
    """One set of inputs, and what became of it."""

    name: str
    feed: Feed
    is_edge: bool = False  # Few models are made for it, so the original may even crash.
    repeats_floats: bool = False  # Floats have size 1 where like-named axes have more.
    skipped: str | None = None
    skipped_by_default: str | None = None  # Why it has no run in Mode.DEFAULT.
    runs: dict[Mode, Run] = field(default_factory=dict)
    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)  # Of the outputs, whole.
    unread: dict[str, Array] = field(default_factory=dict)  # By the caller's promise.
    free: dict[str, Array] = field(default_factory=dict)  # Elements that need only be finite.


def brief(text: object) -> str:
    """One short line: a runtime's messages can hold whole graphs."""
    # This process's home is the job's folder. Where that lies is nothing to a client.
    told = str(text).replace(f"{Path.home().absolute()}/", "")
    line = " ".join(told.encode(errors="replace").decode().split())
    return line if len(line) <= MAX_MESSAGE else line[: MAX_MESSAGE - 3] + "..."
