"""`pip install` of the wheel and of a git URL, in fresh environments away from the checkout."""

import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from dataclasses import dataclass
from pathlib import Path

import onnx
import pytest

from tests.support.program import ROOT

# The compiler's optimizations would take most of this suite's time.
QUICK_BUILD = "--config-settings=cmake.args=-DCMAKE_BUILD_TYPE=None"
BUILD_TIMEOUT_S = 900
MODEL = ROOT / "examples/sample.onnx"
VERIFYING = """
import onnxfuse
result = onnxfuse.optimize("model.onnx", verify=True, require=["gelu"])
result.save("api.onnx")
print(result.report["verification"]["verdict"], len(result.model.graph.node) > 0)
"""
WITHOUT_THE_EXTRA = """
import onnxfuse
result = onnxfuse.optimize("model.onnx", require=["gelu"])
result.save("api.onnx")
onnxfuse.Client("http://127.0.0.1:1")
for needy in (
    lambda: result.model,
    lambda: onnxfuse.optimize("model.onnx", verify_inputs={"x": [1]}),
    lambda: onnxfuse.optimize("model.onnx", verify=True),
):
    try:
        needy()
    except onnxfuse.Error as error:
        print(error.code, 'pip install "onnxfuse[runtime]"' in error.detail)
"""


def output_of(*command, cwd, **variables):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "ONNXFUSE"))}
    done = subprocess.run(
        command,
        cwd=cwd,
        env=inherited | variables,
        capture_output=True,
        text=True,
        timeout=BUILD_TIMEOUT_S,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@dataclass
class Environment:
    folder: Path

    def create(self, *requirement):
        self.folder.mkdir()
        shutil.copy(MODEL, self.folder / "model.onnx")
        output_of(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=self.folder)
        pip = [sys.executable, "-m", "pip", "--python", "venv/bin/python"]
        output_of(*pip, "install", "--no-compile", *requirement, cwd=self.folder)
        return self

    def run(self, program, *args, **variables):
        return output_of(self.folder / "venv/bin" / program, *args, cwd=self.folder, **variables)

    def check_verifies(self, **variables):
        assert self.run("python", "-c", VERIFYING, **variables) == "verified True\n"
        flags = ["-o", "command.onnx", "--verify", "--json"]
        report = json.loads(self.run("onnxfuse", "optimize", "model.onnx", *flags, **variables))
        assert report["verification"]["verdict"] == "verified"
        assert (self.folder / "api.onnx").read_bytes() == (
            self.folder / "command.onnx"
        ).read_bytes()


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    output_of(ROOT / "scripts/make-wheel", folder, QUICK_BUILD, cwd=folder, PYTHON=sys.executable)
    [made] = folder.iterdir()
    return made


@pytest.fixture(scope="module")
def from_wheel(wheel, tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("wheel") / "user").create(f"{wheel}[runtime]")


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    """Of the files as they are now, committed or not."""
    clone = tmp_path_factory.mktemp("repository")
    left_out = shutil.ignore_patterns(
        ".git", ".venv", ".*_cache", "__pycache__", ".hypothesis", "tests"
    )

    def ignore(folder, names):
        built = [name for name in names if Path(folder) == ROOT and name.startswith("build")]
        return [*left_out(folder, names), *built]

    shutil.copytree(ROOT, clone, symlinks=True, ignore=ignore, dirs_exist_ok=True)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in ("init", "add --all", "commit --no-gpg-sign --message=all"):
        output_of(*git, *words.split(), cwd=clone)
    environment = Environment(tmp_path_factory.mktemp("git") / "user")
    return environment.create(f"git+{clone.as_uri()}", QUICK_BUILD)


def test_the_wheel_is_for_any_python_and_carries_its_libraries(wheel, from_wheel):
    assert re.fullmatch(r"onnxfuse-[\d.]+-py3-none-manylinux_2_\d+_\w+\.whl", wheel.name)
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert "onnxfuse/py.typed" in names
    assert wheel.stat().st_size < 3 << 20
    [program] = from_wheel.folder.glob("venv/lib/*/site-packages/onnxfuse/bin/onnxfuse")
    needed = re.findall(r"(\S+?)\.so\S* => (.*)", output_of("ldd", program, cwd=ROOT))
    of_the_system = {name for name, path in needed if "onnxfuse.libs" not in path}
    assert "libc" in of_the_system
    assert of_the_system <= {"libc", "libm", "libz", "libdl", "libpthread", "librt"}


def test_the_wheel_verifies_with_its_extra(from_wheel):
    from_wheel.run("python", "-c", "import onnxfuse.worker.server")  # Compiles it once for all.
    from_wheel.check_verifies()


def test_the_wheel_packs_and_unpacks_with_its_own_libraries(from_wheel):
    (from_wheel.folder / "export").mkdir()
    shutil.copy(MODEL, from_wheel.folder / "export")
    steps = ["export", "a.zip", "a.tar.gz", "a.tar.bz2", "a.tar.xz", "a.tar.zst", "back"]
    for source, output in itertools.pairwise(steps):
        from_wheel.run("onnxfuse", "optimize", source, "-o", output, "--passes=[]")
    assert onnx.load(from_wheel.folder / "back" / MODEL.name) == onnx.load(MODEL)


def test_the_base_package_optimizes_and_names_the_extra(from_git):
    found = from_git.run("python", "-c", WITHOUT_THE_EXTRA).splitlines()
    assert found == ["missing_extra True", "missing_extra True", "verifier_unavailable True"]
    assert from_git.run("python", "-m", "onnxfuse", "--version").startswith("onnxfuse ")


def test_a_runtime_on_pythonpath_verifies(from_git):
    from_git.check_verifies(PYTHONPATH=sysconfig.get_path("purelib"))
