"""The three measures, and their running sums."""

import math
import tracemalloc

import numpy as np
import pytest

from onnxfuse.worker.drift import Drift


def figures(expected, actual, padded=None):
    drift = Drift()
    drift.add("y", np.array(expected, np.float32), np.array(actual, np.float32), padded)
    return drift.figures()


def test_each_measure_has_its_definition():
    found = figures([[3, 4], [0, 2]], [[4, 3], [0, 2]])
    # The first row's probabilities swap, and their logarithms differ by 1.
    assert found == pytest.approx(
        {"cosine": (1 - 24 / 25) / 2, "kl": math.tanh(0.5) / 2, "relative": math.sqrt(2 / 29)}
    )


def test_the_divergence_is_from_the_original():
    assert figures([0, 0], [0, math.log(3)])["kl"] == pytest.approx(math.log(4 / 3) / 2)


def test_sets_are_pooled_and_the_worst_output_counts():
    random = np.random.default_rng(0)
    expected = random.standard_normal((700, 1000), np.float32)
    actual = expected + np.linspace(0, 1, 700, dtype=np.float32)[:, None] * expected[::-1]
    drift = Drift()
    for part in (slice(0, 3), slice(3, None)):
        drift.add("y", expected[part], actual[part])
        drift.add("same", expected[part], expected[part])
    assert drift.figures() == pytest.approx(figures(expected, actual))
    relative = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
    assert drift.figures()["relative"] == pytest.approx(relative, rel=1e-4)


@pytest.mark.parametrize("hidden", [-np.inf, np.finfo(np.float32).min])
def test_padding_and_masked_logits_do_not_count(hidden):
    padded = np.array([[False] * 3, [True] * 3])
    found = figures([[3, 4, hidden], [1, 1, 1]], [[4, 3, hidden], [9, 0, 5]], padded)
    assert found == pytest.approx(figures([[3, 4]], [[4, 3]]))


def test_zeros_scalars_and_nothing():
    assert figures([0, 0], [0, 0]) == {"cosine": 0, "kl": 0, "relative": 0}
    assert figures([0, 0], [2, 2]) == {"cosine": 1, "kl": 0, "relative": 2}
    assert figures(2, 3) == {"cosine": 0, "kl": 0, "relative": 0.5}
    assert figures(np.zeros((2, 0)), np.zeros((2, 0))) is None


def test_large_logits_are_not_copied():
    logits = np.ones((2, 200, 30_000), np.float32)
    padded = np.broadcast_to(np.arange(200)[:, None] > 150, logits.shape)
    tracemalloc.start()
    try:
        Drift().add("y", logits, logits, padded)
        assert tracemalloc.get_traced_memory()[1] < logits.nbytes / 2
    finally:
        tracemalloc.stop()
