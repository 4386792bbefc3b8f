"""The errors of the treatments' means in this trial's own blocks, fields and environments."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.estimates.uncertainty import Difference, Positions, Uncertainty, normal_above, normal_interval
from shrinkage.mixed.inference.shapes import Blups, ShapedEffects
from shrinkage.trials.means import RandomMeans


class NormalMeans(Uncertainty):
    """If the entries come from a normal population, as the model has it."""

    def __init__(self, means: RandomMeans) -> None:
        self._means, self._anywhere = means, means.effects.uncertainty(means.wanted)
        super().__init__(means.estimate)

    def mean_squared_error(self) -> Floats:
        return self._posterior_errors * self._widening**2

    def draws(self, count: int, rng: np.random.Generator, units: Positions | None = None) -> Iterator[Floats]:
        """For ranks, so without the error that all the treatments share."""
        chosen = slice(None) if units is None else units
        for chunk in self._anywhere.draws(count, rng, units):
            errors = chunk - self._anywhere.estimate[chosen]
            yield self.estimate[chosen] + self._widening * (errors - errors.mean(1, keepdims=True))

    def difference(self, first: int, second: int, level: float, rng: np.random.Generator) -> Difference:
        gap = self.estimate[first] - self.estimate[second]
        [se] = self.difference_errors(np.array([first]), np.array([second]))
        return Difference(se, *normal_interval(gap, se, level), float(normal_above(gap, se, 0)))

    def difference_errors(self, first: Positions, second: Positions) -> Floats:
        wanted = self._means.wanted
        return self._widening * self._means.effects.uncertainty(wanted[first] - wanted[second]).se

    @cached_property
    def _posterior_errors(self) -> Floats:
        return self._means.effects.mean_squared_error(self._means.wanted, self._means.own_ground())

    @cached_property
    def _widening(self) -> float:
        """Estimating a trend adds to the errors, and takes as much again from their estimate.

        The posterior holds the first part, so that is counted twice, in the manner of Prasad and Rao.
        """
        if not self._means.models.spatial:
            return 1.0
        known = self._means.own_variances().mean() / self._posterior_errors.mean()
        return float(np.sqrt(max(2 - known, 1)))


class ShapedMeans(Uncertainty):
    """The entries under the shape that their population shows. The checks are no part of it."""

    def __init__(self, means: RandomMeans, normal: NormalMeans, effects: ShapedEffects) -> None:
        self._normal, self._effects = normal, effects
        self._entries, self._overall = means.entries, means.overall
        super().__init__(self._merged(effects.estimate + self._overall, normal.estimate))

    def mean_squared_error(self) -> Floats:
        return self._merged(self._effects.se, self._normal.se) ** 2

    def interval(self, level: float) -> tuple[Floats, Floats]:
        ends = zip(self._effects.interval(level), self._normal.interval(level), strict=True)
        lower, upper = (self._merged(own + self._overall, normal) for own, normal in ends)
        return lower, upper

    def above(self, threshold: float) -> Floats:
        return self._merged(self._effects.above(threshold - self._overall), self._normal.above(threshold))

    def draws(self, count: int, rng: np.random.Generator, units: Positions | None = None) -> Iterator[Floats]:
        chosen = np.arange(len(self.estimate)) if units is None else units
        entries = self._entries[chosen]
        among = (np.cumsum(self._entries) - 1)[chosen[entries]]
        for effects in self._effects.draws(count, rng, among) if len(among) else [np.empty((count, 0))]:
            drawn = rng.normal(self.estimate[chosen], self.se[chosen], (len(effects), len(chosen)))
            drawn[:, entries] = effects + self._overall
            yield drawn

    def _merged(self, of_entries: Floats, of_all: Floats) -> Floats:
        merged = np.array(of_all, float)
        merged[self._entries] = of_entries
        return merged


class TrialUncertainty(Blups):
    """The EBLUPs, with their errors under the entries' own shape where that is clearly not normal."""

    def __init__(self, means: RandomMeans) -> None:
        self._means, self._plain = means, NormalMeans(means)
        super().__init__(self._plain, self._learn)

    def shape(self) -> str | None:
        return self._effects.shape if self._effects else None

    def gaps(self, first: Positions, second: Positions) -> tuple[Floats, Floats]:
        """What to expect of each pair's true difference, and its standard deviation."""
        errors, plain = self._plain.difference_errors(first, second), self._plain.se
        best = self.shaped or self._plain
        if self.shaped:  # the pair keeps the correlation that it has in the model
            errors = (
                errors * np.hypot(best.se[first], best.se[second]) / np.hypot(plain[first], plain[second])
            )
        return best.estimate[first] - best.estimate[second], errors

    @cached_property
    def _effects(self) -> ShapedEffects | None:
        return self._means.shaped_effects()

    def _learn(self) -> ShapedMeans | None:
        return ShapedMeans(self._means, self._plain, self._effects) if self._effects else None
