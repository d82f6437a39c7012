"""The requests of one job. `server/runtime/worker.c` sends them.

A request names its kind in `do`, and its other members are the arguments of that method. `load`
and then `run` come first, and answer with a verdict only if they fail. Any number of `compare` and
`time` may follow. A process that gathers statistics gets `sample`, and then `advance` until it is
done. One that leads a search gets `tune`, and then `resume`.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import onnxruntime

from onnxfuse.worker.failures import MismatchError, UnverifiableError
from onnxfuse.worker.gauge import Gauge
from onnxfuse.worker.notes import Notes
from onnxfuse.worker.original import Original
from onnxfuse.worker.pair import Pair
from onnxfuse.worker.report import reported_sets
from onnxfuse.worker.request import Candidate, Setup
from onnxfuse.worker.sampling.sampler import Sampler
from onnxfuse.worker.timing.pair import timed
from onnxfuse.worker.trial import Trial, brief
from onnxfuse.worker.tuning.tuner import Tuner
from onnxfuse.worker.verification import check_result

Answer = dict[str, Any]

CUT_SHORT = "A closer look was cut short."


class Server:
    _setup: Setup
    _notes: Notes
    _original: Original
    _sampler: Sampler
    _tuner: Tuner

    def answer(self, request: dict[str, Any]) -> Answer:
        methods: dict[str, Callable[..., Answer]] = {
            "describe": self.describe,
            "load": self.load,
            "run": self.run,
            "compare": self.compare,
            "time": self.time,
            "sample": self.sample,
            "advance": self.advance,
            "tune": self.tune,
            "resume": self.resume,
        }
        return methods[request.pop("do")](**request)

    def describe(self) -> Answer:
        return {"runtime": onnxruntime.__version__}

    def load(self, **fields: Any) -> Answer:
        """Reads the original's graph."""
        self._setup = Setup.parse(fields)
        self._notes = Notes(self._setup.folder)
        return _unless_verified(self._conclusion(self._read_original, []))

    def run(self) -> Answer:
        """Runs the original, and keeps its inputs and outputs."""
        return _unless_verified(self._conclusion(self._original.run, self._original.trials))

    def compare(self, result: str, **terms: Any) -> Answer:
        """Judges a candidate by what was kept. The terms are the other fields of `Candidate`."""
        candidate = Candidate(Path(result).absolute(), **terms)
        gauge = Gauge(self._original) if candidate.lossy else None
        pair = Pair(self._original, candidate, gauge)
        trials = self._original.fresh_trials()
        conclusion = self._conclusion(partial(check_result, pair, trials), trials)
        return conclusion | {"drift": gauge and gauge.figures()}

    def time(self, result: str) -> Answer:
        return {"timing": timed(self._original, Path(result).absolute())}

    def sample(self, **fields: Any) -> Answer:
        self._sampler = Sampler(fields)
        return self.advance()

    def advance(self) -> Answer:
        return self._sampler.advance()

    def tune(self, **fields: Any) -> Answer:
        self._tuner = Tuner(fields)
        return self.resume(None)

    def resume(self, reply: dict[str, Any] | None) -> Answer:
        return self._tuner.resume(reply)

    def _has_provider(self) -> bool:
        return self._setup.provider in onnxruntime.get_available_providers()

    def _read_original(self) -> None:
        if not self._has_provider():
            raise UnverifiableError(f"This ONNX Runtime has no {self._setup.provider}.")
        self._original = Original(self._setup, self._notes)

    def _conclusion(self, work: Callable[[], str | None], trials: list[Trial]) -> Answer:
        self._notes.hold(None)
        try:
            verdict, reason = "verified", work()
        except UnverifiableError as error:
            verdict, reason = "not_verified", brief(error)
        except MismatchError as error:
            verdict, reason = "mismatch", brief(error)
        except MemoryError:
            verdict, reason = "not_verified", "The verifier ran out of memory."
            if self._notes.difference:
                verdict, reason = "mismatch", f"{self._notes.difference} {CUT_SHORT} {reason}"
        return {
            "verdict": verdict,
            "reason": reason,
            "provider": self._setup.provider if self._has_provider() else None,
            "sets": reported_sets(trials),
        }


def _unless_verified(conclusion: Answer) -> Answer:
    return {} if conclusion["verdict"] == "verified" else conclusion
