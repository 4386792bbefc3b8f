"""Partitions -> units, and sums over each unit's rows, for `means` and `rates`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError
from shrinkage.core.sparse import dense
from shrinkage.empirical_bayes.units.grouping import (
    Screen,
    Unit,
    Units,
    drop_incomplete,
    right_side,
    unit_columns,
)
from shrinkage.formula import CHANGED, Coding, ModelData, Reading, Role, parse, survey
from shrinkage.tables.groups import match_groups
from shrinkage.tables.partitions import Merge, Partitions, Result, as_partitions, in_memory


class UnitRows:
    """The units of a table in memory or in partitions, and a way to sum over their rows.

    For partitions, `units` holds only a few of the rows: use its labels, covariates and notes.
    `screen` is as in `Units`, and `optional` names further columns that it or the sums will read.
    """

    def __init__(
        self,
        data: Any,
        unit: Unit,
        numbers: Sequence[Any],
        covariates: str | None,
        screen: Screen | None = None,
        optional: Sequence[Any] = (),
    ) -> None:
        names = unit_columns(unit)
        formula = parse("1") if covariates is None else right_side(covariates, "covariates")
        columns = [*names, *numbers, *optional, *formula.columns]
        self._parts: Partitions | None = as_partitions(data) if names else None
        if self._parts is None:
            data = in_memory(data, columns, "A result with no unit")
            self.units = Units(data, unit, numbers, covariates, screen=screen)
            return
        drop = partial(drop_incomplete, names=names, numbers=numbers, sides=[formula], screen=screen)
        self._reading = Reading(formula, self._parts.known(columns), drop, names)
        self.units = Units(survey(self._parts, self._reading), unit, numbers, covariates)

    def reduce(self, work: Callable[[Units], Result], merge: Merge[Result]) -> Result:
        """`work` on all rows. It sees every unit in each partition, even those with no row there."""
        return work(self.units) if self._parts is None else self.reduce_and_count(work, merge)[0]

    def reduce_and_count(self, work: Callable[[Units], Result], merge: Merge[Result]) -> tuple[Result, Any]:
        """Also each unit's number of rows."""
        if self._parts is None:
            return work(self.units), self.units.counts
        units, covariates = self.units, None
        if units.matcher.coded is not None:
            coding = units.matcher.coded[0]
            covariates = coding, units.by_unit(dense(coding.code(units.evaluator).x))
        on_part = partial(_on_part, self._reading, units.labels, list(units.values), covariates, work)
        result, counts = self._parts.reduce(self._reading.columns, on_part, partial(_merged, merge))
        if not counts.all():
            raise ShrinkageError(CHANGED)
        return result, counts


class _PartUnits(Units):
    """One partition's rows, coded by the whole table's units."""

    def __init__(
        self, table: ModelData, names: Sequence[Any], labels: pd.Index, numbers: Sequence[Any]
    ) -> None:
        self.table, self.names, self.labels = table, list(names), labels
        self.values = {name: table.kept(name, Role.NUMBERS) for name in numbers}
        self.codes = np.empty(0, np.intp)
        if len(table):
            self.codes = match_groups([table.kept(name, Role.LABELS) for name in names], labels)
        if (self.codes < 0).any():
            raise ShrinkageError(CHANGED)


def _on_part(
    reading: Reading,
    labels: pd.Index,
    numbers: Sequence[Any],
    covariates: tuple[Coding, Floats] | None,
    work: Callable[[Units], Any],
    part: pd.DataFrame,
) -> tuple[Any, Any]:
    evaluator = reading(part)
    units = _PartUnits(evaluator.table, reading.units, labels, numbers)
    if covariates is not None and len(evaluator.table):
        coding, x = covariates
        units.require_constant(coding, x, dense(coding.code(evaluator).x))
    return work(units), units.counts


def _merged(merge: Merge[Any], parts: list[tuple[Any, Any]]) -> tuple[Any, Any]:
    return merge([result for result, _ in parts]), sum(counts for _, counts in parts)
