"""Real sentences, so that a batch has the padding that comes with them."""

import re
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer  # type: ignore[import-not-found, unused-ignore]

SENTENCE_GAP = re.compile(r"(?<=\.) (?=[A-Z])")
# Words and punctuation alone, which leaves out code, grammar rules and tables.
PROSE = re.compile(r"[A-Z][A-Za-z ,;'\u2019()-]+\.")


def prose() -> Iterator[str]:
    """Yields the sentences of Python's language reference, which comes with Python."""
    for topic in topics.values():
        for paragraph in re.split(r"\n\s*\n", topic):
            yield from filter(PROSE.fullmatch, SENTENCE_GAP.split(" ".join(paragraph.split())))


def tokenize(tokenizer_file: Path, count: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Returns the ids and the mask of a seeded draw of sentences, padded to the longest."""
    tokenizer = Tokenizer.from_file(str(tokenizer_file))
    # A model's own settings may pad to a fixed length, which would flatter us.
    tokenizer.enable_padding()
    rows = tokenizer.encode_batch(Random(0).sample(sorted(set(prose())), count))
    return np.array([row.ids for row in rows]), np.array([row.attention_mask for row in rows])
