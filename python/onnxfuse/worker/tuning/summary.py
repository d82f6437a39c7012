"""The report's `tuning`."""

from typing import Any

from onnxfuse.worker.tuning.board import Board
from onnxfuse.worker.tuning.lab import Figures
from onnxfuse.worker.tuning.plan import Plan

UNMEASURED = dict.fromkeys(("speedup", "spread", "drift", "relative_drift", "bytes", "runtime"))


def candidates_of(board: Board) -> list[dict[str, Any]]:
    """Until the default result has been tried, it stands as the choice."""
    if not board.entries and not set(board.allowed.required) - board.default.passes:
        return [_named(board, board.default) | UNMEASURED | _standing(None, is_chosen=True)]
    chosen = board.chosen()
    return [
        _named(board, plan)
        | (_measured(found) if isinstance(found, Figures) else UNMEASURED)
        | _standing(board.objection(plan), plan == chosen)
        for plan, found in board.entries.items()
    ]


def _named(board: Board, plan: Plan) -> dict[str, Any]:
    return {
        "summary": _words(board, plan),
        "plan": plan.text(board.allowed),
        "precisions": plan.counts(),
    }


def _words(board: Board, plan: Plan) -> str:
    own = board.default.passes
    words = [f"{count} {name}" for name, count in plan.counts().items()]
    words += ["calibrated"] * plan.is_calibrated
    words += [f"with {name}" for name in board.allowed.every if name in plan.passes - own]
    words += [f"without {name}" for name in board.allowed.every if name in own - plan.passes]
    words += ["plain multi-head attention"] * plan.is_multi_head
    return ", ".join(words) or "the default result"


def _measured(found: Figures) -> dict[str, Any]:
    return {
        "speedup": found.speed.speedup,
        "spread": found.speed.spread,
        "drift": found.drift,
        "relative_drift": found.relative_drift,
        "bytes": found.size_bytes,
        "runtime": found.runtime,
    }


def _standing(objection: str | None, is_chosen: bool) -> dict[str, Any]:
    return {"fits": objection is None, "reason": objection, "chosen": is_chosen}
