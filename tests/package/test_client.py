"""What only the client meets: tokens, and answers that are not whole or not the service's."""

import io
import socket
import tarfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import onnxfuse
from tests.e2e.models import GELU
from tests.package.conftest import TOKEN
from tests.package.test_api import refusal


def test_a_wrong_token_is_named_though_the_upload_is_cut_off(service):
    for token in (None, "wrong"):
        client = onnxfuse.Client(service.url, token)
        assert refusal(client.optimize, bytes(64 << 20)).code == "unauthorized"
    assert onnxfuse.Client(f"{service.url}/", f"{TOKEN}\n").optimize(GELU).report


@pytest.mark.parametrize(
    ("url", "token"),
    [
        ("127.0.0.1:1", None),
        ("http://me:hush@127.0.0.1:1", None),
        ("http://127.0.0.1:1", "hush\nX"),
    ],
)
def test_a_wrong_url_or_token_is_refused_without_showing_the_secret(url, token):
    error = refusal(onnxfuse.Client, url, token)
    assert (error.code, "hush" in str(error)) == ("invalid_option", False)


def test_no_service():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        client = onnxfuse.Client(f"http://127.0.0.1:{unheard.getsockname()[1]}")
        assert refusal(client.optimize, GELU).code == "connection_failed"


def tar_of(*names):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as tar:
        for name in names:
            member = tarfile.TarInfo(name)
            member.size = 2
            tar.addfile(member, io.BytesIO(b"{}"))
    return file.getvalue()


@contextmanager
def answering(status, body, sent_bytes):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:sent_bytes])

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.handle_request, daemon=True)
        thread.start()
        yield f"http://127.0.0.1:{server.server_port}"
        thread.join()


@pytest.mark.parametrize(
    ("status", "body", "sent_bytes", "words"),
    [
        (502, b"<html>", None, "502 Bad Gateway"),
        (200, b"<html>", None, "no whole answer"),
        (200, tar_of("report.json", "model.onnx"), 1024, "IncompleteRead"),
        (200, tar_of("model.onnx"), None, "no report"),
        (200, tar_of("report.json", "../../beside"), None, "no plain file inside"),
    ],
    ids=["proxy", "page", "cut", "no report", "outside"],
)
def test_a_strange_answer_gives_no_result(scratch, status, body, sent_bytes, words):
    with answering(status, body, sent_bytes) as url:
        error = refusal(onnxfuse.Client(url).optimize, GELU)
    assert error.code == "connection_failed"
    assert words in error.detail
    assert list(scratch.iterdir()) == []
