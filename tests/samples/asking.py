"""Asks the worker probes of a model that is written as text, and reads its answers."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx

from tests.support.models import parse

RANGE, CLIP, CHANNELS, MOMENTS = range(4)

Probe = tuple[int, str, int]  # The kind, the values with spaces between, and the channels.


def model_of(text: str, opset: int = 17) -> onnx.ModelProto:
    return parse(f'<ir_version: 8, opset_import: ["" : {opset}]> {text}')


def request_for(
    folder: Path, model: onnx.ModelProto, probes: list[Probe], arrays: Any, **fields: Any
) -> dict[str, Any]:
    """`arrays` is None for generated samples."""
    onnx.save(model, folder / "m.onnx")
    if arrays is not None:
        np.savez_compressed(folder / "samples.npz", **arrays)
    asked, offset = [], 0
    for kind, values, channels in probes:
        asked.append(
            {"kind": kind, "values": values.split(), "channels": channels, "offset": offset}
        )
        offset += 4 * (1 + [2, 2, 3 * channels, channels**2][kind])
    (folder / "statistics").write_bytes(bytes(offset))
    return {
        "original": folder / "m.onnx",
        "model": folder / "m.onnx",
        "samples": None if arrays is None else folder / "samples.npz",
        "statistics": folder / "statistics",
        "probes": asked,
        "budget_bytes": 2**30,
        "target": "cpu",
        "assume": [],
        "shapes": [],
    } | fields


def last_answer(ask: Any, request: dict[str, Any]) -> dict[str, Any]:
    answer: dict[str, Any] = ask("sample", **request)
    while answer.get("has_ended") is False:
        answer = ask("advance")
    return answer


def statistics(request: dict[str, Any]) -> list[Any]:
    """For each probe what follows the leading 1, or None if it was not seen."""
    numbers = np.fromfile(request["statistics"], np.float32)
    parts = np.split(numbers, [probe["offset"] // 4 for probe in request["probes"][1:]])
    assert all(part[0] in (0, 1) for part in parts)
    return [part[1:] if part[0] else None for part in parts]


def in_sets(feeds: list[dict[str, Any]]) -> dict[str, Any]:
    return {f"s{i}/{name}": array for i, feed in enumerate(feeds) for name, array in feed.items()}
