"""A symmetric matrix whose entries lie near its diagonal. Vectors are (size, c)."""

import numpy as np

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.jit import kernel


class Banded:
    """From the entries of its lower triangle, which add up where they repeat. If not positive it is NaN."""

    def __init__(self, size: int, first: Integers, second: Integers, values: Floats) -> None:
        from scipy.linalg import lapack

        width = int((first - second).max(initial=0)) + 1
        band = np.bincount(second.astype(np.intp) * width + (first - second), values, size * width)
        factor, failed = lapack.dpbtrf(band.reshape(size, width).T, lower=True, overwrite_ab=True)
        self.factor: Floats = np.full((size, width), np.nan) if failed else np.ascontiguousarray(factor.T)
        self.log_determinant = 2 * float(np.log(self.factor[:, 0]).sum())

    def solve(self, vectors: Floats) -> Floats:
        out = np.array(vectors, order="C")
        _forward(self.factor, out)
        _backward(self.factor, out)
        return out

    def colour(self, noise: Floats) -> Floats:
        """Standard normal vectors, given the inverse of the matrix as their covariance."""
        out = np.array(noise, order="C")
        _backward(self.factor, out)
        return out

    def whiten(self, vectors: Floats) -> Floats:
        """The inverse of `colour`."""
        out = np.zeros(vectors.shape)
        for step, diagonal in enumerate(self.factor.T):
            out[: len(out) - step] += diagonal[: len(out) - step, None] * vectors[step:]
        return out


@kernel
def _forward(factor: Floats, vectors: Floats) -> None:
    size, width = factor.shape
    for j in range(size):
        own, scale = vectors[j], 1 / factor[j, 0]
        for c in range(len(own)):
            own[c] *= scale
        for step in range(1, min(width, size - j)):
            later, weight = vectors[j + step], factor[j, step]
            if weight != 0:
                for c in range(len(own)):
                    later[c] -= weight * own[c]


@kernel
def _backward(factor: Floats, vectors: Floats) -> None:
    size, width = factor.shape
    for j in range(size - 1, -1, -1):
        own, scale = vectors[j], 1 / factor[j, 0]
        for step in range(1, min(width, size - j)):
            later, weight = vectors[j + step], factor[j, step]
            if weight != 0:
                for c in range(len(own)):
                    own[c] -= weight * later[c]
        for c in range(len(own)):
            own[c] *= scale
