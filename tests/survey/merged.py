"""Exports optimum's merged decoders: `python -m tests.survey.merged FOLDER`."""

import shutil
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from optimum.exporters.onnx import main_export

from .feeds import CASES, Case, Feed, mask, noise, tokens
from .folder import Folder

HEAD_SIZE = 64


@dataclass(frozen=True)
class Source:
    repository: str
    task: str
    layers: int
    heads: int


SOURCES = {
    "whisper_tiny": Source("openai/whisper-tiny", "automatic-speech-recognition-with-past", 4, 6),
    "t5_small": Source("google-t5/t5-small", "text2text-generation-with-past", 6, 8),
}


def write(source: Source, path: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        main_export(source.repository, scratch, task=source.task, do_validation=False)
        shutil.move(Path(scratch, "decoder_model_merged.onnx"), path)


def feed_for(source: Source, random: np.random.Generator, case: Case) -> Feed:
    """A past selects the branch with a cache, which optimum exports for one new token."""
    if case.past:
        case = case._replace(length=1)
    frames = case.length + 12
    feed = {
        "input_ids": tokens(random, case)["input_ids"],
        "encoder_hidden_states": noise(random, case.batch, frames, source.heads * HEAD_SIZE),
        "encoder_attention_mask": mask(case, frames),
        "cache_position": np.arange(case.past, case.past + case.length),
        "use_cache_branch": np.array([case.past > 0]),
    }
    for layer in range(source.layers):
        for side, length in (("decoder", case.past), ("encoder", frames if case.past else 0)):
            for part in ("key", "value"):
                shape = (case.batch, source.heads, length, HEAD_SIZE)
                feed[f"past_key_values.{layer}.{side}.{part}"] = noise(random, *shape)
    return feed


def main() -> None:
    folder = Folder(Path(sys.argv[1]))
    for name, source in SOURCES.items():
        file = f"{name}.optimum-merged.onnx"
        if folder.lacks(file):
            random = np.random.default_rng(0)
            feeds = [feed_for(source, random, case) for case in CASES]
            folder.add(file, partial(write, source), feeds, padding_is_free=False)


if __name__ == "__main__":
    main()
