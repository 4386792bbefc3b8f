"""Standard deviations of measurements or counts, shrunk towards a trend in the mean."""

from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import digamma

from shrinkage.core.arrays import Floats
from shrinkage.empirical_bayes.noise.broken_lines import hats
from shrinkage.empirical_bayes.noise.variances import FREAK_SHAPE, Dispersion, Some, trigamma

UNITS_FOR_KNOTS = (8, 30, 100, 300, 1000)  # for a line, and for each further knot
STRAY = 10  # times the range of the other units' means


@dataclass(frozen=True)
class SpreadPrior:
    """The population of standard deviations.

    `sd` is a typical unit's. A line through `trend_means` and `trend_sds` gives it at other means.
    The prior weighs as much as `df` + 1 games of a unit's own.
    """

    sd: float
    df: float
    trend_means: tuple[float, ...] = ()
    trend_sds: tuple[float, ...] = ()

    def __str__(self) -> str:
        digits = 0 if self.df > 10 else 1
        text = f"standard deviation {self.sd:.3g}, worth {self.df:,.{digits}f} degrees of freedom"
        if self.trend_means:
            ends = [f"{self.trend_sds[k]:.3g} at a mean of {self.trend_means[k]:.4g}" for k in (0, -1)]
            text += f"; its trend runs from {ends[0]} to {ends[1]}"
        return text


class StandardDeviations(Dispersion):
    """From each unit's mean, its sample variance (above zero) and that one's degrees of freedom.

    `concave` keeps the trend from turning up at both ends, where chance puts the noisiest units.
    """

    def __init__(self, mean: Floats, variance: Floats, df: Floats, concave: bool = False) -> None:
        knots = _knots(mean[df > 0])
        line = _fit_trend(_hats(mean, knots), variance, df)
        while concave and (bends := _bends(knots, line.coefficients)).max(initial=0) > 0:
            knots = np.delete(knots, 1 + bends.argmax())
            line = _fit_trend(_hats(mean, knots), variance, df)
        self.knots, self._line = knots, line
        super().__init__(*self._placed(mean, variance, df))
        shape = 1 / self.spread**2
        shift = self.level + np.log(shape) - digamma(shape)
        self.prior_mean = np.exp((self._trend + shift) / 2)
        points = (knots, np.exp((line.coefficients + shift) / 2)) if len(knots) > 1 else ()
        self.prior = SpreadPrior(
            float(np.median(self.prior_mean)), 2 * shape, *(tuple(v.tolist()) for v in points)
        )

    def _placed(self, mean: Floats, variance: Floats, df: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Set the trend at these units, and give them relative to it, as `Dispersion` takes them."""
        self._trend = self.trend_at(mean)
        # The trend is read at the unit's sample mean, which has an error of its own.
        se = np.exp(self._trend / 2) / np.sqrt(df + 1)
        drift = (self.trend_at(mean + se) - self.trend_at(mean - se)) / 2
        return np.where(df > 0, variance, 0) * np.exp(-self._trend), df, self._error_root_at(mean), drift**2

    def _error_root_at(self, mean: Floats) -> Floats:
        return (_hats(mean, self.knots) - self._line.middle) @ self._line.root

    def scored(
        self, mean: Floats, variance: Floats, df: Floats, drift: Floats | float
    ) -> tuple[Floats, Floats, Floats]:
        """The `estimate`, `log_mean` and `log_variance` of any units under this prior.

        `drift` is how far the error in each unit's mean is to count as one in its trend, from 0 to 1.
        """
        other = copy(self)
        sample, df, error_root, own_variance = other._placed(mean, variance, df)
        other._shrink(sample, df, error_root, drift * own_variance)
        return other.estimate, other.log_mean, other.log_variance

    def trend_at(self, mean: Floats | float) -> Floats:
        """The log of the variance that `log_mean` is relative to."""
        return np.interp(*_straightened(mean, self.knots), self._line.coefficients)

    def prior_at(self, level: Floats, spread: Floats, units: Some) -> tuple[Floats, Floats, Any]:
        return 1 / spread**2, np.exp(level), np.minimum(1 / spread**2, FREAK_SHAPE)

    def reported(self, log_variance: Floats, units: Some = slice(None)) -> Floats:
        return np.exp((log_variance + self._trend[units]) / 2)

    def log_variance_at(self, reported: float) -> Floats:
        return (2 * np.log(reported) if reported > 0 else -np.inf) - self._trend

    def point_estimate(self) -> Floats:
        """The geometric mean, since under a weak prior a unit with few games has no ordinary one."""
        return self.reported(self.log_mean)

    def mean_squared_error(self) -> Floats:
        return self.estimate**2 * self.log_variance / 4


def _knots(mean: Floats) -> Floats:
    if mean.sum() < 0:  # so that a quantile between two units takes the same one in a mirror
        return -_knots(-mean)[::-1]
    count = 1 + int(np.searchsorted(UNITS_FOR_KNOTS, len(mean), side="right"))
    if count > 1:  # A stray unit or two, as from a typing error, would have a stretch of the trend to itself.
        low, high = np.sort(mean)[[2, -3]]
        mean = mean[np.abs(mean - np.clip(mean, low, high)) <= STRAY * (high - low)]
    knots = np.unique(np.quantile(mean, np.linspace(0.005, 0.995, count), method="nearest"))
    return knots[np.diff(knots, prepend=-np.inf) > 1e-12 * np.abs(knots).max()]


def _straightened(mean: Any, knots: Floats) -> tuple[Floats, Floats]:
    if knots[0] >= 0 and knots[-1] > 0:  # The variance of a count or an amount goes as a power of its mean.
        start = np.median(knots) / 20
        return np.log(np.maximum(mean, 0) + start), np.log(knots + start)
    if knots[0] < 0 and knots[-1] <= 0:  # So does that of a loss.
        at, ends = _straightened(-mean, -knots[::-1])
        return -at, -ends[::-1]
    return mean, knots


def _bends(knots: Floats, coefficients: Floats) -> Floats:
    """The rise in the trend's slope at each inner knot."""
    return np.diff(np.diff(coefficients) / np.diff(_straightened(0.0, knots)[1]))


def _hats(mean: Floats, knots: Floats) -> Floats:
    """(units, knots) columns for a broken line that is level beyond the knots."""
    return hats(*_straightened(mean, knots)).T


class Line(NamedTuple):
    """Its error at a row of hats is that row, less `middle`, times `root`, times a standard normal."""

    coefficients: Floats
    middle: Floats
    root: Floats


def _fit_trend(x: Floats, variance: Floats, df: Floats) -> Line:
    """Robust regression of log variances. The grid carries the error in its level, so that is left out."""
    used = df > 0
    half, rows = df[used] / 2, x[used]
    y, noise = np.log(variance[used]) - digamma(half) + np.log(half), trigamma(half)
    residual = y - np.median(y)
    for _ in range(8):
        between = max(
            np.average(np.minimum(residual**2, 50 * np.median(residual**2)) - noise, weights=noise**-1), 0
        )
        total = noise + between
        weights = 1 / (total * np.maximum(residual**2 / (6 * total), 1))
        covariance = np.linalg.inv((rows.T * weights) @ rows)
        coefficients = covariance @ (rows.T @ (weights * y))
        residual = y - rows @ coefficients
    return Line(coefficients, np.average(rows, 0, weights), np.linalg.cholesky(covariance))


def shape_of(games: Floats, squares: Floats, cubes: Floats, fourths: Floats) -> tuple[float, float]:
    """The units' skewness and excess kurtosis (at least zero), from their sums of powers of deviations.

    A sample's own variance grows with its outliers and hides them. So each statistic is divided by its
    response to a slight departure from normality, and weighted by its precision for normal data.
    """
    used = (games > 3) & (squares > 1e-100)
    n, squares = games[used], squares[used]
    if len(n) < 3:
        return 0.0, 0.0
    skewness = n * np.sqrt(n - 1) / (n - 2) * cubes[used] / squares**1.5
    kurtosis = (n - 1) * ((n + 1) * n * fourths[used] / squares**2 - 3 * (n - 1)) / ((n - 2) * (n - 3))
    skew = np.average(skewness * (n + 6) / n, weights=(n - 2) * n / (n + 6))
    response = (n - 1) ** 2 / ((n + 3) * (n + 5))
    excess = np.average(kurtosis / response, weights=response * (n - 3) * (n - 2) / n)
    return float(skew), max(float(excess), 0.0)
