"""SeaweedFS's S3 service on loopback. It refuses what is not signed with the keys below."""

import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
WEED = CACHE / "onnxfuse/tools/seaweedfs/bin/weed"
ACCESS_KEY = "onnxfuse-tests"
SECRET_KEY = "not/a+secret"
START_TIMEOUT_S = 90


@dataclass
class Seaweed:
    url: str
    client: Any  # boto3's

    @property
    def environment(self) -> dict[str, str]:
        """The variables that point the service here."""
        return {
            "ONNXFUSE_S3_ENDPOINT": self.url,
            "ONNXFUSE_S3_ACCESS_KEY": ACCESS_KEY,
            "ONNXFUSE_S3_SECRET_KEY": SECRET_KEY,
        }

    def create_bucket(self, bucket: str) -> None:
        self.client.create_bucket(Bucket=bucket)

    def put(self, bucket: str, key: str, content: bytes) -> None:
        self.client.put_object(Bucket=bucket, Key=key, Body=content)

    def get(self, bucket: str, key: str) -> bytes:
        return bytes(self.client.get_object(Bucket=bucket, Key=key)["Body"].read())

    def keys(self, bucket: str, prefix: str = "") -> list[str]:
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
        return sorted(entry["Key"] for page in pages for entry in page.get("Contents", []))


def port_flags() -> dict[str, int]:
    parts = ("master", "volume", "filer", "s3")
    with ExitStack() as held:
        return {
            flag: held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for part in parts
            for flag in (f"-{part}.port", f"-{part}.port.grpc")
        }


def connect(url: str) -> Seaweed:
    config = Config(
        s3={"addressing_style": "path"},
        proxies={},
        retries={"total_max_attempts": 1},
        request_checksum_calculation="when_required",
    )
    session = boto3.Session(ACCESS_KEY, SECRET_KEY, region_name="us-east-1")
    return Seaweed(url, session.client("s3", endpoint_url=url, config=config))


def wait_until_writable(seaweed: Seaweed, process: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + START_TIMEOUT_S
    while process.poll() is None and time.monotonic() < deadline:
        try:
            if not seaweed.client.list_buckets().get("Buckets"):
                seaweed.create_bucket("ready")
            seaweed.put("ready", "probe", b"probe")
            return
        except (BotoCoreError, ClientError):
            time.sleep(0.1)
    raise AssertionError(f"SeaweedFS did not start:\n{log.read_text()[-3000:]}")


@contextmanager
def running_seaweed(folder: Path, *flags: str) -> Iterator[Seaweed]:
    assert WEED.exists(), "run scripts/get-seaweedfs"
    folder.mkdir(parents=True, exist_ok=True)
    identity = {
        "name": "tests",
        "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = port_flags()
    command = [
        str(WEED),
        "server",
        "-dir=.",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
        "-master.volumeSizeLimitMB=256",
        "-volume.max=500",
        "-volume.minFreeSpace=0",
        "-filer.localSocket=filer.sock",
        "-s3",
        "-s3.config=s3.json",
        "-s3.localSocket=s3.sock",
        "-s3.port.iceberg=0",
        *(f"{flag}={port}" for flag, port in ports.items()),
        *flags,
    ]
    log = folder / "weed.log"
    with (
        log.open("wb") as output,
        subprocess.Popen(command, cwd=folder, stdout=output, stderr=output) as process,
    ):
        try:
            seaweed = connect(f"http://127.0.0.1:{ports['-s3.port']}")
            wait_until_writable(seaweed, process, log)
            yield seaweed
        finally:
            process.kill()
