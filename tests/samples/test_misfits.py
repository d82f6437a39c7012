"""Samples that do not fit the model are refused with the input's name and the cause."""

import numpy as np
import pytest

from tests.samples.asking import RANGE, in_sets, last_answer, model_of, request_for

MODEL = """g (int64[B,T] ids, bool[B,T] mask) => (float[B,T] y) <float[3] table = {1, 2, 3}> {
    words = Gather(table, ids)
    y = Where(mask, words, words)
}"""
GOOD = {"ids": [[0, 2]], "mask": [[1, 1]]}


@pytest.mark.parametrize(
    ("arrays", "fields", "words"),
    [
        ({}, {}, "holds no array"),
        ({"ids": [[0]]}, {}, "lacks input mask"),
        (GOOD | {"maks": [[1]]}, {}, "holds maks, which is no input; the model has ids, mask"),
        (GOOD | {"ids": [[0.5, 1]]}, {}, "Input ids of set given holds float64 values"),
        (
            GOOD | {"ids": [0, 1]},
            {},
            "Input ids of set given has shape [2]; the model takes [B, T]",
        ),
        (
            in_sets([GOOD, GOOD | {"ids": [[0, 3]]}]),
            {},
            "Input ids of set s1 holds 3, but its table has 3 rows",
        ),
        (GOOD | {"ids": np.array([{}], object)}, {}, "ids.npy: Object arrays"),
        (GOOD | {"mask": [[1, 1, 1]]}, {}, "does not run on set given"),
        (GOOD, {"shapes": ["T=5"]}, "Input ids has shape [1, 2], which shapes rules out"),
        (GOOD | {"mask": [[0, 1]]}, {"assume": ["right_padding"]}, "Input mask breaks the promise"),
        (in_sets([{"ids": 0}] * 4097), {}, "4097 sets; the limit is 4096"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusal(ask, tmp_path, arrays, fields, words):
    request = request_for(tmp_path, model_of(MODEL), [(RANGE, "y", 0)], arrays, **fields)
    answer = last_answer(ask, request)
    assert answer["failure"] == "samples"
    assert words in answer["reason"]


def test_a_model_that_does_not_load_is_not_the_fault_of_the_samples(ask, tmp_path):
    model = model_of("g (float[1] x) => (float[1] y) { y = Unknown(x) }")
    answer = last_answer(ask, request_for(tmp_path, model, [(RANGE, "y", 0)], {"x": [1]}))
    assert (answer["failure"], "Unknown" in answer["reason"]) == ("model", True)
