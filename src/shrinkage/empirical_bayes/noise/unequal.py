"""Means of rows whose variance differs between units, or with the mean.

Sample variances are shrunk towards a trend in the mean, as in `consistency`. A unit's likelihood is then
Student's t in Wedderburn's quasi-deviance, which reads that trend at the true mean, not the raw one.

A population takes normal likelihoods. Each unit is given the one that would move a normal prior as its own
does (expectation propagation). That fails for a star whose noise grows with its mean: it is vague about its
own value, yet cannot be one of the crowd. Such a unit keeps its own likelihood.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtri, softmax

from shrinkage.core.arrays import Floats, Mask
from shrinkage.empirical_bayes.noise.lognormal import LognormalErrors
from shrinkage.empirical_bayes.noise.standard_deviations import StandardDeviations, shape_of
from shrinkage.empirical_bayes.noise.variances import CELLS, LOG_VARIANCE
from shrinkage.empirical_bayes.units.moments import Moments
from shrinkage.estimates.uncertainty import Positions
from shrinkage.populations.normal import NormalModel

CHANCE = 0.01  # of each of two tests finding differences in the noise where there are none
REACH = 3  # The prior is widened until a raw mean is within this many standard deviations, in case of stars.
STAR = 0.002  # the chance that some unit of the crowd is as far from it as a star must be
LOPSIDED = 1.5  # the standard error at a unit's own mean over that at the prior's, which no normal can mimic
STEADY = 2.0  # a unit's own standard errors from the prior's mean. One wild row gives about 1.
APART = 12.0  # of the prior's standard deviations. A nearer unit may be in a long tail, and is to borrow.
STEPS = np.linspace(-3, 3, 21)  # whose sinh gives the quadrature's nodes, in posterior standard deviations
# Gauss and Jacobi's rule for the deviance: the share of the way from the true mean to the raw one, and weight
DEVIANCE_RULE = (0.15505, 0.63608), (0.64495, 0.36392)


class UnequalRows(NamedTuple):
    """A normal likelihood for each unit's mean, the standard deviation of its rows, and the stars."""

    value: Floats
    se: Floats
    sd: Floats
    stars: Positions
    of_stars: LognormalErrors
    model: "UnequalNoise"

    def __str__(self) -> str:
        return f"standard deviations from {self.sd.min():.3g} to {self.sd.max():.3g} within a unit"


def unequal_rows(moments: Moments, x: Floats, offset: float) -> UnequalRows | None:
    """None unless the variances clearly differ."""
    scale = float(np.sqrt(moments.powers[0].sum() / np.maximum(moments.counts - 1, 1).sum()))
    mean, rows, variance, df, *_ = Samples.of(moments, scale, 0.0)
    varied = df > 0
    if varied.sum() < 3 or not (_differ(variance[varied], df[varied]) or _trend(mean, variance, rows - 1)):
        return None
    return UnequalNoise(moments, x, offset, scale).read(moments, x)


class Samples(NamedTuple):
    """`worth` is the share of a unit's degrees of freedom that its skew has left in `df`."""

    mean: Floats
    rows: Floats
    variance: Floats
    df: Floats
    worth: Floats
    weight: Floats

    @classmethod
    def of(cls, moments: Moments, scale: float, skewness: float) -> "Samples":
        rows, mean = moments.counts.astype(float), moments.mean / scale
        spare = np.maximum(rows - 1, 1)
        variance = moments.powers[0] / scale**2 / spare
        # Equal rows, which coarse values give by chance, say little of a variance. They get the prior's.
        varied = (rows > 1) & (np.sqrt(variance) > 1e-13 * np.abs(mean))
        # Long tails on both sides make a sample noisy, which its variance rightly shows. A long tail on one
        # side makes its variance err with its mean, so that counts for less, as it would with gamma noise.
        worth = 1 / (1 + 0.75 * skewness**2 * spare / rows)
        return cls(mean, rows, variance, np.where(varied, worth * spare, 0.0), worth, moments.weight)


class UnequalNoise:
    """What the fitted units say of the noise, in units of `scale`."""

    def __init__(self, moments: Moments, x: Floats, offset: float, scale: float) -> None:
        self._scale, self._skewness = scale, shape_of(moments.counts.astype(float), *moments.powers)[0]
        mean, _, variance, df, *_ = samples = Samples.of(moments, scale, self._skewness)
        self._sds = StandardDeviations(mean, variance, df, concave=True)
        self._far = float(-ndtri(STAR / len(mean)))
        likelihoods = StudentLikelihoods(self._sds, samples)
        rough = NormalModel(mean, likelihoods.se_at(np.median(mean)), x, offset=offset / scale)
        self._pilot = NormalModel(*likelihoods.normal(rough.prior_mean, rough.sd), x, offset=offset / scale)

    def read(self, moments: Moments, x: Floats) -> UnequalRows:
        """Each unit, fitted or new, from its own rows alone."""
        samples = Samples.of(moments, self._scale, self._skewness)
        centre, sd, scale = self._pilot.mean_at(x), self._pilot.sd, self._scale
        likelihoods, gap = StudentLikelihoods(self._sds, samples), np.abs(samples.mean - centre)
        value, se = likelihoods.normal(centre, sd)
        stars, errors = (
            np.flatnonzero((gap > APART * sd) & (gap > likelihoods.se_at(centre))),
            np.empty((2, 0)),
        )
        if len(stars):
            own = Samples._make(part[stars] for part in samples)
            steady = steadily_apart(moments.take(stars), gap[stars] * scale)
            theirs = StudentLikelihoods(self._sds, own, steady)
            lopsided = theirs.se_at(own.mean) > LOPSIDED * theirs.se_at(centre[stars])
            clear = lopsided & (theirs.distance(centre[stars], sd) > self._far)
            stars, errors = stars[clear], theirs.alone(np.sqrt(own.variance / own.weight))[:, clear]
            # The population is to see them as far from the crowd as they are.
            value[stars], se[stars] = samples.mean[stars], np.minimum(se[stars], gap[stars] / APART)
        of_stars = LognormalErrors(moments.mean[stars], errors[0] * scale, errors[1])
        return UnequalRows(value * scale, se * scale, likelihoods.sd * scale, stars, of_stars, self)


def steadily_apart(moments: Moments, gap: Floats) -> Mask:
    """Whether each mean's distance from the crowd is more than one row's doing."""
    rows, weight, _, (squares, _, _) = moments
    return (rows > 1) & (np.abs(gap) > STEADY * np.sqrt(squares / np.maximum(rows - 1, 1) / weight))


def _differ(variance: Floats, df: Floats) -> bool:
    """Bartlett's test."""
    statistic = df @ np.log(np.average(variance, weights=df) / variance)
    correction = 1 + (np.sum(1 / df) - 1 / df.sum()) / (3 * (len(df) - 1))
    return bool(chdtrc(len(df) - 1, max(float(statistic), 0) / correction) < CHANCE)


def _trend(mean: Floats, variance: Floats, df: Floats) -> bool:
    """A score test of the variances' slope in the means."""
    centred = np.clip(mean, *np.quantile(mean[df > 0], [0.02, 0.98]))
    centred = (centred - np.average(centred, weights=df)) / max(float(np.ptp(centred)), 1e-300)
    score = (df * centred) @ variance / np.average(variance, weights=df)
    return bool(chdtrc(1, score**2 / max(float(2 * df @ centred**2), 1e-300)) < CHANCE)


class StudentLikelihoods:
    def __init__(self, model: StandardDeviations, samples: Samples, steady: Mask | None = None) -> None:
        """`steady` is given for units that may be stars. It marks those whose mean is not one row's doing."""
        mean, _, variance, df, worth, weight = samples
        self.mean, self._model = mean, model
        self._edge = edge = np.clip(mean, model.knots[0], model.knots[-1])
        rise, drift = np.zeros(len(mean)), np.ones(len(mean))
        if steady is not None:
            # Where many rows agree, luck in their mean is no reason to doubt their variance.
            rise, drift = self._rise(samples), np.where(steady, 0.0, 1.0)
        self._growth = np.divide(rise, mean - edge, out=np.zeros(len(mean)), where=rise > 0)
        sd, log_mean, log_variance = model.scored(mean, variance / (1 + rise) ** 2, df, drift)
        shape, log_scale = LOG_VARIANCE.matching(log_mean, log_variance)
        self.sd, self._df, self._relative = sd * (1 + rise), 2 * shape, np.exp(log_scale) / (shape * weight)
        # The tails that skew gives to the t are not to add to its variance.
        self._relative *= (1 - 2 / np.maximum(self._df, 4)) ** (1 - worth)

    def _rise(self, samples: Samples) -> Floats:
        """The relative growth of the standard deviation beyond the knots, if the unit's rows bear it out."""
        mean, rows, variance, df, *_ = samples
        edge, middle = self._edge, float(self._model.knots[[0, -1]].mean())
        at_edge = self._model.trend_at(edge)
        out = np.divide(mean - edge, edge - middle, out=np.zeros(len(mean)), where=edge != middle)
        rise = -np.expm1((self._model.trend_at(middle) - at_edge) / 2) * out
        own = np.sqrt(variance / np.exp(at_edge)) * (1 + 1 / np.sqrt(np.maximum(df, 1))) - 1
        return np.maximum(np.where(rows > 1, np.minimum(rise, own), rise), 0)

    def _trend(self, mean: Floats | float, units: slice = slice(None)) -> Floats:
        rise = np.maximum(self._growth[units] * (mean - self._edge[units]), 0)
        return self._model.trend_at(mean) + 2 * np.log1p(rise)

    def se_at(self, mean: Floats | float, units: slice = slice(None)) -> Floats:
        return np.sqrt(self._relative[units] * np.exp(self._trend(mean, units)))

    def distance(self, centre: Floats, prior_sd: float) -> Floats:
        """From a normal prior, as a normal score."""
        gap = self.mean - centre
        shifts = np.linspace(0, 1, len(STEPS))[:, None] ** 2 * gap
        deviance = -2 * self._log_likelihood(slice(None), gap - shifts) + shifts**2 / max(prior_sd**2, 1e-100)
        return np.sqrt(deviance.min(0))

    def alone(self, least: Floats) -> Floats:
        """The standard deviation and skewness of true means that borrow nothing, as with gamma rows."""
        mean, df = self.mean, np.maximum(self._df, 4)
        sd = np.maximum(self.se_at(mean) * np.sqrt(df / (df - 2)), least)
        return np.array([sd, self._trend(mean + sd) - self._trend(mean - sd)])

    def normal(self, prior_mean: Floats, prior_sd: float) -> tuple[Floats, Floats]:
        """The values and standard errors that give the same posterior means and variances."""
        size = CELLS // len(STEPS)
        chunks = (slice(start, start + size) for start in range(0, len(self.mean), size))
        value, se = np.hstack([self._normal(units, prior_mean[units], prior_sd) for units in chunks])
        return value, se

    def _normal(self, units: slice, centre: Floats, prior_sd: float) -> Floats:
        gap = self.mean[units] - centre
        se = self.se_at(centre + gap / 2, units)
        prior = np.maximum(prior_sd**2, (gap / REACH) ** 2 + se**2 / 10)
        for _ in range(2):
            kept = prior / (prior + se**2)
            se = self.se_at(centre + kept * gap, units)
        kept = prior / (prior + se**2)
        shifts = kept * gap + np.sqrt(kept) * se * np.sinh(STEPS)[:, None]
        log_density = self._log_likelihood(units, gap - shifts) - shifts**2 / (2 * prior)
        weights = softmax(log_density + np.log(np.cosh(STEPS))[:, None], axis=0)
        shift = (weights * shifts).sum(0)
        variance = (weights * (shifts - shift) ** 2).sum(0)
        # A long tail can leave the posterior wider than the prior. No normal does, so match its mean alone,
        # with a value that is not far beyond the raw mean.
        least = np.minimum(np.abs(shift) / (np.abs(gap) + se), 0.5)
        kept = np.maximum(1 - variance / prior, np.maximum(least, kept / 20))
        left = np.where(kept == 1 - variance / prior, variance / prior, 1 - kept)
        return np.array([centre + shift / kept, np.sqrt(prior * left / kept)])

    def _log_likelihood(self, units: slice, error: Floats) -> Floats:
        """Of true means that lie `error` below the raw ones."""
        mean, df, precision = self.mean[units], self._df[units], np.zeros(error.shape)
        for way, weight in DEVIANCE_RULE:
            precision += weight * np.exp(-self._trend(mean - (1 - way) * error, units))
        return -(df + 1) / 2 * np.log1p(error**2 * precision / (self._relative[units] * df))
