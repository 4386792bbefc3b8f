"""The errors of linear combinations of a fit's effects, with those effects taken as normal."""

from collections.abc import Iterator

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.core.progress import progress
from shrinkage.core.records import remembered
from shrinkage.engine.inference.posterior import Posterior, posterior
from shrinkage.engine.model.combinations import Combinations
from shrinkage.estimates.uncertainty import Difference, Positions, Uncertainty, normal_above, normal_interval
from shrinkage.mixed.inference.axes import Axis
from shrinkage.mixed.record import FitRecord


class CombinationUncertainty(Uncertainty):
    def __init__(self, record: FitRecord, wanted: Combinations) -> None:
        super().__init__(record.value_of(wanted))
        self.record, self.wanted = record, wanted

    @property
    def around(self) -> Posterior:
        return posterior(self.record.fit)

    @progress("Standard errors")
    def mean_squared_error(self) -> Floats:
        return self.around.mean_squared_error(self.wanted)

    def draws(self, count: int, rng: np.random.Generator, units: Positions | None = None) -> Iterator[Floats]:
        chosen = slice(None) if units is None else units
        return (self.estimate[chosen] + error for error in self.around.draws(self.wanted[chosen], count, rng))

    def difference_errors(self, first: Positions, second: Positions) -> Floats:
        contrasts = self.wanted[first] - self.wanted[second]
        return np.sqrt(self.around.mean_squared_error(contrasts))

    def difference(self, first: int, second: int, level: float, rng: np.random.Generator) -> Difference:
        gap = self.estimate[first] - self.estimate[second]
        [se] = self.difference_errors(np.array([first]), np.array([second]))
        return Difference(se, *normal_interval(gap, se, level), float(normal_above(gap, se, 0)))


class LevelUncertainty(CombinationUncertainty):
    """Of one term's effects, whose errors a loaded fit may hold outright."""

    def __init__(self, record: FitRecord, axis: Axis) -> None:
        super().__init__(record, axis.effects(record))
        self.axis = axis

    def mean_squared_error(self) -> Floats:
        return level_errors(self.record, self.axis)


@remembered
def level_errors(record: FitRecord, axis: Axis) -> Floats:
    return CombinationUncertainty(record, axis.effects(record)).mean_squared_error()
