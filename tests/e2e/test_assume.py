"""`assume` means the same over HTTP and on the command line, and the report names it."""

import pytest

from tests.attention.block import build
from tests.attention.design import Design
from tests.e2e.service import detail, run

DESIGN = Design(half=True, causal="range", padding="select", cache=True, group=2)
DECODER = build("assume", DESIGN).SerializeToString()
GROUPED = "com.microsoft.GroupQueryAttention"
BOTH = "right_padding,batch_1"


def test_promises_allow_another_operator_and_are_reported(service):
    plain = service.report(DECODER, target="cuda")
    promised = service.report(DECODER, target="cuda", assume=BOTH)
    assert plain["assume"] == []
    assert GROUPED not in plain["ops"]["after"]
    assert promised["assume"] == ["right_padding", "batch_1"]
    assert promised["ops"]["after"][GROUPED] == 1


def test_every_spelling_gives_the_same_bytes(service, tmp_path):
    expected = service.optimize(DECODER, target="cuda", assume=BOTH).content
    assert expected != service.optimize(DECODER, target="cuda").content
    options = '{"target": "cuda", "assume": ["batch_1", "right_padding"]}'
    assert service.post(data=DECODER, params={"options": options}).content == expected

    source, result = tmp_path / "in.onnx", tmp_path / "out.onnx"
    source.write_bytes(DECODER)
    done = run("optimize", source, "-o", result, "--target", "cuda", "--assume", BOTH)
    assert (done.returncode, result.read_bytes()) == (0, expected)


@pytest.mark.parametrize("value", ["left_padding", "batch_1,left_padding"])
def test_an_unknown_promise_is_refused(service, model_path, tmp_path, value):
    assert "left_padding" in detail(service.optimize(assume=value), 400, "invalid_option")
    done = run("optimize", model_path, "-o", tmp_path / "out", "--assume", value)
    assert done.returncode == 2
    assert not (tmp_path / "out").exists()
