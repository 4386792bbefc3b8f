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

CLEAR = 2.5  # the z at which busy units' own population is taken to forecast better
MOST_TESTED = 20_000  # forecasts
MOST_DRAWN = 20_000  # units that stand for the trials
FEWEST_LARGEST = 10  # units that share the greatest weight, so that one giant is not the whole population


def foretells(change: Floats, errors: Floats, trials: Floats) -> bool:
    """Whether a `change` to some forecasts points the way of their `errors`.

    Under the true prior it cannot, even if results so far decide the trials, since each forecast comes first.
    """
    scores = trials * errors * change
    return bool(scores.sum() > CLEAR * np.sqrt(scores @ scores))


def by_size(tallies: Tallies) -> Tallies:
    """A systematic sample of the units, in proportion to their trials, and only as large as it is worth."""
    seen = np.flatnonzero(tallies.n > 0)
    k, n = (counts[seen] for counts in tallies.discounted)
    sizes = tallies.n[seen]
    order = np.lexsort((sizes, k / n))
    weights = np.minimum(sizes[order], np.sort(sizes)[-FEWEST_LARGEST:][0])
    count = min(round(weights.sum() ** 2 / (weights @ weights)), MOST_DRAWN)
    drawn = order[np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) / count * weights.sum())]
    return replace(tallies, k=k[drawn], n=n[drawn], factors=None)


class WithBusyUnits:
    """The `usual` prior, and the `busy` one, which takes over above the typical trials in a period.

    Totals would not do: they make a newcomer look idle, and an idle unit of long standing look busy.
    """

    def __init__(self, usual: RatePrior, busy: RatePrior, per_period: Floats, noun: str) -> None:
        self._usual, self._busy = usual, busy
        self.public, self.shape, self.mean, self.notes = usual.public, usual.shape, usual.mean, usual.notes
        self._typical = float(np.exp(np.log(per_period[per_period > 0]).mean()))
        self.facts = [*usual.facts, f"Units with more {noun} are shrunk partly towards others like them"]

    def posterior(self, tallies: Tallies, level: float, per_period: Floats) -> "Either":
        chance = 1 - (self._typical / np.maximum(per_period, self._typical)) ** 2
        return Either(self._usual.posterior(tallies, level), self._busy.posterior(tallies, level), chance)


class Either(Uncertainty):
    """A mixture of two posteriors, where each unit takes the second with its own `chance`."""

    def __init__(self, first: Uncertainty, second: Uncertainty, chance: Floats) -> None:
        self._first, self._second, self._chance = first, second, chance
        super().__init__(first.estimate + chance * (second.estimate - first.estimate))

    def mean_squared_error(self) -> Floats:
        first, second, chance = self._first, self._second, self._chance
        between = chance * (1 - chance) * (first.estimate - second.estimate) ** 2
        return (1 - chance) * first.se**2 + chance * second.se**2 + between

    def draws(self, count: int, rng: np.random.Generator, units: Positions | None = None) -> Iterator[Floats]:
        chance = self._chance if units is None else self._chance[units]
        for first in self._first.draws(count, rng, units):
            second = np.concatenate(list(self._second.draws(len(first), rng, units)))[: len(first)]
            yield np.where(rng.random(first.shape) < chance, second, first)
