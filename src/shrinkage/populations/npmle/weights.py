"""The mixture weights of greatest likelihood, by constrained Newton steps."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ConvergenceWarning
from shrinkage.estimates.uncertainty import Positions
from shrinkage.populations.sampling import Sampling

TOLERANCE = 1e-7
MOST_STEPS = 300
BLOCK = 250_000  # entries at a time
KEPT = 25_000_000  # entries held between passes; a larger matrix is computed afresh


class LikelihoodMatrix:
    """The (points, units) matrix, a block of units at a time."""

    def __init__(self, sampling: Sampling, points: Floats, first: Floats, second: Floats) -> None:
        self.sampling, self.points, self.first, self.second = sampling, points, first, second
        size = max(BLOCK // len(points), 1)
        self.spans = [slice(start, start + size) for start in range(0, len(first), size)]
        small = len(points) * len(first) <= KEPT
        self.kept = [self._block(points, span) for span in self.spans] if small else []

    def _block(self, points: Floats, span: slice) -> Floats:
        logs = self.sampling.log_likelihood(points, self.first[span], self.second[span])
        return np.exp(np.maximum(logs, -150, out=logs), out=logs)  # The floor avoids slow subnormals.

    def blocks(self, rows: Positions | slice = slice(None)) -> Iterator[tuple[slice, Floats]]:
        for at, span in enumerate(self.spans):
            yield span, self.kept[at][rows] if self.kept else self._block(self.points[rows], span)

    def mixed(self, weights: Floats) -> Floats:
        rows = np.flatnonzero(weights)
        return np.concatenate([weights[rows] @ block for _, block in self.blocks(rows)])


def best_weights(matrix: LikelihoodMatrix, share: Floats) -> tuple[Floats, float]:
    """The weights and their certificate, from a start on rounded data. `share` sums to one."""
    location, noise = matrix.sampling.locate(matrix.first, matrix.second)
    nearest = np.searchsorted((matrix.points[1:] + matrix.points[:-1]) / 2, location)
    start = np.bincount(nearest, share, len(matrix.points)).astype(float)
    bins, distinct = pd.factorize(nearest + len(start) * np.round(3 * np.log2(noise)))
    if 2 * len(distinct) < len(share):
        mass = np.bincount(bins, share).astype(float)
        first, second = (np.bincount(bins, share * part) / mass for part in (matrix.first, matrix.second))
        start = _climb(LikelihoodMatrix(matrix.sampling, matrix.points, first, second), mass, start)[0]
    weights, excess = _climb(matrix, share, start)
    if excess > 100 * TOLERANCE:
        message = (
            f"The nonparametric prior may be short of its optimum, by {excess:.2g} in log likelihood a unit."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return weights, excess


def _climb(matrix: LikelihoodMatrix, share: Floats, weights: Floats) -> tuple[Floats, float]:
    """At the optimum no point's gradient exceeds 1, and any excess bounds the mean log likelihood lost."""
    density = matrix.mixed(weights)
    for remaining in range(MOST_STEPS, -1, -1):
        gradient = np.sum([block @ (share[span] / density[span]) for span, block in matrix.blocks()], axis=0)
        excess = float(gradient.max() - 1)
        if excess <= TOLERANCE or not remaining:
            break
        target = _newton_target(matrix, share, weights, density, gradient)
        change = matrix.mixed(target) / density - 1
        # A unit whose density collapses takes many steps to recover.
        length = min(1.0, 0.9 / max(-change.min(), 0.9))
        while length > 1e-10 and share @ np.log1p(length * change) < length * (share @ change) / 4 - 1e-15:
            length /= 2
        if length <= 1e-10:
            break
        weights, density = (1 - length) * weights + length * target, density * (1 + length * change)
    return weights, max(excess, 0.0)


def _newton_target(
    matrix: LikelihoodMatrix, share: Floats, weights: Floats, density: Floats, gradient: Floats
) -> Floats:
    """The best weights of the quadratic model, on the atoms, their neighbours and the gradient's peaks."""
    from scipy.linalg import solve_triangular
    from scipy.optimize import nnls

    padded = np.pad(gradient, 1)
    peaks = (gradient > 1) & (gradient >= padded[:-2]) & (gradient >= padded[2:])
    rows = np.flatnonzero(peaks | (np.convolve(weights, np.ones(3))[1:-1] > 0))
    hessian, factor = np.zeros((len(rows), len(rows))), np.sqrt(share) / density
    for span, block in matrix.blocks(rows):
        scaled = block * factor[span]
        hessian += scaled @ scaled.T
    scale = np.sqrt(np.maximum(np.diag(hessian), 1e-12))
    root = np.linalg.cholesky(hessian / np.outer(scale, scale) + 1e-11 * np.eye(len(rows)))
    goal = root.T @ (weights[rows] * scale) + solve_triangular(root, (gradient[rows] - 1) / scale, lower=True)
    target = np.zeros_like(weights)
    target[rows] = nnls(root.T, goal, maxiter=100 * len(rows))[0] / scale
    return target / target.sum()
