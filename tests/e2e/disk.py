"""A small file system that outlasts the services on it. Only they and its holder see it."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from tests.e2e.jobs import killed_afterwards
from tests.e2e.service import Service, serving
from tests.support.program import BINARY


@dataclass
class Disk:
    mount_point: Path
    root: Path  # The way to its files from outside.
    launcher: Path
    enter: list[str]

    def serving(self, *args: str, **options: Any) -> AbstractContextManager[Service]:
        return serving(self.mount_point, *args, executable=self.launcher, **options)

    def killed_afterwards(self) -> AbstractContextManager[Service]:
        return killed_afterwards(self.mount_point, wrapper=self.enter)

    def copy_store(self, data_dir: Path) -> None:
        shutil.copytree(data_dir / "jobs", self.root / "jobs")

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.root).free

    def fill(self, but_bytes: int = 0) -> None:
        """As another program would. Each call takes what has come free."""
        with (self.root / "filler").open("ab", buffering=0) as filler:
            while (excess := self.free_bytes() - but_bytes) > 0:
                filler.write(bytes(excess))

    def clear(self) -> None:
        os.truncate(self.root / "filler", 0)


@contextmanager
def small_disk(folder: Path, size_bytes: int) -> Iterator[Disk]:
    mount_point = folder / "disk"
    mount_point.mkdir()
    script = f'mount -t tmpfs -o size={size_bytes},nr_inodes=256 tmpfs "$0" && echo && exec cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(mount_point)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout
        if not holder.stdout.readline():
            pytest.skip("a small disk needs a user namespace")
        enter = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
        launcher = folder / "launch"
        launcher.write_text(f'#!/bin/sh\nexec {shlex.join([*enter, str(BINARY)])} "$@"\n')
        launcher.chmod(0o755)
        yield Disk(mount_point, Path(f"/proc/{holder.pid}/root{mount_point}"), launcher, enter)
