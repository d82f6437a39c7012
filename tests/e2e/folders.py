"""Export folders in small, on disk and as archives."""

import io
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path

import onnx

from tests.e2e.large import WIDE_GELU
from tests.e2e.models import FUSED_OPS, GELU, op_types, weights_of

Files = dict[str, bytes]


def saved_apart(path: str, data_name: str) -> Files:
    """WIDE_GELU at this path, and its data file beside it."""
    with tempfile.TemporaryDirectory() as root:
        target = Path(root, path)
        target.parent.mkdir(parents=True, exist_ok=True)
        model = onnx.load_from_string(WIDE_GELU)
        onnx.save(model, target, save_as_external_data=True, location=data_name)
        return read_folder(Path(root))


def write_folder(root: Path, files: Mapping[str, bytes]) -> Path:
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def read_folder(root: Path) -> Files:
    return {str(p.relative_to(root)): p.read_bytes() for p in root.rglob("*") if p.is_file()}


def zipped(files: Mapping[str, bytes], method: int = zipfile.ZIP_DEFLATED) -> bytes:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return stream.getvalue()


OTHERS = {"config.json": b"{}", "1_Pooling/é " + "n" * 120: b"long", "empty.txt": b""}
EXPORT = {"encoder.onnx": GELU, **saved_apart("onnx/decoder.onnx", "decoder.onnx_data"), **OTHERS}
MODELS = ["encoder.onnx", "onnx/decoder.onnx"]


def check_export(files: Mapping[str, bytes]) -> None:
    """That these files are EXPORT, optimized."""
    assert set(files) == set(EXPORT)
    assert {name: files[name] for name in OTHERS} == OTHERS
    with tempfile.TemporaryDirectory() as root:
        write_folder(Path(root), files)
        for path, source in zip(MODELS, (GELU, WIDE_GELU), strict=True):
            loaded = onnx.load(Path(root, path)).SerializeToString()
            assert (op_types(loaded), weights_of(loaded)) == (FUSED_OPS, weights_of(source))
