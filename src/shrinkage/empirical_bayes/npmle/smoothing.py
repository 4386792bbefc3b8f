"""Posteriors under a smoothed prior, from which the errors and intervals come.

The fitted prior is a few atoms, and each is fitted to the very units that it then judges, so its own
intervals are far too short. Each atom becomes a kernel instead: narrow if many units stand behind
it, and nearly flat if it is one unit's own. benchmarks/npmle.py measures the coverage.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, softmax

from shrinkage.empirical_bayes.npmle.families import Family
from shrinkage.uncertainty import Floats

NEGLIGIBLE = 1e-9
TUNE = [0.5, 0.25, 1.5, 6.0]


class Kernels(NamedTuple):
    centre: Floats
    width: Floats
    weight: Floats


def smoothed(points: Floats, weights: Floats, members: Floats, noise: Floats) -> Kernels:
    """Kernels for atoms that each rest on so many `members`, whose typical error is `noise`."""
    # The grid splits an atom between neighbouring points, and the data cannot tell close atoms apart.
    group, anchor = np.zeros(len(points), np.intp), 0
    for at in range(1, len(points)):
        apart = points[at] - points[anchor] > 0.5 * min(noise[at], noise[anchor])
        group[at], anchor = group[at - 1] + apart, at if apart else anchor
    weight = np.bincount(group, weights)
    centre, log_noise = (np.bincount(group, weights * part) / weight for part in (points, np.log(noise)))
    count = np.maximum(np.bincount(group, members), 0.5)
    spread = TUNE[0] * count ** -TUNE[1] + TUNE[2] / count + TUNE[3] / count**2
    return Kernels(centre, np.exp(log_noise) * np.sqrt(spread), weight)


class Posteriors:
    """Some units' posteriors: mixtures, stored as a flat list of the components that matter."""

    def __init__(self, family: Family, kernels: Kernels, first: Floats, second: Floats) -> None:
        evidence, a, b = family.update(kernels.centre, kernels.width, first[:, None], second[:, None])
        weight = softmax(evidence + np.log(kernels.weight), axis=1)
        matters = weight > NEGLIGIBLE
        self.family, self.units, self.unit = family, len(first), np.nonzero(matters)[0]
        self.weight, self.a, self.b = weight[matters], a[matters], b[matters]
        self.weight /= np.bincount(self.unit, self.weight)[self.unit]

    def _average(self, values: Floats, among: Any = slice(None)) -> Floats:
        return np.bincount(self.unit[among], self.weight[among] * values, self.units).astype(float)

    def squared_error(self, about: Floats) -> Floats:
        mean, variance = self.family.moments(self.a, self.b)
        return self._average(variance + (mean - about[self.unit]) ** 2)

    def above(self, threshold: float) -> Floats:
        return np.minimum(self._average(self.family.above(threshold, self.a, self.b)), 1)

    def quantile(self, p: float) -> Floats:
        """Newton's method, inside a bracket that starts from Chebyshev's inequality."""
        mean = self._average(self.family.moments(self.a, self.b)[0])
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
