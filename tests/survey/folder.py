"""The folder of exported models, in the form that tests/models reads."""

import fcntl
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from tests.support.models import nodes
from tests.support.runtime import run

from .census import spelled_out
from .feeds import Feed
from .twin import loadable

Row = dict[str, Any]


def every_node(model: onnx.ModelProto) -> Iterator[onnx.NodeProto]:
    yield from nodes(model.graph)
    for function in model.functions:
        yield from function.node


def accepted(model: onnx.ModelProto, feeds: list[Feed]) -> list[Feed]:
    """An exporter may have dropped an input."""
    return [{value.name: feed[value.name] for value in model.graph.input} for feed in feeds]


def first_cause(error: BaseException) -> str:
    """The innermost message on one line: exporters wrap it in pages of advice."""
    while error.__cause__:
        error = error.__cause__
    return " ".join(f"{type(error).__name__}: {error}".split())[:300]


class Folder:
    """zoo.json lists the models, and skipped.json what could not be made and why."""

    def __init__(self, path: Path) -> None:
        path.mkdir(parents=True, exist_ok=True)
        self.path = path

    def rows(self, listing: str = "zoo.json") -> list[Row]:
        path = self.path / listing
        rows: list[Row] = json.loads(path.read_text()) if path.exists() else []
        return rows

    def skipped(self) -> list[Row]:
        return self.rows("skipped.json")

    def lacks(self, file: str) -> bool:
        return all(row["file"] != file for row in self.rows() + self.skipped())

    def add(
        self, file: str, write: Callable[[Path], None], feeds: list[Feed], padding_is_free: bool
    ) -> None:
        """Lists the model if `write` succeeds and its result runs on every feed."""
        path = self.path / file
        try:
            write(path)
            model = onnx.load(path)
            run(loadable(model), accepted(model, feeds))
        except Exception as error:  # Exporters raise anything, and the survey must go on.
            path.unlink(missing_ok=True)
            self._append("skipped.json", {"file": file, "reason": first_cause(error)})
            return
        row = {
            "file": file,
            "feeds": self._save_feeds(file.split(".")[0], feeds),
            "attention": spelled_out(model).attentions,
            "padding_is_free": padding_is_free,
            "nodes": len(list(every_node(model))),
            "peer_nodes": 0,  # The survey runs no other optimizer.
        }
        self._append("zoo.json", row)

    def feeds(self, row: Row) -> list[Feed]:
        sets: dict[str, Feed] = {}
        with np.load(self.path / row["feeds"]) as arrays:
            for key, array in arrays.items():
                turn, name = key.split("/", 1)
                sets.setdefault(turn, {})[name] = array
        return list(sets.values())

    def _save_feeds(self, family: str, feeds: list[Feed]) -> str:
        arrays: dict[str, Any] = {
            f"{turn}/{name}": feed[name] for turn, feed in enumerate(feeds) for name in feed
        }
        np.savez(self.path / f"{family}.npz", **arrays)
        return f"{family}.npz"

    def _append(self, listing: str, row: Row) -> None:
        """Replaces the listing whole, as a check may be reading it, and one exporter at a time."""
        with (self.path / "listings.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            rows = sorted([*self.rows(listing), row], key=lambda each: each["file"])
            partial = self.path / f"{listing}.partial"
            partial.write_text("[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n")
            partial.rename(self.path / listing)
        print(row["file"], row.get("reason", "added"), flush=True)
