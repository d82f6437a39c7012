"""Tells a test build of the program which of its calls are to fail."""

import ctypes
import errno
import itertools
import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.program import BINARY

FAULTY = BINARY.with_name("onnxfuse_faulty")
NONE, HEAP, DISK = 0, 2, 3


@dataclass(frozen=True)
class Fault:
    name: str
    kind: int
    cause: str  # A pattern that the message of a failed job must hold.
    error: int = 0
    count: int = 1  # How many calls in a row fail.
    only: str = ""  # If it is set, the first to fail is a call of this name.


NO_MEMORY = Fault("no_memory", HEAP, "out of memory")
NO_MEMORY_FOR_LONG = Fault("no_memory_for_long", HEAP, "out of memory", count=30)
NO_SPACE = Fault("no_space", DISK, "No space left|disk is full", errno.ENOSPC)
DISK_FAULTS = [
    NO_SPACE,
    Fault("no_space_for_long", DISK, NO_SPACE.cause, errno.ENOSPC, count=5),
    Fault("io_error", DISK, "Input/output error|disk I/O error", errno.EIO),
    Fault("short_write", DISK, "(?!)"),  # It is no reason to fail.
]


class _Shared(ctypes.Structure):
    """`struct faults` of faults.h."""

    _fields_ = (
        *((name, ctypes.c_int) for name in ("kind", "first", "count", "error")),
        *((name, ctypes.c_int) for name in ("calls", "injected")),
        ("call", ctypes.c_char * 32),
        ("only", ctypes.c_char * 32),
    )


class Injector:
    def __init__(self, path: Path) -> None:
        path.write_bytes(bytes(ctypes.sizeof(_Shared)))
        with path.open("r+b") as file:
            self._shared = _Shared.from_buffer(mmap.mmap(file.fileno(), 0))
        self.environment = os.environ | {"ONNXFUSE_FAULTS": str(path)}
        self.failed_calls: list[str] = []

    @property
    def has_struck(self) -> bool:
        return bool(self._shared.kind != NONE and self._shared.injected > 0)

    @contextmanager
    def failing(self, fault: Fault, place: int) -> Iterator[None]:
        shared = self._shared
        shared.first, shared.count, shared.error = place, fault.count, fault.error
        shared.calls, shared.injected, shared.call = 0, 0, b""
        shared.only = fault.only.encode()
        shared.kind = fault.kind
        try:
            yield
        finally:
            shared.kind = NONE
            print(f"{fault.name} at call {place}: {shared.call.decode()}")
            if shared.injected:
                self.failed_calls.append(shared.call.decode())

    def places(self, stride: int = 1) -> Iterator[int]:
        """Every `stride`th from 0 on, until a run has ended before its fault was due."""
        for place in itertools.count(step=stride):
            yield place
            if not self._shared.injected:
                return
