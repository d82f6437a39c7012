"""The keywords of `optimize`. The program checks their values."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypeAlias, TypedDict

StrPath: TypeAlias = str | PathLike[str]
Names: TypeAlias = str | Sequence[str]
"""A list, or a text with commas."""
Feed: TypeAlias = Mapping[str, Any]
"""Arrays by the name of their input, as for `session.run`."""
Inputs: TypeAlias = StrPath | Feed | Sequence[Feed]
"""An .npz file, one feed or several."""
Assumption: TypeAlias = Literal["right_padding", "batch_1", "padding_unread"]


class Options(TypedDict, total=False):
    """The options of a job; `onnxfuse optimize --help` explains each. None leaves one out."""

    target: Literal["cpu", "cuda", "rocm", "onnx"] | None
    passes: Names | None
    max_drift: float | None
    drift: Literal["relative", "cosine", "kl"] | None
    plan: str | None
    assume: Assumption | Sequence[Assumption] | None
    external_data: Literal["auto", "always", "keep"] | None
    data_name: str | None
    folder: bool | None
    require: Names | None
    runtime: str | None
    opset: int | None
    outputs: Names | None
    token: Literal["first", "last"] | None
    shapes: str | Mapping[str, int | Sequence[int]] | None
    float16_keep: Names | None
    float16_io: bool | None
    samples: Literal["generated"] | Inputs | None
    quantize_keep: Names | None
    verify: bool | None
    verify_inputs: Inputs | None
    verify_tolerance: float | None
    verify_timing: bool | None
