"""Shrink variances: sample ~ true * chi-square(df) / df, with an inverse-gamma prior.

The prior's level and spread are integrated out on a grid, under flat priors. One unit in 500
is taken to come from a much wider prior, so that a freak is not pulled into the crowd, and does not
weaken the shrinkage of everyone else.
"""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import digamma, expit, gammainc, gammaln, softmax

from shrinkage.core.arguments import tail_area
from shrinkage.core.arrays import Floats
from shrinkage.estimates.uncertainty import Positions, Uncertainty
from shrinkage.populations.mixtures import Posteriors
from shrinkage.populations.quadrature import midpoints

FREAKS = 0.002
FREAK_SHAPE = 0.5
WIDEST = 2.0  # the prior's spread, roughly the standard deviation of a log variance
UNRESOLVED = 0.04  # as a share of a typical unit's sampling variance
SIDE = 20  # nodes along each side of the grid
MOST_FITTED = 4_000  # More units than this would fix the prior no better, to any purpose.
CELLS = 200_000

Some = Positions | slice


def trigamma(x: Floats) -> Floats:
    """To nine digits, by the recurrence and the asymptotic series. SciPy's takes ten times as long."""
    r = 1 / (x + 5)
    t = r * r
    far = r + t * (1 / 2 + r * (1 / 6 - t * (1 / 30 - t * (1 / 42 - t * (1 / 30 - t * 5 / 66)))))
    return far + sum(1 / (x + k) ** 2 for k in range(5))


def _log_gamma_ratio(shape: Floats, half_df: Floats) -> Floats:
    """(nodes, units). Where the units share each node's shape, a grid's nodes have few distinct ones."""
    if shape.shape[1] > 1:
        return gammaln(shape + half_df) - gammaln(shape)
    distinct, at = np.unique(shape[:, 0], return_inverse=True)
    return (gammaln(distinct[:, None] + half_df) - gammaln(distinct[:, None]))[at]


class LogInverseGamma:
    """The logarithm of an inverse-gamma variable, by its shape and the log of its scale."""

    bounds = (-np.inf, np.inf)

    def moments(self, shape: Floats, log_scale: Floats) -> tuple[Floats, Floats]:
        return log_scale - digamma(shape), trigamma(shape)

    def matching(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """The inverse of `moments`."""
        shape = 0.5 + 1 / variance
        for _ in range(4):  # Newton's method on the reciprocal, which is nearly linear
            value = trigamma(shape)
            shape += 1e-4 * shape * (1 / variance - 1 / value) / (1 / trigamma(1.0001 * shape) - 1 / value)
        return shape, mean + digamma(shape)

    def above(self, x: Any, shape: Floats, log_scale: Floats) -> Floats:
        return gammainc(shape, np.exp(np.minimum(log_scale - x, 700)))

    def density(self, x: Floats, shape: Floats, log_scale: Floats) -> Floats:
        return np.exp(shape * (log_scale - x) - np.exp(log_scale - x) - gammaln(shape))

    def draw(self, rng: np.random.Generator, shape: Floats, log_scale: Floats) -> Floats:
        return log_scale - np.log(np.maximum(rng.standard_gamma(shape), 1e-300))


LOG_VARIANCE = LogInverseGamma()


class Dispersion(Uncertainty):
    """Subclasses give each unit's prior, and turn its variance into what is reported.

    Parameters
    ----------
    sample, df : (units,)
        Sample variances, scaled so that 1 is typical. A unit with no degrees of freedom gets the prior.
    error_root : (units, k)
        A root of the covariance of further errors in the log of each unit's prior level.
    own_variance : (units,)
        The variance of any such error that is the unit's alone.

    Attributes
    ----------
    level, spread : float
        The posterior means of the prior's log level and of its spread.
    log_mean, log_variance : (units,)
        The posterior moments of the log of each unit's variance.
    """

    def __init__(
        self, sample: Floats, df: Floats, error_root: Floats, own_variance: Floats | float = 0.0
    ) -> None:
        # The chi-square is approximate, so however many units there are, a slight spread cannot be ruled out.
        many = np.count_nonzero(df) / (np.count_nonzero(df) + 100)
        self._unresolved = many * UNRESOLVED * 2 / np.median(df[df > 0])
        self._half_df, self._half_squares = df / 2, df * sample / 2
        self._levels, self._spreads, self._weights = self._nodes(sample)
        self.level, self.spread = float(self._weights @ self._levels), float(self._weights @ self._spreads)
        self._shrink(sample, df, error_root, own_variance)

    def _shrink(self, sample: Floats, df: Floats, error_root: Floats, own_variance: Floats | float) -> None:
        """Take these as the units, under the prior already fitted."""
        self._half_df, self._half_squares, self._error_root = df / 2, df * sample / 2, error_root
        self._own_variance = own_variance + np.full(len(df), self._unresolved)
        size = CELLS // len(self._weights)
        parts = [self._average(slice(start, start + size)) for start in range(0, len(df), size)]
        self._share, self._mean, self._variance, pull = np.concatenate(parts, axis=2)
        self.shrinkage = np.minimum((self._share * pull).sum(0), 1)
        self.log_mean = (self._share * self._mean).sum(0)
        self.log_variance = (self._share * (self._variance + (self._mean - self.log_mean) ** 2)).sum(0)
        super().__init__(self.point_estimate())

    @abstractmethod
    def prior_at(self, level: Floats, spread: Floats, units: Some) -> tuple[Floats, Floats, Any]:
        """The prior's shape, its scale over its shape, and the freaks' shape, for (nodes, 1) inputs."""

    @abstractmethod
    def reported(self, log_variance: Floats, units: Some = slice(None)) -> Floats:
        """What users see of a log variance. It never falls as that rises."""

    @abstractmethod
    def log_variance_at(self, reported: float) -> Floats:
        """The inverse of `reported`, infinite beyond its range."""

    @abstractmethod
    def point_estimate(self) -> Floats: ...

    def _priors(self, level: Floats, spread: Floats, units: Some) -> list[tuple[Floats, Floats]]:
        """The shape and scale for the crowd, and for the freaks."""
        shape, centre, freak_shape = self.prior_at(level, spread, units)
        return [(a, a * centre) for a in (shape, freak_shape)]

    def _evidence(self, level: Floats, spread: Floats, units: Some) -> list[Floats]:
        """Its log, (nodes, units), for the crowd and for the freaks."""
        half_df, half_squares, parts = self._half_df[units], self._half_squares[units], []
        for (a, scale), share in zip(self._priors(level, spread, units), (1 - FREAKS, FREAKS), strict=True):
            evidence = _log_gamma_ratio(a, half_df) - half_df * np.log(scale)
            evidence += np.log(share) - (a + half_df) * np.log1p(half_squares / scale)
            parts.append(evidence)
        return parts

    def _update(self, level: Floats, spread: Floats, units: Some) -> tuple[Floats, Floats, Floats]:
        """Log evidence, and the posterior's shape and scale: (crowd or freak, nodes, units)."""
        priors = self._priors(level, spread, units)
        shape = np.stack([a + self._half_df[units] for a, _ in priors])
        scale = np.stack([b + self._half_squares[units] for _, b in priors])
        return np.stack(self._evidence(level, spread, units)), shape, scale

    def _nodes(self, sample: Floats) -> tuple[Floats, Floats, Floats]:
        """The prior's levels and spreads, and their weights. Sinh scales resolve a narrow peak."""
        units = np.flatnonzero(self._half_df > 0)
        units = units[np.lexsort((self._half_df[units], sample[units]))]
        stride = -(-len(units) // MOST_FITTED)
        units = units[stride // 2 :: stride]
        fine = np.array([1, len(units) ** 0.25]) / np.sqrt(self._half_df[units].sum())
        low, high = np.arcsinh(np.array([[-10, 0], [10, WIDEST]]) / fine)

        def log_density(grid: Floats) -> Floats:
            level, spread = (fine * np.sinh(grid)).T[..., None]
            parts = np.array_split(units, 1 + len(units) * len(grid) // CELLS)
            evidence = sum(np.logaddexp(*self._evidence(level, spread, some)).sum(1) for some in parts)
            return np.log(np.cosh(grid)).sum(1) + evidence

        grid, weights = midpoints(log_density, low, high, SIDE)
        level, spread = (fine * np.sinh(grid)).T
        # Thin the nodes by systematic sampling: the more units, the less the prior is in doubt.
        count = int(np.clip(2e5 / len(sample), 12, 2000))
        picks = np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) / count)
        picks, times = np.unique(picks, return_counts=True)
        return level[picks], spread[picks], times / count

    def _average(self, units: slice) -> tuple[Floats, ...]:
        """Over nodes, as (crowd or freak, units): the share, the log's moments, and the prior's pull."""
        evidence, shape, scale = self._update(self._levels[:, None], self._spreads[:, None], units)
        weights = softmax(evidence, axis=0) * self._weights[:, None] + 1e-100
        share = weights.sum(1)
        weights /= share[:, None]
        means, variances = LOG_VARIANCE.moments(shape, np.log(scale))
        mean, pulls = (weights * means).sum(1), 1 - self._half_df[units] / shape
        doubt = (self._error_root[units] ** 2).sum(1) + self._own_variance[units]
        variances += (means - mean[:, None]) ** 2 + pulls**2 * doubt
        return share, mean, (weights * variances).sum(1), (weights * pulls).sum(1)

    @cached_property
    def _posteriors(self) -> Posteriors:
        return Posteriors(LOG_VARIANCE, self._share.T, *LOG_VARIANCE.matching(self._mean.T, self._variance.T))

    def interval(self, level: float) -> tuple[Floats, Floats]:
        tail = tail_area(level)
        lower, upper = (self.reported(self._posteriors.quantile(p)) for p in (tail, 1 - tail))
        return np.minimum(lower, self.estimate), np.maximum(upper, self.estimate)

    def above(self, threshold: float) -> Floats:
        return self._posteriors.above(self.log_variance_at(threshold))

    def draws(self, count: int, rng: np.random.Generator, units: Positions | None = None) -> Iterator[Floats]:
        some = slice(None) if units is None else units
        error_root = self._error_root[some]
        size = max(CELLS // len(error_root), 1)
        for done in range(0, count, size):
            at = rng.choice(len(self._weights), (min(size, count - done), 1), p=self._weights)
            level = self._levels[at] + rng.standard_normal((len(at), error_root.shape[1])) @ error_root.T
            level += np.sqrt(self._own_variance[some]) * rng.standard_normal(level.shape)
            evidence, shape, scale = self._update(level, self._spreads[at], some)
            freak = rng.random(level.shape) < expit(evidence[1] - evidence[0])
            shape, scale = np.where(freak, shape[1], shape[0]), np.where(freak, scale[1], scale[0])
            yield self.reported(LOG_VARIANCE.draw(rng, shape, np.log(scale)), some)
