"""Do work that may crash the process, and lose only the item that did."""

import faulthandler
import os
import pickle
import signal
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO, NoReturn, TypeVar

from tests.support.program import HANG_TIMEOUT_S

T = TypeVar("T")
R = TypeVar("R")


@dataclass
class Crash:
    signal: str


def apart(work: Callable[[T], R], items: Sequence[T]) -> list[R | Crash]:
    """The child is forked, since a new process takes longer to set the runtime up than to run."""
    results: list[R | Crash] = []
    while len(results) < len(items):
        reading, writing = os.pipe()
        child = os.fork()
        if not child:
            _serve(work, items[len(results) :], os.fdopen(writing, "wb"))
        os.close(writing)
        with os.fdopen(reading, "rb") as pipe, suppress(EOFError, pickle.UnpicklingError):
            while True:
                results.append(pickle.load(pipe))
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status > 0:
            raise RuntimeError("the child raised an exception, and has printed it")
        if len(results) < len(items):
            results.append(Crash(signal.Signals(-status).name))
    return results


def _serve(work: Callable[[T], R], items: Sequence[T], pipe: BinaryIO) -> NoReturn:
    errors = os.fdopen(os.dup(2), "w")
    try:
        # A crash is an answer here. Its last words would bury the caller's output.
        faulthandler.disable()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        signal.alarm(HANG_TIMEOUT_S)
        for item in items:
            pickle.dump(work(item), pipe)
            pipe.flush()
    except BaseException:
        traceback.print_exc(file=errors)
        errors.flush()
        os._exit(1)
    os._exit(0)
