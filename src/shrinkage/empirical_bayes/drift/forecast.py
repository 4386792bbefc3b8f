"""New rows -> the cells, times and covariates that they ask about, and the estimates there."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats, Integers, Mask
from shrinkage.empirical_bayes.drift.clock import Clock
from shrinkage.empirical_bayes.drift.history import UnitTimes
from shrinkage.empirical_bayes.drift.model import Asked, own_value
from shrinkage.empirical_bayes.drift.trend import SharedTrend
from shrinkage.empirical_bayes.units.grouping import Matcher
from shrinkage.tables.columns import Columns
from shrinkage.tables.labels import factorize


@dataclass(frozen=True, eq=False)
class Calendar:
    """When each unit was seen. `covariates` marks the matcher's columns that are used."""

    matcher: Matcher
    clock: Clock
    latest: float
    cells: UnitTimes
    covariates: Mask

    def asked(self, new_data: Any) -> tuple[Mask, Integers, Asked]:
        """Which rows have a time and covariates, their units, and what they ask for."""
        table, name = Columns(new_data), self.clock.name
        unit, time = self.matcher.codes(new_data), np.full(len(table), self.latest)
        if name in table:
            labels = factorize(table[name], name).trimmed()
            time = labels.spread(self.clock.read(labels.levels) if len(labels.levels) else [np.nan], np.nan)
        x = self._covariates(new_data, unit)
        complete = np.isfinite(time + x.sum(0))
        unit, time = unit[complete], time[complete]
        return complete, unit, Asked(self.cells.at(unit, time), time, x[:, complete])

    def _covariates(self, new_data: Any, unit: Integers) -> Floats:
        """From the new rows. Known units need none if the covariates have never changed within a unit."""
        cells, coded = self.cells, self.matcher.coded
        if coded and (unit >= 0).all() and not np.diff(cells.x)[:, ~cells.first[1:]].any():
            table = Columns(new_data)
            if not all(name in table for name in coded[0].formula.columns):
                return cells.x[:, cells.last[unit]]
        return self.matcher.covariates(new_data)[self.covariates]


@dataclass(frozen=True, eq=False)
class DriftForecast:
    """A drifting result's `predict`, worked out for every cell so that it needs no population.

    The arrays have a place for each cell, and a last one for a unit with no results. The log of the share of
    `form` and `gain` that is carried forward falls at this `rate`.
    """

    calendar: Calendar
    trend: SharedTrend
    rate: float
    long_run: Floats
    gain: Floats
    form: Floats

    def __call__(self, new_data: Any) -> pd.Series:
        complete, _, asked = self.calendar.asked(new_data)
        carried, at = np.exp(-self.rate * asked.elapsed(self.calendar.cells)), asked.cell
        value = own_value(self.trend, self.long_run[at], carried * self.gain[at], carried * self.form[at])
        values = np.full(len(complete), np.nan)
        values[complete] = self.trend.shift.moved(value, self.trend.offset(asked.time, asked.x))
        return pd.Series(values, Columns(new_data).index, name="estimate")
