"""The limits on one request and its job, and a disk that is full."""

import gzip
import shlex
import subprocess

import pytest

from tests.e2e.large import pack
from tests.e2e.models import GELU
from tests.e2e.service import counts, detail, serving
from tests.format import samples
from tests.support.program import BINARY

MAX_BYTES = 100_000
LIMITS = {"max-upload-bytes": MAX_BYTES, "max-parts": 4, "max-nodes": 7, "max-nesting": 2}


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    flags = [word for key, value in LIMITS.items() for word in (f"--{key}", str(value))]
    with serving(tmp_path_factory.mktemp("data"), *flags) as running:
        yield running


def refusal(response):
    return detail(response, 413, "limit_exceeded")


def status_before_the_body(service, length):
    with service.connect() as client:
        client.sendall(
            b"POST /optimize HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
            b"Content-Length: %d\r\n\r\n" % length
        )
        return int(client.makefile("rb").readline().split()[1])


def chain(length):
    model = samples.relu()
    for index in range(1, length):
        model.graph.node.add(op_type="Neg", input=["x"], output=[f"n{index}"])
    return model.SerializeToString()


def test_declared_length(limited):
    assert status_before_the_body(limited, MAX_BYTES) == 100
    assert status_before_the_body(limited, MAX_BYTES + 1) == 413


def test_chunked_body(limited):
    assert "max_upload_bytes" in refusal(limited.post(data=iter([bytes(MAX_BYTES), b"1"])))
    assert limited.post(data=iter([bytes(MAX_BYTES)])).status_code == 422


def test_gzip_that_unpacks_past_the_limit(limited):
    half = bytes(MAX_BYTES // 2)
    tar = gzip.compress(pack({"model.onnx": GELU, "a": half, "b": half}))
    assert "unpacks to more than" in refusal(limited.optimize(tar))


def test_parts(limited):
    assert counts(limited.optimize(target=["cpu"] * 3))["gelu"] == 1
    assert "4 parts" in refusal(limited.optimize(target=["cpu"] * 4))


def test_members(limited):
    members = {"model.onnx": GELU, "a": b"", "b": b"", "c": b""}
    assert counts(limited.optimize(pack(members)))["gelu"] == 1
    assert "4 members" in refusal(limited.optimize(pack(members | {"d": b""})))


@pytest.mark.parametrize("path", ["/optimize", "/inspect"])
def test_nodes(limited, path):
    assert limited.request("POST", path, data=chain(7)).status_code == 200
    assert "nodes than the limit of 7" in refusal(limited.request("POST", path, data=chain(8)))


def test_nesting(limited):
    assert limited.optimize(samples.nested_ifs(2)).status_code == 200
    assert "limit of 2" in refusal(limited.optimize(samples.nested_ifs(3)))


def test_job_memory(tmp_path):
    with serving(tmp_path, "--job-memory-bytes", str(4 << 20)) as service:
        assert "memory" in refusal(service.optimize(chain(50_000)))
        assert counts(service.optimize())["gelu"] == 1


@pytest.fixture
def small_disk(tmp_path):
    """A service whose data folder is a 4 MiB file system that only it can see."""
    folder = tmp_path / "disk"
    folder.mkdir()
    script = f'mount -t tmpfs -o size=4m tmpfs {shlex.quote(str(folder))} && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    if subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode:
        pytest.skip("this machine has no user namespaces")
    launcher = tmp_path / "launch"
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join([*prefix, str(BINARY)])} "$@"\n')
    launcher.chmod(0o755)
    with serving(folder, executable=launcher) as running:
        yield running


def test_full_disk(small_disk):
    large = bytes(5 << 20)
    assert status_before_the_body(small_disk, len(large)) == 507
    for body in (iter([large]), gzip.compress(pack({"model.onnx": large}))):
        assert "No space left" in detail(small_disk.post(data=body), 507, "no_space")
        assert counts(small_disk.optimize())["gelu"] == 1
