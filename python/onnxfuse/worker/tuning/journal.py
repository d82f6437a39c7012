"""What a search has measured, kept in a file so that a crash of the runtime loses one step."""

import pickle
from collections.abc import Callable, Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from onnxfuse.worker.trial import brief
from onnxfuse.worker.tuning.reference import FaultError, LimitError

T = TypeVar("T")


@dataclass(frozen=True)
class Order:
    kind: str
    plan: str = ""


# Work that gives orders to onnxfuse, is sent each reply, and ends with a T.
Steps = Generator[Order, dict[str, Any], T]


@dataclass(frozen=True)
class Dropped:
    reason: str
    is_limit: bool = False


class Journal:
    """A new process searches from the start, and is given each answer that an earlier one found."""

    def __init__(self, path: Path, ending: Dropped | None) -> None:
        self._path = path
        self._answers: dict[str, Any] = {}
        self.under_way: str | None = None
        if ending and path.exists():
            self._answers, self.under_way = pickle.loads(path.read_bytes())
        if self.under_way:
            self._answers[self.under_way] = ending
            self._save(None)

    def once(self, key: str, work: Callable[[], Steps[T]]) -> Steps[T | Dropped]:
        if key not in self._answers:
            self._save(key)
            try:
                self._answers[key] = yield from work()
            except FaultError as error:
                self._answers[key] = Dropped(brief(error), isinstance(error, LimitError))
            except MemoryError:
                self._answers[key] = Dropped("The verifier ran out of memory.", is_limit=True)
            self._save(None)
        answer: T | Dropped = self._answers[key]
        return answer

    def _save(self, under_way: str | None) -> None:
        draft = self._path.with_suffix(".new")
        draft.write_bytes(pickle.dumps((self._answers, under_way)))
        draft.replace(self._path)
