"""The upper triangular U for which U'U is the inverse of H + diag(H) / 10."""

import numpy as np

from onnxfuse.worker.trial import Array

DAMPING = 0.1
DEAD_SHARE = 1e-12  # Of the mean energy.
SMALL_CHANNELS = 96


def inverse_factor(moments: Array) -> Array:
    """Overwrites `moments`. A dead channel counts as one of mean energy that follows no other.

    Scaled to a diagonal of ones and then damped, any H has no eigenvalue below the damping. So
    float32 is enough, even with fewer tokens than channels.
    """
    energies = moments.diagonal().copy()
    mean = energies.mean()
    is_alive = energies > DEAD_SHARE * mean
    scales = 1 / np.sqrt(np.where(is_alive, energies, mean))
    moments *= scales * is_alive
    moments *= (scales * is_alive)[:, None]
    np.fill_diagonal(moments, 1 + DAMPING)
    _factor(moments)
    moments *= scales
    return moments


def _factor(matrix: Array) -> None:
    """Replaces A by the upper triangular U for which U A U' = I.

    By halves, since numpy's own routines take several copies in float64 and know no triangles.
    """
    if len(matrix) <= SMALL_CHANNELS:
        matrix[:] = np.linalg.cholesky(np.linalg.inv(matrix.astype(np.float64))).T
        return
    half = len(matrix) // 2
    first, corner, second = matrix[:half, :half], matrix[:half, half:], matrix[half:, half:]
    _factor(second)
    shared = corner @ second.T
    first -= shared @ shared.T
    _factor(first)
    corner[:] = -(first @ shared) @ second
    matrix[half:, :half] = 0
