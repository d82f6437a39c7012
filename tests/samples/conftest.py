"""One worker serves a file's tests, since each `sample` starts afresh."""

import pytest

from tests.samples.asking import last_answer, request_for, statistics
from tests.verify.calling import worker


@pytest.fixture(scope="module")
def ask():
    with worker() as function:
        yield function


@pytest.fixture
def gather(ask, tmp_path):
    def run(model, probes, arrays, **fields):
        request = request_for(tmp_path, model, probes, arrays, **fields)
        answer = last_answer(ask, request)
        assert answer.get("has_ended"), answer
        assert answer["done"] == answer["total"]
        return statistics(request)

    return run
