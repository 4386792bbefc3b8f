"""What moves all units alike: their covariates, and a shared level: a random walk, with shocks that pass.

It is an offset on the scale of the link. Values are moved to where it is zero, which is the latest period and
the average covariates, and estimates are moved back.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from shrinkage.core.arrays import Floats, Mask
from shrinkage.empirical_bayes.drift.history import Drift, Periods, linear_posterior
from shrinkage.empirical_bayes.drift.links import Shift
from shrinkage.engine.model.conditioning import independent_columns

KNOTS = 24  # of the level, which is straight between them. They crowd towards the present.
CHUNK = 100_000  # cells at a time
SIZES = np.geomspace(1e-3, 1e13, 65)  # of a step's variance, in units of its sampling variance
PASSING = np.sin(np.pi / 2 * (np.arange(5) + 0.5) / 5) ** 2  # its share that is undone in the next period
WEAK = 10.0  # the prior's standard deviation of a covariate's effect over its range, on a log or logit scale
SETTLED = 0.01  # the last step on that scale


class LevelOutlook(NamedTuple):
    """The level after the last knot: its mean, and its variance at once and for each unit of time."""

    mean: float
    variance: float
    walk: float


STEADY = LevelOutlook(0.0, 0.0, 0.0)


@dataclass(frozen=True, eq=False)
class SharedTrend:
    """`coefficients` are of the covariates, and then of the level's steps between its `knots`."""

    shift: Shift
    centre: float  # the mean value where the offset is zero
    x_mean: Floats
    x_range: Floats
    knots: Floats
    coefficients: Floats
    root: Floats  # of their covariance
    outlook: LevelOutlook = STEADY

    @classmethod
    def flat(cls, cells: Periods, shift: Shift) -> "SharedTrend":
        times = np.unique(cells.time)
        if len(times) > KNOTS:
            back = np.geomspace(1, len(times) - KNOTS + 1, KNOTS) + np.arange(KNOTS)
            times = times[len(times) - np.rint(back[::-1]).astype(np.intp)]
        size, centre = len(cells.x) + len(times) - 1, float(np.average(cells.value, weights=cells.weight))
        ranges = np.ptp(cells.x, axis=1)
        return cls(shift, centre, cells.x.mean(1), ranges, times, np.zeros(size), np.zeros((size, 0)))

    def offset(self, time: Floats, x: Floats, coefficients: Floats | None = None) -> Floats:
        slopes, steps = np.split(self.coefficients if coefficients is None else coefficients, [len(x)])
        level = np.interp(time, self.knots, np.append(np.cumsum(steps[::-1])[::-1], 0.0))
        if coefficients is None:
            level += np.where(time > self.knots[-1], self.outlook.mean, 0)
        return level + slopes @ x - slopes @ self.x_mean

    def unknown(self, time: Floats, latest: Floats) -> Floats:
        """The variance of the level at a time that is after both a unit's `latest` cell and the knots."""
        elapsed = time - np.maximum(latest, self.knots[-1])
        return np.where(elapsed > 0, self.outlook.variance + self.outlook.walk * elapsed, 0)

    def removed(self, cells: Periods, drift: Drift | None) -> Periods:
        """The working values and weights at an offset of zero."""
        offset = self.offset(cells.time, cells.x)
        moved = cells.holding(*self.shift.removed(cells.value, cells.weight, offset, self.centre))
        if drift is None or not self.shift.c:
            return moved
        # A shift of the logit is not linear, so it is taken again about each unit's own level.
        own = linear_posterior(moved.evidence(drift, np.inf, cells.last), drift)[0]
        own = np.clip(own, self.centre / 20, 1 - (1 - self.centre) / 20)[cells.unit]
        return cells.holding(*self.shift.removed(cells.value, cells.weight, offset, own))

    def refitted(self, cells: Periods, drift: Drift) -> "SharedTrend":
        """Generalised least squares, or Fisher's scoring for counts."""
        trend = self
        for _ in range(30):
            following = trend._stepped(trend.removed(cells, drift), drift)
            if not self.shift.curved:
                return following
            step = following.coefficients - trend.coefficients
            longest = float(np.abs(trend.offset(cells.time, cells.x, step)).max())
            share = 1 / max(longest, 1)  # a longer step on a log scale overshoots
            centre = self.shift.towards(trend.centre, following.centre, share)
            trend = replace(following, centre=centre, coefficients=trend.coefficients + share * step)
            if longest < SETTLED:
                break
        return trend

    def _stepped(self, cells: Periods, drift: Drift) -> "SharedTrend":
        slope = float(self.shift.slope(self.centre)) - self.shift.c * drift.lasting
        slope = max(slope, float(self.shift.slope(self.centre)) / 10)
        products = self._products(cells, drift)
        scale = np.append(1, np.full(len(self.coefficients), slope))
        information = products[1:, 1:] * np.outer(scale, scale)
        score = products[0, 1:] * scale + information[:, 1:] @ self.coefficients
        vague = 1 / WEAK**2 if self.shift.curved else 1e-12 * information[0, 0]
        information += np.diag(
            np.concatenate([[0.0], vague * self.x_range**2, np.zeros(len(self.knots) - 1)])
        )
        solution, covariance, outlook = _averaged_over_levels(information, score, np.diff(self.knots))
        variances, directions = np.linalg.eigh(covariance[1:, 1:])
        root = directions * np.sqrt(np.maximum(variances, 0))
        centre = self.centre + float(solution[0])
        return replace(self, centre=centre, coefficients=solution[1:], root=root, outlook=outlook)

    def _products(self, cells: Periods, drift: Drift) -> Floats:
        """Of the whitened values, the intercept, the covariates and the level's steps."""
        starts = np.flatnonzero(cells.first)
        cuts = np.unique(starts[np.searchsorted(starts, np.arange(0, len(cells.unit), CHUNK), "right") - 1])
        products = np.zeros((len(self.coefficients) + 2, len(self.coefficients) + 2))
        for start, stop in pairwise([*cuts, len(cells.unit)]):
            part = cells.take(slice(start, stop))
            steps = np.clip((self.knots[1:] - part.time[:, None]) / np.diff(self.knots), 0, 1)
            columns = part.value - self.centre, np.ones(len(steps)), part.x.T - self.x_mean, steps
            whitened = part.whitened(drift, np.column_stack(columns))
            products += whitened.T @ whitened
        return products


def _averaged_over_levels(
    information: Floats, score: Floats, gaps: Floats
) -> tuple[Floats, Floats, LevelOutlook]:
    """The coefficients' posterior, where the last are the level's steps over these gaps.

    A few periods cannot tell a walk from shocks, so it averages over their shares, each at its best size.
    """
    if not (count := len(gaps)):
        covariance: Any = np.linalg.inv(information)
        return covariance @ score, covariance, STEADY
    typical, visible = np.median(gaps), 1 / max(float(np.diag(information)[-count:].mean()), 1e-300)
    shocks = np.eye(count) - (np.eye(count, k=1) + np.eye(count, k=-1)) / 2
    sizes, fits = SIZES * visible, []
    for share in PASSING:
        shape = np.linalg.inv((1 - share) * np.diag(gaps / typical) + share * shocks)
        precisions = np.tile(information, (len(sizes), 1, 1))
        precisions[:, -count:, -count:] += shape / sizes[:, None, None]
        means = np.linalg.solve(precisions, score[None, :, None])[..., 0]
        evidence = means @ score - np.linalg.slogdet(precisions)[1] - count * np.log(sizes)
        best = int(evidence.argmax())
        # The last shock is in the last step alone, and is expected to be undone.
        shock, undone = share * sizes[best] / 2, share / 2 * shape[-1] @ means[best, -count:]
        ahead = undone, shock * (2 - share / 2 * shape[-1, -1]), (1 - share) * sizes[best] / typical
        evidence = (evidence[best] + np.linalg.slogdet(shape)[1]) / 2
        fits.append((evidence, means[best], np.linalg.inv(precisions[best]), ahead))
    evidences, *parts = map(np.array, zip(*fits, strict=True))
    mean, covariance, outlook = (np.tensordot(softmax(evidences), part, 1) for part in parts)
    return mean, covariance, LevelOutlook(*map(float, outlook))


def varying(x: Floats) -> Mask:
    """The covariates that an intercept leaves something to say."""
    return independent_columns(np.vstack([np.ones(x.shape[1]), x]))[1][1:]
