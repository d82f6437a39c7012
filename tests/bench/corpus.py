"""Real inputs for a model, in two halves that share no sentence and no photograph."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from . import images, text
from .feeds import Array, Batch, make_feed, token_feed
from .models import Model

Feed = dict[str, Array]

SENTENCES, SENTENCES_IN_A_SET = 192, 16
SAMPLE_PASSAGES, HELD_OUT_PASSAGES, PASSAGE_TOKENS = 32, 8, 128
PICTURES = 48


@dataclass(frozen=True)
class Corpus:
    """What a quantizer may learn from, and what its result is judged on."""

    samples: list[Feed]
    held_out: list[Feed]

    def save_samples(self, path: Path) -> None:
        arrays: dict[str, Any] = {
            f"{index}/{name}": array
            for index, feed in enumerate(self.samples)
            for name, array in feed.items()
        }
        np.savez(path, **arrays)


def read_samples(path: Path) -> list[Feed]:
    sets: dict[str, Feed] = {}
    with np.load(path) as arrays:
        for key, array in arrays.items():
            index, _, name = key.partition("/")
            sets.setdefault(index, {})[name] = array
    return list(sets.values())


def pictures(tensor: Any, names: Sequence[str]) -> list[Feed]:
    return [{tensor.name: crop[None]} for crop in images.crops(names, PICTURES, tensor.shape[-1])]


def sentences(inputs: Sequence[Any], model: Model, source: Sequence[str]) -> list[Feed]:
    drawn = text.draw(source, SENTENCES)
    return [
        token_feed(inputs, *text.encode(model.tokenizer, drawn[n : n + SENTENCES_IN_A_SET]))
        for n in range(0, SENTENCES, SENTENCES_IN_A_SET)
    ]


def passages(inputs: Sequence[Any], model: Model, source: Sequence[str], count: int) -> list[Feed]:
    """Returns prompts of running text, with an empty cache, from all over the source."""
    [ids], _ = text.encode(model.tokenizer, [" ".join(source)])
    prompt = make_feed(inputs, Batch("passage", rows=1, sequence=PASSAGE_TOKENS), model)
    starts = np.linspace(0, len(ids) - PASSAGE_TOKENS, count, dtype=int)
    return [prompt | {"input_ids": ids[None, n : n + PASSAGE_TOKENS]} for n in starts]


def gather(inputs: Sequence[Any], model: Model) -> Corpus:
    if inputs[0].name == "pixel_values":
        return Corpus(pictures(inputs[0], images.FOR_SAMPLES), pictures(inputs[0], images.HELD_OUT))
    first, second = text.halves()
    if any("past" in tensor.shape for tensor in inputs):
        return Corpus(
            passages(inputs, model, first, SAMPLE_PASSAGES),
            passages(inputs, model, second, HELD_OUT_PASSAGES),
        )
    return Corpus(sentences(inputs, model, first), sentences(inputs, model, second))
