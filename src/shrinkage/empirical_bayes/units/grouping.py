"""A table -> units: their labels, their rows and their covariates, and the same for new rows."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from shrinkage.core.arrays import Floats, Integers, Mask
from shrinkage.core.errors import ShrinkageError, left_out_notes, listing
from shrinkage.core.sparse import dense
from shrinkage.engine.model.conditioning import independent_columns
from shrinkage.formula import Coding, Evaluator, Formula, ModelData, Role, learn, parse
from shrinkage.tables.columns import Columns
from shrinkage.tables.groups import find_groups, match_groups
from shrinkage.tables.labels import factorize

Unit = Hashable | Sequence[Hashable] | None
Screen = Callable[[ModelData], None]


class Units:
    """The usable rows of a table, grouped into units.

    Parameters
    ----------
    data : table, or the example rows of partitions
    unit : column, list of columns or None
        With None each row is a unit, labelled by the table's index.
    numbers : columns
        Read as floats into `values`. A row that lacks one is left out.
    covariates : str, optional
        A formula's right side, constant within each unit.
    drop : mapping, optional
        More rows to leave out: a reason, such as "no trials", and a mask over all rows.
    by_row : Formula, optional
        A right side that may vary within a unit, for `row_design`.
    labels : columns
        Further labels, for `groups`. A row that lacks one is left out.
    screen : function, optional
        Leaves out further rows of the table, once the incomplete ones are gone.

    Attributes
    ----------
    labels : Index
    codes : (rows kept,) each row's unit
    values : dict of (rows kept,) floats, which may be views of the user's data
    x : (columns, units) the covariates without aliased columns; by default the intercept alone
    x_names : the names of those columns
    notes : sentences on the rows and columns left out
    matcher : finds new rows' units and covariates, and holds no rows of `data`
    """

    def __init__(
        self,
        data: Any,
        unit: Unit,
        numbers: Sequence[Any] = (),
        covariates: str | None = None,
        drop: Mapping[str, Mask] | None = None,
        by_row: Formula | None = None,
        labels: Sequence[Any] = (),
        screen: Screen | None = None,
    ) -> None:
        self.evaluator = data if isinstance(data, Evaluator) else Evaluator(ModelData(data))
        self.table = table = self.evaluator.table
        self.names = names = unit_columns(unit)
        formula = None if covariates is None else right_side(covariates, "covariates")
        for name in [*names, *labels, *numbers]:
            table.columns[name]  # refuses an array given in place of a name
        drop_incomplete(table, [*names, *labels], numbers, [formula, by_row], screen)
        for reason, where in (drop or {}).items():
            table.drop(where, reason)
        table.require_rows()
        self.notes = left_out_notes(table.left_out)
        self.values: dict[Any, Floats] = {name: table.kept(name, Role.NUMBERS) for name in numbers}
        self.codes: Integers
        if names:
            self.codes, self.labels = self.groups(names)
        else:
            self.codes, self.labels = np.arange(len(table)), table.index
        self.x, self.x_names, coded = np.ones((1, len(self))), ["(Intercept)"], None
        if formula is not None:
            coded = self._read_covariates(formula)
        seen = {} if names else {name: values.copy() for name, values in self.values.items()}
        self.matcher = Matcher(self.labels, names, coded, seen)

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        """Each unit's number of rows."""
        return np.bincount(self.codes, minlength=len(self))

    def groups(self, names: Sequence[Any]) -> tuple[Integers, pd.Index]:
        """Each kept row's code by these columns of labels, and the labels."""
        return find_groups([self.table.kept(name, Role.LABELS) for name in names], names)

    def sums(self, values: NDArray[Any]) -> Floats:
        """Add up a value of each kept row by unit."""
        if not self.names:
            return np.array(values, np.float64)
        return np.asarray(np.bincount(self.codes, values, len(self)), np.float64)

    def name_rows(self, where: Mask) -> str:
        """Name the rows that a mask over the kept rows picks: 'rows 3, 8'."""
        return self.table.name_rows(where)

    def row_design(self, formula: Formula) -> tuple[Coding, Floats]:
        """The columns of a right side on the kept rows, as (columns, rows)."""
        coding, design = learn(formula, self.evaluator)
        return coding, dense(design.x)

    def by_unit(self, by_row: Floats) -> Floats:
        """Columns (c, rows) as (c, units), from one row of each unit."""
        x = np.empty((len(by_row), len(self)))
        x[:, self.codes] = by_row
        return x

    def require_constant(self, coding: Coding, x: Floats, by_row: Floats) -> None:
        """Refuse covariates `by_row` that differ from their unit's `x`."""
        for term, own, column in zip(coding.assign, x, by_row, strict=True):
            if (varies := np.abs(own[self.codes] - column) > 1e-9 * np.ptp(own)).any():
                raise ShrinkageError(
                    f"The covariate {term!r} varies within {listing(self.labels[self.codes[varies][:1]])}. "
                    "Give each unit one value, or add the column to unit."
                )

    def _read_covariates(self, formula: Formula) -> tuple[Coding, Mask]:
        coding, by_row = self.row_design(formula)
        if not len(by_row):
            raise ShrinkageError(f"covariates={formula.text!r} has no terms. Name a column, or leave it out.")
        x = self.by_unit(by_row)
        self.require_constant(coding, x, by_row)
        kept = independent_columns(x)[1]
        if not kept.any():
            raise ShrinkageError(f"covariates={formula.text!r} is zero in every row. Leave it out.")
        names = np.array(coding.columns, object)
        self.x, self.x_names = x[kept], list(names[kept])
        if not kept.all():
            self.notes.append(f"Dropped {listing(names[~kept])}, which the other covariates determine.")
        return coding, kept


@dataclass(frozen=True, eq=False)
class Matcher:
    """The units and the covariates of new rows."""

    labels: pd.Index
    names: Sequence[Any] = ()
    coded: tuple[Coding, Mask] | None = None
    seen: Mapping[Any, Floats] | None = None

    @property
    def numbered(self) -> bool:
        """Whether the units are rows, known only by their numbers."""
        return not self.names and are_row_numbers(self.labels)

    def codes(self, new_data: Any) -> Integers:
        """Each new row's unit, or -1 for one that was never seen."""
        new = Columns(new_data)
        names = self.names or self.labels.names
        if self.names or all(name is not None and name in new for name in names):
            return self._find([new[name] for name in names])
        if new.index.nlevels != self.labels.nlevels:
            return np.full(len(new), -1)
        if new.index.equals(self.labels):
            codes: Integers = np.arange(len(new))
        else:
            codes = self._find([new.index.get_level_values(k).to_series() for k in range(len(names))])
        if self.numbered:
            # Row numbers name nothing: row 0 of another table is the same unit only if its data are too.
            for name, values in (self.seen or {}).items():
                codes = np.where(name in new and new.numbers(name) == values[codes], codes, -1)
        return codes

    def _find(self, columns: list[pd.Series]) -> Integers:
        if not self.names and not self.labels.is_unique:
            raise ShrinkageError(
                f"Several units are labelled {listing(self.labels[self.labels.duplicated()][:1])}, so new "
                "rows cannot be matched to them. Give each its own label."
            )
        labels = self.labels
        if isinstance(labels, pd.MultiIndex) and labels.nlevels == 1:
            labels = labels.get_level_values(0)
        return match_groups([factorize(column, str(column.name)) for column in columns], labels)

    def covariates(self, new_data: Any) -> Floats:
        """As `Units.x`, for each new row; NaN where one is missing."""
        rows = len(Columns(new_data))
        if self.coded is None:
            return np.ones((1, rows))
        coding, kept = self.coded
        design, complete = coding.apply(new_data)
        x = np.full((kept.sum(), rows), np.nan)
        x[:, complete] = design.x[kept]
        return x


def checked_weights(units: Units, name: Any) -> Floats:
    weights = units.values[name]
    if (wrong := weights < 0).any():
        raise ShrinkageError(
            f"Column {name!r} is negative in {units.name_rows(wrong)}. Correct it, or leave it empty."
        )
    return weights


def are_row_numbers(labels: pd.Index) -> bool:
    """A table's own, or those that the command gives a file's rows."""
    return labels.dtype.kind in "iu" and labels.name in (None, "row")


def drop_incomplete(
    table: ModelData,
    names: Sequence[Any],
    numbers: Sequence[Any],
    sides: Sequence[Formula | None],
    screen: Screen | None = None,
) -> None:
    """Leave out the rows that lack a unit's label, a number or a covariate."""
    table.drop_missing([(name, Role.LABELS) for name in names])
    table.drop_missing([(name, Role.NUMBERS) for name in numbers])
    table.drop_missing(read for side in sides if side for read in side.right_reads)
    if screen is not None:
        screen(table)


def unit_columns(unit: Unit, option: str = "unit") -> list[Any]:
    if unit is None:
        return []
    names = list(unit) if isinstance(unit, list | tuple) else [unit]
    if not names:
        raise ShrinkageError(f"{option} is an empty list. Name a column, or leave it out.")
    if not all(isinstance(name, Hashable) for name in names):
        raise ShrinkageError(
            f"{option} must be a column's name or a list of names. Add the labels to the data."
        )
    return list(dict.fromkeys(names))


def right_side(text: str, option: str) -> Formula:
    """Parse fixed terms, such as "age + position", given as the named option."""
    formula = parse(text)
    if formula.outcomes or formula.random or formula.offsets:
        raise ShrinkageError(
            f"{option} takes fixed terms alone, as in 'age + position', not {text!r}. "
            "Leave out any response, offset() or (1 | group)."
        )
    return formula
