"""The errors of the treatments' means in this trial's own blocks, fields and environments."""

from collections.abc import Iterator

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.estimates.uncertainty import Difference, Positions, Uncertainty
from shrinkage.trials.means import RandomMeans


class TrialUncertainty(Uncertainty):
    def __init__(self, means: RandomMeans) -> None:
        self._means, self._anywhere = means, means.effects.uncertainty(means.wanted)
        super().__init__(means.estimate)

    def mean_squared_error(self) -> Floats:
        return self._means.effects.mean_squared_error(self._means.wanted, self._means.own_ground())

    def draws(self, count: int, rng: np.random.Generator, units: Positions | None = None) -> Iterator[Floats]:
        """For ranks, so without the error that all the treatments share."""
        centre = self.estimate.mean() if units is None else self.estimate[units].mean()
        for chunk in self._anywhere.draws(count, rng, units):
            yield chunk - chunk.mean(1, keepdims=True) + centre

    def difference(self, first: int, second: int, level: float, rng: np.random.Generator) -> Difference:
        return self._anywhere.difference(first, second, level, rng)

    def difference_errors(self, first: Positions, second: Positions) -> Floats:
        wanted = self._means.wanted
        return self._means.effects.uncertainty(wanted[first] - wanted[second]).se
