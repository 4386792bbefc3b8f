"""What scale, poly and bs ask of their values, answered from memory or by passes over partitions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from shrinkage.core import memory
from shrinkage.core.arrays import Floats

Points = tuple[Floats, Floats]  # values, and the number of rows that each stands for
Ends = tuple[float, float]

EVERYWHERE = (-np.inf, np.inf)


class Sample:
    """Finite values that are in memory. `repeats` counts the rows that each stands for."""

    def __init__(self, x: Floats, repeats: Floats | None = None) -> None:
        self.x, self.repeats = x, repeats

    def points(self, degree: int) -> Points:
        """Points on which polynomials up to this degree have the same cross-products as on the values."""
        return self.x, np.ones(len(self.x)) if self.repeats is None else self.repeats

    def extent(self, ends: Ends = EVERYWHERE) -> Ends:
        """The least and greatest value within `ends`. With none, the first exceeds the second."""
        return _extent(ends, self.x)

    def within(self, ends: Ends) -> Floats:
        return _within(ends, self.x if self.repeats is None else self.x.repeat(self.repeats.astype(np.intp)))


class NoValuesError(Exception):
    """No partition had a finite value."""


class StreamedSample(Sample):
    """`reduce(work, merge, size)` makes one pass, giving `work` the finite values of each partition."""

    def __init__(self, reduce: Callable[..., Any]) -> None:
        self.reduce = reduce

    def points(self, degree: int) -> Points:
        x, counts = self.reduce(partial(_quadrature, degree + 1), partial(_merged_quadrature, degree + 1))
        if not len(x):
            raise NoValuesError
        return x, counts

    def extent(self, ends: Ends = EVERYWHERE) -> Ends:
        low, high = self.reduce(partial(_extent, ends), _merged_extent)
        if low > high and ends == EVERYWHERE:
            raise NoValuesError
        return low, high

    def within(self, ends: Ends) -> Floats:
        return self.reduce(partial(_within, ends), _joined, len)


def _within(ends: Ends, x: Floats) -> Floats:
    return x if ends == EVERYWHERE else x[(x >= ends[0]) & (x <= ends[1])]


def _extent(ends: Ends, x: Floats) -> Ends:
    x = _within(ends, x)
    return float(x.min(initial=np.inf)), float(x.max(initial=-np.inf))


def _merged_extent(parts: list[Ends]) -> Ends:
    return min(low for low, _ in parts), max(high for _, high in parts)


def _quadrature(size: int, x: Floats, counts: Floats | None = None) -> Points:
    """Gauss's rule for these values, by Lanczos and Golub-Welsch: it keeps 2 size - 1 moments."""
    counts = np.ones(len(x)) if counts is None else counts
    if len(np.unique(x[:1000])) <= size and len(distinct := np.unique(x)) <= size:
        return distinct, np.asarray(np.bincount(np.searchsorted(distinct, x), counts), np.float64)
    total = counts.sum()
    middle = counts @ x / total
    x, basis = x - middle, np.zeros((size, len(x)))
    basis[0] = np.sqrt(counts / total)
    for k in range(1, size):
        following = x * basis[k - 1]
        for _ in range(2):
            following -= (basis[:k] @ following) @ basis[:k]
        basis[k] = following / (np.linalg.norm(following) or 1.0)
    nodes, vectors = np.linalg.eigh(np.array([basis @ (x * row) for row in basis]))
    return nodes + middle, total * vectors[0] ** 2


def _merged_quadrature(size: int, parts: list[Points]) -> Points:
    return _quadrature(size, *map(np.concatenate, zip(*parts, strict=True)))


def _joined(parts: list[Floats]) -> Floats:
    size = sum(part.nbytes for part in parts)
    memory.require(2 * size, "Placing a spline's knots at quantiles", "Give bs() its knots in place of df.")
    return np.concatenate(parts)
