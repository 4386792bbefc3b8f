"""Errors that allow for a trend in the trials being luck.

Where a poor start cuts a unit's trials short, raw rates rise with the trials although true rates need not.
A fitted trend then takes luck for merit, and leaves too little spread about itself. The counts cannot tell
how much of a trend arose so, and so every share from none to all is held equally likely.
"""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from shrinkage.core.arguments import tail_area
from shrinkage.core.arrays import Floats, Mask
from shrinkage.estimates.uncertainty import Positions, Uncertainty
from shrinkage.populations.sampling import CountSampling, Pair

SLIGHT = 1.02  # a ratio of standard errors, up to which a unit keeps its posterior


class DoubtedTrend(Uncertainty):
    """The estimates of `trended`. A unit in doubt gets the Beta or Gamma with its mean squared error.

    `flat` gives the posterior without the trend, and `n` holds the trials.
    """

    def __init__(
        self, trended: Uncertainty, flat: Callable[[], Uncertainty], n: Floats, sampling: CountSampling
    ) -> None:
        super().__init__(trended.estimate)
        self._trended, self._flat, self._n, self._sampling = trended, flat, n, sampling

    def mean_squared_error(self) -> Floats:
        flat, own = self._flat(), self._trended.se**2
        # Stopping on results moves a mean of raw rates by no more than about their noise.
        noise = (
            flat.estimate * (1 - self._sampling.c * flat.estimate) / np.where(self._n > 0, self._n, 1e-100)
        )
        luck = np.minimum((self.estimate - flat.estimate) ** 2, noise)
        # A uniform share has mean 1/2 and mean square 1/3.
        doubted = (own + flat.se**2) / 2 + luck / 3
        return np.where(doubted > SLIGHT**2 * own, doubted, own)

    @cached_property
    def _doubted(self) -> Mask:
        return self.se > np.sqrt(SLIGHT) * self._trended.se

    @cached_property
    def _parameters(self) -> Pair:
        return self._sampling.matched(self.estimate, self.se**2)

    def interval(self, level: float) -> tuple[Floats, Floats]:
        lower, upper = self._trended.limits(level)
        low, high = self._sampling.interval(*self._parameters, tail_area(level))
        low, high = np.minimum(low, self.estimate), np.maximum(high, self.estimate)
        return np.where(self._doubted, low, lower), np.where(self._doubted, high, upper)

    def above(self, threshold: float) -> Floats:
        wider = self._sampling.above(threshold, *self._parameters)
        return np.where(self._doubted, wider, self._trended.above(threshold))

    def draws(self, count: int, rng: np.random.Generator, units: Positions | None = None) -> Iterator[Floats]:
        chosen = slice(None) if units is None else units
        doubted = self._doubted[chosen]
        a, b = (each[chosen][doubted] for each in self._parameters)
        for drawn in self._trended.draws(count, rng, units):
            drawn[:, doubted] = self._sampling.draw(rng, np.tile(a, (len(drawn), 1)), b)
            yield drawn
