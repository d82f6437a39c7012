"""Plans, and what onnxfuse says of the candidates that it makes from them."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

# As in optimizer/api/plan.h, each with its pass.
FLOAT, TOKENS, TENSOR, BYTE_BLOCKS, NIBBLES, STATIC = "ftwbns"
PASS_OF = {
    TOKENS: "int8",
    TENSOR: "int8",
    BYTE_BLOCKS: "int8_weights",
    NIBBLES: "int4_weights",
    STATIC: "int8_static",
}
NAMES = PASS_OF | {FLOAT: "float", TENSOR: "int8_per_tensor"}

Ties = tuple[tuple[int, int], ...]  # Of each pair of sites, the first takes the second's letter.


@dataclass(frozen=True)
class Passes:
    """What the job allows. Each list is in the catalogue's order."""

    every: list[str]
    defaults: list[str]
    exact: list[str]  # Of the job's own.
    lossy: list[str]  # Of those too, but none that quantizes.
    tuned: list[str]
    quantizing: list[str]
    required: list[str]


@dataclass(frozen=True)
class Plan:
    passes: frozenset[str]  # Without those that its letters bring.
    is_multi_head: bool = False
    letters: str | None = None  # One for each site. Empty for all in float, however many.
    is_calibrated: bool = False
    ties: Ties = ()

    def toggled(self, name: str) -> "Plan":
        return replace(self, passes=self.passes ^ {name})

    def with_letters(self, letters: str, is_calibrated: bool = False) -> "Plan":
        return replace(self, letters=letters, is_calibrated=is_calibrated)

    def all_passes(self, allowed: Passes) -> set[str]:
        """Sites exist only beside a pass that quantizes, even if it is given none."""
        own = passes_of(self.letters or "")
        return set(self.passes) | (own or set(allowed.quantizing[: self.letters is not None]))

    def text(self, allowed: Passes) -> str:
        words = _pass_words(self.all_passes(allowed), allowed)
        if self.is_multi_head:
            words.append("attention:multi_head")
        if self.letters is not None:
            runs = ((letter, len(list(run))) for letter, run in groupby(self._tied_letters()))
            spelled = "".join(f"{letter}{count if count > 1 else ''}" for letter, count in runs)
            words.append(f"precisions:{spelled or 'f0'}")
        return ",".join(words + ["calibrated"] * self.is_calibrated)

    def counts(self) -> dict[str, int]:
        return {NAMES[letter]: n for letter, n in Counter(self._tied_letters()).most_common()}

    def _tied_letters(self) -> str:
        letters = list(self.letters or "")
        for follower, leader in self.ties if letters else ():
            letters[follower] = letters[leader]
        return "".join(letters)


def passes_of(letters: str) -> set[str]:
    return {PASS_OF[letter] for letter in letters if letter != FLOAT}


def _pass_words(passes: set[str], allowed: Passes) -> list[str]:
    named = [name for name in allowed.every if name in passes]
    missing = [f"-{name}" for name in allowed.defaults if name not in passes]
    relative = ["default", *missing, *(name for name in named if name not in allowed.defaults)]
    return min(relative, named or ["default", "-default"], key=len)


@dataclass(frozen=True)
class Site:
    """See `struct site_report`."""

    kind: str
    inputs: int
    outputs: int
    input: int
    precision: str
    choices: str
    suffers_most: bool
    values: list[str]
    source: int = 0


@dataclass(frozen=True)
class Made:
    path: Path | None  # It lasts until the next order.
    size_bytes: int
    runtime: str
    is_exact: bool
    ops: dict[str, int]
    sites: list[Site]
    unmet: str | None  # Why `require` would refuse it.

    @staticmethod
    def parse(path: str | None, sites: list[dict[str, Any]], **rest: Any) -> "Made":
        return Made(Path(path) if path else None, sites=[Site(**each) for each in sites], **rest)


def roles_of(sites: list[Site]) -> list[list[int]]:
    """The sites that do the same job in each layer: alike in shape and in how they share inputs."""
    readers = Counter(site.input for site in sites)
    seen: Counter[int] = Counter()
    roles: dict[tuple[object, ...], list[int]] = {}
    for index, site in enumerate(sites):
        role = site.kind, site.inputs, site.outputs, readers[site.input], seen[site.input]
        roles.setdefault(role, []).append(index)
        seen[site.input] += 1
    return list(roles.values())
