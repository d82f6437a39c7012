"""Optimize the case of one seed, and compare the result with the original."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx

from tests.differential.cases import Case, make_case
from tests.differential.optimizer import Optimizer, OptimizerError
from tests.differential.reference import (
    REFUSALS,
    InvalidError,
    Reference,
    UnsteadyError,
    distance,
    make_reference,
)
from tests.support.runtime import run

ATTEMPTS = 8


@dataclass
class Outcome:
    discarded: str = ""
    mismatch: str = ""
    redrawn: int = 0
    fused: list[str] = field(default_factory=list)


def prepare(seed: int, outcome: Outcome) -> tuple[Case, Reference] | None:
    """A blind mutation often breaks a model. Then the seed draws another."""
    for attempt in range(ATTEMPTS):
        case = make_case(seed, attempt)
        try:
            return case, make_reference(case.model, case.feeds, case.precision, seed)
        except InvalidError:
            outcome.redrawn += 1
        except UnsteadyError:
            outcome.discarded = "ill-conditioned"
            return None
    outcome.discarded = "invalid"
    return None


def difference(reference: Reference, result: onnx.ModelProto) -> str:
    try:
        runs = run(result, reference.feeds)
    except (*REFUSALS, ValueError) as error:
        return f"the result does not run: {error}"
    for turn, (wants, gots) in enumerate(zip(reference.outputs, runs, strict=True)):
        for value, want, got in zip(result.graph.output, wants, gots, strict=True):
            if (off := distance(want, got)) > reference.precision.tolerance:
                shapes = f"{want.dtype}{list(want.shape)} and {got.dtype}{list(got.shape)}"
                return f"{value.name} of feed {turn} is off by {off:.2g}, between {shapes}"
    return ""


def judge(optimizer: Optimizer, seed: int, dump: Path | None = None) -> Outcome:
    outcome = Outcome()
    prepared = prepare(seed, outcome)
    if not prepared:
        return outcome
    case, reference = prepared
    if dump:
        _dump(dump, case, reference)
    try:
        result, outcome.fused = optimizer.optimize(case.model, case.options)
    except OptimizerError as error:
        fault = f"the optimizer fails: {error}"
    else:
        if dump:
            _save(dump / "result", result)
        fault = difference(reference, result)
    if fault:
        outcome.mismatch = f"{fault.strip()}\n  {'; '.join(case.story)}\n  {case.options}"
    return outcome


def _dump(folder: Path, case: Case, reference: Reference) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    _save(folder / "original", case.model)
    (folder / "case.json").write_text(json.dumps({"story": case.story, "options": case.options}))
    for turn, feed in enumerate(reference.feeds):
        np.savez(folder / f"feed{turn}.npz", allow_pickle=False, **feed)


def _save(stem: Path, model: onnx.ModelProto) -> None:
    onnx.save(model, stem.with_suffix(".onnx"))
    stem.with_suffix(".txt").write_text(onnx.printer.to_text(model))
