"""The parts of the samples."""

import numpy as np
import pytest

from onnxfuse.worker.roles import Input
from onnxfuse.worker.sampling.sets import MisfitError
from onnxfuse.worker.sampling.split import split
from onnxfuse.worker.trial import Trial


def inputs(batch="B"):
    dims = {"x": [batch, 2], "lengths": [batch], "scale": []}
    return [Input(name, np.dtype(np.float32), each, False, False) for name, each in dims.items()]


def sets(*batches):
    def feed(rows):
        return {"x": np.array([rows, rows]).T, "lengths": np.array(rows), "scale": np.array(2)}

    return [lambda rows=rows: Trial("set", feed(list(rows))) for rows in batches]


def rows_in(part):
    feeds = [make().feed for make in part]
    assert all(np.array_equal(feed["x"][:, 0], feed["lengths"]) for feed in feeds)
    return sorted(int(row) for feed in feeds for row in feed["lengths"])


@pytest.mark.parametrize("sizes", [[4], [60], [1, 3], [1] * 4, [5] * 5, [2] * 6, [3] * 50])
def test_each_example_is_in_one_part_and_no_part_is_empty(sizes):
    ends = np.cumsum(sizes)
    batches = [range(end - size, end) for size, end in zip(sizes, ends, strict=True)]
    parts = [rows_in(part) for part in vars(split(sets(*batches), inputs())).values()]
    assert all(parts)
    assert sorted(row for part in parts for row in part) == list(range(ends[-1]))


def test_six_sets_stay_whole():
    parts = split(sets(*(range(k, k + 9) for k in range(6))), inputs())
    assert [len(make().feed["x"]) for make in parts.held_out] == [9, 9]


@pytest.mark.parametrize(
    ("batches", "batch", "held"),
    [([[1, 2, 3]], "B", 3), ([[1]] * 20, "B", 1), ([[7, 7, 7, 7]], "B", 1), ([range(8)], 8, 1)],
    ids=["few", "equal sets", "equal rows", "a fixed batch"],
)
def test_too_few_say_how_many_are_needed(batches, batch, held):
    with pytest.raises(MisfitError, match=f"hold {held} different .* at least 4"):
        split(sets(*batches), inputs(batch))
