"""The array types, and a few operations on batches of vectors and matrices."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def diagonal_of(matrices: Floats) -> Floats:
    """A view of each matrix's diagonal that can be written to."""
    return np.einsum("bii->bi", matrices)


def times(matrices: Floats, vectors: Floats) -> Floats:
    return np.einsum("bij,bj->bi", matrices, vectors)


def gram(columns: Floats) -> Floats:
    """`columns` (.., c, n) times their transpose. For a few long ones BLAS takes three times as long."""
    if columns.shape[-2] <= 3:
        return np.vecdot(columns[..., None, :], columns[..., None, :, :])
    return columns @ columns.mT


def dot(one: Floats, other: Floats) -> Floats:
    return np.einsum("bi,bi->b", one, other)
