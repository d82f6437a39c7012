"""The S3 client, against a service that checks its signatures."""

import random
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.e2e.peer import reply, running_peer
from tests.integration.seaweed import ACCESS_KEY, SECRET_KEY
from tests.support.program import BINARY, HANG_TIMEOUT_S

LARGE = random.Random(0).randbytes(11 << 20)


def tool(server, verb, key, *numbers, content=b"", bucket="models", secret=SECRET_KEY):
    """What it prints, whether it succeeds or fails."""
    command = [Path(BINARY).with_name("s3_tool"), server.url, ACCESS_KEY, secret, verb, bucket, key]
    with tempfile.TemporaryFile() as source:
        source.write(content)
        source.flush()
        done = subprocess.run(
            [*command, *map(str, numbers)],
            stdin=source,
            capture_output=True,
            timeout=HANG_TIMEOUT_S,
            check=False,
        )
    assert done.returncode == bool(done.stderr), done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize("key", ["plain", "a b+c/%41&=?#é~*'<.onnx"])
@pytest.mark.parametrize("content", [b"", b"small", LARGE], ids=len)
def test_round_trip(s3, key, content):
    assert tool(s3, "put", key, content=content) == b""
    assert s3.get("models", key) == content
    etag = s3.client.head_object(Bucket="models", Key=key)["ETag"]
    assert etag.endswith('-3"') == (content is LARGE)
    assert tool(s3, "get", key) == content
    size, modified_ms, listed = tool(s3, "list", key[:5]).decode().rstrip("\n").split(" ", 2)
    assert (int(size), listed) == (len(content), key)
    assert abs(int(modified_ms) / 1000 - time.time()) < 600
    assert tool(s3, "delete", key) == tool(s3, "delete", key) == b""
    assert tool(s3, "get", key) == b"absent\n"


def test_ranges(s3):
    s3.put("models", "ranges", LARGE)
    assert tool(s3, "read", "ranges", 7, 9 << 20) == LARGE[7 : 7 + (9 << 20)]
    assert b"did not give the 2 bytes" in tool(s3, "read", "ranges", len(LARGE) - 1, 2)


def test_refusals_are_named(s3):
    assert b"403 (SignatureDoesNotMatch)" in tool(s3, "put", "key", secret="wrong")
    assert b"404 (NoSuchBucket)" in tool(s3, "get", "key", bucket="missing")
    assert b"needs a bucket and a key" in tool(s3, "delete", "")


# What a real service does not do on demand is scripted.

BEGUN = reply(
    body=b"<InitiateMultipartUploadResult><UploadId>u/1</UploadId></InitiateMultipartUploadResult>"
)
PART = reply(etag='"a"')


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ([PART, reply(403)], b"answered 403"),
        ([PART] * 3 + [reply(body=b" \n<Error><Code>Lost</Code></Error>")], b"(Lost)"),
        ([PART] * 3 + [reply(body=b"  ")], b"malformed"),
    ],
)
def test_a_failed_upload_is_aborted(answers, message):
    with running_peer() as peer:
        peer.at("/models/key", BEGUN, *answers, reply(204))
        assert message in tool(peer, "put", "key", content=LARGE)
    *uploads, last = peer.heard
    assert (last.method, last.target) == ("DELETE", "/models/key?uploadId=u%2F1")
    assert all("content-length" in heard.headers for heard in uploads)


def test_signatures_stay_at_the_endpoint():
    with running_peer() as peer, running_peer() as other:
        peer.at("/models/key", reply(307, location=other.url))
        assert b"origin_not_allowed" in tool(peer, "get", "key")
    assert not other.heard


def test_a_listing_has_pages(s3):
    keys = [f"many/{number:04} +" for number in range(1003)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda key: s3.put("models", key, b""), keys))
    listed = tool(s3, "list", "many/").decode().splitlines()
    assert [line.split(" ", 2)[2] for line in listed] == keys
