"""Real sentences, so that a batch has the padding that comes with them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from pydoc_data.topics import topics
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

SENTENCE_GAP = re.compile(r"(?<=\.) (?=[A-Z])")
# Words and punctuation alone, which leaves out code, grammar rules and tables.
PROSE = re.compile(r"[A-Z][A-Za-z ,;'\u2019()-]+\.")


def prose() -> Iterator[str]:
    """Yields the sentences of Python's language reference, which comes with Python."""
    for topic in topics.values():
        for paragraph in re.split(r"\n\s*\n", topic):
            yield from filter(PROSE.fullmatch, SENTENCE_GAP.split(" ".join(paragraph.split())))


def halves() -> tuple[list[str], list[str]]:
    """Returns the sentences in their order, each once, as two lists."""
    sentences = list(dict.fromkeys(prose()))
    middle = len(sentences) // 2
    return sentences[:middle], sentences[middle:]


def draw(sentences: Iterable[str], count: int) -> list[str]:
    return Random(0).sample(sorted(set(sentences)), count)


def encode(tokenizer_file: Path, texts: Sequence[str]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Returns the ids and the mask of the texts, padded to the longest."""
    tokenizer = Tokenizer.from_file(str(tokenizer_file))
    # A model's own settings may pad to a fixed length, which would flatter us.
    tokenizer.enable_padding()
    rows = tokenizer.encode_batch(texts)
    return np.array([row.ids for row in rows]), np.array([row.attention_mask for row in rows])
