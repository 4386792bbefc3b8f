"""Means of rows so skewed that the means are too, as with delays and spending.

Such noise would pass for a skewed population, and a unit's own variance is mostly its luck. So this follows
Morris (1983), and relies on moments alone. The estimate is linear, with weights that hardly depend on that
luck. Its error is skewed, with a variance that follows the rows' variance at the shrunk mean.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from shrinkage.core.arrays import Floats, Mask
from shrinkage.empirical_bayes.noise.broken_lines import hats
from shrinkage.empirical_bayes.noise.credibility import Credibility
from shrinkage.empirical_bayes.noise.lognormal import LognormalErrors, log_sd, normal_score
from shrinkage.empirical_bayes.noise.shape import cumulants
from shrinkage.empirical_bayes.units.moments import Moments
from shrinkage.estimates.uncertainty import Positions, Uncertainty
from shrinkage.populations.normal import NormalModel

CLEAR = 3.0  # standard errors by which the rows must be skewed, or a star stand out
MATERIAL = 0.05  # the skewness that the noise gives to a typical raw mean
STAR = 0.002  # the chance that skewed noise alone gives some unit a mean that passes for a star's
DOUBTFUL = 0.05  # the same for a mean that may be a star's
ORDINARY = 2.5  # the standardised raw mean beyond which the long tail is drawn in
NOISE_LEFT = 0.25, 2.0  # limits on the noise in the means once drawn in, over that expected
MOST_SKEWED = 1.5  # of a posterior


@dataclass(frozen=True, eq=False)
class VarianceFunction:
    """A broken line through the sample variances, by quasi-likelihood, so that its level is unbiased."""

    knots: Floats
    heights: Floats

    @classmethod
    def of(cls, mean: Floats, squares: Floats, df: Floats) -> "VarianceFunction":
        shares = [0.01, 0.5, 0.99] if np.count_nonzero(df) > 50 else [0, 1]
        knots = np.unique(np.quantile(mean[df > 0], shares))
        near = hats(mean, knots)
        pooled = squares.sum() / df.sum()
        heights = np.full(len(knots), pooled)
        for _ in range(20):  # Each knot borrows a row from all, which keeps it above zero.
            heights = (heights * (near @ (squares / (heights @ near))) + pooled) / (near @ df + 1)
        return cls(knots, heights)

    def __call__(self, mean: Floats) -> Floats:
        return np.interp(mean, self.knots, self.heights)


class SkewedRows(NamedTuple):
    value: Floats
    se: Floats
    far: Mask  # further out than normal noise is likely to put any unit
    doubtful: Mask  # somewhat further than skewed noise is
    strange: Mask  # clearly further, and not by a wild row
    model: "SkewedNoise"

    def __str__(self) -> str:
        return f"skewness {self.model.skewness:.2g} within a unit, which the intervals allow for"


def skewed_rows(moments: Moments, x: Floats, offset: float) -> SkewedRows | None:
    """None unless the rows' skew is clear, matters to the means, and explains the most extreme of them."""
    found = with_skew(moments, x, offset)
    return None if found is None or found.strange.any() else found


def with_skew(moments: Moments, x: Floats, offset: float) -> SkewedRows | None:
    """As `skewed_rows`, even if some means are beyond what it explains."""
    rows, _, _, (squares, cubes, _) = moments
    shown = (rows > 2) & (squares > 0)
    leans = cubes[shown] / squares[shown] ** 1.5 * (rows[shown] - 2)
    if not abs(leans.sum()) > CLEAR * np.linalg.norm(leans):
        return None
    noise = SkewedNoise(moments, x, offset)
    return noise.read(moments, x) if noise.material else None


class Placed(NamedTuple):
    """Units' means among the others'. All but `se`, `spread` and the masks are in units of `spread`."""

    se: Floats
    spread: Floats
    skewness: Floats  # that the noise gives to the mean
    own: Floats  # the mean's variance, by the unit's own rows
    z: Floats  # towards the long tail
    drawn_in: Floats
    far: Mask
    doubtful: Mask
    strange: Mask


class SkewedNoise:
    """What the fitted units say of the noise. `doubt` is the standard error of the variance between them."""

    def __init__(self, moments: Moments, x: Floats, offset: float) -> None:
        rows, weight, mean, (squares, _, _) = moments
        df = rows.astype(np.float64) - 1
        self.variance = VarianceFunction.of(mean, squares, df)
        self._far, self._doubtful = -ndtri(np.array([STAR, DOUBTFUL]) / len(rows))
        pilot = NormalModel(mean, np.sqrt(squares.sum() / df.sum() / weight), x, offset=offset)
        factors = np.ones(len(rows))
        for _ in range(3):
            shrunk = self.variance(pilot.estimate)
            shrunk *= np.sum(squares / shrunk) / df.sum()
            self.skewness, self._kurtosis = _shape(moments, shrunk * factors)
            ratios = self._ratios(moments)
            self._credibility = Credibility.of(*ratios)
            factors = self._credibility.variance(*ratios) / self._credibility.common
            expected = factors * self.variance(pilot.prior_mean)
            self._level, self._weighing = np.sum(squares / expected) / df.sum(), pilot
            pilot = NormalModel(mean, np.sqrt(expected * self._level / weight), x, offset=offset)
        self._pilot = pilot

        se, spread, skewness, own, z, drawn_in, *_ = self._placed(moments, x)
        self.material = bool(np.median(skewness) >= MATERIAL)
        # What is drawn in leaves the noise. Were it taken from the units' spread, that would often vanish.
        left = np.sum((own - z**2 + drawn_in**2) / spread**2) / np.sum(se**2 / spread**4)
        self._left = np.clip(left, *NOISE_LEFT)
        excess = (z**2 - own - (pilot.sd / spread) ** 2) / spread**2
        self.doubt = float(np.linalg.norm(excess) / np.sum(spread**-4.0))

    def read(self, moments: Moments, x: Floats) -> SkewedRows:
        """Each unit, fitted or new, from its own rows alone."""
        at = self._placed(moments, x)
        value = moments.mean + np.sign(self.skewness) * at.spread * (at.drawn_in - at.z)
        return SkewedRows(value, at.se * np.sqrt(self._left), at.far, at.doubtful, at.strange, self)

    def _ratios(self, moments: Moments) -> tuple[Floats, Floats]:
        """Sums of squares relative to the variance function, and the degrees of freedom they are worth."""
        df = moments.counts - 1
        worth = df / (1 + self._kurtosis * df / (2 * moments.counts))
        return worth * moments.powers[0] / np.maximum(df, 1) / self.variance(moments.mean), worth

    def _placed(self, moments: Moments, x: Floats) -> Placed:
        rows, weight, mean, (squares, _, _) = moments
        factors = self._credibility.variance(*self._ratios(moments)) / self._credibility.common
        se = np.sqrt(factors * self.variance(self._weighing.mean_at(x)) * self._level / weight)
        spread = np.hypot(se, self._pilot.sd)
        skewness = abs(self.skewness) / np.sqrt(weight) * (se / spread) ** 3
        z, sigma = np.sign(self.skewness) * (mean - self._pilot.mean_at(x)) / spread, log_sd(skewness)
        scores = normal_score(np.maximum(z, ORDINARY), sigma)
        # One wild row moves a mean as far as a star's is, but then the unit's own variance says so.
        own = np.where(rows > 1, squares / np.maximum(rows - 1, 1) / weight, se**2) / spread**2
        steady = z > CLEAR * np.sqrt(np.maximum(own + (self._pilot.sd / spread) ** 2, 1))
        strange = np.maximum(scores * steady, -z) > self._far
        beyond = np.maximum(z - ORDINARY - scores + normal_score(ORDINARY, sigma), 0)
        drawn_in = z - beyond * np.minimum(2 * own / np.maximum(z, 1) ** 2, 1)
        return Placed(
            se, spread, skewness, own, z, drawn_in, np.abs(z) > self._far, scores > self._doubtful, strange
        )


def _shape(moments: Moments, variance: Floats) -> tuple[float, float]:
    """The rows' skewness and excess kurtosis."""
    _, cubes, fourths = moments.powers
    parts = cumulants(moments.counts.astype(float), cubes / variance**1.5, fourths / variance**2)
    skewness, excess = (float(shown.sum() / rows.sum()) for shown, rows in parts)
    return skewness, max(excess, 0.0)


class SkewedUncertainty(LognormalErrors):
    """Stretches and skews the normal model's errors, as a conjugate prior would."""

    def __init__(self, normal: Uncertainty, model: NormalModel, noise: SkewedNoise) -> None:
        estimate, variance = normal.estimate, noise.variance
        at = variance(estimate)
        ratio = at / variance(model.prior_mean)
        # Rare wild rows carry the evidence of the units' spread, so most samples show too little of it.
        unseen = model.shrinkage**2 * noise.doubt**2 / (noise.doubt + model.sd**2)
        # On the short side a linear estimate is biased, which undoes what a smaller variance would gain.
        self._normal, sd = normal, np.sqrt((normal.se**2 + unseen) * np.maximum(ratio, 1))
        rise = (variance(estimate + sd) - variance(estimate - sd)) / at
        super().__init__(estimate, sd, np.clip(rise, -MOST_SKEWED, MOST_SKEWED) * np.minimum(ratio, 1) ** 2)

    def _scores(self, count: int, rng: np.random.Generator, units: Positions) -> Iterator[Floats]:
        for chunk in self._normal.draws(count, rng, units):
            yield (chunk - self.estimate[units]) / self._normal.se[units]
