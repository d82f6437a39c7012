"""Run `onnxfuse optimize` as a user would."""

import json
import os
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import onnx

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("ONNXFUSE_BIN", ROOT / "build/onnxfuse")).resolve()
# The same without the service, whose libraries take longer to load than a small model to optimize.
COMMAND = BINARY.parent / "command/onnxfuse"
HANG_TIMEOUT_S = 120

Source = onnx.ModelProto | bytes | Path


@dataclass
class Result:
    data: bytes
    report: dict[str, Any]

    @cached_property
    def model(self) -> onnx.ModelProto:
        return onnx.load_from_string(self.data)

    @property
    def fused(self) -> dict[str, int]:
        """The counters that are not zero."""
        return {name: count for name, count in self.report["counters"].items() if count}


class Program:
    """Keyword options become flags: `float16_keep="Exp"` is `--float16-keep Exp`."""

    def __init__(self, scratch: Path) -> None:
        self._input = scratch / "in.onnx"
        self._results = scratch / "results"
        self._output = self._results / "out.onnx"
        self._report = self._results / "report.json"
        self._results.mkdir()

    def optimize(self, source: Source, **options: str) -> Result:
        status, message = self._run(source, options)
        assert status == 0, f"exit status {status}: {message}"
        result = Result(self._output.read_bytes(), json.loads(self._report.read_bytes()))
        self._output.unlink()
        self._report.unlink()
        assert result.report["bytes"]["after"] == len(result.data)
        return result

    def refusal(self, source: Source, **options: str) -> str:
        """The message of a job that must fail and leave no file behind."""
        status, message = self._run(source, options)
        assert status == 1, f"exit status {status}: {message}"
        assert list(self._results.iterdir()) == []
        # The path holds the test's name, which must not pass for a diagnosis.
        return message.replace(str(self._input.parent), "")

    def refuses(self, source: Source, **options: str) -> bool:
        """For a sweep in which either outcome may be right."""
        status, message = self._run(source, options)
        assert status in (0, 1), f"exit status {status}: {message}"
        self._output.unlink(missing_ok=True)
        self._report.unlink(missing_ok=True)
        return status == 1

    def _run(self, source: Source, options: dict[str, str]) -> tuple[int, str]:
        command: list[str | Path] = [COMMAND, "optimize", self._path_of(source)]
        # Such a result must be written beside its data files.
        is_tied = isinstance(source, Path) and options.get("external_data") == "keep"
        self._output = (self._path_of(source).parent if is_tied else self._results) / "out.onnx"
        command += ["-o", self._output, "--report", self._report]
        for name, value in options.items():
            command += ["--" + name.replace("_", "-"), value]
        done = subprocess.run(command, capture_output=True, timeout=HANG_TIMEOUT_S)
        return done.returncode, done.stderr.decode(errors="replace")

    def _path_of(self, source: Source) -> Path:
        if isinstance(source, Path):
            return source
        self._input.write_bytes(source if isinstance(source, bytes) else source.SerializeToString())
        return self._input
