"""Units' results by period, and the variances that say how they hang together."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats, Integers, Mask
from shrinkage.empirical_bayes.drift.filters import Filtered, contrast, weigh_best, weigh_faded, whiten


class Drift(NamedTuple):
    """Variances on the scale of the values, averaged over the population."""

    lasting: float  # of the long-run values
    drifting: float  # of the departures from them
    rate: float  # at which the log of those departures' correlation falls with time
    passing: float  # of what touches one period alone, whatever its size
    noise: float  # of a cell of weight one
    power: float  # for counts, of a trial's variance, by which the drift grows faster than the noise
    start: float  # the share of `drifting` that a new unit has: all, or none as in a random walk


@dataclass(frozen=True, eq=False)
class UnitTimes:
    """A cell for each unit and period, sorted by both. Every unit from 0 up has one."""

    unit: Integers
    time: Floats
    x: Floats  # (covariates, cells)

    @cached_property
    def first(self) -> Mask:
        return np.diff(self.unit, prepend=-1) != 0

    @cached_property
    def last(self) -> Integers:
        """Each unit's latest cell."""
        return np.append(np.flatnonzero(self.first)[1:], len(self.unit)) - 1

    def at(self, unit: Integers, time: Floats) -> Integers:
        """The latest cell of each unit that is no later than the time, or -1."""
        cells = np.where(unit >= 0, self.last[unit], -1)
        if len(past := np.flatnonzero((unit >= 0) & (time < self.time[cells]))):
            found = (
                np.searchsorted(self.unit + 1j * self.time, unit[past] + 1j * time[past], side="right") - 1
            )
            cells[past] = np.where((found >= 0) & (self.unit[found] == unit[past]), found, -1)
        return cells


@dataclass(frozen=True, eq=False)
class Periods(UnitTimes):
    """Cells with their results."""

    value: Floats
    weight: Floats  # trials or rows
    squares: Floats  # of the rows about the cell's value
    df: Floats  # of those
    volatility: Floats  # multiplies the drift's variance; the same in all of a unit's cells

    def take(self, cells: Any) -> "Periods":
        """Whole units' cells, in order."""
        taken = Periods(*(getattr(self, field.name)[..., cells] for field in fields(self)))
        return replace(taken, unit=np.cumsum(taken.first) - 1)

    def holding(self, value: Floats, weight: Floats, volatility: Floats | None = None) -> "Periods":
        volatility = self.volatility if volatility is None else volatility
        other = replace(self, value=value, weight=weight, volatility=volatility)
        vars(other).update(first=self.first, last=self.last, gap=self.gap, _gaps=self._gaps)
        return other

    @cached_property
    def gap(self) -> Floats:
        """The time since the unit's cell before, or zero."""
        return np.where(self.first, 0.0, np.diff(self.time, prepend=0.0))

    @cached_property
    def _gaps(self) -> tuple[Integers, Floats]:
        """Each cell's place among the distinct gaps, which are few. A unit's first gap is infinite."""
        return pd.factorize(np.where(self.first, np.inf, self.gap))

    def by_unit(self, values: Any) -> Floats:
        return np.asarray(np.bincount(self.unit, values), np.float64)

    def so_far(self, values: Floats) -> Floats:
        """Running totals within each unit."""
        return pd.Series(values).groupby(self.unit, sort=False).cumsum().to_numpy()

    def whitened(self, drift: Drift, columns: Floats) -> Floats:
        return whiten(*self._links(drift), drift.lasting, np.ascontiguousarray(columns))

    def evidence(self, drift: Drift, half_life: float | None, cells: Integers) -> Filtered:
        """At these cells, where -1 is none. With no `half_life`, each period has its best weight."""
        if half_life is None:
            found = weigh_best(*self._links(drift), self.value)
        else:
            found = weigh_faded(*self._links(drift), self.value, self.weight, 0.5 ** (self.gap / half_life))
        found = np.vstack([found[:, cells], drift.drifting * self.volatility[cells]])
        unseen = Filtered(*np.array([0, np.inf, 0, 0, drift.start * drift.drifting, drift.drifting]))
        found[:, cells < 0] = np.vstack(unseen)
        return Filtered(*found)

    def contrasts(self, drift: Drift) -> Floats:
        return contrast(*self._links(drift), self.value)

    def _links(self, drift: Drift) -> tuple[Mask, Floats, Floats, Floats]:
        """`first`, `carried`, `noise` and `fresh`, as the filters take them."""
        at, gaps = self._gaps
        carried = np.exp(-drift.rate * gaps)
        fresh = drift.drifting * np.where(np.isinf(gaps), drift.start, 1 - carried**2)
        with np.errstate(divide="ignore"):
            noise = drift.noise / self.weight + drift.passing * self.volatility
        return self.first, carried.take(at), noise, fresh.take(at) * self.volatility


def aged(evidence: Filtered, drift: Drift, elapsed: Floats) -> Filtered:
    """What the same cells say of a later time."""
    carried = np.exp(-drift.rate * elapsed)
    doubt = evidence.drifting + carried**2 * (evidence.doubt - evidence.drifting)
    return evidence._replace(form=carried * evidence.form, gain=carried * evidence.gain, doubt=doubt)


def best_centre(evidence: Filtered, drift: Drift) -> float:
    """The mean of the long-run values, by generalised least squares."""
    precision = 1 / (drift.lasting + evidence.variance)
    return float(precision @ evidence.value / max(precision.sum(), 1e-300))


def linear_posterior(evidence: Filtered, drift: Drift, centre: float | None = None) -> tuple[Floats, Floats]:
    """The mean and variance of each true value, if the long-run values are normal about the `centre`."""
    centre = best_centre(evidence, drift) if centre is None else centre
    kept = drift.lasting / (drift.lasting + evidence.variance)
    long_run, free = centre + kept * (evidence.value - centre), 1 - evidence.gain
    return free * long_run + evidence.form, free**2 * drift.lasting * (1 - kept) + evidence.doubt
