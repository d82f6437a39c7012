"""An optimized model or folder, which lies in a temporary folder until it is saved."""

import filecmp
import os
import shutil
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import TYPE_CHECKING, Any, Self

from onnxfuse._error import Error, extra_for, file_errors
from onnxfuse._job import Job
from onnxfuse._options import StrPath
from onnxfuse._program import ask

if TYPE_CHECKING:
    import onnx

MODEL_NAME = "model.onnx"


class Result:
    """What `optimize` returns. Its files go when it is closed or no longer referred to."""

    def __init__(self, scratch: Path, path: Path, report: dict[str, Any], job: Job) -> None:
        self.report = report
        """As the command's `--json` prints it."""
        self.path = path
        """The temporary model file or folder, which loads as it is unless the data was kept."""
        self._data_home = job.home if job.keeps_data else None
        self._keeps_data = job.keeps_data
        self._data_name = job.settings.get("data_name")
        self._remove = weakref.finalize(self, _remove_own, scratch, os.getpid())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        nodes = self.report["nodes"]
        return f"<onnxfuse.Result: {nodes['before']} -> {nodes['after']} nodes>"

    def close(self) -> None:
        """Removes the temporary files now."""
        self._remove()

    @cached_property
    def model(self) -> "onnx.ModelProto":
        """With its weights, but for those that `external_data="keep"` left in their files."""
        if self.path.is_dir():
            detail = "the result is a folder; load its models from result.path, or save it"
            raise Error("invalid_request", detail)
        with extra_for("result.model"):
            import onnx
        with file_errors():
            return onnx.load(self.path, load_external_data=not self._keeps_data)

    def save(self, path: StrPath) -> None:
        """Writes the model and its data file, or the folder, whole or not at all."""
        target = Path(path).absolute()
        with file_errors():
            if self.path.is_dir():
                self._save_folder(target)
            elif target.exists() and not target.is_file():
                raise Error("io_error", f"cannot write {target}: it is not a regular file")
            elif any(file != self.path for file in self.path.parent.iterdir()):
                self._save_with_data(target)
            else:
                self._save_file(target)

    def _save_folder(self, target: Path) -> None:
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise Error("io_error", f"{target} exists; a folder is saved as a new or empty one")
        if target.exists() and target.samefile("."):  # The process would be left in the old one.
            raise Error("io_error", f"{target} is the working directory; name a folder in it")
        with _draft_of(target) as draft:
            shutil.copytree(self.path, draft)

    def _save_with_data(self, target: Path) -> None:
        """The model names its data file, so the command must write both. No pass runs."""
        named = [f"--data-name={self._data_name}"] if self._data_name else []
        ask("optimize", self.path, "-o", target, "--passes=[]", "--external-data=always", *named)

    def _save_file(self, target: Path) -> None:
        if home := self._data_home:
            for location in (file["location"] for file in data_locations(self.path)):
                _check_kept(home / location, target.parent / location)
        if target.exists() and target.suffix != ".onnx":  # The command knows if it holds weights.
            ask("optimize", self.path, "-o", target, "--passes=[]", "--external-data=keep")
            return
        with _draft_of(target) as draft:
            shutil.copyfile(self.path, draft)
            if target.exists():  # It may be the original, which could not be made again.
                with draft.open("rb") as file:
                    os.fsync(file.fileno())
                shutil.copymode(target, draft)


def _check_kept(original: Path, beside: Path) -> None:
    if not original.is_file():
        return
    detail = f'external_data="keep" left the weights in {original}'
    if not beside.exists():
        raise Error("missing_data", f"{detail}; save the model in that folder")
    if not (beside.samefile(original) or filecmp.cmp(original, beside, shallow=False)):
        raise Error("io_error", f"{detail}, and the model would read {beside}, which differs")


def data_locations(model: Path) -> list[dict[str, Any]]:
    """`external_data` as `onnxfuse inspect` gives it."""
    return list(ask("inspect", model)["external_data"])


@contextmanager
def result_folder() -> Iterator[Path]:
    """It stays unless there is an exception. A `Result` then owns it."""
    scratch = Path(mkdtemp(prefix="onnxfuse-"))
    try:
        yield scratch
    except BaseException:
        shutil.rmtree(scratch, ignore_errors=True)
        raise


def _remove_own(scratch: Path, owner: int) -> None:
    if os.getpid() == owner:  # A forked child has the object too.
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def _draft_of(target: Path) -> Iterator[Path]:
    """A hidden path beside the target, which replaces it unless there is an exception."""
    if not target.parent.is_dir():
        raise Error("io_error", f"cannot write {target}: there is no folder {target.parent}")
    with TemporaryDirectory(prefix=".onnxfuse-", dir=target.parent) as folder:
        draft = Path(folder, "draft")
        yield draft
        draft.replace(target)
