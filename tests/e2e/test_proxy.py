"""outgoing_proxy. The proxy and all that it is asked for are on loopback."""

import os
import select
import socket
from contextlib import contextmanager

import pytest

from tests.e2e.models import FUSED_OPS, GELU, op_types
from tests.e2e.peer import reply, running_peer, self_signed
from tests.e2e.service import detail, run, serving

MODEL = reply(body=GELU)


@contextmanager
def proxied(folder, proxy, origin, *flags):
    """The environment's own exceptions must not count."""
    url = proxy.url.replace("//", "//user:hunter2@")
    env = os.environ | {"ONNXFUSE_OUTGOING_PROXY": url, "no_proxy": "*", "NO_PROXY": "*"}
    with serving(folder / "data", f"--allowed-origins={origin.url}", *flags, env=env) as service:
        yield lambda model_url: service.post(params={"model_url": model_url})


def test_the_allow_list_holds_behind_a_proxy(tmp_path):
    with running_peer() as proxy, running_peer() as home, running_peer() as stranger:
        proxy.at(f"{home.url}/m", MODEL)
        proxy.at(f"{home.url}/near", reply(302, location="/m"))
        proxy.at(f"{home.url}/far", reply(302, location=f"{stranger.url}/m"))
        with proxied(tmp_path, proxy, home) as fetch:
            assert op_types(fetch(f"{home.url}/near").content) == FUSED_OPS
            for url in (f"{stranger.url}/m", f"{home.url}/far", proxy.url):
                detail(fetch(url), 422, "origin_not_allowed")
    assert [heard.target.removeprefix(home.url) for heard in proxy.heard] == ["/near", "/m", "/far"]
    assert proxy.heard[0].headers["proxy-authorization"] == "Basic dXNlcjpodW50ZXIy"
    assert not home.heard + stranger.heard


@pytest.mark.parametrize("hosts", ["a.localhost,127.0.0.1", "127.0.0.0/8"])
def test_exceptions_go_directly(tmp_path, hosts):
    with (
        running_peer() as proxy,
        running_peer() as home,
        proxied(tmp_path, proxy, home, f"--outgoing-no-proxy={hosts}") as fetch,
    ):
        assert fetch(home.at("/m", MODEL)).ok
    assert not proxy.heard
    assert "proxy-authorization" not in home.heard[0].headers


def tunnel(handler):
    with socket.create_connection(("127.0.0.1", int(handler.path.rpartition(":")[2]))) as far:
        reply(content_length=None)(handler)
        other = {far: handler.connection, handler.connection: far}
        while content := (end := select.select(list(other), [], [])[0][0]).recv(1 << 16):
            other[end].sendall(content)


def test_https_is_tunnelled(tmp_path):
    tls = self_signed(tmp_path)
    with running_peer() as proxy, running_peer(tls) as home:
        proxy.at(home.url.removeprefix("https://"), reply(407), tunnel)
        url = home.at("/m", MODEL)
        with proxied(tmp_path, proxy, home, f"--outgoing-ca-file={tmp_path}/cert") as fetch:
            refusal = detail(fetch(url), 502, "upstream_error")
            assert refusal == f"outgoing_proxy answered 407 when asked to connect to {home.url}"
            assert op_types(fetch(url).content) == FUSED_OPS
    assert [heard.method for heard in proxy.heard] == ["CONNECT"] * 2
    assert "proxy-authorization" not in home.heard[0].headers


def test_a_bad_proxy_stops_the_start_and_is_not_quoted(tmp_path):
    env = os.environ | {"ONNXFUSE_OUTGOING_PROXY": "user:hunter2@127.0.0.1:1"}
    done = run("serve", "--listen=127.0.0.1:0", "--data-dir", tmp_path, env=env)
    assert "outgoing_proxy must be" in done.stderr
    assert "hunter2" not in done.stderr
