"""Noise in drifting means that is not one normal error for all: it differs by unit, or has a long tail."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.empirical_bayes.drift.history import Drift, Periods
from shrinkage.empirical_bayes.drift.trend import SharedTrend
from shrinkage.empirical_bayes.noise.credibility import Credibility
from shrinkage.empirical_bayes.noise.skewed import NOISE_LEFT, ORDINARY, SkewedNoise, VarianceFunction


class OwnNoise(NamedTuple):
    """Each unit's noise, from its rows and its innovations under a `drift` with one noise for all."""

    trend: SharedTrend
    drift: Drift
    credibility: Credibility

    @classmethod
    def of(cls, cells: Periods, trend: SharedTrend, drift: Drift) -> "OwnNoise":
        return cls(trend, drift, Credibility.of(*_samples(cells, trend, drift)))

    def applied(self, cells: Periods) -> Periods:
        own = self.credibility.variance(*_samples(cells, self.trend, self.drift))
        factors = (own / self.credibility.common)[cells.unit]
        return replace(cells, weight=cells.weight / factors, squares=cells.squares / factors)

    def inflation(self, value: Floats) -> Floats | float:
        return 1.0


def _samples(cells: Periods, trend: SharedTrend, drift: Drift) -> tuple[Floats, Floats]:
    innovations = cells.whitened(drift, trend.removed(cells, None).value[:, None] - trend.centre)[:, 0]
    later = ~cells.first  # the first is mostly the unit's long-run value
    squares = cells.squares / drift.noise + np.where(later, innovations**2, 0)
    return cells.by_unit(squares), cells.by_unit(cells.df + later)


class LongTail(NamedTuple):
    """Skewed rows. A wild cell is drawn in, and what that takes away is shared among all.

    As without time, the estimates are linear and their errors follow the rows' variance at the estimate.
    """

    trend: SharedTrend
    drift: Drift
    side: float
    variance: VarianceFunction
    shared: float = 0.0
    left: float = 1.0  # the share of the noise

    @classmethod
    def of(cls, cells: Periods, trend: SharedTrend, drift: Drift, rows: SkewedNoise) -> "LongTail":
        tail = cls(trend, drift, float(np.sign(rows.skewness)), rows.variance)
        distance, excess = tail._beyond(cells)
        # What is drawn in leaves the noise. Were it taken from the drift, that would often vanish.
        removed = np.mean(cells.weight * (distance**2 - (distance - excess) ** 2)) / drift.noise
        shared = float(np.average(excess, weights=cells.weight))
        return tail._replace(shared=shared, left=max(1 - float(removed), NOISE_LEFT[0]))

    def applied(self, cells: Periods) -> Periods:
        value = cells.value - self.side * (self._beyond(cells)[1] - self.shared)
        return replace(cells, value=value, squares=self.left * cells.squares)

    def _beyond(self, cells: Periods) -> tuple[Floats, Floats]:
        """How far each cell is from what its unit's others suggest, and how much of that is too far."""
        drift, value = self.drift, self.trend.removed(cells, None).value - self.trend.centre
        weight = 1 / (drift.drifting + drift.noise / cells.weight)
        others, total = (cells.by_unit(each)[cells.unit] - each for each in (weight, weight * value))
        precision = others + 1 / drift.lasting
        distance = self.side * (value - total / precision)
        excess = np.maximum(distance - ORDINARY * np.sqrt(1 / weight + 1 / precision), 0)
        noisy = np.minimum(2 * weight * drift.noise / cells.weight, 1)  # a precise cell is believed
        return distance, excess * noisy

    def inflation(self, value: Floats) -> Floats | float:
        return np.maximum(self.variance(value) / self.variance(np.array(self.trend.centre)), 1)
