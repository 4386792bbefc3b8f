"""What a result keeps in place of the rows: sums for each unit, which later rows add to."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError, listing
from shrinkage.empirical_bayes.units.grouping import Unit, Units, are_row_numbers, right_side, unit_columns
from shrinkage.empirical_bayes.units.streaming import UnitRows
from shrinkage.formula import Evaluator, ModelData
from shrinkage.tables.columns import Columns
from shrinkage.tables.groups import spelled_like
from shrinkage.tables.partitions import as_partitions, in_memory, stacked

Sums = tuple[Any, ...]  # arrays, with a unit for each place on the last axis


class Running(NamedTuple):
    """(kinds, units) figures by which to tell a running total from new rows."""

    rising: Floats  # those that further rows cannot lower, the amount of data first
    others: Floats


class Summed(Protocol):
    """The columns of numbers that a fit reads, and the sums that it takes of them."""

    @property
    def numbers(self) -> Sequence[Any]: ...

    @property
    def optional(self) -> Sequence[Any]:
        """Further numbers, which a row may lack."""

    def screen(self, table: ModelData) -> None:
        """Leave out the rows that say nothing."""

    def sums(self, units: Units) -> Sums: ...

    def merged(self, parts: list[Any]) -> Sums:
        """Of several sets of rows, each summed over the same units."""

    def pooled(self, units: Units, sums: Any) -> Sums:
        """From sums that `units` has a row for each of."""

    def running(self, sums: Any) -> Running: ...


@dataclass(frozen=True, eq=False)
class Totals:
    """Sums for each cell of rows. A cell is a unit, or a part of one, such as its rows of one period.

    Attributes
    ----------
    labels : the cells' values of the columns in `by` or, with none, the labels of single rows
    traits : each cell's value of other columns, such as covariates
    categories : the types of the columns in `by` that were categorical, which set the order of the labels
    rows : each cell's number of rows, where covariates need it
    left_out : the rows that were not summed, by reason
    """

    by: Sequence[Any]
    labels: pd.Index
    traits: Mapping[Any, Any]
    categories: Mapping[Any, pd.CategoricalDtype]
    rows: Floats | None
    sums: Sums
    left_out: Mapping[str, int]

    @classmethod
    def of(cls, units: Units, sums: Sums, rows: Floats | None, covariates: Sequence[Any]) -> "Totals":
        columns, traits = units.table.columns, dict(units.matcher.seen or {})
        if others := [name for name in covariates if name not in units.names]:
            examples = np.empty(len(units), np.intp)
            examples[units.codes] = units.table.rows
            traits |= {name: columns[name].array.take(examples) for name in others}
        types = {name: columns[name].dtype for name in units.names}
        categories = {name: kind for name, kind in types.items() if isinstance(kind, pd.CategoricalDtype)}
        return cls(units.names, units.labels, traits, categories, rows, sums, dict(units.table.reasons))

    def keys(self) -> pd.DataFrame:
        """A row per cell, with its labels and traits."""
        if not self.by:
            return pd.DataFrame(self.traits, index=self.labels)
        keys = self.labels.to_frame(index=False, name=list(self.by) if len(self.by) > 1 else self.by[0])
        keys = keys.astype(self.categories)
        for name, values in self.traits.items():
            keys[name] = values
        return keys


def covariate_columns(covariates: str | None) -> Sequence[Any]:
    return () if covariates is None else right_side(covariates, "covariates").columns


def unit_rows(data: Any, unit: Unit, columns: Summed, covariates: str | None) -> UnitRows:
    return UnitRows(data, unit, columns.numbers, covariates, columns.screen, columns.optional)


def total(rows: UnitRows, columns: Summed, covariates: Sequence[Any]) -> Totals:
    """`covariates` are the columns to keep for each unit."""
    if not covariates:
        return Totals.of(rows.units, rows.reduce(columns.sums, columns.merged), None, ())
    return Totals.of(rows.units, *rows.reduce_and_count(columns.sums, columns.merged), covariates)


def cells_of(data: Any, by: Sequence[Any], columns: Summed, covariates: str | None) -> UnitRows:
    """Group rows without coding their covariates, which a few rows might not be enough for."""
    others = covariate_columns(covariates)
    if not by:
        data = in_memory(data, [*columns.numbers, *columns.optional, *others], "A result with no unit")
        return unit_rows(data, None, columns, None)
    return unit_rows(data, unit_columns([*by, *others]), columns, None)


def added(old: Totals, data: Any, columns: Summed, covariates: str | None) -> tuple[Units, Totals]:
    """The units and totals that the earlier rows and those of `data` would have given together."""
    if as_partitions(data) is None and not len(Columns(data)):  # a day with no rows
        return regrouped([old], old.by, columns, covariates)
    new = total(cells_of(data, old.by, columns, covariates), columns, covariate_columns(covariates))
    return regrouped([old, new], old.by, columns, covariates)


def regrouped(
    parts: Sequence[Totals], by: Sequence[Any], columns: Summed, covariates: str | None
) -> tuple[Units, Totals]:
    """Pool cells by these columns. The rows of the `Units` are the cells."""
    first, *others = (part.keys() for part in parts)
    keys = stacked([first, *(_following(first, more, bool(by)) for more in others)])
    table = ModelData(keys.reset_index(drop=True) if by else keys)
    for part in parts:
        table.reasons.update(Counter(part.left_out))
    counts = [part.rows for part in parts if part.rows is not None]
    rows = np.concatenate(counts) if counts else None
    units = Units(Evaluator(table, repeats=rows), list(by) or None, () if by else columns.numbers, covariates)
    sums = [np.concatenate(each, axis=-1) for each in zip(*(part.sums for part in parts), strict=True)]
    pooled = columns.pooled(units, [each[..., table.rows] for each in sums])
    rows = None if rows is None else units.sums(rows[table.rows])
    return units, Totals.of(units, pooled, rows, covariate_columns(covariates))


def of_cells(totals: Totals, cells: Any) -> Totals:
    """Some of the cells, with no rows left out."""
    return replace(
        totals,
        labels=totals.labels[cells],
        traits={name: values[cells] for name, values in totals.traits.items()},
        rows=None if totals.rows is None else totals.rows[cells],
        sums=tuple(each[..., cells] for each in totals.sums),
        left_out={},
    )


def _following(old: pd.DataFrame, new: pd.DataFrame, grouped: bool) -> pd.DataFrame:
    """The new keys, with their labels as the old ones would have them."""
    for name in old.columns:
        new[name] = spelled_like(old[name], new[name], name)
    if grouped or not (again := new.index.isin(old.index)).any():
        return new
    if are_row_numbers(old.index):
        return new.set_axis(pd.Index(old.index.max() + 1 + np.arange(len(new)), name=old.index.name))
    raise ShrinkageError(
        f"The fit already has {listing(new.index[again], 3)}, and with no unit each row is a unit of its "
        "own. Fit with unit, the column of these labels, so that their rows add up."
    )
