"""What `cmake --install` and the Debian package deliver works away from the checkout."""

import json
import shutil
import subprocess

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
