"""A token file as people type it grants what it seems to, or stops the start."""

import os

import pytest

from tests.e2e.service import run, serving

READERS = {
    "a1": "\ufeffa1 read",
    "b2": "b2,read",
    "c3": "c3, READ",
    "d4": '"d4" read',
    "e5": "'e5','read'",
    "f6": "  f6\tread  # for the dashboard",
    "g7": "g7,read,",
    "h8==": "h8== read",
}
WRITERS = {"w1": '"w1"', "w2": "w2,read,write", "w3": "w3 read, write", "w:4;#": "w:4;#"}


def rights(service, token):
    headers = {"Authorization": f"Bearer {token}"}
    asked = (("GET", "/jobs"), ("DELETE", "/jobs/" + "0" * 32))
    return [service.request(*each, headers=headers).status_code not in (401, 403) for each in asked]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_each_line_grants_what_it_says(tmp_path, end):
    lines = [*READERS.values(), "", "; old1", ";old2", "#old3", *WRITERS.values()]
    (tmp_path / "tokens").write_bytes(end.join(lines).encode())
    variables = os.environ | {"ONNXFUSE_READ_TOKEN": '"quoted"'}
    with serving(tmp_path / "data", "--token-file", tmp_path / "tokens", env=variables) as service:
        for token in [*READERS, "quoted"]:
            assert rights(service, token) == [True, False], token
        for token in WRITERS:
            assert rights(service, token) == [True, True], token
        for token in ("b2,read", '"w1"', '"quoted"', ";old2", "old2", "read"):
            assert rights(service, token) == [False, False], token


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"s3cret,readonly", "read, write or read,write"),
        (b"s3cret,other-s3cret", "read, write or read,write"),
        (b"read s3cret", "read, write or read,write"),
        (b"s3cret:read", "a space between a token and its scopes"),
        (b"s3cret=ro", "a space between a token and its scopes"),
        (b"read:s3cret", "a space between a token and its scopes"),
        (b"s3cret\nread", "line 2: put a space between a token and its scopes"),
        (b'"s3cret read"', "quote"),
        ("s3cret read".encode("utf-16-le"), "save the file as UTF-8"),
        (b"s3cret read\ns3cret", "line 2: this token is given twice, with different scopes"),
    ],
)
def test_a_line_that_could_be_misread_stops_the_start(tmp_path, content, words):
    (tmp_path / "tokens").write_bytes(content)
    flags = ["--data-dir", tmp_path, "--token-file", tmp_path / "tokens"]
    done = run("serve", "--listen", "127.0.0.1:0", *flags)
    assert done.returncode == 1
    assert words in done.stderr
    assert "s3cret" not in done.stderr.replace(str(tmp_path), "")
