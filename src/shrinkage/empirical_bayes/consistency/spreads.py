"""Standard deviations whose trend is read at each unit's true mean, which a few games leave in doubt.

That mean is one of the population's, weighted by Wedderburn's quasi-likelihood of the unit's games. So a unit
with one game gets the spreads of the units that could have played it, and none beyond them.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from shrinkage.core.arrays import Floats
from shrinkage.empirical_bayes.noise.standard_deviations import StandardDeviations
from shrinkage.empirical_bayes.noise.variances import LOG_VARIANCE
from shrinkage.estimates.uncertainty import Positions
from shrinkage.populations.mixtures import Posteriors

POINTS = 64  # on which the population of means is tabulated
AREAS = (np.arange(8) + 0.5) / 8  # of the quantiles that stand for the doubt in a unit's trend
SLIGHT = 0.05  # a variance of the trend, below which the shape of that doubt does not matter
MOST_LUCK = 3.0


class FurtherErrors(NamedTuple):
    """Variances of further errors in a log variance: one that all units share, and each unit's own."""

    shared: float = 0.0
    own: float = 0.0
    wild: float = 0.0  # the standard errors that a wild run of games may have added to an estimate


class TrendReading(NamedTuple):
    """The trend at each unit's true mean, less that at its sample mean."""

    shift: Floats
    drift: Floats  # its standard deviation, negative where the trend falls
    quantiles: Floats  # (units, areas), about `shift`
    luck: Floats  # the standard errors by which the sample mean is likely to be too low


class Spreads(StandardDeviations):
    """From each unit's games too, and the skewness of one game.

    Errors with no long upper tail are kept apart from the rest, as equally likely moves of the log variance.
    """

    def __init__(
        self, mean: Floats, variance: Floats, df: Floats, games: Floats, skewness: float, doubt: FurtherErrors
    ) -> None:
        self._games, self._skewness, self._doubt = games, skewness, doubt
        super().__init__(mean, variance, df)
        self._moves *= self.shrinkage[:, None]
        # With heavy tails, one move takes back what may be a wild run of an ordinary unit.
        excess = 2 * np.log(self.estimate / self.prior_mean)
        self._moves[:, len(AREAS) // 2] -= np.clip(excess, 0, doubt.wild * np.sqrt(self.log_variance))
        self.log_variance += self._moves.var(1)

    def _placed(self, mean: Floats, variance: Floats, df: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        shift, drift, quantiles, luck = self._read(mean)
        self._trend = self.trend_at(mean) + shift
        self._moves = np.where(drift[:, None] ** 2 > SLIGHT, quantiles, 0)
        # In skewed values a mean and its variance err together. So the luck in one is taken from the other,
        # and some of the spread around the trend is hidden.
        lean = self._skewness / np.sqrt(self._games)
        sample = np.where(df > 0, variance, 0) * np.exp(lean * luck - self._trend)
        hidden = 2 * np.average(np.maximum(drift * lean, 0), weights=df)
        own_variance = np.maximum(drift**2 - self._moves.var(1), 0) + hidden + self._doubt.own
        shared = np.full(len(df), np.sqrt(self._doubt.shared))
        return sample, df, np.column_stack([self._error_root_at(mean), shared]), own_variance

    def _read(self, mean: Floats) -> TrendReading:
        """Units whose games are as many, and whose means are nearest to one point, share a reading."""
        places = np.arange(len(self.knots))
        points = np.interp(np.linspace(0, places[-1], POINTS), places, self.knots)
        trend, middles = self.trend_at(points), (points[1:] + points[:-1]) / 2
        nearest = np.searchsorted(middles, mean)
        pairs, rows = np.unique(self._games.astype(np.int64) * POINTS + nearest, return_inverse=True)
        games, at = np.divmod(pairs, POINTS)

        scores = (points[at, None] - middles) * np.exp(-self.trend_at(middles)) * games[:, None]
        logs = np.pad(np.cumsum(scores * np.diff(points), 1), ((0, 0), (1, 0)))
        with np.errstate(divide="ignore"):
            weights = softmax(logs + np.log(np.bincount(nearest, minlength=POINTS)), axis=1)
        centre, gaps = weights @ trend, points - points[at, None]
        errors = trend - centre[:, None]
        drift = np.sqrt(np.sum(weights * errors**2, 1)) * np.sign(np.sum(weights * errors * gaps, 1))
        order = np.argsort(trend)
        below = np.cumsum(weights[:, order], 1)
        quantiles = trend[order][np.sum(below[:, None] < AREAS[:, None], 2)]
        luck = np.sum(weights * gaps, 1) * np.sqrt(games) * np.exp(-centre / 2)
        quantiles -= quantiles.mean(1, keepdims=True)
        found = centre - trend[at], drift, quantiles, np.clip(luck, -MOST_LUCK, MOST_LUCK)
        return TrendReading._make(part[rows] for part in found)

    @cached_property
    def _posteriors(self) -> Posteriors:
        """The crowd's and the freaks', at each move. Most moves are zero, and the first stands for all."""
        shape, log_scale = LOG_VARIANCE.matching(self._mean.T, self._variance.T)
        still = self._moves == 0
        times = np.where(still, 0, 1)
        times[np.arange(len(still)), still.argmax(1)] += still.sum(1)
        weight = np.tile(self._share.T, len(AREAS)) * times.repeat(2, 1)
        log_scale = np.tile(log_scale, len(AREAS)) + self._moves.repeat(2, 1)
        return Posteriors(LOG_VARIANCE, weight, np.tile(shape, len(AREAS)), log_scale)

    def draws(self, count: int, rng: np.random.Generator, units: Positions | None = None) -> Iterator[Floats]:
        factors = np.exp((self._moves if units is None else self._moves[units]) / 2)
        for drawn in super().draws(count, rng, units):
            yield drawn * factors[np.arange(len(factors)), rng.integers(len(AREAS), size=drawn.shape)]
