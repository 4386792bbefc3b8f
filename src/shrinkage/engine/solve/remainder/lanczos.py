"""Preconditioned conjugate gradients on many vectors at once, and the functions of H that they reveal."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh_tridiagonal

from shrinkage.core.arrays import Floats, dot
from shrinkage.core.errors import Unsolved

MOST_ITERATIONS = 3000


class Run(NamedTuple):
    """With D the preconditioner, A = D^-1/2 H D^-1/2, and each right side b scaled to D^-1/2 b."""

    solutions: Floats  # (c, m)
    lengths: Floats  # each iteration's step, (iterations, c); zero once a vector is done
    norms: Floats  # each iteration's squared residual, (iterations, c)

    def first_columns(self, function: Callable[[Floats], Floats]) -> Floats:
        """f(T) e_1 for each vector's Lanczos matrix T: f(A) b in its basis, over |b|. (iterations, c)."""
        out = np.zeros(self.lengths.shape)
        for c, count in enumerate(np.count_nonzero(self.lengths, axis=0)):
            if count:
                steps, ratios = self.lengths[:count, c], self.norms[1:count, c] / self.norms[: count - 1, c]
                diagonal = 1 / steps + np.append(0, ratios / steps[:-1])
                values, vectors = eigh_tridiagonal(diagonal, -np.sqrt(ratios) / steps[:-1])
                out[:count, c] = vectors @ (function(values) * vectors[0])
        return out


def conjugate_gradients(
    times: Callable[[Floats], Floats],
    diagonal: Floats,
    right: Floats,
    tolerance: float,
    weights: Floats | None = None,
) -> Run:
    """Solve H x = b for each row of `right`.

    Given `weights` (iterations, c), an identical second run adds up its preconditioned residuals with
    them instead. That gives any function of H without storing the basis.
    """
    residual, out = right.copy(), np.zeros(right.shape)
    direction = scaled = residual / diagonal
    norm = dot(residual, scaled)
    goal = tolerance**2 * norm
    lengths: list[Floats] = []
    norms: list[Floats] = []
    while len(active := np.flatnonzero(norm > goal)):
        if len(lengths) == MOST_ITERATIONS:
            raise Unsolved(
                "The iterative solver did not converge: the factors barely connect, or a variance is huge."
            )
        moved, length = times(direction[active]), np.zeros(len(right))
        length[active] = norm[active] / dot(direction[active], moved)
        out += length[:, None] * direction if weights is None else weights[len(lengths), :, None] * scaled
        residual[active] -= length[active, None] * moved
        lengths.append(length)
        norms.append(norm)
        scaled = residual / diagonal
        norm = dot(residual, scaled)
        direction = scaled + (norm / np.where(norms[-1] > 0, norms[-1], 1))[:, None] * direction
    shape = len(lengths), len(right)
    return Run(out, np.reshape(lengths, shape), np.reshape(norms, shape))
