"""The ways in which clients send a model, and get that wrong."""

import json

import pytest

from tests.e2e.models import FUSED_OPS, GELU, op_types
from tests.e2e.service import counts, detail

# Content-Type parameters, the boundary, and the headers of the model's part and of a field's.
CLIENTS = {
    "browser": (
        "boundary=----WebKitFormBoundary7MA4YWxk",
        "----WebKitFormBoundary7MA4YWxk",
        'Content-Disposition: form-data; name="model"; filename="a%22; name=x é.onnx"\r\n'
        "Content-Type: application/octet-stream",
        'Content-Disposition: form-data; name="passes"',
    ),
    "go": (
        "boundary=" + "3f" * 30,
        "3f" * 30,
        'Content-Disposition: form-data; name="model"; filename="a\\"b.onnx"\r\n'
        "Content-Type: application/octet-stream",
        'Content-Disposition: form-data; name="passes"',
    ),
    "dotnet": (
        'boundary="0b5e-41c7"',
        "0b5e-41c7",
        "Content-Disposition: form-data; name=model; filename=m.onnx; filename*=utf-8''m.onnx",
        "Content-Type: text/plain; charset=utf-8\r\nContent-Disposition: form-data; name=passes",
    ),
    "no_file_name": (
        "Boundary=x; charset=utf-8",
        "x",
        "content-disposition: form-data; name=model",
        'content-disposition:form-data;name="passes"',
    ),
}


def form(boundary: str, *parts: tuple[str, bytes]) -> bytes:
    body = b"".join(f"--{boundary}\r\n{h}\r\n\r\n".encode() + c + b"\r\n" for h, c in parts)
    return body + f"--{boundary}--\r\n".encode()


def in_chunks(body: bytes):
    return (body[start : start + 7] for start in range(0, len(body), 7))


@pytest.mark.parametrize("framing", [bytes, in_chunks])
@pytest.mark.parametrize("client", CLIENTS)
def test_multipart_as_clients_send_it(service, client, framing):
    parameters, boundary, model_headers, field_headers = CLIENTS[client]
    body = form(boundary, (model_headers, GELU), (field_headers, b"gelu"))
    headers = {"Content-Type": f"multipart/form-data; {parameters}"}
    response = service.post(data=framing(body), headers=headers)
    assert counts(response) == {"gelu": 1}
    assert response.content == service.optimize(passes="gelu").content


@pytest.mark.parametrize("framing", [bytes, in_chunks])
def test_raw_body_with_options_in_the_query(service, framing):
    response = service.post(data=framing(GELU), params="passes=gelu,cleanup&&target=cuda&")
    assert counts(response).keys() == {"gelu", "cleanup"}
    assert op_types(response.content) == FUSED_OPS


@pytest.mark.parametrize(
    "args",
    [
        ["-F", "model=@{}"],
        ["-F", "model=@{}", "-H", "Transfer-Encoding: chunked"],
        ["-F", "model=@{}", "-H", "Expect: 100-continue"],
        ["-X", "POST", "-T", "{}"],
        ["--data-binary", "@{}"],
    ],
    ids=" ".join,
)
def test_curl(service, model_path, args):
    assert op_types(service.curl(*(arg.format(model_path) for arg in args))) == FUSED_OPS


@pytest.mark.parametrize(
    "args", [("-F", "model=bert.onnx"), ("-d", "model=@bert.onnx"), ("--data-binary", "bert.onnx")]
)
def test_path_instead_of_the_file(service, args):
    problem = json.loads(service.curl(*args))
    assert (problem["status"], problem["code"]) == (422, "not_onnx")
    assert 'bert.onnx" instead of a model' in problem["detail"]
    assert "-F model=@" in problem["detail"]


def test_model_damaged_by_curl(service, model_path):
    problem = json.loads(service.curl("-d", f"@{model_path}"))
    assert problem["code"] == "invalid_model"
    assert "curl -d, which damages binary files" in problem["detail"]


MODEL_PART = ("Content-Disposition: form-data; name=model", GELU)
TARGET_PART = ("Content-Disposition: form-data; name=target", b"cpu")
BAD_BODIES = {
    "no model": (form("x", TARGET_PART), 'no "model" part'),
    "two models": (form("x", MODEL_PART, MODEL_PART), 'two "model" parts'),
    "cut short": (form("x", MODEL_PART)[:-20], "ends before its closing boundary"),
    "other boundary": (form("y", MODEL_PART), "does not contain the boundary"),
    "nameless part": (form("x", ("Content-Type: text/plain", b"")), "part 1 has no"),
    "bare line feeds": (form("x", TARGET_PART).replace(b"\r", b""), "CRLF"),
}


@pytest.mark.parametrize("case", BAD_BODIES)
def test_malformed_multipart(service, case):
    body, words = BAD_BODIES[case]
    response = service.post(data=body, headers={"Content-Type": "multipart/form-data; boundary=x"})
    assert words in detail(response, 400, "invalid_request")


def test_content_type_set_by_hand(service):
    response = service.post(files={"model": GELU}, headers={"Content-Type": "multipart/form-data"})
    assert "boundary" in detail(response, 400, "invalid_request")


def test_model_in_a_field_of_another_name(service):
    response = service.post(files={"file": bytes(8 << 20)})
    assert '"file"; choose from model' in detail(response, 400, "invalid_option")


def test_waiting_client_is_refused_before_it_sends(service):
    with service.connect() as client:
        client.sendall(
            b"POST /optimize?pases=gelu HTTP/1.1\r\nHost: localhost\r\n"
            b"Content-Length: 999999999\r\nExpect: 100-continue\r\n\r\n"
        )
        assert client.makefile("rb").readline() == b"HTTP/1.1 400 Bad Request\r\n"
