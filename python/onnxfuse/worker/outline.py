"""Read a model's structure without its weights."""

import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
import onnx.inliner

SMALL_BYTES = 1024
VARINT, FIXED64, SIZED, FIXED32 = 0, 1, 2, 5
TENSOR_FIELDS_KEPT = {"dims", "data_type", "name"}


def read_outline(path: Path) -> onnx.ModelProto:
    """The model, with only the name, type and dims of each tensor that is not small."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        model = onnx.load_from_string(_strip(data, 0, len(data), onnx.ModelProto.DESCRIPTOR))
    return onnx.inliner.inline_local_functions(model) if model.functions else model


def _strip(data: mmap.mmap, start: int, end: int, message: Any) -> bytes:
    parts = []
    for number, begin, body, stop in _fields(data, start, end):
        field = message.fields_by_number.get(number)
        if field is None or (
            message.name == "TensorProto" and field.name not in TENSOR_FIELDS_KEPT
        ):
            continue
        if field.message_type is None or stop - body <= SMALL_BYTES:
            parts.append(data[begin:stop])
        else:
            inner = _strip(data, body, stop, field.message_type)
            parts += [_encode(number << 3 | SIZED), _encode(len(inner)), inner]
    return b"".join(parts)


def _fields(data: mmap.mmap, at: int, end: int) -> Iterator[tuple[int, int, int, int]]:
    """Each field's number, and where it begins, where its payload begins and where it stops."""
    while at < end:
        tag, body = _decode(data, at)
        kind = tag & 7
        if kind == VARINT:
            stop = _decode(data, body)[1]
        elif kind == SIZED:
            size, body = _decode(data, body)
            stop = body + size
        elif kind in (FIXED64, FIXED32):
            stop = body + (8 if kind == FIXED64 else 4)
        else:
            raise ValueError(f"byte {at} starts no protobuf field")
        if stop > end:
            raise ValueError(f"the field at byte {at} is cut short")
        yield tag >> 3, at, body, stop
        at = stop


def _decode(data: mmap.mmap, at: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    raise ValueError(f"the number at byte {at} has no end")


def _encode(value: int) -> bytes:
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*out, value])
