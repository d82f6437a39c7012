"""Stands in for the Hugging Face Hub, so that the first guide takes seconds."""

import json
from pathlib import Path
from string import ascii_lowercase

DOWNLOAD = "download Xenova/all-MiniLM-L6-v2 onnx/model.onnx tokenizer.json --local-dir minilm"

# The small BERT that stands in for MiniLM has 96 tokens and 40 positions.
TOKENS = ["[PAD]", "[UNK]", *ascii_lowercase, *(f"##{letter}" for letter in ascii_lowercase)]
TOKENIZER = {
    "version": "1.0",
    "truncation": {"direction": "Right", "max_length": 40, "strategy": "LongestFirst", "stride": 0},
    "added_tokens": [],
    "pre_tokenizer": {"type": "Whitespace"},
    "model": {
        "type": "WordPiece",
        "unk_token": "[UNK]",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
        "vocab": {token: number for number, token in enumerate(TOKENS)},
    },
}


def install_command(path: Path, model: Path) -> None:
    """An `hf` that knows the guide's download, and fails on any other."""
    path.write_text(f"""#!/bin/sh -e
[ "$*" = "{DOWNLOAD}" ]
mkdir -p minilm/onnx
cat "{model}" >minilm/onnx/model.onnx
echo '{json.dumps(TOKENIZER)}' >minilm/tokenizer.json
""")
    path.chmod(0o755)
