"""A population as a few normal components, and what each unit's likelihood makes of them."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import softmax

from shrinkage.core.arrays import Floats
from shrinkage.populations.flexible.integration import BINOMIAL, NORMAL
from shrinkage.populations.flexible.likelihoods import Likelihoods

NODES, AREAS = hermegauss(7)[0], hermegauss(7)[1] / np.sqrt(2 * np.pi)
POWERS = np.vander(NODES, 3, increasing=True).T
BANDS = 0.15, 0.45, 0.78, 0.95  # of a variance's posterior, between which it is taken as constant
WELL_KNOWN = 0.15  # a variance's relative error, under which one component serves
EM_STEPS = 100
MOST_NEWTON_STEPS = 30


class NormalComponents(NamedTuple):
    """The components lie along the first axis. A second axis, if any, is of units."""

    weights: Floats
    means: Floats
    variances: Floats

    @classmethod
    def one(cls, mean: float, variance: float) -> "NormalComponents":
        return cls(np.ones(1), np.array([mean]), np.array([variance]))

    @classmethod
    def resembling(cls, weights: Floats, points: Floats, widths: Floats) -> "NormalComponents":
        """Six components, fitted by EM to a shape that is tabulated on cells of these widths."""
        cells = cls(weights / weights.sum(), points, widths**2 / 12)
        starts = np.interp([0.002, 0.2, 0.5, 0.8, 0.998], np.cumsum(cells.weights), points)
        bulk, whole = (starts[3] - starts[1]) ** 2 / 8 + widths.min() ** 2, cells.variance
        fit = cls(
            np.array([0.01, 0.3, 0.3, 0.3, 0.01, 0.08]),
            np.append(starts, starts[2]),
            np.array([whole, bulk, bulk / 4, bulk, whole, 4 * whole]),
        )
        for _ in range(EM_STEPS):
            squares = (points - fit.means[:, None]) ** 2 + cells.variances
            logs = (
                np.log(fit.weights / np.sqrt(fit.variances))[:, None] - squares / fit.variances[:, None] / 2
            )
            fit = cells._pooled(softmax(logs, 0) + 1e-100)
        return fit

    @property
    def mean(self) -> float:
        return float(self.weights @ self.means)

    @property
    def variance(self) -> float:
        return float(self.weights @ (self.variances + (self.means - self.mean) ** 2))

    def merged(self) -> "NormalComponents":
        return self.one(self.mean, self.variance)

    def banded(self) -> "NormalComponents":
        """Fewer components, by pooling those with like variances."""
        if self.weights @ (self.variances / self.variance - 1) ** 2 < WELL_KNOWN**2:
            return self.merged()
        order, bands = np.argsort(self.variances), np.empty(len(self.weights), np.intp)
        bands[order] = np.searchsorted(BANDS, np.cumsum(self.weights[order]) - self.weights[order] / 2)
        return self._pooled(1.0 * (bands == np.unique(bands)[:, None]))

    def _pooled(self, shares: Floats) -> "NormalComponents":
        """A component for each row of `shares` in these components, with the same moments."""
        shares = shares * self.weights
        weights = shares.sum(1)
        shares /= weights[:, None]
        means = shares @ self.means
        variances = np.sum(shares * (self.variances + (self.means - means[:, None]) ** 2), 1)
        return NormalComponents(weights, means, variances)

    def with_more(self, weights: Floats, variances: Floats) -> "NormalComponents":
        """Further components about the same mean."""
        return NormalComponents(
            np.append(self.weights * (1 - weights.sum()), weights),
            np.append(self.means, np.full(len(weights), self.mean)),
            np.append(self.variances, variances),
        )


class Updated(NamedTuple):
    """(components, units): each component of each unit's prior, after the unit's data.

    The posterior has the mean and variance that a normal likelihood would give, with this `precision`.
    """

    weights: Floats
    prior_means: Floats
    prior_variances: Floats
    scores: Floats  # the slope of the log marginal likelihood in the prior's mean
    precisions: Floats
    natural: Floats  # the posterior mean of the value itself, off the link's scale
    natural_variances: Floats

    @property
    def means(self) -> Floats:
        return self.prior_means + self.prior_variances * self.scores

    @property
    def variances(self) -> Floats:
        return self.prior_variances / (1 + self.precisions * self.prior_variances)

    def average(self, values: Floats) -> Floats:
        return np.einsum("cu,cu->u", self.weights, values)


def updated(units: Likelihoods, prior: NormalComponents, mean: Floats, variance: Floats) -> Updated:
    """Each unit's value is a normal of this `mean` and `variance`, plus a draw from the `prior`."""
    means, variances = prior.means + mean, prior.variances + variance
    if units.kind == NORMAL:
        precisions = np.broadcast_to(units.noise**-2.0, means.shape)
        kept = 1 / (1 + precisions * variances)
        scores = (units.centre - means) * precisions * kept
        logs = (np.log(kept) - scores * (units.centre - means)) / 2
        found = scores, precisions, means + variances * scores, variances * kept
    else:
        logs, *parts = _after_counts(units, means, variances)
        found = parts[0], parts[1], parts[2], parts[3]
    with np.errstate(divide="ignore"):
        return Updated(softmax(logs + np.log(prior.weights), 0), means, variances, *found)


def sizes_of(units: Likelihoods) -> Floats:
    """The trials or the exposure behind counts."""
    return units.a + units.b if units.kind == BINOMIAL else units.b * np.exp(-units.centre)


def _after_counts(units: Likelihoods, means: Floats, variances: Floats) -> tuple[Floats, ...]:
    """The log evidence and the rest of `Updated`, by Gauss and Hermite's rule about each mode."""
    k, n, proportions = units.a, sizes_of(units), units.kind == BINOMIAL
    own = units.noise**-2.0
    mode = means + (units.centre - means) * own / (own + 1 / variances)
    for _ in range(MOST_NEWTON_STEPS):
        rate = units.natural(mode)
        curvature = n * rate * (1 - rate if proportions else 1) + 1 / variances
        step = (k - n * rate - (mode - means) / variances) / curvature
        mode += np.clip(step, -1.5, 1.5)
        if np.max(step * step * curvature) < 0.01:
            break
    rate, sd = units.natural(mode), curvature**-0.5
    away = np.multiply.outer(NODES, sd)
    rise = np.expm1(away)
    rise *= rate
    loss = rise
    if proportions:
        loss = np.log1p(rise)
        rise *= (1 - rate) / (1 + rise)
    # The log of the posterior over its normal approximation is a quadratic in the node, less the loss.
    terms = np.array([sd * (k - (mode - means) / variances), (1 - sd**2 / variances) / 2])
    mass = np.tensordot(POWERS[1:].T, terms, 1)
    mass -= n * loss
    np.exp(np.minimum(mass, 50, out=mass), out=mass)
    total, shift, square = np.tensordot(POWERS * AREAS, mass, 1)
    mass *= rise
    rise, rise_square = np.tensordot(AREAS, mass, 1) / total, np.tensordot(AREAS, mass * rise, 1) / total
    shift, square = shift / total, square / total
    at_mode = k * mode - n * (np.logaddexp(0, mode) if proportions else rate)
    logs = at_mode - (mode - means) ** 2 / (2 * variances) + np.log(total * sd / np.sqrt(variances))
    precisions = np.maximum(curvature / np.maximum(square - shift**2, 0.1) - 1 / variances, 0)
    scores = (mode + shift * sd - means) / variances
    seen = n > 0
    return logs * seen, scores * seen, precisions * seen, rate + rise, np.maximum(rise_square - rise**2, 0)
