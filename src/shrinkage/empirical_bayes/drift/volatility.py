"""What each unit's changes from period to period say of its drift, and how far units differ in that."""

from typing import Literal, NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from shrinkage.core.arrays import Floats
from shrinkage.empirical_bayes.drift.history import Drift, Periods

MULTIPLES = np.array([0.1, 1, 4, 16, 100])  # of the drift's variance, that a unit may have
USUAL = 1  # the place of the multiple one
CLEAR = 5.0  # the gain in log likelihood at which units are taken to differ
FEWEST_EVENTS = 1.5  # A single event must fall in some period, whatever the drift.


class NoiseRule(NamedTuple):
    """A cell of weight one has this `variance`, less `c` times that of the true proportions."""

    variance: float
    scale: Literal["known", "least", "free"]
    c: int = 0
    counts: bool = False


class Changes:
    """Each unit's cells about its own mean.

    Counts are taken given the unit's total, as in Pearson's test, so their variance follows its raw rate.
    """

    def __init__(self, cells: Periods, rule: NoiseRule) -> None:
        self._cells, self._rule = cells, rule
        if rule.counts:
            k, n, c = cells.by_unit(cells.weight * cells.value), cells.by_unit(cells.weight), rule.c
            self._shown = shown = (k > FEWEST_EVENTS) & ((n - k > FEWEST_EVENTS) | (c == 0))
            k, n, self._cells = k[shown], n[shown], cells.take(shown[cells.unit])
            self._trial = k / n * (n - c * k) / (n - c)
            self._pairs = (1 - 1 / k) * (1 - c / (n - c * k))

    def deviances(self, drift: Drift) -> Floats:
        cells, rule = self._cells, self._rule
        if not rule.counts:
            return cells.contrasts(drift)[0]
        scale = self._trial / (rule.variance - rule.c * drift.lasting)
        volatility = scale * self._pairs * (self._trial / rule.variance) ** drift.power
        own = cells.holding(cells.value, cells.weight / scale[cells.unit], volatility=volatility[cells.unit])
        deviances = np.zeros(len(self._shown))
        deviances[self._shown] = own.contrasts(drift)[0]
        return deviances

    def _log_likelihoods(self, drift: Drift) -> Floats:
        each = (drift._replace(drifting=multiple * drift.drifting) for multiple in MULTIPLES)
        return np.array([self.deviances(other) for other in each]).T / -2

    def shares(self, drift: Drift) -> Floats | None:
        """Of the units at each multiple, by EM, or None if one drift fits all. A few that jump show here."""
        logs, shares = self._log_likelihoods(drift), np.full(len(MULTIPLES), 1 / len(MULTIPLES))
        logs = logs[np.ptp(logs, axis=1) > 0]
        if not len(logs):
            return None
        likelihoods = softmax(logs, axis=1)
        for _ in range(100):
            shares = np.maximum(shares * (likelihoods.T @ (1 / (likelihoods @ shares))) / len(logs), 1e-9)
        return shares if np.sum(logsumexp(logs, axis=1, b=shares) - logs[:, USUAL]) > CLEAR else None

    def multiples(self, drift: Drift, shares: Floats) -> Floats:
        """Each unit's posterior mean."""
        return softmax(self._log_likelihoods(drift) + np.log(shares), axis=1) @ MULTIPLES
