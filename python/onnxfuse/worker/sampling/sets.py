"""The sets of inputs that a model is sampled on. Each is made when it is asked for."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from onnxfuse.worker.failures import UnverifiableError
from onnxfuse.worker.fixed import broken_size
from onnxfuse.worker.generated import Generator, Plan
from onnxfuse.worker.given import Archive, fitted_feed
from onnxfuse.worker.promises import broken_promise
from onnxfuse.worker.roles import Input, Role
from onnxfuse.worker.sizes import Shapes, Sizes
from onnxfuse.worker.trial import Trial

Set = Callable[[], Trial]

MAX_SETS = 4096
GENERATED_TOKENS = 2048
FEWEST_GENERATED, MOST_GENERATED = 8, 64
LENGTHS = (256, 128, 64, 32)  # Until one fits the model's table of positions.
SHORT = 24
MODEST_ELEMENTS = 2**22


class MisfitError(Exception):
    """The model cannot take the samples."""


@dataclass(frozen=True)
class Interface:
    declared: list[Input]
    fixed: list[Input]  # With the sizes of the option `shapes`.
    assume: list[str]


@contextlib.contextmanager
def _blaming_samples() -> Iterator[None]:
    try:
        yield
    except UnverifiableError as error:
        raise MisfitError(str(error)) from error


def given_sets(path: Path, interface: Interface) -> list[Set]:
    with _blaming_samples():
        archive = Archive(path, interface.declared)
    if not any(archive.sets.values()):
        raise MisfitError("The file holds no array.")
    if len(archive.sets) > MAX_SETS:
        raise MisfitError(f"The file holds {len(archive.sets)} sets; the limit is {MAX_SETS}.")
    return [partial(_given, archive, name, interface) for name in archive.sets]


def _given(archive: Archive, name: str, interface: Interface) -> Trial:
    known = [value.name for value in interface.declared]
    for key in archive.sets[name]:
        if key not in known:
            listed = ", ".join(value.name for value in interface.declared if not value.has_default)
            raise MisfitError(f"Set {name} holds {key}, which is no input; the model has {listed}.")
    with _blaming_samples():
        feed = fitted_feed(name, archive.read(name), interface.declared)
    if fault := broken_size(feed, interface.fixed) or broken_promise(
        feed, interface.declared, interface.assume
    ):
        raise MisfitError(f"Set {name}: {fault}")
    return Trial(name, feed)


def stray_ids(trial: Trial, inputs: list[Input]) -> str | None:
    """Only explains a failure, since a graph may mend such ids before it looks them up."""
    for value in inputs:
        ids = trial.feed.get(value.name)
        if value.role in (Role.IDS, Role.POSITIONS) and isinstance(ids, np.ndarray):
            stray = ids[(ids >= value.rows) | (ids < -value.rows)]
            if stray.size:
                return (
                    f"Input {value.name} of set {trial.name} holds {stray[0]}, "
                    f"but its table has {value.rows} rows."
                )
    return None


def generated_sets(
    generator: Generator, run: Callable[[Trial], object], seed: int = 0
) -> list[Set]:
    """Many draws of the first kind that `run` gets through, and one of each other kind."""
    sets: list[Set] = []
    failures: list[MisfitError] = []
    for plans in _kinds(generator):
        for plan, shapes in _fittings(generator, plans):
            try:
                run(generator.trial(plan, shapes, 0))
            except MisfitError as error:
                failures.append(error)
                continue
            draws = range(len(sets), len(sets) + (1 if sets else _draws(plan.sizes)))
            sets += [partial(generator.trial, plan, shapes, seed + draw) for draw in draws]
            break
    if not sets:
        raise failures[0]
    return sets


def _kinds(generator: Generator) -> Iterator[list[Plan]]:
    """Each takes the model another way: through an If's other branch, or with hidden keys."""
    yield [Plan(Sizes(1, length)) for length in LENGTHS]
    if Role.CACHE in generator.roles:
        yield [Plan(Sizes(1, 1, past=SHORT, other=SHORT))]
    elif Role.SWITCH in generator.roles:
        yield [Plan(Sizes(1, SHORT), switch=True)]
    if Role.MASK in generator.roles:
        yield [Plan(Sizes(2, SHORT), "right")]


def _fittings(generator: Generator, plans: Sequence[Plan]) -> Iterator[tuple[Plan, Shapes]]:
    """Only the last plan falls back on other sizes, which are tiny."""
    for plan in plans[:-1]:
        with contextlib.suppress(UnverifiableError):  # Too large.
            for fitted, shapes in islice(generator.fittings(plan), 1):
                if sum(map(math.prod, shapes.values())) <= MODEST_ELEMENTS:
                    yield fitted, shapes
    yield from generator.fittings(plans[-1])


def _draws(sizes: Sizes) -> int:
    wanted = math.ceil(GENERATED_TOKENS / max(sizes.batch * sizes.length, 1))
    return min(max(wanted, FEWEST_GENERATED), MOST_GENERATED)
