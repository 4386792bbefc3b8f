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


class FurtherErrors(NamedTuple):
    """Variances of further errors in a log variance: one that all units share, and each unit's own."""

    shared: float
    own: float


class StandardDeviations(Dispersion):
    """From each unit's mean, its sample variance (above zero) and that one's degrees of freedom.

    `lean` is the covariance of the log variance's error with the mean's, the latter in standard errors.
    `concave` keeps the trend from turning up at both ends, where chance puts the noisiest units.
    """

    def __init__(
        self,
        mean: Floats,
        variance: Floats,
        df: Floats,
        lean: Floats,
        doubt: FurtherErrors | None = None,
        concave: bool = False,
    ) -> None:
        used = df > 0
        knots = _knots(mean[used])
        line = _fit_trend(_hats(mean, knots), variance, df)
        while concave and (bends := _bends(knots, line.coefficients)).max(initial=0) > 0:
            knots = np.delete(knots, 1 + bends.argmax())
            line = _fit_trend(_hats(mean, knots), variance, df)
        self.knots, self._line, self._doubt = knots, line, doubt
        self._trend = self.trend_at(mean)
        super().__init__(
            np.where(used, variance, 0) * np.exp(-self._trend), df, *self._errors(mean, df, lean)
        )
        shape = 1 / self.spread**2
        shift = self.level + np.log(shape) - digamma(shape)
        self.prior_mean = np.exp((self._trend + shift) / 2)
        points = (knots, np.exp((line.coefficients + shift) / 2)) if len(knots) > 1 else ()
        self.prior = SpreadPrior(
            float(np.median(self.prior_mean)), 2 * shape, *(tuple(v.tolist()) for v in points)
        )

    def _errors(self, mean: Floats, df: Floats, lean: Floats | float) -> tuple[Floats, Floats]:
        """In the trend at each unit, as `Dispersion` takes them."""
        error_root = (_hats(mean, self.knots) - self._line.middle) @ self._line.root
        # The trend is read at the unit's sample mean, which has an error of its own.
        se = np.exp(self._trend / 2) / np.sqrt(df + 1)
        drift = (self.trend_at(mean + se) - self.trend_at(mean - se)) / 2
        # In skewed values the two errors move together, which hides some of the spread around the trend.
        own_variance = drift**2 + 2 * np.maximum(drift * lean, 0)
        if self._doubt is not None:
            error_root = np.column_stack([error_root, np.full(len(df), np.sqrt(self._doubt.shared))])
            own_variance += self._doubt.own
        return error_root, own_variance

    def scored(
        self, mean: Floats, variance: Floats, df: Floats, drift: Floats | float
    ) -> tuple[Floats, Floats, Floats]:
        """The `estimate`, `log_mean` and `log_variance` of any units, with no lean, under this prior.

        `drift` is how far the error in each unit's mean is to count as one in its trend, from 0 to 1.
        """
        other = copy(self)
        other._trend = self.trend_at(mean)
        error_root, own_variance = other._errors(mean, df, 0.0)
        other._shrink(
            np.where(df > 0, variance, 0) * np.exp(-other._trend), df, error_root, drift * own_variance
        )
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
