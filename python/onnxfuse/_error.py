"""The exception of every failure."""

from collections.abc import Iterator
from contextlib import contextmanager
from errno import EDQUOT, ENOSPC
from typing import Any


class Error(Exception):
    """A job that failed. Match on `code`; the wording of `detail` may change.

    `problem` is all that the command or the service said.
    """

    def __init__(self, code: str, detail: str, problem: dict[str, Any] | None = None) -> None:
        super().__init__(code, detail, problem)
        self.code = code
        self.detail = detail
        self.problem = problem or {"code": code, "detail": detail}

    def __str__(self) -> str:
        return f"{self.code}: {self.detail}"

    @property
    def report(self) -> dict[str, Any] | None:
        """Of a result that `require` or the verification refused on this machine."""
        return self.problem.get("report")


def error_of(problem: dict[str, Any]) -> Error:
    return Error(problem["code"], problem["detail"], problem)


@contextmanager
def file_errors() -> Iterator[None]:
    """Gives them the codes that the command would."""
    try:
        yield
    except OSError as cause:
        code = "no_space" if cause.errno in (ENOSPC, EDQUOT) else "io_error"
        raise Error(code, str(cause)) from cause


@contextmanager
def extra_for(purpose: str) -> Iterator[None]:
    """Around an import of what the base package does not bring."""
    try:
        yield
    except ImportError as cause:
        detail = f'{purpose} needs {cause.name}; run pip install "onnxfuse[runtime]"'
        raise Error("missing_extra", detail) from cause
