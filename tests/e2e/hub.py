"""A Hugging Face hub and its CDN, on two loopback ports."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import requests

from tests.e2e.jobs import ended
from tests.e2e.service import Service
from tests.support.loopback import listening

SECRET = "hub-webhook-secret"
TOKEN = "hf_private"
PAGE_SIZE = 3

Answer = tuple[int, dict[str, str], bytes]


@contextmanager
def answering(answer: Callable[[str, str | None], Answer]) -> Iterator[str]:
    """`answer` gets the target and the Authorization of each request."""

    def serve(handler: BaseHTTPRequestHandler, _: bytes) -> None:
        status, headers, body = answer(handler.path, handler.headers["Authorization"])
        handler.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            handler.send_header(name, value)
        handler.end_headers()
        handler.wfile.write(body)

    with listening(serve) as url:
        yield url


def in_lfs(path: str) -> bool:
    return not path.endswith((".md", ".json")) and not path.startswith("git/")


def entry_of(path: str, content: bytes) -> dict[str, Any]:
    oid = hashlib.sha1(content).hexdigest()
    entry = {"type": "file", "path": path, "size": len(content), "oid": oid}
    lfs = {"oid": hashlib.sha256(content).hexdigest(), "size": len(content)}
    return entry | {"lfs": lfs} if in_lfs(path) else entry


@dataclass
class Hub:
    """Every repository is private."""

    url: str = ""
    cdn_url: str = ""
    commits: dict[tuple[str, str], dict[str, bytes]] = field(default_factory=dict)
    heads: dict[str, str] = field(default_factory=dict)
    blobs: dict[str, bytes] = field(default_factory=dict)
    listings: dict[str, Answer] = field(default_factory=dict)  # Replace a repository's own.
    downloads: list[str] = field(default_factory=list)
    cdn_authorizations: list[str | None] = field(default_factory=list)

    def settings(self) -> str:
        return (
            f"huggingface_url = {self.url}\nhuggingface_token = {TOKEN}\n"
            f"huggingface_webhook_secret = {SECRET}\nallowed_origins = {self.cdn_url}\n"
        )

    def push(self, repo: str, files: dict[str, bytes]) -> dict[str, Any]:
        """Commits the changes to the main branch, and returns the event."""
        old = self.heads.get(repo)
        new = self.heads[repo] = hashlib.sha1(str(len(self.commits)).encode()).hexdigest()
        self.commits[repo, new] = self.commits.get((repo, old), {}) | files
        self.blobs |= {hashlib.sha256(content).hexdigest(): content for content in files.values()}
        return {
            "event": {"action": "update", "scope": "repo.content"},
            "repo": {"type": "model", "name": repo, "headSha": new, "private": True},
            "updatedRefs": [{"ref": "refs/heads/main", "oldSha": old, "newSha": new}],
            "webhook": {"id": "1", "version": 3},
        }

    def answer(self, target: str, authorization: str | None) -> Answer:
        if authorization != f"Bearer {TOKEN}":
            return 401, {}, b""
        url = urlsplit(target)
        tree = re.fullmatch(r"/api/models/(.+)/tree/(\w+)", url.path)
        if tree and tree.groups() in self.commits:
            return self.listings.get(tree[1]) or self.page(*tree.groups(), parse_qs(url.query))
        file = re.fullmatch(r"/(.+?)/resolve/(\w+)/(.+)", url.path)
        if not file:
            return 404, {}, b""
        path = unquote(file[3])
        content = self.commits[file[1], file[2]][path]
        self.downloads.append(f"{file[1]}/{path}")
        if not in_lfs(path):
            return 200, {}, content
        return 302, {"Location": f"{self.cdn_url}/{hashlib.sha256(content).hexdigest()}"}, b""

    def page(self, repo: str, commit: str, query: dict[str, list[str]]) -> Answer:
        assert query["recursive"] == ["true"]
        entries = [{"type": "directory", "path": "folder.onnx", "size": 0, "oid": commit}]
        entries += [entry_of(*file) for file in sorted(self.commits[repo, commit].items())]
        start = int(query.get("cursor", ["0"])[0])
        end = start + PAGE_SIZE
        link = (
            f'<{self.url}/api/models/{repo}/tree/{commit}?recursive=true&cursor={end}>; rel="next"'
        )
        headers = {"Link": link} if end < len(entries) else {}
        return 200, headers, json.dumps(entries[start:end]).encode()

    def answer_from_cdn(self, target: str, authorization: str | None) -> Answer:
        self.cdn_authorizations.append(authorization)
        return 200, {}, self.blobs[target[1:]]


@contextmanager
def running_hub() -> Iterator[Hub]:
    hub = Hub()
    with answering(hub.answer) as hub.url, answering(hub.answer_from_cdn) as hub.cdn_url:
        yield hub


def deliver(service: Service, event: Any, secret: str | None = SECRET) -> requests.Response:
    headers = {"X-Webhook-Secret": secret}
    return service.request("POST", "/hooks/huggingface", json=event, headers=headers)


def listing_of(service: Service, event: dict[str, Any]) -> dict[str, Any]:
    response = deliver(service, event)
    assert response.status_code == 202, response.text
    [job_id] = response.json()["jobs"]
    return ended(service, job_id)


def jobs_of(service: Service, event: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The job of each model of the commit, by its path, once it has ended."""
    listing = listing_of(service, event)
    assert listing["state"] == "succeeded", listing
    return {path: ended(service, job_id) for path, job_id in listing["origin"]["jobs"].items()}
