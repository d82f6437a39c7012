"""The exported models that the benchmark works on."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import onnx


@dataclass(frozen=True)
class Model:
    """An exported file and the facts that the exporter recorded beside it."""

    name: str
    path: Path
    architecture: str
    heads: int
    width: int
    vocabulary: int

    @property
    def tokenizer(self) -> Path:
        path = self.path.with_suffix(".tokenizer.json")
        if not path.exists():
            raise FileNotFoundError(f"{path} is missing; delete {self.path} to export both")
        return path


def read_model(path: Path) -> Model:
    return Model(path.stem, path, **json.loads(path.with_suffix(".json").read_text()))


def fetch(folder: Path, names: list[str]) -> list[Model]:
    """Returns the named models, exporting those that `folder` lacks."""
    # In a process of its own, so that torch's threads and memory are gone before we measure.
    subprocess.run([sys.executable, "-m", "zoo", folder, *names], stdout=sys.stderr, check=True)
    return [read_model(folder / f"{name}.onnx") for name in names]


def count_nodes(path: Path) -> int:
    """Counts the nodes of a model, those in subgraphs included."""
    pending = [onnx.load(path, load_external_data=False).graph]
    count = 0
    while pending:
        nodes = pending.pop().node
        count += len(nodes)
        pending += [a.g for node in nodes for a in node.attribute if a.HasField("g")]
    return count
