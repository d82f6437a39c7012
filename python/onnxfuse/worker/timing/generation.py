"""A model with a cache is timed as it is used: a prompt, and then one token at a time.

The caches hold random numbers, which take as long as real ones. So any step can run at any time.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from onnxfuse.worker.generated import MAX_ELEMENTS, Generator, Plan
from onnxfuse.worker.roles import Role
from onnxfuse.worker.sizes import Sizes
from onnxfuse.worker.timing.workload import Seconds, Workload
from onnxfuse.worker.trial import Feed

# The most tokens of the prompt, and the steps. The later ones are for a short table of positions.
LENGTHS = ((32, 128), (16, 48), (8, 24), (4, 8))
ROUNDS = 8
OTHER_LENGTH = 24


def of_generation(sample: Feed, generator: Generator, seconds: Seconds) -> Workload | None:
    """None for a model without a cache, or one that takes no such inputs."""
    if Role.CACHE not in generator.roles or any(v.is_sequence for v in generator.inputs):
        return None
    for feeds, prompt, steps in _attempts(sample, generator):
        if seconds(feeds.step(prompt + steps - 1)) is not None:
            return _workload(feeds, prompt, steps, seconds(feeds.prompt(prompt)) is not None)
    return None


def _attempts(sample: Feed, generator: Generator) -> Iterator[tuple["_Feeds", int, int]]:
    ids = next((sample[v.name] for v in generator.inputs if v.role == Role.IDS), ())
    batch, length = np.shape(ids) if np.ndim(ids) == 2 else (1, 1)
    for (most, steps), borrows, spans in product(LENGTHS, (True, False), (None, True, False)):
        prompt = min(length, most) if length > 1 else most
        sizes = Sizes(batch, 1, prompt + steps, OTHER_LENGTH, masks_span_cache=spans)
        if sum(map(math.prod, generator.layout.shapes(sizes).values())) <= MAX_ELEMENTS:
            yield _Feeds(sample, generator, sizes, borrows), prompt, steps


def _workload(feeds: "_Feeds", prompt: int, steps: int, has_prompt: bool) -> Workload:
    opening = [(feeds.prompt(prompt), 1.0)] if has_prompt else []
    rounds = [
        opening + [(feeds.step(prompt + at), float(ROUNDS)) for at in range(first, steps, ROUNDS)]
        for first in range(ROUNDS)
    ]
    middle = feeds.step(prompt + steps // 2)
    start = "a prompt" if has_prompt else "a cache"
    words = f"generation with {start} of {prompt} tokens, then {steps} steps"
    typical = opening[0][0] if opening else middle
    return Workload(words, typical, rounds, [*opening, (middle, float(steps))])


class _Feeds:
    """`last` has the longest cache. If it `borrows`, what never changes comes from the sample."""

    def __init__(self, sample: Feed, generator: Generator, last: Sizes, borrows: bool) -> None:
        self._sample, self._generator, self._last = sample, generator, last
        layout = generator.layout
        longest, first = layout.shapes(last), layout.shapes(replace(last, length=2, past=0))
        lasting = [v for v in generator.inputs if longest[v.name] == first[v.name]]
        kept = [v.name for v in lasting if v.role in (Role.DATA, Role.MASK, Role.IMAGE)]
        self._borrowed = {name: sample[name] for name in kept if borrows}
        whole = generator.trial(Plan(last), longest, 0).feed
        self._caches = {v.name: whole[v.name] for v in generator.inputs if v.role == Role.CACHE}

    def prompt(self, length: int) -> Feed:
        return self._feed(replace(self._last, length=length, past=0))

    def step(self, past: int) -> Feed:
        return self._feed(replace(self._last, past=past))

    def _feed(self, wanted: Sizes) -> Feed:
        generator = self._generator
        sizes = generator.layout.settle(wanted)
        shapes = generator.layout.shapes(sizes)
        small = shapes | dict.fromkeys(self._caches, (0,))
        feed = generator.trial(Plan(sizes), small, sizes.past).feed | self._borrowed
        for name, cache in self._caches.items():
            feed[name] = cache.reshape(-1)[: math.prod(shapes[name])].reshape(shapes[name])
        for name in (v.name for v in generator.inputs if v.role == Role.IDS):
            ids, shape = self._sample[name], shapes[name]
            if len(shape) == 2 and ids.ndim == 2 and ids.size and len(ids) == shape[0]:
                feed[name] = ids.take(sizes.past + np.arange(shape[1]), axis=1, mode="wrap")
        return feed
