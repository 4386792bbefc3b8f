"""A second population for rates, where units with many trials are unlike the crowd of those with few.

A trend in log(trials) would count luck twice, since good results so far earn more trials. The population of
the trials, in which each unit counts by its size, is far less open to that.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.empirical_bayes.rates.priors import RatePrior
from shrinkage.empirical_bayes.units.tallies import Tallies
from shrinkage.estimates.uncertainty import Positions, Uncertainty
from shrinkage.populations.conjugate.population import Population
from shrinkage.populations.conjugate.posterior import RatePosterior, distinct

CLEAR = 2.5  # the z at which busy units' own population is taken to forecast better
MOST_TESTED = 20_000  # forecasts


class WithBusyUnits:
    """The `usual` prior, and that of busy units, which takes over above the typical size."""

    def __init__(self, usual: RatePrior, tallies: Tallies) -> None:
        self._usual, self.public, self.shape, self.mean = usual, usual.public, usual.shape, usual.mean
        sampling, seen = tallies.columns.sampling, tallies.n > 0
        k, n = (counts[seen] for counts in tallies.discounted)
        counts, rows = distinct(k, n, None, sampling)
        sizes = tallies.n[seen]
        self._typical = float(np.exp(np.log(sizes).mean()))
        weights = np.bincount(rows, sizes) * sizes.sum() / (sizes @ sizes)  # as many units as they are worth
        self._busy = Population(replace(counts, weight=weights))
        noun = tallies.columns.noun
        self.facts = [*usual.facts, f"Units with more {noun} are shrunk partly towards others like them"]
        self.notes = usual.notes

    def posterior(self, tallies: Tallies, level: float) -> "Either":
        busy = RatePosterior(*distinct(*tallies.discounted, None, tallies.columns.sampling), self._busy)
        chance = 1 - (self._typical / np.maximum(tallies.n, self._typical)) ** 2
        return Either(self._usual.posterior(tallies, level), busy, chance)


class Either(Uncertainty):
    """A mixture of two posteriors, where each unit takes the second with its own `chance`."""

    def __init__(self, first: Uncertainty, second: Uncertainty, chance: Floats) -> None:
        self.first, self._second, self._chance = first, second, chance
        super().__init__(first.estimate + chance * (second.estimate - first.estimate))

    def mean_squared_error(self) -> Floats:
        first, second, chance = self.first, self._second, self._chance
        between = chance * (1 - chance) * (first.estimate - second.estimate) ** 2
        return (1 - chance) * first.se**2 + chance * second.se**2 + between

    def draws(self, count: int, rng: np.random.Generator, units: Positions | None = None) -> Iterator[Floats]:
        chance = self._chance if units is None else self._chance[units]
        for first in self.first.draws(count, rng, units):
            second = np.concatenate(list(self._second.draws(len(first), rng, units)))[: len(first)]
            yield np.where(rng.random(first.shape) < chance, second, first)


def foretells(change: Floats, errors: Floats, trials: Floats) -> bool:
    """Whether a `change` to some forecasts points the way of their `errors`.

    Under the true prior it cannot, even if results so far decide the trials, since each forecast comes first.
    """
    scores = trials * errors * change
    return bool(scores.sum() > CLEAR * np.sqrt(scores @ scores))
