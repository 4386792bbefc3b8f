"""A table -> each unit's checked totals of successes and trials, or of events and exposure."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats, Mask
from shrinkage.core.errors import ShrinkageError
from shrinkage.empirical_bayes.noise.dispersion import RowDispersion, RowSums, row_dispersion
from shrinkage.empirical_bayes.units.grouping import Matcher, Unit, Units, checked_weights
from shrinkage.empirical_bayes.units.scoring import units_like, with_history
from shrinkage.empirical_bayes.units.totals import Running, Sums, Totals, covariate_columns, total, unit_rows
from shrinkage.formula import ModelData
from shrinkage.populations.sampling import BINOMIAL, POISSON, CountSampling
from shrinkage.tables.columns import Columns

LARGEST_COUNT = 1e15  # floats hold whole numbers exactly only to 9e15


@dataclass(frozen=True)
class CountColumns:
    """The names of the columns that hold the counts. `by_row` keeps the sums that show a dispersion."""

    successes: Hashable
    trials: Hashable | None = None
    exposure: Hashable | None = None
    weights: Hashable | None = None
    by_row: bool = False

    def __post_init__(self) -> None:
        if self.trials is not None and self.exposure is not None:
            raise ShrinkageError(
                "Give trials for successes out of attempts, or exposure for counts over time, but not both."
            )

    @property
    def sampling(self) -> CountSampling:
        return BINOMIAL if self.exposure is None else POISSON

    @property
    def size(self) -> Hashable | None:
        return self.trials if self.exposure is None else self.exposure

    @property
    def names(self) -> list[Hashable]:
        return [self.successes] if self.size is None else [self.successes, self.size]

    @property
    def noun(self) -> str:
        return "trials" if self.exposure is None else "exposure"

    @property
    def title(self) -> str:
        return f"Rates of {' per '.join(map(str, self.names))}"

    @property
    def numbers(self) -> list[Hashable]:
        return self.names if self.weights is None else [*self.names, self.weights]

    @property
    def optional(self) -> list[Hashable]:
        return []

    def screen(self, table: ModelData) -> None:
        """A row with no trials is kept, so that its unit gets the prior."""

    def sums(self, units: Units) -> Sums:
        """The successes and trials, and then the rest of the `RowSums` if they are wanted."""
        if self.by_row:
            return _row_sums(units, self)
        counts = checked_counts(units, self)
        if self.weights is None:
            return tuple(map(units.sums, counts))
        return tuple(map(partial(_weighted_sums, units, checked_weights(units, self.weights)), counts))

    def merged(self, parts: list[Sums]) -> Sums:
        return tuple(np.sum(parts, axis=0))

    def pooled(self, units: Units, sums: Sums) -> Sums:
        return tuple(map(units.sums, sums))

    def running(self, sums: Sums) -> Running:
        k, n = sums[:2]
        return Running(np.array([n, k, n - self.sampling.c * k]), np.empty((0, len(k))))


def whole_if_possible(amounts: Floats) -> Any:
    """For a table's column `n`."""
    whole = amounts.max() < 2**62 and (amounts == np.rint(amounts)).all()
    return amounts.astype(np.int64) if whole else amounts


@dataclass(frozen=True, eq=False)
class Tallies:
    """All that a fit needs of the rows: k successes in n trials for each unit, and its covariates.

    Where the rows vary beyond chance, `dispersion` says how, and `factors` what that does to each unit.
    """

    columns: CountColumns
    matcher: Matcher
    k: Floats
    n: Floats
    x: Floats | None = None  # (columns, units)
    x_names: Sequence[str] = ("(Intercept)",)
    notes: Sequence[str] = ()
    dispersion: RowDispersion | None = None
    factors: Floats | None = None
    totals: Totals | None = None  # of a fit, for later rows to add to

    @property
    def discounted(self) -> tuple[Floats, Floats]:
        """The counts that a likelihood is to take: as many independent trials as the rows are worth."""
        return (self.k, self.n) if self.factors is None else (self.k / self.factors, self.n / self.factors)

    def with_dispersion(self, dispersion: RowDispersion | None, sums: RowSums) -> "Tallies":
        if dispersion is None:
            return self
        return replace(self, dispersion=dispersion, factors=dispersion.factors(sums))


def tally(
    data: Any, columns: CountColumns, unit: Unit, covariates: str | None, disperse: bool = False
) -> Tallies:
    """With `disperse`, also learn how far the rows of a unit vary beyond chance."""
    rows = unit_rows(data, unit, columns, covariates)
    columns = replace(columns, by_row=disperse and bool(rows.units.names) and columns.size is not None)
    return tallies_of(rows.units, total(rows, columns, covariate_columns(covariates)), columns)


def tallies_of(units: Units, totals: Totals, columns: CountColumns) -> Tallies:
    x, (k, n, *_) = None if units.matcher.coded is None else units.x, totals.sums
    tallies = Tallies(columns, units.matcher, k, n, x, units.x_names, units.notes, totals=totals)
    if not columns.by_row:
        return tallies
    sums = RowSums(*totals.sums)
    return tallies.with_dispersion(row_dispersion(sums, columns.exposure is None), sums)


def tally_like(data: Any, like: Tallies, history: bool | None) -> Tallies:
    """The units of another table, with their covariates coded and their counts discounted as in a fit."""
    assert like.totals is not None
    columns = like.columns
    units, matcher, x = units_like(data, like.matcher, columns)
    sums, notes = with_history(like.totals, units, columns, history)
    tallies = Tallies(columns, matcher, sums[0], sums[1], x, notes=[*units.notes, *notes])
    return tallies.with_dispersion(like.dispersion, RowSums(*sums)) if columns.by_row else tallies


def sizes_by_row(data: Any, size: Hashable | None, unit: Sequence[Any]) -> Floats:
    """The total trials of each row's unit, or zero if the table does not say."""
    table = Columns(data)
    if size is None or size not in table:
        return np.zeros(len(table))
    sizes = np.nan_to_num(table.numbers(size))
    if not unit:
        return sizes
    keys = [table[name].to_numpy() for name in unit]
    return pd.Series(sizes).groupby(keys, dropna=False, sort=False).transform("sum").to_numpy()


def _row_sums(units: Units, columns: CountColumns) -> RowSums:
    k, n = checked_counts(units, columns)
    if columns.weights is None:
        add: Callable[[Any], Floats] = units.sums
    else:
        # A weight of 2.5 is three copies of the row, each a little smaller, which adds no dispersion.
        weights = checked_weights(units, columns.weights)
        copies = np.ceil(weights)
        k, n = (counts * weights / np.maximum(copies, 1) for counts in (k, n))
        add = partial(_weighted_sums, units, copies)
    made, size = add(k), add(n)
    if columns.exposure is None and columns.weights is None and n.max(initial=0) <= 1:
        return RowSums(made, size, size, size, size, made)
    with np.errstate(over="ignore"):
        reciprocal = np.divide(1, n, out=np.zeros(len(n)), where=n > 0)
        return RowSums(made, size, *map(add, (n > 0, n * n, reciprocal, k * k * reciprocal)))


def _weighted_sums(units: Units, weights: Floats, values: Any) -> Floats:
    return units.sums(weights * values)


def checked_counts(units: Units, columns: CountColumns) -> tuple[Floats, Floats]:
    """Each row's successes and trials. Impossible ones are refused by row."""

    def refuse(where: Mask, name: Hashable, fault: str, remedy: str) -> None:
        if where.any():
            raise ShrinkageError(f"Column {name!r} {fault} in {units.name_rows(where)}. {remedy}")

    k = units.values[columns.successes]
    n = np.ones(len(k)) if columns.size is None else units.values[columns.size]
    for name in columns.names:
        values = units.values[name]
        refuse(values < 0, name, "is negative", "Correct it, or leave it empty.")
        if name != columns.exposure:
            refuse(values > LARGEST_COUNT, name, "is above 10^15", "Correct it, or leave it empty.")
            # A count rebuilt as a rate times its trials is off by a rounding error.
            fractional = np.abs(values - np.rint(values)) > np.minimum(1e-9 * (1 + values), 1e-3)
            refuse(fractional, name, "is not a whole number", "Give counts, not rates or averages.")
    k = np.rint(k)
    if columns.exposure is not None:
        refuse((k > 0) & (n == 0), columns.successes, "has events with no exposure", "Correct the exposure.")
        return k, n
    n = np.rint(n)
    if columns.size is None:
        remedy = "Name the column of trials, or of exposure, that these counts come from."
        refuse(k > 1, columns.successes, "is neither 0 nor 1", remedy)
    else:
        remedy = "Correct it or, if a trial can have several events, give that column as exposure."
        refuse(k > n, columns.successes, f"is above {columns.size!r}", remedy)
    return k, n
