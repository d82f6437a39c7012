"""What every section of the benchmark is given."""

import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .models import Model


class BenchmarkError(Exception):
    """Something could not be measured; the message says what."""


@dataclass(frozen=True)
class Setting:
    """The choices of one run, and the folder that holds its files until it ends."""

    program: Path
    models: list[Model]
    repeats: int
    with_peers: bool
    variants: list[str]
    clocks: list[str]
    cache: Path
    scratch: Path

    def tool(self, name: str) -> Path:
        """Returns the program made from NAME.c in this folder, compiling it on first use."""
        program = self.scratch / name
        if not program.exists():
            compile_tool(Path(__file__).with_name(f"{name}.c"), program)
        return program


def compile_tool(source: Path, program: Path) -> None:
    compiler = shlex.split(os.environ.get("CC", "cc"))
    flags = ["-std=c11", "-O2", "-Wall", "-Wextra", "-D_GNU_SOURCE", "-D_FILE_OFFSET_BITS=64"]
    # A library that a tool does not call must not count towards its memory.
    libraries = ["-Wl,--as-needed", "-lmicrohttpd"]
    subprocess.run([*compiler, *flags, source, "-o", program, *libraries], check=True)
