"""Describes the machine and the versions that a run's figures belong to."""

import os
import platform
import subprocess
from importlib.metadata import version
from pathlib import Path

from . import markdown
from .setting import Setting

PACKAGES = ("torch", "transformers", "onnx", "onnxruntime", "onnxscript", "onnxslim", "onnxsim")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def processor() -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


def describe(setting: Setting) -> str:
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    cores = len(os.sched_getaffinity(0))
    file_system = output_of("df", "--output=fstype", setting.scratch).split()[-1]
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    curl = " ".join(output_of("curl", "--version").split()[:2])
    rows = [
        ("Hardware", f"{cores} cores of {processor()}, {memory_gib:.0f} GiB, {file_system}"),
        ("System", f"{system}, {curl}, Python {platform.python_version()}"),
        ("Load average at the start", f"{os.getloadavg()[0]:.1f}"),
        ("Program", output_of(setting.program, "--version")),
        ("Packages", ", ".join(f"{name} {version(name)}" for name in PACKAGES)),
        ("Rounds", str(setting.repeats)),
    ]
    return "## Machine\n\n" + markdown.table(("", ""), rows)
