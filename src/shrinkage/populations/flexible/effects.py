"""A mixed model's group effects, which stay on the link's scale and are normal by default."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import log_expit

from shrinkage.core.arrays import Floats
from shrinkage.estimates.uncertainty import Positions
from shrinkage.populations.flexible.integration import BINOMIAL
from shrinkage.populations.flexible.likelihoods import CountLikelihoods, Likelihoods
from shrinkage.populations.flexible.population import FlexiblePopulation
from shrinkage.populations.flexible.posterior import FlexiblePosterior

MOST_SKEW = 0.999  # at one, the curve is a Poisson count's, and its trials are infinite
# Levels with no failures cannot tell a logit of 8 from one of 30. That would swell an effect's mean.
REACH = 3.0


@dataclass(frozen=True, eq=False)
class SkewedLikelihoods(CountLikelihoods):
    """Curves of the binomial's form, which has a Poisson count's as its limit and can stand in for others."""

    reach: float = CountLikelihoods.reach

    @classmethod
    def matching(cls, at: Floats, score: Floats, weight: Floats, skew: Floats) -> "SkewedLikelihoods":
        """With the log likelihood's derivatives `at` some value: `score`, -`weight`, -`skew` * `weight`."""
        p = (1 - np.clip(skew, -MOST_SKEW, MOST_SKEW)) / 2
        trials = weight / (p * (1 - p))
        events = np.clip(trials * p + score, 0, trials)
        counts = CountLikelihoods.of(events, trials, proportions=True)
        return cls(BINOMIAL, counts.centre + at - np.log(p / (1 - p)), counts.a, counts.b)

    def bounded(self) -> "SkewedLikelihoods":
        return replace(self, reach=REACH)

    def logs(self, values: Floats) -> Floats:
        """The log likelihoods of `values` (..., units), up to a constant for each unit."""
        logits = values - self.centre + np.log((self.a + 0.5) / (self.b + 0.5))
        return self.a * log_expit(logits) + self.b * log_expit(-logits)

    def natural(self, linear: Floats) -> Floats:
        return linear

    def link(self, value: Any) -> Any:
        return value

    def classical(self, distance: Floats, mode: Floats, sd: Floats) -> Floats:
        return -0.5 * (distance / sd) ** 2


class EffectPosterior(FlexiblePosterior):
    """Each variance gains `shared` from the error in the fixed effects, and is then no less than `least`."""

    def __init__(
        self,
        population: FlexiblePopulation,
        units: Likelihoods,
        shared: Floats,
        inflation: float,
        least: Floats,
    ) -> None:
        super().__init__(population, units, None, inflation=inflation)
        self.estimate, self._spread = self._units.centre + self._moments[0], self._moments[1]
        self._bias, self._shared = np.zeros(len(units)), np.maximum(shared, least - self.variance)

    @property
    def variance(self) -> Floats:
        """With the fixed effects known."""
        return self._inflation * self._spread**2

    @cached_property
    def _stretch(self) -> Floats:
        return np.sqrt(self._inflation + self._shared / self._spread**2)

    def quantiles(self, areas: Floats, chosen: Positions) -> Floats:
        """The values with these `areas` (draws, chosen) below them."""
        distances = (
            self._integrate(np.ascontiguousarray(areas.T), True, chosen)[1].T - self._moments[0, chosen]
        )
        return self.estimate[chosen] + self._stretch[chosen] * distances
