"""Each arm against its test's baseline, from joint draws of the arms' rates.

Arms that share a control share its draws, which is what makes their lifts correlated.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from shrinkage.core.arguments import tail_area
from shrinkage.core.arrays import Floats
from shrinkage.core.progress import progress
from shrinkage.estimates.uncertainty import Positions, Uncertainty
from shrinkage.populations.nested import UnitPosterior

DRAWS = (300, 2**14), (4_000, 2**12), (50_000, 2**10), (np.inf, 2**9)  # for fewer arms than these
FEWEST_BEYOND = 4  # draws past each end of an interval, where the most draws allow it
CELLS = 25_000  # draws at a time
MOST_ARMS = 1_000  # in one test


class ArmFigures(NamedTuple):
    """For each arm. All but `difference` and `expected_loss` are of the relative lift."""

    estimate: Floats
    squared_error: Floats
    lower: Floats
    upper: Floats
    above: Floats
    difference: Floats
    p_best: Floats
    expected_loss: Floats


class Lifts(Uncertainty):
    """A rate over the baseline's, less one. The baseline is the control or, with none, the arms' mean.

    The estimate is that of the expected rates, since the mean of a ratio grows with the baseline's error.
    `sign` is -1 if the lowest rate is the best.
    """

    def __init__(self, rates: UnitPosterior, level: float, sign: int) -> None:
        self._rates, self._level, self._sign, members = rates, level, sign, rates.members
        # A control comes first in its test.
        self._order = np.lexsort((members.units.centre, ~members.controls, members.groups))
        self._sizes, self._controlled = np.bincount(members.groups), bool(members.controls.any())
        self._starts = np.cumsum(self._sizes) - self._sizes
        self.figures = self._figures(level, 0.0)
        super().__init__(self.figures.estimate)

    def _tests(self, chosen: Positions) -> Iterator[Positions]:
        """The arms of the chosen tests, as a (tests, arms) array for each number of arms."""
        for size in np.unique(self._sizes[chosen]):
            yield self._order[self._starts[chosen[self._sizes[chosen] == size], None] + np.arange(size)]

    def _baseline(self, rates: Floats) -> Floats:
        """Of (..., arms, draws)."""
        return rates[..., :1, :] if self._controlled else rates.mean(-2, keepdims=True)

    @progress("Comparing arms")
    def _figures(self, level: float, threshold: float) -> ArmFigures:
        """Every test of a size takes the same Sobol points, so its figures do not depend on its place."""
        from scipy.stats import qmc

        count = next(count for most, count in DRAWS if len(self._order) < most)
        while tail_area(level) * count < FEWEST_BEYOND and count < DRAWS[0][1]:
            count *= 2
        found, cut = np.empty((len(ArmFigures._fields), len(self._order))), int(tail_area(level) * count)
        for tests in self._tests(np.arange(len(self._sizes))):
            size = tests.shape[1]
            points = qmc.Sobol(1 + 2 * size, seed=0).random(count).T + 2.0**-31
            shared, own, uniform = ndtri(points[0]), ndtri(points[1 : 1 + size]), points[1 + size :]
            for arms in np.array_split(tests, min(1 + tests.size * count // CELLS, len(tests))):
                rates = self._rates.drawn(arms, shared, uniform, own)
                baseline, signed = self._baseline(rates), self._sign * rates
                lifts, losses = rates / baseline - 1, signed.max(1, keepdims=True) - signed
                wins = (losses == 0).mean(-1)
                # Single precision sorts several times as fast, and is far finer than the draws' spacing.
                ordered = np.sort(lifts.astype(np.float32))
                difference = (rates - baseline).mean(-1)
                estimate = difference / baseline.mean(-1)
                found[:, arms] = ArmFigures(
                    estimate,
                    np.mean((lifts - estimate[..., None]) ** 2, -1),
                    ordered[..., cut].astype(float),
                    ordered[..., -1 - cut].astype(float),
                    (lifts > threshold).mean(-1),
                    difference,
                    wins / wins.sum(1, keepdims=True),
                    losses.mean(-1),
                )
        return ArmFigures(*found)

    def mean_squared_error(self) -> Floats:
        return self.figures.squared_error

    def interval(self, level: float) -> tuple[Floats, Floats]:
        found = self.figures if level == self._level else self._figures(level, 0.0)
        return np.minimum(found.lower, self.estimate), np.maximum(found.upper, self.estimate)

    def above(self, threshold: float) -> Floats:
        return (self.figures if threshold == 0 else self._figures(self._level, threshold)).above

    def draws(self, count: int, rng: np.random.Generator, units: Positions | None = None) -> Iterator[Floats]:
        chosen = np.arange(len(self._order)) if units is None else units
        tests = list(self._tests(np.unique(self._rates.members.groups[chosen])))
        arms = np.concatenate([each.ravel() for each in tests])
        places, ends = np.empty(len(self._order), np.intp), np.cumsum([each.size for each in tests])
        places[arms] = np.arange(len(arms))
        for drawn in self._rates.draws(count, rng, arms):
            lifts = []
            for each, part in zip(tests, np.split(drawn.T, ends[:-1]), strict=True):
                rates = part.reshape(*each.shape, -1)
                lifts.append((rates / self._baseline(rates) - 1).reshape(part.shape))
            yield np.concatenate(lifts)[places[chosen]].T
