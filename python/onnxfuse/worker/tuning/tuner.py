"""A search as a series of orders. `server/runtime/tuner.c` asks for them.

An answer has an `order` with its `plan`, the `tuning` so far, and `done` of `total`. Or it has a
`failure` with its `reason`. The reply to an order has `made`, or a `refusal` and whether
it `is_limit`.

| Order | onnxfuse is to |
|---|---|
| `list` | describe the plan's candidate |
| `make` | also write it, as the job would |
| `draft` | also write it, with its weights in a data file |
| `gather` | gather the statistics for the plan |
| `end` | make the chosen candidate the result |
"""

from dataclasses import replace
from typing import Any

import onnxruntime

from onnxfuse.worker.failures import MismatchError, UnverifiableError
from onnxfuse.worker.notes import Notes
from onnxfuse.worker.original import Original
from onnxfuse.worker.request import Setup
from onnxfuse.worker.sampling.failure import failure_of
from onnxfuse.worker.sampling.session import UnloadableError
from onnxfuse.worker.sampling.sets import MisfitError
from onnxfuse.worker.timing.bench import Bench, method_of
from onnxfuse.worker.trial import brief
from onnxfuse.worker.tuning.board import Board
from onnxfuse.worker.tuning.contest import Contest
from onnxfuse.worker.tuning.journal import Dropped, Journal, Order, Steps
from onnxfuse.worker.tuning.lab import Figures, Lab, make
from onnxfuse.worker.tuning.plan import Passes
from onnxfuse.worker.tuning.reference import FaultError, LimitError, Reference
from onnxfuse.worker.tuning.search import Search
from onnxfuse.worker.tuning.summary import candidates_of

TOTAL = 1000
PACE = 0.06  # How much of the rest of its stage an order counts for.
KEPT_DIVISOR = 16  # The outputs of each part of the samples may take this part of the memory.
NOT_REAL = "Drift is from generated inputs, not from real data. Send samples to know yours."
UNJUDGED = (
    "The drift leaves out {}: random, empty or not finite on the samples."
    " Sites that lead only there stay in float."
)


class _EndedError(Exception):
    """The last process has ended, and no candidate is to blame."""


FAILURES: dict[type[Exception], str] = {
    _EndedError: "ending",
    LimitError: "limit",
    FaultError: "model",
    UnverifiableError: "model",
    MismatchError: "model",
}


class Tuner:
    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields
        self._setup = Setup.parse(fields["setup"])
        self._board = Board(Passes(**fields["passes"]), fields["max_drift"])
        self._search: Search | None = None
        self._examples: dict[str, int] = {}
        self._method: dict[str, Any] | None = None
        self._done = 0.0
        self._steps = self._run()

    def resume(self, reply: Any) -> dict[str, Any]:
        try:
            order = self._steps.send(reply)
        except StopIteration:
            order = Order("end")
        except Exception as error:
            return failure_of(error, FAILURES)
        self._done += PACE * ((self._search.contest.stage_end if self._search else 0) - self._done)
        progress = {"done": round(TOTAL * self._done), "total": TOTAL}
        # Until it has read its journal, a new process knows less than the last one has told.
        tuning = self._tuning() if self._search or not self._fields["ending"] else None
        return {"order": order.kind, "plan": order.plan, "tuning": tuning, **progress}

    def _run(self) -> Steps[None]:
        board, ending = self._board, self._fields["ending"]
        dropped = ending and Dropped(f"It {ending['words']}.", ending["is_limit"])
        journal = Journal(self._setup.folder / "journal", dropped)
        if ending and not journal.under_way:
            raise _EndedError(f"The original {ending['words']}.")
        if self._setup.provider not in onnxruntime.get_available_providers():
            raise UnloadableError(f"This ONNX Runtime has no {self._setup.provider}.")
        default = yield from make(
            "draft" if self._setup.token else "list", board.default.text(board.allowed)
        )
        lab = self._open(journal, replace(self._setup, result=default.path))
        is_lossy = board.max_drift > 0 and bool(lab.reference.judged)
        if board.max_drift > 0 and not is_lossy:
            board.notes.append("No output can be compared, so only exact choices were tried.")
        elif is_lossy and (unjudged := sorted(lab.reference.unjudged)):
            board.notes.append(UNJUDGED.format(brief(", ".join(unjudged))))
        self._search = Search(Contest(lab, board), self._fields["calibrates"])
        yield from self._search.steps(is_lossy)
        if board.chosen() is None:
            usual = board.entries[board.default]
            kind = LimitError if isinstance(usual, Dropped) and usual.is_limit else FaultError
            raise kind(board.why_none())

    def _open(self, journal: Journal, setup: Setup) -> Lab:
        board, measure = self._board, self._fields["measure"]
        original = Original(setup, Notes(setup.folder))
        bench = Bench(original)
        room_bytes = self._fields["memory_bytes"] // KEPT_DIVISOR
        reference = Reference(original, bench, board.max_drift > 0, room_bytes)
        self._examples = reference.examples
        self._check_measure(original, reference)
        workload = bench.workload(reference.timed_feeds)
        if workload is None:
            raise MisfitError("The model runs on none of the sets that were chosen to time it.")
        self._method = method_of(workload)
        return Lab(
            journal,
            board.allowed,
            measure,
            board.max_drift,
            setup.provider,
            bench,
            reference,
            workload,
        )

    def _check_measure(self, original: Original, reference: Reference) -> None:
        measure = self._fields["measure"]
        for name, width in reference.widths().items() if self._board.max_drift > 0 else ():
            if width == 1 and measure != "relative":
                raise MisfitError(
                    f"Output {name} has one number a row, whose {measure} drift is 0 whatever"
                    " happens to its size. Use drift=relative, or leave it out with outputs."
                )
            if measure == "kl" and name in original.kinds.bounded:
                note = f"kl is for logits, and understates the drift of output {name}."
                self._board.notes.append(brief(note))

    def _tuning(self) -> dict[str, Any]:
        board, are_real = self._board, self._setup.inputs is not None
        source = "given" if are_real else "generated" if self._fields["calibrates"] else "none"
        chosen = board.entries.get(board.chosen() or board.default)
        original_ms = chosen.speed.original_ms if isinstance(chosen, Figures) else None
        return {
            "max_drift": board.max_drift,
            "measure": self._fields["measure"],
            "samples": {"source": source, "are_real": are_real, "examples": self._examples},
            "timing": self._method
            and self._method | {"runtime": onnxruntime.__version__, "original_ms": original_ms},
            "notes": [NOT_REAL] * (not are_real) + board.notes + board.caveats(),
            "candidates": candidates_of(board),
        }
