"""HTTP by hand, for clients that stall, trickle or leave."""

import http.client
import json
import socket
from pathlib import Path
from typing import Any


def upload_head(size: int | None, path: str = "/optimize") -> bytes:
    """Without a size, the body is chunked."""
    framing = "Transfer-Encoding: chunked" if size is None else f"Content-Length: {size}"
    return f"POST {path} HTTP/1.1\r\nHost: localhost\r\n{framing}\r\n\r\n".encode()


def read_answer(client: socket.socket) -> tuple[http.client.HTTPResponse, bytes]:
    with http.client.HTTPResponse(client) as response:
        response.begin()
        return response, response.read()


def read_problem(client: socket.socket) -> tuple[int, str]:
    response, body = read_answer(client)
    assert response.headers["Content-Type"] == "application/problem+json"
    return response.status, json.loads(body)["code"]


def is_closed(client: socket.socket) -> bool:
    """Waits for the service to send something or to close."""
    try:
        return client.recv(1) == b""
    except ConnectionError:
        return True


def read_log(path: Path, event: str) -> list[dict[str, Any]]:
    """Every line must be JSON, in ASCII."""
    lines = [json.loads(line) for line in path.read_text("ascii").splitlines()]
    return [line for line in lines if line["event"] == event]
