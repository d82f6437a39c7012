"""A reader's folder and shell, with the files that the manual speaks of."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import onnx

from tests.docs import hub
from tests.support.program import BINARY, HANG_TIMEOUT_S, ROOT

ZOO = ROOT / "tests/models/zoo"
BERT = ZOO / "bert.ts-eager-14.onnx"
DEFAULT_ADDRESS = r"(?:127\.0\.0\.1|localhost):8080"
# All that a block finds on its PATH. Only curl opens connections.
TOOLS = ("base64", "cat", "curl", "grep", "gzip", "head", "jq", "mkdir", "tar")


class Desk:
    def __init__(self, home: Path, service_url: str) -> None:
        self.folder = home / "work"
        self._variables = {
            "HOME": str(home),
            "PATH": str(home / "bin"),
            "TMPDIR": str(home),
            "ONNXFUSE_VERIFY_PYTHON": sys.executable,
            "ASAN_OPTIONS": "abort_on_error=1",
            "UBSAN_OPTIONS": "abort_on_error=1",
        }
        self._address = urlsplit(service_url).netloc
        _link_tools(home / "bin")
        _confine_curl(home / "bin/curl", self._address)
        hub.install_command(home / "bin/hf", BERT)
        _lay_out(self.folder)

    def run(self, script: str) -> subprocess.CompletedProcess[str]:
        script = re.sub(DEFAULT_ADDRESS, self._address, script)
        return subprocess.run(
            ["/bin/bash", "--norc", "-euo", "pipefail", "-c", script],
            cwd=self.folder,
            env=self._variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=HANG_TIMEOUT_S,
            check=False,
        )


def _link_tools(folder: Path) -> None:
    folder.mkdir()
    (folder / "onnxfuse").symlink_to(BINARY)
    for tool in TOOLS:
        path = shutil.which(tool)
        assert path, f"{tool} is not installed"
        (folder / tool).symlink_to(path)


def _confine_curl(link: Path, address: str) -> None:
    """Whatever a command names, it connects to `address`, and an HTTP error is an exit status."""
    curl = link.readlink()
    link.unlink()
    flags = f"--disable --connect-to ::{address} --fail --no-progress-meter"
    link.write_text(f'#!/bin/sh\nexec {curl} {flags} "$@"\n')
    link.chmod(0o755)


def _lay_out(folder: Path) -> None:
    shutil.copytree(ROOT / "examples", folder / "examples")
    (folder / "build").mkdir()
    (folder / "build/onnxfuse").symlink_to(BINARY)
    shutil.copy(BERT, folder / "bert.onnx")
    shutil.copy(BERT, folder / "in.onnx")
    shutil.copy(ZOO / "gpt2.ts-eager-14.onnx", folder / "decoder.onnx")
    shutil.copy(ZOO / "unet.dynamo-eager-18.onnx", folder / "unet.onnx")
    shutil.copy(ZOO / "bert.npz", folder / "samples.npz")
    (folder / "llama").mkdir()
    (folder / "whisper").mkdir()
    shutil.copy(BERT, folder / "whisper/encoder_model.onnx")
    shutil.copy(folder / "decoder.onnx", folder / "whisper/decoder_model.onnx")
    _save_with_data(BERT, folder / "model.onnx")
    _save_with_data(ZOO / "llama.dynamo-sdpa-20.onnx", folder / "llama/model.onnx")


def _save_with_data(source: Path, path: Path) -> None:
    onnx.save(onnx.load(source), path, save_as_external_data=True, location="model.onnx.data")
