"""Posteriors that are finite mixtures, one for each unit."""

from typing import Any, Protocol

import numpy as np
from scipy.special import ndtri

from shrinkage.uncertainty import Floats

NEGLIGIBLE = 1e-9


class Component(Protocol):
    """A family of distributions with two parameters."""

    bounds: tuple[float, float]

    def moments(self, a: Floats, b: Floats, /) -> tuple[Floats, Floats]: ...

    def above(self, x: Any, a: Floats, b: Floats, /) -> Floats: ...

    def density(self, x: Floats, a: Floats, b: Floats, /) -> Floats: ...

    def draw(self, rng: np.random.Generator, a: Floats, b: Floats, /) -> Floats: ...


class Posteriors:
    """From (units, components) weights and parameters, keeping a flat list of the components that matter."""

    def __init__(self, family: Component, weight: Floats, a: Floats, b: Floats) -> None:
        matters = weight > NEGLIGIBLE
        self.family, self.units, self.unit = family, len(weight), np.nonzero(matters)[0]
        self.weight, self.a, self.b = weight[matters], a[matters], b[matters]
        self.weight /= np.bincount(self.unit, self.weight)[self.unit]

    def _average(self, values: Floats, among: Any = slice(None)) -> Floats:
        return np.bincount(self.unit[among], self.weight[among] * values, self.units).astype(float)

    def mean(self) -> Floats:
        return self._average(self.family.moments(self.a, self.b)[0])

    def squared_error(self, about: Floats) -> Floats:
        mean, variance = self.family.moments(self.a, self.b)
        return self._average(variance + (mean - about[self.unit]) ** 2)

    def above(self, threshold: float | Floats) -> Floats:
        each = np.broadcast_to(threshold, self.units)[self.unit]
        return np.minimum(self._average(self.family.above(each, self.a, self.b)), 1)

    def quantile(self, p: float) -> Floats:
        """Newton's method, inside a bracket that starts from Chebyshev's inequality."""
        mean = self.mean()
        sd = np.sqrt(self.squared_error(mean))
        low, high = np.clip([mean - sd / np.sqrt(p), mean + sd / np.sqrt(1 - p)], *self.family.bounds)
        x = np.clip(mean + ndtri(p) * sd, 0.99 * low + 0.01 * mean, 0.99 * high + 0.01 * mean)
        moving = np.ones(self.units, bool)
        for _ in range(60):
            among = moving[self.unit]
            at = x[self.unit[among]], self.a[among], self.b[among]
            miss = 1 - p - self._average(self.family.above(*at), among)
            moving &= np.abs(miss) > 1e-5 * min(p, 1 - p)
            if not moving.any():
                break
            low, high = np.where(miss < 0, x, low), np.where(miss < 0, high, x)
            with np.errstate(all="ignore"):
                step = x - miss / self._average(self.family.density(*at), among)
            x = np.where(moving, np.where((step > low) & (step < high), step, (low + high) / 2), x)
        return x

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        chance = np.arange(self.units)[:, None] + rng.random((self.units, count))
        picked = np.minimum(np.searchsorted(np.cumsum(self.weight), chance), len(self.weight) - 1).T
        return self.family.draw(rng, self.a[picked], self.b[picked])
