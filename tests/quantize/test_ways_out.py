"""Weights are made in the result's file, in a spill file or as they are read, and always alike."""

import subprocess

import pytest

from tests.e2e.service import serving
from tests.quantize.judge import each_pass
from tests.quantize.nets import WIDTH, Net
from tests.support.program import BINARY


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("data")) as service:
        yield service


@each_pass
def test_a_file_a_pipe_and_the_service_get_the_same_bytes(program, running, name):
    net = Net()
    inner = net.linear(net.norm(net.rows(), loud=9), WIDTH, 1500)
    data = net.finish(net.linear(inner, 1500, 700)).model().SerializeToString()
    result = program.optimize(data, passes=name)
    assert result.fused[name] == 2
    command = [BINARY, "optimize", "-", "-o", "-", "--passes", name]
    assert subprocess.run(command, input=data, capture_output=True).stdout == result.data
    assert running.post(data=data, params={"passes": name}).content == result.data
