"""Turns the arguments of `optimize` into files and JSON, for the command and the service alike."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol, TypeAlias

from onnxfuse._error import Error, extra_for, file_errors
from onnxfuse._options import Feed, Options, StrPath

# Zip, gzip, bzip2, xz and Zstandard.
ARCHIVE_MAGIC = (b"PK\3\4", b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")


class Message(Protocol):
    """An `onnx.ModelProto`."""

    def SerializeToString(self) -> bytes: ...  # noqa: N802


Model: TypeAlias = StrPath | bytes | bytearray | memoryview | Message


@dataclass
class Job:
    model: Path
    home: Path | None
    """The folder of its data files, unless the model came from memory."""
    settings: dict[str, Any]
    files: dict[str, Path]
    """The options that are .npz files."""

    @property
    def keeps_data(self) -> bool:
        return str(self.settings.get("external_data")).strip().lower() == "keep"

    def gives_folder(self) -> bool:
        if not self.model.is_file():
            return self.model.is_dir()
        with self.model.open("rb") as file:
            head = file.read(262)
        return head.startswith(ARCHIVE_MAGIC) or head[257:] == b"ustar"

    def settings_text(self) -> str:
        try:
            return json.dumps(self.settings, default=_plain)
        except TypeError as cause:
            raise Error("invalid_option", f"an option has the wrong type: {cause}") from cause


@contextmanager
def prepared(model: Model, options: Options) -> Iterator[Job]:
    with file_errors(), TemporaryDirectory(prefix="onnxfuse-") as name:
        scratch = Path(name)
        settings = {key: value for key, value in options.items() if value is not None}
        files: dict[str, Path] = {}
        for key in ("samples", "verify_inputs"):
            if key in settings and not (key == "samples" and _is_generated(settings[key])):
                files[key] = _npz(key, settings.pop(key), scratch)
        if isinstance(model, str | os.PathLike):
            path = Path(model).absolute()  # Not resolved: a cache keeps its blobs elsewhere.
            yield Job(path, path.parent, settings, files)
        else:
            path = scratch / "model.onnx"
            path.write_bytes(_serialized(model))
            yield Job(path, None, settings, files)


def _is_generated(value: object) -> bool:
    return isinstance(value, str) and value == "generated"


def _plain(value: Any) -> Any:
    """For numpy's values, sets and the like."""
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else list(value)


def _serialized(model: bytes | bytearray | memoryview | Message) -> bytes | bytearray | memoryview:
    if isinstance(model, bytes | bytearray | memoryview):
        return model
    if not hasattr(model, "SerializeToString"):
        kind = type(model).__name__
        raise Error("not_onnx", f"the model must be a path, bytes or a ModelProto, not {kind}")
    try:
        return model.SerializeToString()
    except Exception as cause:  # Each form of protobuf has a class of its own.
        advice = "from 2 GiB on, save it with external data and pass the path"
        raise Error("limit_exceeded", f"cannot serialize the model ({cause}); {advice}") from cause


def _npz(option: str, value: Any, scratch: Path) -> Path:
    if isinstance(value, str | os.PathLike):
        return Path(value).absolute()
    path = scratch / f"{option}.npz"
    if isinstance(value, Mapping):
        _write_arrays(option, value, path)
    elif isinstance(value, list | tuple) and all(isinstance(feed, Mapping) for feed in value):
        sets = {f"{i}/{key}": array for i, feed in enumerate(value) for key, array in feed.items()}
        _write_arrays(option, sets, path)
    else:
        forms = "a path, a dict of arrays by input or a list of such dicts"
        raise Error("invalid_option", f'"{option}" must be {forms}, not {type(value).__name__}')
    return path


def _write_arrays(option: str, arrays: Feed, path: Path) -> None:
    """`numpy.savez` cannot take an input that is named like one of its parameters."""
    from zipfile import ZipFile

    with extra_for(f'"{option}" from arrays'):
        import numpy
    with ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                try:
                    numpy.save(member, array, allow_pickle=False)
                except (TypeError, ValueError) as cause:
                    detail = f'"{name}" of "{option}" is not a plain array: {cause}'
                    raise Error("invalid_option", detail) from cause
