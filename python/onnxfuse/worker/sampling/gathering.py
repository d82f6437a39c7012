"""Run the samples once for each round of probes that fits the budget, and write the answers."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from onnxfuse.worker.fixed import with_fixed_sizes
from onnxfuse.worker.flow import Flow
from onnxfuse.worker.generated import Generator
from onnxfuse.worker.outline import read_outline
from onnxfuse.worker.roles import assign_role, declared_inputs
from onnxfuse.worker.runner import PROVIDERS
from onnxfuse.worker.sampling import exposing
from onnxfuse.worker.sampling.session import Session
from onnxfuse.worker.sampling.sets import Interface, Set, generated_sets, given_sets
from onnxfuse.worker.sampling.split import split
from onnxfuse.worker.sampling.tallies import FLOAT_BYTES, KINDS, Range, Tally
from onnxfuse.worker.sampling.tokens import Tokens
from onnxfuse.worker.trial import Array, Trial

OPSET_OF_WHERE = 9


@dataclass(frozen=True)
class Probe:
    kind: type[Tally]
    values: list[str]
    channels: int
    offset: int

    @staticmethod
    def parse(kind: int, **fields: Any) -> "Probe":
        return Probe(KINDS[kind], **fields)


class Gathering:
    """The arguments are the members of the request `sample`."""

    def __init__(
        self,
        *,
        original: str,  # It says best what its inputs are for.
        model: str,
        samples: str | None,
        statistics: str,  # Zeros of the full size, so a probe starts as not seen.
        probes: list[dict[str, Any]],
        budget_bytes: int,
        target: str,
        assume: list[str],
        shapes: list[str],
        holds_out: bool = False,  # A search has its own uses for a part of the samples.
    ) -> None:
        graph = read_outline(Path(original)).graph
        self._flow = Flow(graph)
        self._inputs = declared_inputs(graph)
        for value in self._inputs:
            assign_role(value, self._flow)
        self._interface = Interface(self._inputs, with_fixed_sizes(self._inputs, shapes), assume)
        self._samples = samples
        self._holds_out = holds_out
        self._statistics = Path(statistics)
        self._probes = [Probe.parse(**each) for each in probes]
        self._budget_bytes = budget_bytes
        self._session = partial(Session, Path(model), PROVIDERS[target], self._inputs)
        self._reduced = _reducible(self._probes, Path(model))

    def steps(self) -> Iterator[tuple[int, int]]:
        """Works, and tells now and then how many steps of how many are done."""
        sets, sizes = self._measured_sets()
        rounds = _rounds(self._probes, sizes, self._budget_bytes)
        total = len(rounds) * len(sets) + len(self._probes)
        yield 0, total
        with self._statistics.open("r+b") as file:
            work = (step for probes in rounds for step in self._gather(probes, sets, file))
            yield from ((done, total) for done, _ in enumerate(work, 1))

    def _measured_sets(self) -> tuple[list[Set], Counter[str]]:
        """The sets, and the most elements that each value has where it leaves the graph whole."""
        values = [value for probe in self._probes for value in probe.values]
        sizes: Counter[str] = Counter()

        def measure(session: Session, trial: Trial) -> None:
            for value, [size] in session.run(trial).items():
                if value not in self._reduced:
                    sizes[value] = max(sizes[value], int(size.sum()))

        if self._samples is None:
            generator = Generator(self._interface.fixed, self._flow, self._interface.assume)
            session = self._session(dict.fromkeys(values, exposing.size))
            return generated_sets(generator, partial(measure, session)), sizes
        sets = given_sets(Path(self._samples), self._interface)
        if self._holds_out:
            sets = split(sets, self._interface.fixed).calibration
        largest = _largest(sets)
        session = self._session({v: exposing.size for v in values if v not in self._reduced})
        for make in largest:
            measure(session, make())
        return sets, sizes

    def _gather(self, probes: list[Probe], sets: list[Set], file: BinaryIO) -> Iterator[None]:
        session = self._session(
            {
                value: exposing.extremes if value in self._reduced else exposing.whole
                for probe in probes
                for value in probe.values
            }
        )
        tallies = [(probe, probe.kind(probe.channels)) for probe in probes]
        for make in sets:
            self._tally(session, make(), tallies)
            yield
        del session
        while tallies:
            _write(file, *tallies.pop())
            yield

    def _tally(self, session: Session, trial: Trial, tallies: list[tuple[Probe, Tally]]) -> None:
        seen = session.run(trial)
        tokens = Tokens(trial.feed, self._inputs)
        for probe, tally in tallies:
            for value in filter(seen.__contains__, probe.values):
                if value in self._reduced:
                    tally.add(_ends(*seen[value]))
                else:
                    array, origin = seen[value]
                    leading = int(origin[0]) if len(origin) > 1 else None
                    tally.add(array if probe.kind is Range else tokens.real(array, leading))


def _reducible(probes: list[Probe], model: Path) -> set[str]:
    """The values of which only the range is asked, if the graph can find that itself."""
    imports = read_outline(model).opset_import
    if not any(e.domain in ("", "ai.onnx") and e.version >= OPSET_OF_WHERE for e in imports):
        return set()
    others = {value for probe in probes if probe.kind is not Range for value in probe.values}
    return {value for probe in probes for value in probe.values} - others


def _ends(extremes: Array) -> Array:
    return extremes[1:] if extremes.size and extremes[0] else extremes[:0]


def _largest(sets: list[Set]) -> list[Set]:
    """For each input, the set that has most of it. So all are checked before any is run."""
    best: dict[str, tuple[int, Set]] = {}
    for make in sets:
        for name, array in make().feed.items():
            if name not in best or np.size(array) > best[name][0]:
                best[name] = np.size(array), make
    return list(dict.fromkeys(make for _, make in best.values())) or sets[:1]


def _rounds(probes: list[Probe], sizes: Counter[str], budget_bytes: int) -> list[list[Probe]]:
    """A probe that is over the budget by itself gets a round of its own."""
    rounds: list[list[Probe]] = []
    room = 0
    for probe in probes:
        elements = sum(sizes[value] for value in probe.values)
        cost = probe.kind.size_bytes(probe.channels) + FLOAT_BYTES * elements
        if not rounds or cost > room:
            rounds.append([])
            room = budget_bytes
        rounds[-1].append(probe)
        room -= cost
    return rounds


def _write(file: BinaryIO, probe: Probe, tally: Tally) -> None:
    answer = tally.answer()
    if answer is not None:
        file.seek(probe.offset)
        for part in (np.ones(1), answer):
            file.write(np.ascontiguousarray(part, np.float32).data)
