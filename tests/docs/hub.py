"""Stands in for the Hugging Face Hub and its tokenizers, so that the first guide takes seconds."""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path

# Those of the small BERT that stands in for MiniLM.
SIZES = {"vocabulary": 96, "positions": 40}
DOWNLOAD = "download Xenova/all-MiniLM-L6-v2 onnx/model.onnx tokenizer.json --local-dir minilm"


def install_command(path: Path, model: Path) -> None:
    """An `hf` that knows the guide's download, and fails on any other."""
    path.write_text(f"""#!/bin/sh -e
[ "$*" = "{DOWNLOAD}" ]
mkdir -p minilm/onnx
cat "{model}" >minilm/onnx/model.onnx
echo '{json.dumps(SIZES)}' >minilm/tokenizer.json
""")
    path.chmod(0o755)


@dataclass(frozen=True)
class Encoding:
    ids: list[int]
    attention_mask: list[int]
    type_ids: list[int]


@dataclass
class Tokenizer:
    """Makes a token of each word."""

    vocabulary: int
    positions: int
    pads: bool = False

    @classmethod
    def from_file(cls, path: str) -> "Tokenizer":
        return cls(**json.loads(Path(path).read_text()))

    def enable_padding(self) -> None:
        self.pads = True

    def encode_batch(self, texts: list[str]) -> list[Encoding]:
        rows = [text.split()[: self.positions] for text in texts]
        return [self._encode(row, max(map(len, rows)) if self.pads else len(row)) for row in rows]

    def _encode(self, words: list[str], length: int) -> Encoding:
        ids = [zlib.crc32(word.encode()) % self.vocabulary for word in words]
        padding = [0] * (length - len(ids))
        return Encoding(ids + padding, [1] * len(ids) + padding, [0] * length)
