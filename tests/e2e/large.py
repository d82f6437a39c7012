"""Tars, and models whose data files are sparse, so that gigabytes cost nothing."""

import io
import tarfile
from collections.abc import Mapping
from pathlib import Path

import onnx
from onnx import TensorProto, helper

from tests.e2e.models import gelu_model

# Its two weights are large enough to go to a data file.
WIDE_GELU = gelu_model(width=24).SerializeToString()


def pack(members: Mapping[str, bytes], *others: tarfile.TarInfo) -> bytes:
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
        for member in others:
            tar.addfile(member)
    return stream.getvalue()


def unpack(content: bytes) -> dict[str, bytes]:
    with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as tar:
        return {m.name: content[m.offset_data : m.offset_data + m.size] for m in tar}


def save_sparse(folder: Path, spans: Mapping[str, tuple[int, int]]) -> Path:
    """Each tensor is an output, lies at (offset, length) of w.bin and starts with its own name."""
    graph = helper.make_graph([], "g", [], [])
    with (folder / "w.bin").open("wb") as data:
        data.truncate(max(offset + length for offset, length in spans.values()))
        for name, (offset, length) in spans.items():
            data.seek(offset)
            data.write(name.encode())
            tensor = graph.initializer.add(name=name, data_type=TensorProto.UINT8, dims=[length])
            tensor.data_location = TensorProto.EXTERNAL
            for key, value in {"location": "w.bin", "offset": offset, "length": length}.items():
                tensor.external_data.add(key=key, value=str(value))
            graph.output.append(helper.make_tensor_value_info(name, TensorProto.UINT8, [length]))
    path = folder / "model.onnx"
    path.write_bytes(helper.make_model(graph, ir_version=8).SerializeToString())
    return path


def references(model: bytes) -> dict[str, dict[str, str]]:
    tensors = onnx.load_from_string(model).graph.initializer
    return {t.name: {e.key: e.value for e in t.external_data} for t in tensors if t.external_data}
