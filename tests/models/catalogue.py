"""The exported models in zoo/, or in the folder that ONNXFUSE_ZOO names."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from tests.support.feeds import Feed

FOLDER = Path(os.environ.get("ONNXFUSE_ZOO") or Path(__file__).parent / "zoo")


@dataclass
class Export:
    path: Path
    feeds_path: Path
    padding_is_free: bool  # It has attention rows with every key masked, which may take any value.

    def __str__(self) -> str:
        return self.path.stem

    def model(self) -> onnx.ModelProto:
        return onnx.load(self.path)

    def feeds(self) -> list[Feed]:
        """The file's keys are `SET/INPUT`. An exporter may have dropped an input."""
        inputs = [value.name for value in self.model().graph.input]
        with np.load(self.feeds_path) as arrays:
            sets = sorted({key.split("/")[0] for key in arrays})
            return [{name: arrays[f"{each}/{name}"] for name in inputs} for each in sets]


EXPORTS = [
    Export(FOLDER / row["file"], FOLDER / row["feeds"], row["padding_is_free"])
    for row in json.loads((FOLDER / "zoo.json").read_text())
]
