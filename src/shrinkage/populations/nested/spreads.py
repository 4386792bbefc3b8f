"""Normal populations for both levels, widened by the doubt about their means and spreads."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from shrinkage.core.arrays import Floats
from shrinkage.engine.inference.nodes import FADE
from shrinkage.populations.flexible.likelihoods import NormalLikelihoods
from shrinkage.populations.nested.messages import NestedUnits
from shrinkage.populations.nested.normal_mixtures import NormalComponents
from shrinkage.populations.normal import NormalModel
from shrinkage.populations.quadrature import WARY, midpoints

POINTS = 20
SHARES = (
    0.0,
    0.1,
    0.25,
    0.38,
    0.5,
    0.62,
    0.75,
    0.87,
    0.97,
)  # of a lift's variance, that the arms of a test have in common
FEWEST_SHARING = 3  # arms beyond the second of their test


def group_population(evidence: NormalLikelihoods, widest: float) -> NormalComponents:
    """`widest` limits the variance."""
    values, se = evidence.centre[np.isfinite(evidence.noise)], evidence.noise[np.isfinite(evidence.noise)]
    if len(values) < 3:  # too few to show a spread, so they are hardly shrunk
        variance = FADE**2 * float(values.var() + np.mean(se**2))
        return NormalComponents.one(float(values.mean()), min(variance, widest))
    model = NormalModel(values, se)
    fits, weights = model.nodes
    if len(values) - 1 in WARY:
        weights = weights * fits.variance**0.25
    x = model._x[0, 0] * model._unit
    variances = np.minimum(model._unit**2 * fits.variance + x**2 * fits.covariance[:, 0, 0], widest)
    means = model._centre[0] + x * fits.coefficients[:, 0]
    return NormalComponents(weights / weights.sum(), means, variances).banded()


class Restricted(NamedTuple):
    log_likelihood: float
    lift: float  # the mean of the other units less that of the controls
    lift_variance: float


class Departures:
    """The likelihood of the units' spread within groups, from `members` whose likelihoods are normal.

    The spread's variance is split: controls have a `share` of it, and the other units the rest.
    """

    def __init__(self, members: NestedUnits, widest: float) -> None:
        self._members = members = members.take(np.isfinite(members.units.noise))
        self._noise, others = members.units.noise**2, ~members.controls
        self._columns = np.array([members.units.centre, *([others] if members.controls.any() else [])], float)
        self._spare = len(others) - members.count
        gaps = (
            self._columns[0] - (members.sums(self._columns[0]) / members.sums(others | True))[members.groups]
        )
        self._total = min(float(gaps @ gaps / max(self._spare, 1) + np.median(self._noise)), widest)
        # The spread is sinh of a point in these units, which is linear near zero and logarithmic beyond.
        self._unit = float(np.sqrt(min(np.quantile(self._noise, 0.1), self._total))) / 4
        self._top = float(np.arcsinh(np.sqrt(min(9 * FADE**2 * self._total, widest)) / self._unit))

    def _fit(self, variance: float, share: float, between: float) -> Restricted:
        """By REML, where the groups have the variance `between`."""
        members = self._members
        weights = 1 / (self._noise + variance * np.where(members.controls, share, 1 - share))
        totals = members.sums(weights)
        means = np.array([members.sums(weights * column) for column in self._columns]) / totals
        inside, outer = self._columns - means[:, members.groups], 1 / (between + 1 / totals)
        means -= (means @ outer / outer.sum())[:, None]
        products = (inside * weights) @ inside.T + (means * outer) @ means.T
        logs = np.log(weights).sum() + np.log(outer / totals).sum() - np.log(outer.sum()) - products[0, 0]
        if len(products) == 1:
            return Restricted(logs / 2, 0.0, 0.0)
        lift, information = products[0, 1] / products[1, 1], products[1, 1]
        return Restricted((logs + lift**2 * information - np.log(information)) / 2, lift, 1 / information)

    def _posterior(self, share: float, between: float) -> tuple[Floats, Floats]:
        """Variances and their weights, under the prior that `NormalModel` takes."""

        def log_density(points: Floats) -> Floats:
            variances = (self._unit * np.sinh(points[:, 0])) ** 2
            logs = np.array([self._fit(variance, share, between).log_likelihood for variance in variances])
            if self._spare in WARY:
                logs += np.log(variances) / 4
            return logs + np.log(np.cosh(points[:, 0])) - variances / (2 * FADE**2 * self._total)

        points, weights = midpoints(log_density, 0, self._top, POINTS)
        return (self._unit * np.sinh(points[:, 0])) ** 2, weights

    def shares(self) -> dict[float, float]:
        """The likely shares and their probabilities, from differences within groups alone.

        Only groups of three or more can show a share above zero.
        """
        if not self._members.controls.any() or self._spare - self._members.count < FEWEST_SHARING:
            return {0.0: 1.0}
        flat, peaks = 1e6 * float(self._columns[0].var() + self._total), []
        for share in SHARES:
            variances, weights = self._posterior(share, flat)
            peaks.append(self._fit(float(weights @ variances), share, flat).log_likelihood)
        pairs = zip(SHARES, softmax(peaks), strict=True)
        return {share: float(chance) for share, chance in pairs if chance > 0.03}

    def populations(
        self, shares: dict[float, float], between: float
    ) -> tuple[NormalComponents, NormalComponents]:
        """Those of the ordinary units, and of the controls."""
        parts = []
        for share, chance in shares.items():
            variances, weights = self._posterior(share, between)
            _, lift, doubt = self._fit(float(weights @ variances), share, between)
            # The error in the mean lift is common to a group's units, as a control's departure is.
            own, common = (0.0, doubt) if any(shares) else (doubt, 0.0)
            lifts = np.full(len(weights), lift)
            parts.append([chance * weights, lifts, (1 - share) * variances + own, share * variances + common])
        weights, lifts, of_others, of_controls = np.hstack(parts)
        weights /= weights.sum()
        others = NormalComponents(weights, lifts, of_others).banded()
        if not any(shares):
            return others, NormalComponents.one(0.0, 0.0)
        return others, NormalComponents(weights, np.zeros(len(weights)), of_controls).banded()
