"""Learn the `Drift`, by the restricted likelihood of normal values. For counts it is a quasi-likelihood.

The search is over the logs of the standard deviations and of the drift's own half-life. The priors are
flat on the standard deviations, as elsewhere, so the mode in their logs is never at zero.
"""

import warnings
from itertools import combinations

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.empirical_bayes.drift.history import Drift, Periods, linear_posterior
from shrinkage.empirical_bayes.drift.volatility import Changes, NoiseRule

LASTING, DRIFTING, MEMORY, PASSING, NOISE, POWER, START = range(7)
VAGUE = 1.5  # the prior's standard deviation of the log of the drift's half-life, about the longest history
WIDEST = 3.0  # the priors fade out at this many standard deviations of the cells' values
CLEAR = 2.5  # the z at which the cells are taken to have noise of their own
WALKING = 2.0  # the gain in deviance at which units are taken to spread out from where they start
NONE = -25.0  # the log of a standard deviation that is left out
PRECISE = 1e-3  # noise, as a share of the spread, under which the units are known to differ
SETTLED = 1e-5  # the last gain in deviance
STALLED = 0.05  # a step down the slope that is still left, in the logs
STEP = 0.05  # of the differences that give the curvature
LEAST_GAIN = 0.01  # in the squared error, for a half-life to be reported


class DriftSearch:
    """On cells whose shared trend has been taken out."""

    def __init__(self, cells: Periods, rule: NoiseRule) -> None:
        if not rule.counts:  # a large mean would cost the differences their precision
            cells = cells.holding(cells.value - np.median(cells.value), cells.weight)
        self._cells, self.rule, seen = cells, rule, cells.weight > 0
        self.changes = Changes(cells, rule)
        self._squares, self._df = cells.by_unit(cells.squares), cells.by_unit(cells.df)
        typical_noise = rule.variance / np.mean(cells.weight[seen])
        self._spread = max(float(np.var(cells.value[seen])), typical_noise)
        gaps = cells.gap[cells.gap > 0]
        self._span = float(cells.by_unit(cells.gap).max()) or 1.0
        shortest = np.log(np.median(gaps) / 2 / self._span) if len(gaps) else 0.0
        least_noise = 0.0 if rule.scale == "least" else -10.0
        self._bounds = np.array([(-12, 4), (-12, 4), (shortest, 8), (-12, 4), (least_noise, 10), (0, 1)])
        part = np.log(typical_noise / self._spread) / 4 - np.log(2)  # between the noise and the whole spread
        self.start = np.array([part, part - np.log(2) if len(gaps) else NONE, 0, NONE, 0, rule.counts / 2, 1])
        if typical_noise < PRECISE * self._spread:  # or else the first trend would take in the units' values
            self.start[LASTING] = 0.0
        self._free = [LASTING, DRIFTING, MEMORY] if len(gaps) else [LASTING]
        if rule.scale == "free":
            self._free.append(NOISE)
        if rule.counts and len(gaps):
            self._free.append(POWER)

    def drift(self, point: Floats) -> Drift:
        room, variances = self.rule.variance, []
        for part in (LASTING, DRIFTING, PASSING):
            variance = self._spread * np.exp(2 * point[part])
            variances.append(float(variance / (1 + self.rule.c * variance / room)))
            room /= 1 + self.rule.c * variance / room
        rate = np.log(2) / (self._span * np.exp(point[MEMORY]))
        lasting, drifting, passing = variances
        noise = float(room * np.exp(2 * point[NOISE]))
        drifting /= _reached(point)
        return Drift(lasting, drifting, float(rate), passing, noise, float(point[POWER]), float(point[START]))

    def simple(self, near: Floats | None = None) -> Floats:
        """The mode with no noise beyond the rule's. `near` is that of a like search."""
        return self._mode(self.start if near is None else near, self._free)

    def best(self, near: Floats) -> tuple[Drift, list[Drift]]:
        """The mode, and points around it whose mean square distance is the posterior's."""
        point, free = self.simple(near), self._free
        if DRIFTING in free:
            more = [*free, PASSING, NOISE] if self.rule.scale == "least" else [*free, PASSING]
            start = self.start.copy()
            start[[LASTING, NOISE]] = point[[LASTING, NOISE]]
            start[DRIFTING] = start[PASSING] = point[DRIFTING] - np.log(2) / 2  # half the variance each
            wider = self._mode(start, more)
            gains = self._deviances(point)[0] - self._deviances(wider)[0]
            # The gain is z squared, and its scatter over the units 2 z, even where the values are not normal.
            if gains.sum() > max(CLEAR**2, CLEAR / 2 * np.std(gains) * np.sqrt(len(gains))):
                point, free = wider, more
            start = point.copy()
            start[[MEMORY, START]] = VAGUE, 0
            walking = self._mode(start, free)
            if self._criterion(walking) < self._criterion(point) - WALKING:
                point = walking
        return self.drift(point), [self.drift(other) for other in self._around(point, free)]

    def _deviances(self, point: Floats) -> tuple[Floats, float]:
        """Each unit's, about the best mean, and the information on that mean."""
        drift = self.drift(point)
        within, means, precisions = self._cells.contrasts(drift)
        if self.rule.counts:
            within = self.changes.deviances(drift)
        within += self._squares / drift.noise + self._df * np.log(drift.noise / self.rule.variance)
        weights = precisions / (1 + drift.lasting * precisions)
        between = weights * (means - weights @ means / weights.sum()) ** 2 - np.log(
            np.where(weights > 0, weights, 1)
        )
        return within + between, float(weights.sum())

    def _criterion(self, point: Floats) -> float:
        deviances, information = self._deviances(point)
        # Flat on how far a unit moves over the longest history, which is what the data can show.
        moved = point[DRIFTING] + np.log(_moved(point) / _reached(point)) / 2
        faded = np.exp(2 * point[[LASTING, DRIFTING]]).sum() / WIDEST**2
        prior = (
            faded - 2 * (point[LASTING] + moved) + (point[MEMORY] / VAGUE) ** 2 + (2 * point[POWER] - 1) ** 2
        )
        if self.rule.scale == "free":
            prior -= 2 * point[NOISE]
        if self.rule.c:
            # A proportion's variances level off. A prior that went on rising would leave the trials no noise.
            prior -= 3 * (np.log(self.drift(point).noise / self.rule.variance) - 2 * point[NOISE])
        return float(deviances.sum() + np.log(information) + prior)

    def _mode(self, start: Floats, free: list[int]) -> Floats:
        from scipy.optimize import minimize

        point, base = start.copy(), self._criterion(start)
        curvature = 5 + len(self._cells.unit) / 200  # roughly, since the search starts by taking it as one

        def criterion(values: Floats) -> float:
            point[free] = values
            return (self._criterion(point) - base) / curvature

        bounds, options = self._bounds[free], {"eps": 1e-6, "ftol": SETTLED / curvature}
        with warnings.catch_warnings():  # Before 1.16, SciPy warns of a step a rounding error past a bound.
            warnings.filterwarnings("ignore", "Values in x were outside bounds")
            found = minimize(criterion, start[free], method="SLSQP", bounds=bounds, options=options)
        # That takes half the steps of L-BFGS-B, but can stall on a steep slope and still claim success.
        if np.abs(np.clip(found.x - found.jac, *bounds.T) - found.x).max() > STALLED:
            found = minimize(criterion, start[free], method="L-BFGS-B", bounds=bounds, options=options)
        point[free] = found.x
        return point

    def _around(self, point: Floats, free: list[int]) -> list[Floats]:
        steps, curvature = STEP * np.eye(len(point))[free], np.empty((len(free), len(free)))
        middle = self._criterion(point)

        def bend(step: Floats) -> float:
            return (self._criterion(point + step) + self._criterion(point - step) - 2 * middle) / STEP**2 / 2

        alone = [bend(step) for step in steps]
        np.fill_diagonal(curvature, alone)
        for i, j in combinations(range(len(free)), 2):
            curvature[i, j] = curvature[j, i] = (bend(steps[i] + steps[j]) - alone[i] - alone[j]) / 2
        precisions, directions = np.linalg.eigh(curvature)
        axes = (directions / np.sqrt(np.maximum(precisions, VAGUE**-2))).T @ steps / STEP
        return [point + sign * axis for axis in axes for sign in (-1, 1)]


def _moved(point: Floats) -> float:
    """The share of the drift's long-run variance that it gains in half of the longest history."""
    return float(-np.expm1(-np.log(2) * np.exp(-point[MEMORY])))


def _reached(point: Floats) -> float:
    """The share that it has by then. The search is over that variance, which the data show."""
    return float(point[START] + (1 - point[START]) * _moved(point))


def best_half_life(cells: Periods, drift: Drift) -> float:
    """The one that would serve best if it were given. Infinite if fading gains next to nothing."""
    from scipy.optimize import minimize_scalar

    sizes = cells.by_unit(cells.weight)

    def error(log_length: float) -> float:
        evidence = cells.evidence(drift, float(np.exp(log_length)), cells.last)
        return float(sizes @ linear_posterior(evidence, drift)[1])

    if not len(gaps := cells.gap[cells.gap > 0]):
        return np.inf
    ends = np.log([np.median(gaps) / 10, 100 * cells.by_unit(cells.gap).max()])
    found = minimize_scalar(error, bounds=ends, method="bounded", options={"xatol": 1e-3})
    return float(np.exp(found.x)) if found.fun < (1 - LEAST_GAIN) * error(np.inf) else np.inf
