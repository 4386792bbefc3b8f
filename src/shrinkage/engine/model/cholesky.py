"""Inverse Cholesky factors of many small matrices at once. One that is not positive gives NaN."""

import numpy as np

from shrinkage.core.arrays import LARGEST_SMALL, Floats
from shrinkage.core.jit import light_kernel

LARGEST_WHOLE, LARGEST_HALVED = 64, 1200  # sizes of a triangle


def whiten_levels(blocks: Floats) -> Floats:
    """The lower triangular W with W A W' = I, for `blocks` (B, k, k, q), which are overwritten."""
    out = np.zeros(blocks.shape)
    _inverse_factor(np.ascontiguousarray(blocks), out)
    return out


def whiten(matrices: Floats) -> Floats:
    """The lower triangular W with W A W' = I, for `matrices` (B, m, m)."""
    if matrices.shape[1] <= LARGEST_SMALL:
        lanes = whiten_levels(matrices.transpose(1, 2, 0).copy()[None])
        return np.ascontiguousarray(lanes[0].transpose(2, 0, 1))
    from scipy.linalg import lapack

    out = np.empty(matrices.shape)
    for i, matrix in enumerate(matrices):
        factor, failed = lapack.dpotrf(matrix.T, lower=True)  # transposed, which is LAPACK's order
        out[i] = np.nan if failed else invert_triangle(factor)
    return out


def invert_triangle(lower: Floats) -> Floats:
    """In place, for a column-major triangle.

    Halving it turns most of the work into products, which at moderate sizes are twice as quick as OpenBLAS's
    own inversion.
    """
    from scipy.linalg import blas, lapack

    if not LARGEST_WHOLE < len(lower) < LARGEST_HALVED:
        return lapack.dtrtri(lower, lower=True, overwrite_c=True)[0]
    head, tail = slice(len(lower) // 2), slice(len(lower) // 2, None)
    lower[head, head] = first = invert_triangle(np.asfortranarray(lower[head, head]))
    lower[tail, tail] = second = invert_triangle(np.asfortranarray(lower[tail, tail]))
    corner = blas.dtrmm(-1.0, first, lower[tail, head], side=1, lower=True)
    lower[tail, head] = blas.dtrmm(1.0, second, corner, lower=True, overwrite_b=True)
    return lower


def times_triangular(matrices: Floats, lower: Floats, transposed: bool = False) -> Floats:
    """`matrices` (B, c, m) times `lower` (B, m, m), or times its transpose."""
    if lower.shape[1] <= LARGEST_WHOLE:
        return matrices @ (lower.mT if transposed else lower)
    from scipy.linalg import blas

    out = matrices.copy()
    for triangle, matrix in zip(lower, out, strict=True):
        blas.dtrmm(1.0, triangle.T, matrix.T, trans_a=transposed, overwrite_b=True)
    return out


def log_determinant(whitener: Floats) -> Floats:
    """log |A| for each member of a batch, summed over any levels, from its whitener."""
    logs = np.log(whitener.diagonal(0, 1, 2))
    return -2 * logs.reshape(len(logs), -1).sum(1)


@light_kernel(lambda a, out: 0.3 * a.size * (a.shape[1] + 1))
def _inverse_factor(a: Floats, out: Floats) -> None:
    batch, size, _, lanes = a.shape
    for b in range(batch):
        for i in range(size):
            for j in range(i + 1):
                for h in range(j):
                    for s in range(lanes):
                        a[b, i, j, s] -= a[b, i, h, s] * a[b, j, h, s]
                if j == i:
                    for s in range(lanes):
                        out[b, i, i, s] = 1 / np.sqrt(a[b, i, i, s])
                else:
                    for s in range(lanes):
                        a[b, i, j, s] *= out[b, j, j, s]
            for j in range(i):
                for h in range(j, i):
                    for s in range(lanes):
                        out[b, i, j, s] -= a[b, i, h, s] * out[b, h, j, s] * out[b, i, i, s]
