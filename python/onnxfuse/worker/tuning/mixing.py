"""Which sites get which precision: their savings and harms, and the best buys within a budget."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxfuse.worker.trial import Array
from onnxfuse.worker.tuning.plan import FLOAT, TENSOR, TOKENS, Site, roles_of

# However deep the model is. So the cost of the search grows only with that of one run.
MOST_RUNS = 40
# A table in 8 bits saves no time, but much of the file. So it is worth a little of the budget.
TABLE_WORTH = 0.1


@dataclass(frozen=True)
class Offer:
    """One candidate's letters, with what each site gains and costs there."""

    letters: str
    savings: Array  # As shares of the original's time.
    harms: Array


def savings_of(sites: list[Site], letters: str, before: Array, after: Array, whole: float) -> Array:
    """From each site's time in float and with its letter, and the saving of the whole model."""
    moved = np.array([letter != FLOAT for letter in letters])
    works = moved & np.array([site.kind != "lookup" for site in sites])
    sizes = np.array([site.inputs * site.outputs for site in sites]) * works
    # Where the profile has lost a site, its size says what it takes.
    rate = before[works].sum() / max(sizes[before > 0].sum(), 1) or 1
    weights = np.where(before > 0, before, rate * sizes) * works
    savings = np.where((before > 0) & (after > 0), before - after, 0) * works
    # The first reader of an input pays to round it for all.
    readers = defaultdict(list)
    for index in np.flatnonzero(works):
        readers[sites[index].input].append(index)
    for group in readers.values():
        savings[group] = savings[group].sum() * weights[group] / weights[group].sum()
    for role in roles_of(sites):
        _even_out(savings, weights, [index for index in role if works[index]])
    # Such as a bias that the runtime has joined to one form and not to the other.
    savings += (whole - savings.sum()) * weights / (weights.sum() or 1)
    tables = np.array([site.inputs * site.outputs for site in sites]) * (moved & ~works)
    return np.asarray(savings + TABLE_WORTH * whole * tables / (tables.sum() + sizes.sum()))


def _even_out(savings: Array, weights: Array, role: list[int]) -> None:
    """Sites of one role differ by noise, unless one has far fewer rows."""
    middle = np.median(weights[role]) if role else 0
    if usual := [index for index in role if middle / 2 <= weights[index] <= 2 * middle]:
        savings[usual] = np.median(savings[usual])


def shares_of_harm(
    sites: list[Site], letters: str, harm: Callable[[str], Generator[Any, Any, float]]
) -> Generator[Any, Any, Array]:
    """Measures groups of sites with the rest in float, and halves the most harmful group again."""
    moved = [index for index, letter in enumerate(letters) if letter != FLOAT]
    pending = _first_groups(sites, moved)
    shares = np.zeros(len(sites))
    worst: list[tuple[float, list[int]]] = []
    runs = 0
    while pending:
        for group in pending:
            members = set(group)
            found = yield from harm(
                "".join(c if i in members else FLOAT for i, c in enumerate(letters))
            )
            shares[group] = found / len(group)
            if len(group) > 1:
                heapq.heappush(worst, (-found, group))
        runs += len(pending)
        group = heapq.heappop(worst)[1] if worst and runs + 2 <= MOST_RUNS else []
        pending = [group[: len(group) // 2], group[len(group) // 2 :]] if group else []
    return np.asarray(shares / shares.sum() if shares.sum() > 0 else evenly(letters))


def evenly(letters: str) -> Array:
    moved = np.array([letter != FLOAT for letter in letters])
    return np.asarray(moved / max(moved.sum(), 1))


def _first_groups(sites: list[Site], moved: list[int]) -> list[list[int]]:
    if len(moved) <= MOST_RUNS:
        return [[index] for index in moved]
    wanted = set(moved)
    roles = [group for role in roles_of(sites) if (group := [i for i in role if i in wanted])]
    if len(roles) <= MOST_RUNS // 2:
        return roles
    return [band.tolist() for band in np.array_split(np.array(moved), MOST_RUNS // 2)]


def mix(sites: list[Site], offers: list[Offer], budget: float) -> tuple[str, float, float]:
    """The letters, with the saving and the harm that they promise."""
    letters = [FLOAT] * len(sites)
    savings, harms = np.zeros(len(sites)), np.zeros(len(sites))
    steps: list[tuple[float, int, int, int]] = []  # Price, site, offer, and the site's version.
    versions = [0] * len(sites)

    def propose(site: int) -> None:
        for number, offer in enumerate(offers):
            if (gain := offer.savings[site] - savings[site]) > 0:
                price = (offer.harms[site] - harms[site]) / gain
                heapq.heappush(steps, (price, site, number, versions[site]))

    for site in range(len(sites)):
        propose(site)
    spent = 0.0
    while steps:
        _, site, number, version = heapq.heappop(steps)
        offer = offers[number]
        cost = offer.harms[site] - harms[site]
        if version == versions[site] and spent + cost <= budget:
            spent += cost
            letters[site] = offer.letters[site]
            savings[site], harms[site] = offer.savings[site], offer.harms[site]
            versions[site] += 1
            propose(site)
    return _with_one_rounding(sites, letters), float(savings.sum()), spent


def _with_one_rounding(sites: list[Site], letters: list[str]) -> str:
    """An input that is rounded by token anyway need not be rounded a second way."""
    by_token = {site.input for site, c in zip(sites, letters, strict=True) if c == TOKENS}
    return "".join(
        TOKENS if letter == TENSOR and site.input in by_token else letter
        for site, letter in zip(sites, letters, strict=True)
    )
