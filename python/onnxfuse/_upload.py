"""A job as a multipart form, which is sent without holding its files in memory."""

import os
import secrets
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from onnxfuse._error import Error, file_errors
from onnxfuse._job import Job
from onnxfuse._result import data_locations

BLOCK_BYTES = 1 << 20
RUNNING_OPTIONS = ("verify", "samples", "max_drift")
ESCAPES = str.maketrans({'"': '\\"', "\\": "\\\\", "\r": "%0D", "\n": "%0A"})


@dataclass
class File:
    path: Path
    size: int


Piece = bytes | File


class Form:
    def __init__(self, job: Job) -> None:
        self._boundary = secrets.token_hex(16)
        self._pieces: list[Piece] = []
        is_whole = job.gives_folder()
        if is_whole:  # As the command does, even if there is only one model.
            job = replace(job, settings=job.settings | {"folder": True})
        # First, so that the service refuses a wrong option before the model is stored.
        self._add("options", None, job.settings_text().encode())
        for option, path in job.files.items():
            self._add(option, f"{option}.npz", _file(path))
        if job.model.is_dir():
            self._add("model", f"{job.model.name}.tar", *_tar(job.model))
        else:
            self._add("model", job.model.name, _file(job.model))
            for location in [] if is_whole else _needed_data(job):
                self._add("data", location, _file(job.model.parent / location))
        self._pieces.append(f"--{self._boundary}--\r\n".encode())

    def headers(self) -> dict[str, str]:
        size = sum(len(each) if isinstance(each, bytes) else each.size for each in self._pieces)
        kind = f"multipart/form-data; boundary={self._boundary}"
        return {"Content-Type": kind, "Content-Length": str(size)}

    def __iter__(self) -> Iterator[bytes]:
        for piece in self._pieces:
            yield from [piece] if isinstance(piece, bytes) else _blocks(piece)

    def _add(self, name: str, file_name: str | None, *content: Piece) -> None:
        head = f'--{self._boundary}\r\nContent-Disposition: form-data; name="{name}"'
        if file_name is not None:
            escaped = file_name.translate(ESCAPES)
            head += f'; filename="{escaped}"'
        self._pieces += [os.fsencode(f"{head}\r\n\r\n"), *content, b"\r\n"]


def _file(path: Path) -> File:
    size = path.stat().st_size
    if not path.is_file():
        raise Error("io_error", f"cannot send {path}: it is not a regular file")
    return File(path, size)


def _blocks(file: File) -> Iterator[bytes]:
    with file_errors(), file.path.open("rb") as opened:
        left = file.size
        while left:
            block = opened.read(min(left, BLOCK_BYTES))
            if not block:
                raise Error("io_error", f"{file.path} got shorter while it was sent")
            left -= len(block)
            yield block


def _needed_data(job: Job) -> list[str]:
    """The command finds no file outside the model's folder. The service names what is missing."""
    is_run = any(key.startswith(RUNNING_OPTIONS) for key in job.settings | job.files)
    if job.home is None or (job.keeps_data and not is_run):
        return []
    try:
        files = data_locations(job.model)
    except Error:  # The service will say what is wrong with it.
        return []
    return [file["location"] for file in files if file["found_bytes"] is not None]


def _tar(folder: Path) -> Iterator[Piece]:
    """Links are followed, since a Hugging Face cache is made of them."""
    for path in _leaves(folder, ()):
        member = tarfile.TarInfo(path.relative_to(folder).as_posix())
        if path.is_dir():
            member.type = tarfile.DIRTYPE
            yield member.tobuf(tarfile.GNU_FORMAT)
            continue
        file = _file(path)
        member.size = file.size
        yield from (member.tobuf(tarfile.GNU_FORMAT), file, bytes(-file.size % tarfile.BLOCKSIZE))
    yield bytes(2 * tarfile.BLOCKSIZE)


def _leaves(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """Its files and empty folders."""
    if folder.resolve() in above:
        raise Error("io_error", f"{folder} is a link to a folder that holds it")
    for path in sorted(folder.iterdir()):
        if path.is_dir() and any(path.iterdir()):
            yield from _leaves(path, (*above, folder.resolve()))
        else:
            yield path
