"""The array types, and a few operations on batches of vectors and matrices."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

LARGEST_SMALL = 32  # past this size LAPACK's blocking outweighs the cost of a call per matrix

# glibc keeps freed memory for reuse only up to the size of the largest block yet freed, and at most 32 MiB.
# Without this one, which is never touched, a fit can spend a quarter of its time mapping pages afresh.
np.empty(31 * 2**20, np.uint8)


def diagonal_of(matrices: Floats) -> Floats:
    """A view of each matrix's diagonal that can be written to."""
    return np.einsum("bii->bi", matrices)


def times(matrices: Floats, vectors: Floats) -> Floats:
    return np.einsum("bij,bj->bi", matrices, vectors)


def triangular_times(lower: Floats, matrices: Floats) -> Floats:
    """`lower` (B, m, m) times `matrices` (B, m, c), which may be overwritten."""
    if lower.shape[1] <= LARGEST_SMALL:
        return lower @ matrices
    from scipy.linalg import blas

    for triangle, matrix in zip(lower, matrices, strict=True):
        matrix[:] = blas.dtrmm(1.0, triangle.T, matrix.T, side=1, overwrite_b=True).T
    return matrices


def gram(columns: Floats) -> Floats:
    """`columns` (.., c, n) times their transpose. For a few long ones BLAS takes three times as long."""
    if columns.shape[-2] <= 3:
        return np.vecdot(columns[..., None, :], columns[..., None, :, :])
    return columns @ columns.mT


def dot(one: Floats, other: Floats) -> Floats:
    return np.einsum("bi,bi->b", one, other)
