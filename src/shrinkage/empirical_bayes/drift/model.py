"""Learn how units move, and carry their evidence to any period."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shrinkage.core.arguments import tail_area
from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.progress import progress
from shrinkage.empirical_bayes.drift.filters import Filtered
from shrinkage.empirical_bayes.drift.history import (
    Drift,
    Periods,
    UnitTimes,
    aged,
    best_centre,
    linear_posterior,
)
from shrinkage.empirical_bayes.drift.kinds import Drifting
from shrinkage.empirical_bayes.drift.noise import LongTail, OwnNoise
from shrinkage.empirical_bayes.drift.trend import SharedTrend
from shrinkage.empirical_bayes.drift.variances import DriftSearch, best_half_life
from shrinkage.empirical_bayes.drift.volatility import Changes, NoiseRule
from shrinkage.empirical_bayes.noise.skewed import SkewedNoise
from shrinkage.estimates.uncertainty import Positions, Uncertainty

MOST_FITTED = 60_000  # cells that the variances are learned from
FEWEST_FITTED = 100  # units, however long their histories
CELLS = 250_000  # draws at a time
TINY = 1e-12  # of the mean rate: how near an estimate may come to a bound


@dataclass(frozen=True, eq=False)
class Movement:
    """All that is learned but the population. `others` are drifts a standard error away, along each axis."""

    trend: SharedTrend
    drift: Drift
    others: list[Drift]
    rule: NoiseRule
    shares: Floats | None  # of the units that drift less or more than usual
    noise: OwnNoise | LongTail | None
    given_half_life: float | None
    half_life: float
    sample: Periods  # the working cells that the variances were learned from

    @property
    def trial(self) -> float:
        """For counts, the variance of one trial about a unit's long-run rate, on average."""
        return self.rule.variance - self.rule.c * self.drift.lasting if self.rule.counts else 1.0

    def working(self, cells: Periods) -> Periods:
        if self.noise is not None:
            cells = self.noise.applied(cells)
        cells = self.trend.removed(cells, self.drift)
        volatility, shift = np.ones(len(cells.last)), self.trend.shift
        if self.shares is not None:
            volatility = Changes(cells, self.rule).multiples(self.drift, self.shares)
        if self.drift.power:
            own = linear_posterior(cells.evidence(self.drift, None, cells.last), self.drift)[0]
            volatility *= (
                np.maximum(shift.slope(own) / shift.slope(self.trend.centre), 0.05) ** self.drift.power
            )
        return cells.holding(cells.value, cells.weight, volatility=volatility[cells.unit])


@progress("Fitting")
def learn_movement(
    cells: Periods, kind: Drifting, skewed: SkewedNoise | None, half_life: float | None
) -> Movement:
    stride = min(1 + len(cells.unit) // MOST_FITTED, 1 + len(cells.last) // FEWEST_FITTED)
    some = cells if stride == 1 else cells.take(_sample(cells, stride))
    trend = SharedTrend.flat(cells, kind.shift)

    def search(drift: Drift | None) -> DriftSearch:
        return DriftSearch(trend.removed(some, drift), kind.rule(some, trend.centre))

    # The trend and the variances each need the other, and two rounds settle them.
    rough = search(None)
    drift = rough.drift(rough.start)
    trend = trend.refitted(some, drift)
    rough = search(drift)
    mode = rough.simple()
    drift = rough.drift(mode)
    trend = trend.refitted(some, drift)
    last, pinned = search(drift), rough.rule.scale != "free"

    noise: OwnNoise | LongTail | None = None
    if skewed is not None or kind.learns_noise:
        noise = OwnNoise.of(some, trend, drift) if skewed is None else LongTail.of(some, trend, drift, skewed)
        some, cells = noise.applied(some), noise.applied(cells)
        # With a row a period, noise read from a unit's own changes would hide the drift in them.
        pinned = skewed is None and some.df.mean() >= 1
        if pinned or skewed is not None:
            last = search(drift)
    drift, others = last.best(mode)
    shares = last.changes.shares(drift) if pinned else None  # or else a wild row would pass for a jump
    trend = trend.refitted(cells, drift)
    some = trend.removed(some, drift)
    found = half_life or best_half_life(some, drift)
    return Movement(trend, drift, others, last.rule, shares, noise, half_life, found, some)


def _sample(cells: Periods, stride: int) -> Integers:
    """The cells of units taken evenly by their amount of data, from the largest down."""
    chosen = np.zeros(len(cells.last), bool)
    chosen[np.argsort(-cells.by_unit(cells.weight), kind="stable")[::stride]] = True
    return np.flatnonzero(chosen[cells.unit])


class Asked(NamedTuple):
    """The values that are wanted: each from the `cells` up to one (or -1), at a time and covariates."""

    cell: Integers
    time: Floats
    x: Floats

    def elapsed(self, cells: UnitTimes) -> Floats:
        return np.where(self.cell >= 0, self.time - cells.time[self.cell], 0.0)


def own_value(trend: SharedTrend, long_run: Floats, gain: Floats, form: Floats) -> Floats:
    """A unit's estimate, before the offset that all share."""
    value = (1 - gain) * long_run + form
    if not trend.shift.curved:
        return value
    return np.clip(value, TINY * trend.centre, 1 - TINY if trend.shift.c else np.inf)


class ProjectedValues(Uncertainty):
    """True values at the times asked. Each is the normal, Beta or Gamma with its posterior's two moments.

    `cells` are working values, and `long_run` is the posterior of the long-run values given the `evidence`.
    """

    def __init__(
        self,
        kind: Drifting,
        movement: Movement,
        cells: Periods,
        asked: Asked,
        evidence: Filtered,
        long_run: Uncertainty,
    ) -> None:
        self._kind, self._movement, self._cells, self._asked = kind, movement, cells, asked
        self._long_run, trend = long_run, movement.trend
        self._elapsed = asked.elapsed(cells)
        self._evidence = evidence = aged(evidence, movement.drift, self._elapsed)
        self._value = own_value(trend, long_run.estimate, evidence.gain, evidence.form)
        self.times, self.offset = asked.time, trend.offset(asked.time, asked.x)
        super().__init__(kind.shift.moved(self._value, self.offset))

    def mean_squared_error(self) -> Floats:
        movement, shift, evidence = self._movement, self._kind.shift, self._evidence
        slope = shift.slope(self._value)
        # A rate's drift, like its noise, grows with the rate.
        local = slope / movement.trial
        variance = ((1 - evidence.gain) * self._long_run.se) ** 2 + local * evidence.doubt
        latest = np.where(self._asked.cell >= 0, self._cells.time[self._asked.cell], -np.inf)
        shared = movement.trend.unknown(self._asked.time, latest) + self._trend_doubt()
        variance += slope**2 * shared + self._drift_doubt()
        if movement.noise is not None:
            variance *= movement.noise.inflation(self._value)
        return variance * shift.stretch(self._value, self.offset) ** 2

    def _linear(self, cells: Periods, sample: Periods, drift: Drift) -> Floats:
        """The estimates, were the population normal. The fit's `sample` places it, whatever is asked."""
        half_life = self._movement.given_half_life
        centre = best_centre(sample.evidence(drift, half_life, sample.last), drift)
        evidence = aged(cells.evidence(drift, half_life, self._asked.cell), drift, self._elapsed)
        return linear_posterior(evidence, drift, centre)[0]

    def _drift_doubt(self) -> Floats:
        movement = self._movement
        central, doubt = (
            self._linear(self._cells, movement.sample, movement.drift),
            np.zeros(len(self._value)),
        )
        for other in movement.others:
            doubt += (self._linear(self._cells, movement.sample, other) - central) ** 2 / 2
        return doubt

    def _trend_doubt(self) -> Floats:
        """An error in the offsets matters as far as the unit's own cells do not make up for it."""
        movement, trend, doubt = self._movement, self._movement.trend, np.zeros(len(self._value))
        for error in trend.root.T:
            cells, sample = (
                each.holding(trend.offset(each.time, each.x, error), each.weight)
                for each in (self._cells, movement.sample)
            )
            own = trend.offset(self._asked.time, self._asked.x, error)
            doubt += (own - self._linear(cells, sample, movement.drift)) ** 2
        return doubt

    @cached_property
    def _parameters(self) -> tuple[Floats, Floats]:
        return self._kind.matched(self.estimate, self.se**2)

    def interval(self, level: float) -> tuple[Floats, Floats]:
        if not self._kind.shift.curved:
            return super().interval(level)
        lower, upper = self._kind.component.interval(*self._parameters, tail_area(level))
        return np.minimum(lower, self.estimate), np.maximum(upper, self.estimate)

    def above(self, threshold: float) -> Floats:
        return self._kind.component.above(threshold, *self._parameters)

    def draws(self, count: int, rng: np.random.Generator, units: Positions | None = None) -> Iterator[Floats]:
        a, b = (each if units is None else each[units] for each in self._parameters)
        size = max(CELLS // len(a), 1)
        for done in range(0, count, size):
            yield self._kind.component.draw(rng, np.tile(a, (min(size, count - done), 1)), b)
