"""What onnxfuse says of a job, and of each model to compare with its original."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from onnxfuse.worker.runner import PROVIDERS


@dataclass(frozen=True)
class Setup:
    original: Path
    inputs: Path | None
    are_samples: bool  # The inputs are those of the option `samples`.
    provider: str
    assume: list[str]
    outputs: list[str]  # Those that results keep. Empty for all.
    token: str | None
    shapes: list[str]  # Such as `batch=1` and `pixels=1x3x224x224`.
    float16_io: bool  # Results may give float16 where the original gives float32.
    result: Path | None  # Any one, as they all declare the same outputs.
    folder: Path  # For what must outlive a crash, or should not take memory.
    crashed: list[str]  # The steps at which the original has ended earlier processes.

    @staticmethod
    def parse(fields: dict[str, Any]) -> "Setup":
        return Setup(
            original=Path(fields["original"]).absolute(),
            inputs=Path(fields["inputs"]) if fields.get("inputs") else None,
            are_samples=fields.get("are_samples", False),
            provider=PROVIDERS[fields.get("target", "cpu")],
            assume=fields.get("assume") or [],
            outputs=fields.get("outputs") or [],
            token=fields.get("token"),
            shapes=fields.get("shapes") or [],
            float16_io=fields.get("float16_io", False),
            result=Path(fields["result"]) if fields.get("result") else None,
            folder=Path(fields["folder"]),
            crashed=fields.get("crashed") or [],
        )


@dataclass(frozen=True)
class Candidate:
    path: Path
    tolerance: float
    halved: bool  # It has 16-bit floats where the original has wider ones.
    lossy: bool = False  # Its drift is measured.
    quantized: bool = False  # It is judged by its relative drift, which `tolerance` limits.
