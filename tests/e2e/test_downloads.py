"""Downloads that are cut, come in ranges, or meet a rate limit."""

import hashlib
import json
import random
import re
from contextlib import contextmanager

import onnx
import pytest

from tests.e2e.hub import SECRET, TOKEN, Hub, deliver, entry_of, jobs_of, listing_of
from tests.e2e.jobs import job_of
from tests.e2e.models import GELU, gelu_model, weights_of
from tests.e2e.peer import reply, running_peer
from tests.e2e.service import detail, serving, wait_until

OLD = gelu_model(width=32).SerializeToString()
HALF = len(OLD) // 2


def with_other_weights(content):
    model = onnx.load_from_string(content)
    for tensor in model.graph.initializer:
        if len(tensor.raw_data) > 1000:
            tensor.raw_data = tensor.raw_data[4:] + tensor.raw_data[:4]
    return model.SerializeToString()


NEW = with_other_weights(OLD)


def file(content, cut=None, **headers):
    """Heeds Range but not If-Range, and hangs up after `cut` bytes."""

    def answer(handler):
        status, body, own = 200, content, {}
        if asked := re.fullmatch(r"bytes=(\d+)-(\d*)", handler.headers.get("Range", "")):
            first = int(asked[1])
            status, body = 206, content[first : int(asked[2] or len(content)) + 1]
            own = {"content_range": f"bytes {first}-{first + len(body) - 1}/{len(content)}"}
        reply(status, body[:cut], content_length=len(body), **own | headers)(handler)

    return answer


def ranges(heard):
    return [each.headers.get("range") for each in heard]


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    with running_peer() as peer:
        flags = f"--allowed-origins={peer.url}", "--max-upload-bytes=8MiB"
        with serving(tmp_path_factory.mktemp("data"), *flags) as service:

            def fetch(*answers):
                peer.heard.clear()
                return service.post(params={"model_url": peer.at("/m", *answers)})

            yield peer, fetch


def test_a_cut_download_resumes(origin):
    peer, fetch = origin
    response = fetch(file(OLD, HALF, etag='"a"'), file(OLD, etag='"a"'))
    assert weights_of(response.content) == weights_of(OLD)
    assert ranges(peer.heard) == [None, f"bytes={HALF}-"]
    assert peer.heard[1].headers["if-range"] == '"a"'


@pytest.mark.parametrize(
    ("etag", "second", "requests"),
    [
        ('"a"', file(NEW, etag='"b"'), 3),
        ('"a"', file(NEW), 3),
        ('"a"', file(NEW + b"x", etag='"a"'), 3),
        ('"a"', file(NEW, etag='"a"', content_range=f"bytes 1-{len(NEW) - 1}/{len(NEW)}"), 3),
        ('"a"', reply(302, location="/other"), 4),
        ('"a"', reply(416), 3),
        ('"a"', reply(body=NEW, etag='"b"'), 2),
        ('W/"a"', file(NEW, etag='W/"a"'), 2),
        (None, file(NEW), 2),
    ],
    ids=["etag", "no etag", "size", "start", "address", "416", "whole", "weak", "unnamed"],
)
def test_two_versions_are_never_joined(origin, etag, second, requests):
    peer, fetch = origin
    assert len(OLD) == len(NEW)
    assert OLD[:HALF] != NEW[:HALF]
    peer.at("/other", file(NEW, etag='"a"'))
    response = fetch(file(OLD, HALF, etag=etag), second, file(NEW))
    assert weights_of(response.content) == weights_of(NEW)
    assert len(peer.heard) == requests
    assert ("range" in peer.heard[1].headers) == (etag == '"a"')


def test_only_headway_earns_more_tries(origin):
    peer, fetch = origin
    model = onnx.load_from_string(GELU)
    model.doc_string = random.Random(0).randbytes(9 << 18).hex()
    assert fetch(file(model.SerializeToString(), 1 << 20, etag='"a"')).ok
    assert len(peer.heard) == 5
    detail(fetch(file(OLD, 1, etag='"a"')), 502, "upstream_unavailable")
    assert ranges(peer.heard) == [None, "bytes=1-", "bytes=2-", "bytes=3-"]


def test_the_size_limit_counts_all_parts(origin):
    chunk = bytes(5 << 20)
    unsized = reply(
        body=b"500000\r\n" + chunk, content_length=None, transfer_encoding="chunked", etag='"a"'
    )
    detail(origin[1](unsized, file(2 * chunk, etag='"a"')), 413, "limit_exceeded")


class Repository:
    """One model on a scripted hub, which sends it on to /cdn."""

    def __init__(self, peer, entry):
        self.event = Hub().push("a/b", {})
        commit = self.event["repo"]["headSha"]
        self.tree, self.resolve = f"/api/models/a/b/tree/{commit}", f"/a/b/resolve/{commit}/m.onnx"
        self.listing = json.dumps([entry]).encode()
        peer.at(self.tree, reply(body=self.listing))
        peer.at(self.resolve, reply(302, location="/cdn"))


@contextmanager
def hub_with(folder, *flags, entry=None):
    with running_peer() as peer:
        (folder / "my.ini").write_text(
            f"huggingface_url = {peer.url}\nhuggingface_webhook_secret = {SECRET}\n"
            f"huggingface_token = {TOKEN}\n[rule r]\nhook = huggingface\nmatch = *\nverify = no\n"
        )
        with serving(folder / "data", f"--config={folder}/my.ini", *flags) as service:
            yield peer, service, Repository(peer, entry or entry_of("m.onnx", OLD))


def test_a_large_file_comes_in_ranges_and_resumes_without_an_etag(tmp_path):
    with hub_with(tmp_path, f"--huggingface-range-bytes={HALF - 5}") as (peer, service, repo):
        peer.at("/cdn", file(OLD, 10), file(OLD))
        assert jobs_of(service, repo.event)["m.onnx"]["state"] == "succeeded"
    spans = (0, HALF - 6), (10, HALF + 4), (HALF + 5, 2 * HALF - 1), (2 * HALF, len(OLD) - 1)
    assert ranges(peer.heard_at("/cdn")) == [f"bytes={a}-{b}" for a, b in spans if a <= b]


def test_a_file_past_50_gb_is_asked_for_in_ranges_by_default(tmp_path):
    size, lfs = 60 * 10**9, {"oid": hashlib.sha256().hexdigest()}
    entry = entry_of("m.onnx", b"") | {"lfs": lfs | {"size": size}}
    with hub_with(tmp_path, entry=entry) as (peer, service, repo):
        start = reply(
            206, b"x", content_length=10 << 30, content_range=f"bytes 0-{(10 << 30) - 1}/{size}"
        )
        peer.at("/cdn", start, reply(403))
        jobs_of(service, repo.event)
    assert ranges(peer.heard_at("/cdn")) == [f"bytes=0-{(10 << 30) - 1}", f"bytes=1-{10 << 30}"]


def test_the_hub_is_left_alone_until_its_window_ends(tmp_path):
    with hub_with(tmp_path, "--huggingface-range-bytes=1KiB") as (peer, service, repo):
        listing = reply(body=repo.listing, ratelimit='"api";r=0;t=300')
        peer.at(repo.tree, reply(429, ratelimit='"api";r=0;t=1'), listing)
        last = reply(302, location=f"{peer.url}/cdn", ratelimit='"a";r=7;t=99, "resolvers";r=0;t=1')
        peer.at(repo.resolve, last, reply(302, location="/cdn", ratelimit='"resolvers";r=9;t=300'))
        peer.at("/cdn", file(OLD))
        assert jobs_of(service, repo.event)["m.onnx"]["state"] == "succeeded"
        for path in (repo.tree, repo.resolve):
            first, second, *_ = peer.heard_at(path)
            assert second.at_s - first.at_s >= 0.99

        peer.heard.clear()
        [job_id] = deliver(service, Hub().push("c/d", {})).json()["jobs"]
        wait_until(lambda: "is used up for the next" in str(job_of(service, job_id).get("error")))
        assert not peer.heard


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (reply(403, x_error_code="GatedRepo", x_error_message="Ask."), "403 (GatedRepo): Ask."),
        (reply(401, json.dumps({"error": f"Bad {TOKEN}."}).encode()), "401: Bad (hidden)."),
    ],
)
def test_the_hubs_words_reach_the_job(tmp_path, answer, words):
    with hub_with(tmp_path) as (peer, service, repo):
        peer.at(repo.tree, answer)
        assert listing_of(service, repo.event)["error"]["detail"].endswith(words)
