"""What onnxfuse asks of the verifier."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner import PROVIDERS


@dataclass
class Request:
    original: Path
    result: Path
    inputs: Path | None
    tolerance: float
    provider: str
    assume: list[str]
    timing: bool
    halved: bool  # The result has 16-bit floats where the original has wider ones.
    notes: Path | None  # The folder for what must outlive a crash.
    crashed: list[str]  # The steps at which the original has ended earlier processes.

    @staticmethod
    def parse(fields: dict[str, Any]) -> "Request":
        return Request(
            original=Path(fields["original"]).absolute(),
            result=Path(fields["result"]).absolute(),
            inputs=Path(fields["inputs"]) if fields.get("inputs") else None,
            tolerance=fields.get("tolerance", 1e-4),
            provider=PROVIDERS[fields.get("target", "cpu")],
            assume=fields.get("assume") or [],
            timing=fields.get("timing", False),
            halved=fields.get("halved", False),
            notes=Path(fields["notes"]) if fields.get("notes") else None,
            crashed=fields.get("crashed") or [],
        )
