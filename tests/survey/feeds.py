"""Input sets: several batch sizes, each side of padding, empty and filled caches."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .catalogue import IMAGE_SIDE, LAYERS, VOCABULARY, WIDTH, Architecture, Block

Feed = dict[str, NDArray[Any]]
Padding = Literal["none", "right", "left"]


class Case(NamedTuple):
    batch: int
    length: int
    past: int
    padding: Padding


# The first is also the example that the exporters trace. Its sizes differ from each other and
# from 1 and it has padding, so that they can take no shortcut that holds for it alone.
CASES = (
    Case(3, 7, 6, "left"),
    Case(1, 9, 0, "none"),
    Case(2, 11, 0, "right"),
    Case(3, 8, 0, "left"),
    Case(1, 1, 10, "none"),
    Case(4, 1, 9, "left"),
    Case(2, 5, 3, "right"),
)
SAMPLES_PER_STEP = 16
FIRST_PLAIN_TOKEN = 4


def mask(case: Case, length: int) -> NDArray[np.int64]:
    """Each row but the first has more padding than the one before, and keeps a token."""
    kept = length - np.arange(case.batch) * length // (case.batch + 1)
    ones = (np.arange(length) < kept[:, None]).astype(np.int64)
    if case.padding == "none":
        return np.ones_like(ones)
    return ones if case.padding == "right" else ones[:, ::-1].copy()


def noise(random: np.random.Generator, *shape: int) -> NDArray[np.float32]:
    return random.standard_normal(shape, dtype=np.float32)


def tokens(random: np.random.Generator, case: Case, past: int = 0) -> Feed:
    ids = random.integers(FIRST_PLAIN_TOKEN, VOCABULARY, (case.batch, case.length))
    return {"input_ids": ids, "attention_mask": mask(case, past + case.length)}


def cache_names(prefix: str) -> list[str]:
    return [f"{prefix}.{layer}.{part}" for layer in range(LAYERS) for part in ("key", "value")]


def decoder_feed(architecture: Architecture, random: np.random.Generator, case: Case) -> Feed:
    feed = tokens(random, case, case.past)
    if architecture.kind == "cross_decoder":
        source = case.length + 3
        feed["encoder_hidden_states"] = noise(random, case.batch, source, WIDTH)
        feed["encoder_attention_mask"] = mask(case, source)
    elif architecture.model_type not in ("bloom", "mpt"):  # They bias the scores by distance.
        positions = np.maximum(feed["attention_mask"].cumsum(axis=1) - 1, 0)
        feed["position_ids"] = positions[:, case.past :].copy()
    shape = (case.batch, architecture.key_heads, case.past, architecture.head_size)
    return feed | {name: noise(random, *shape) for name in cache_names("past_key_values")}


def feed_for(architecture: Architecture, random: np.random.Generator, case: Case) -> Feed:
    if architecture.kind == "encoder":
        return tokens(random, case)
    if architecture.kind == "translator":
        target = tokens(random, case._replace(length=case.past + 2))
        return tokens(random, case) | {"decoder_input_ids": target["input_ids"]}
    if architecture.kind == "vision":
        return {"pixel_values": noise(random, case.batch, 3, IMAGE_SIDE, IMAGE_SIDE)}
    if architecture.kind == "speech":
        samples = (case.length + 1) * SAMPLES_PER_STEP
        values = noise(random, case.batch, samples)
        return {"input_values": values, "attention_mask": mask(case, samples)}
    return decoder_feed(architecture, random, case)


def feeds_for(architecture: Architecture) -> list[Feed]:
    random = np.random.default_rng(0)
    return [feed_for(architecture, random, case) for case in CASES]


def block_feeds(block: Block) -> list[Feed]:
    """In int32, which is what Keras and JAX count in."""
    random = np.random.default_rng(0)
    feeds = [tokens(random, case) for case in CASES]
    if block.mask == "implicit":
        for feed in feeds:
            feed["input_ids"] *= feed["attention_mask"]
    return [{name: array.astype(np.int32) for name, array in feed.items()} for feed in feeds]


def block_inputs(block: Block) -> list[str]:
    return ["input_ids", "attention_mask"] if block.mask == "padding" else ["input_ids"]
