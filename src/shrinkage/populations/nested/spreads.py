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
from shrinkage.populations.quadrature import NEGLIGIBLE, WARY, midpoints

POINTS = 20
CELLS = 30_000  # units times variances, at a time
# Of a lift's variance, that the arms of a test have in common.
SHARES = 0.0, 0.1, 0.25, 0.38, 0.5, 0.62, 0.75, 0.87, 0.97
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
    """At each of several variances."""

    log_likelihood: Floats
    lift: Floats  # the mean of the other units less that of the controls
    lift_variance: Floats


class Departures:
    """The likelihood of the units' spread within groups, from `members` whose likelihoods are normal.

    The spread's variance is split: controls have a `share` of it, and the other units the rest.

    The engine could give this likelihood, but it solves for every unit's and group's effect at each variance,
    which takes ten times as long. A fit asks for hundreds of variances.
    """

    def __init__(self, members: NestedUnits, widest: float) -> None:
        seen = np.flatnonzero(np.isfinite(members.units.noise))
        self._members = members = members.take(seen[np.argsort(members.groups[seen], kind="stable")])
        values, self._noise, sizes = members.units.centre, members.units.noise**2, np.bincount(members.groups)
        self._starts, self._spare = np.cumsum(sizes) - sizes, len(seen) - members.count
        # Sums of squares are taken about each group's most precise unit, so that they do not cancel.
        self._columns = np.array([values, ~members.controls] if members.controls.any() else [values], float)
        self._anchors = self._columns[:, np.lexsort((self._noise, members.groups))[self._starts]]
        self._columns -= self._anchors[:, members.groups]
        self._squares = (self._columns[:, None] * self._columns).reshape(-1, len(seen))
        self._overall = float(values.var())
        gaps = values - (members.sums(values) / sizes)[members.groups]
        self._total = min(float(gaps @ gaps / max(self._spare, 1) + np.median(self._noise)), widest)
        # The spread is sinh of a point in these units, which is linear near zero and logarithmic beyond.
        self._unit = float(np.sqrt(min(np.quantile(self._noise, 0.1), self._total))) / 4
        self._top = float(np.arcsinh(np.sqrt(min(9 * FADE**2 * self._total, widest)) / self._unit))

    def _fit(self, variances: Floats, share: float, between: float) -> Restricted:
        """By REML, where the groups have the variance `between`."""
        weights = 1 / (self._noise + np.outer(variances, np.where(self._members.controls, share, 1 - share)))
        totals = np.add.reduceat(weights, self._starts, -1)[:, None]
        sums = np.add.reduceat(weights[:, None] * self._columns, self._starts, -1)
        means, outer, width = sums / totals, 1 / (between + 1 / totals), len(self._columns)
        products = (weights @ self._squares.T).reshape(-1, width, width) - sums @ means.swapaxes(1, 2)
        means += self._anchors
        information = outer.sum(-1, keepdims=True)
        means -= np.sum(means * outer, -1, keepdims=True) / information
        products += (means * outer) @ means.swapaxes(1, 2)
        logs = np.log(weights).sum(1) + np.log(outer / totals).sum((1, 2)) - np.log(information.ravel())
        logs -= products[:, 0, 0]
        if width == 1:
            return Restricted(logs / 2, np.zeros(len(logs)), np.zeros(len(logs)))
        lift, precision = products[:, 0, 1] / products[:, 1, 1], products[:, 1, 1]
        return Restricted((logs + lift**2 * precision - np.log(precision)) / 2, lift, 1 / precision)

    def _posterior(self, share: float, between: float) -> tuple[Floats, Floats]:
        """Variances and their weights, under the prior that `NormalModel` takes."""

        def log_density(points: Floats) -> Floats:
            variances = (self._unit * np.sinh(points[:, 0])) ** 2
            parts = np.array_split(variances, min(1 + POINTS * len(self._noise) // CELLS, POINTS))
            logs = np.concatenate([self._fit(part, share, between).log_likelihood for part in parts])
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
        flat, middle = 1e6 * (self._overall + self._total), len(SHARES) // 2
        peaks = np.full(len(SHARES), -np.inf)
        for outwards in (range(middle, len(SHARES)), range(middle - 1, -1, -1)):
            for at in outwards:
                variances, weights = self._posterior(SHARES[at], flat)
                peaks[at] = self._fit(weights[None] @ variances, SHARES[at], flat).log_likelihood[0]
                if peaks[at] < peaks.max() - NEGLIGIBLE:
                    break
        pairs = zip(SHARES, softmax(peaks), strict=True)
        return {share: float(chance) for share, chance in pairs if chance > 0.03}

    def populations(
        self, shares: dict[float, float], between: float
    ) -> tuple[NormalComponents, NormalComponents]:
        """Those of the ordinary units, and of the controls."""
        parts = []
        for share, chance in shares.items():
            variances, weights = self._posterior(share, between)
            _, (lift,), (doubt,) = self._fit(weights[None] @ variances, share, between)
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
