"""What `cmake --install` and the Debian package deliver works away from the checkout."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import requests

from tests.support.program import BINARY, HANG_TIMEOUT_S

BUILD_DIR = BINARY.parent
SAMPLE = "share/doc/onnxfuse/examples/sample.onnx"


def output_of(*command, cwd):
    return subprocess.check_output(command, cwd=cwd, text=True, timeout=HANG_TIMEOUT_S)


def fuse_over_http(command, model, home):
    variables = {"HOME": str(home), "ONNXFUSE_LISTEN": "127.0.0.1:0"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=home, env=variables) as process:
        try:
            url = process.stdout.readline().decode().split()[-1]
            with requests.Session() as session:
                session.trust_env = False  # No proxy.
                files = {"model": model.read_bytes()}
                return session.post(f"{url}/optimize", files=files, timeout=HANG_TIMEOUT_S)
        finally:
            process.kill()


def test_installed_program_fuses_its_sample(tmp_path):
    output_of("cmake", "--install", BUILD_DIR, "--prefix", tmp_path, cwd=tmp_path)
    config = "--config=share/onnxfuse/onnxfuse.ini"
    command = ["bin/onnxfuse", "optimize", SAMPLE, "-o", "fused.onnx", "--report=-", config]
    report = json.loads(output_of(*command, cwd=tmp_path))
    assert report["nodes"]["after"] < report["nodes"]["before"]
    assert (tmp_path / "fused.onnx").stat().st_size == report["bytes"]["after"]
    assert (tmp_path / "share/man/man1/onnxfuse.1.gz").is_file()


def test_installed_package_is_the_worker_and_the_api(tmp_path):
    output_of("cmake", "--install", BUILD_DIR, "--prefix", tmp_path, cwd=tmp_path)
    code = f"""
import sys; sys.path.insert(0, "lib/onnxfuse/python")
import onnxfuse
print(onnxfuse.optimize("{SAMPLE}", verify=True).report["verification"]["verdict"])"""
    assert output_of(sys.executable, "-I", "-c", code, cwd=tmp_path) == "verified\n"

    shutil.rmtree(tmp_path / "lib/onnxfuse/python")
    command = ["bin/onnxfuse", "verify", SAMPLE, SAMPLE, "--verify-python", sys.executable]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 3
    assert "the Python package that is installed with this program is missing" in done.stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root installs for all users")
def test_set_up_refuses_a_python_that_the_service_could_not_run(tmp_path):
    output_of("cmake", "--install", BUILD_DIR, "--prefix", tmp_path, cwd=tmp_path)
    private = tmp_path / "private"
    private.mkdir(mode=0o700)
    (private / "python").symlink_to(os.path.realpath(sys.executable))
    variables = os.environ | {"PYTHON": str(private / "python")}
    command = tmp_path / "bin/onnxfuse-setup-verifier"
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert done.returncode == 1
    assert "Every user must be able to run it" in done.stderr
    assert not (tmp_path / "lib/onnxfuse/verifier").exists()


@pytest.mark.skipif(not shutil.which("dpkg-deb"), reason="needs Debian's packaging tools")
def test_unpacked_package_serves_as_its_unit_says(tmp_path):
    output_of("cpack", "--config", BUILD_DIR / "CPackConfig.cmake", "-B", tmp_path, cwd=tmp_path)
    [package] = tmp_path.glob("*.deb")
    root = tmp_path / "root"
    output_of("dpkg-deb", "--raw-extract", package, root, cwd=tmp_path)
    assert "libmicrohttpd" in (root / "DEBIAN/control").read_text()

    unit = (root / "lib/systemd/system/onnxfuse.service").read_text()
    words = unit.partition("\nExecStart=")[2].splitlines()[0].split()
    assert words[-1] in (root / "DEBIAN/conffiles").read_text().split()

    command = [f"{root}{word}" if word.startswith("/") else word for word in words]
    response = fuse_over_http(command, root / "usr" / SAMPLE, tmp_path)
    assert response.status_code == 200
    assert any(json.loads(response.headers["X-Fusion-Counts"]).values())
    output_of(BINARY, "optimize", root / "usr" / SAMPLE, "-o", "expected.onnx", cwd=tmp_path)
    assert response.content == (tmp_path / "expected.onnx").read_bytes()

    python = root / "usr/lib/onnxfuse/python/onnxfuse"
    assert (python / "bin/onnxfuse").samefile(command[0])
    assert (python / "worker/__main__.py").is_file()
    assert [path for path in root.rglob("*") if not path.stat().st_mode & 0o004] == []
