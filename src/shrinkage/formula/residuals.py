"""Where each row lies in a residual covariance: its subject, and its time, visit or plot."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.errors import ShrinkageError, listing
from shrinkage.formula.coding.timelines import (
    ORDER_ADVICE,
    Timeline,
    declared_levels,
    natural_timeline,
)
from shrinkage.formula.expressions.data import ModelData
from shrinkage.formula.expressions.evaluate import Evaluator
from shrinkage.formula.expressions.functions import FACTORS
from shrinkage.formula.residual_terms import ResidualFormula, ResidualKind
from shrinkage.formula.syntax import Node
from shrinkage.tables.groups import find_groups, match_groups
from shrinkage.tables.labels import Labels, kind_of, recast

ROUNDING = 1e-9  # how far arithmetic may leave a time from a whole step


@dataclass(frozen=True, eq=False)
class ResidualRows:
    """The rows' places in a residual covariance.

    `names` labels the position variables: one, two for a field, or none for cs(1 | id), whose rows all have
    visit 0. `levels` holds the first one's distinct values, in order of time. For diag, cs and us, `times`
    repeats `visits`. In new data, what is unseen or missing has code -1, and a time with no place is NaN.
    """

    kind: ResidualKind
    homogeneous: bool
    names: tuple[str, ...]
    subject_name: str  # "" if there is none
    subjects: Integers  # (rows,), all 0 if there is none
    subject_levels: pd.Index
    times: Floats  # (len(names), rows)
    visits: Integers  # (rows,), among `levels`
    levels: pd.Index

    def take(self, rows: Integers) -> "ResidualRows":
        return replace(
            self, subjects=self.subjects[rows], times=self.times.take(rows, -1), visits=self.visits[rows]
        )


@dataclass(frozen=True, eq=False)
class ResidualCoding:
    """How one table's rows were placed. It holds levels and constants, and no rows."""

    formula: ResidualFormula
    levels: pd.Index
    subject_levels: pd.Index
    _timelines: tuple[Timeline, ...] = field(repr=False)  # none where only the visit matters
    _learned: dict[Node, Any] = field(repr=False)

    def apply(self, data: Any, own_subjects: bool = False) -> ResidualRows:
        """Place every row of new data as the fit's rows were placed.

        With `own_subjects`, the data is a design of its own: its subjects are numbered among themselves, and
        a missing value or a repeated time is refused.
        """
        formula, evaluator = self.formula, Evaluator(ModelData(data), self._learned)
        positions = [evaluator.labels(node) for node in formula.positions]
        parts = [evaluator.labels(node) for node in formula.subjects]
        if not own_subjects:
            subjects = match_groups(parts, self.subject_levels) if parts else _zeros(evaluator.table)
            return self._rows(positions, subjects, self.subject_levels, evaluator.table)
        for node, labels in zip((*formula.positions, *formula.subjects), positions + parts, strict=True):
            evaluator.table.require_labels(labels, node.label)
        rows = self._rows(positions, *_subjects(formula, parts, evaluator.table), evaluator.table)
        _refuse_repeats(rows, positions, evaluator.table)
        return rows

    def visit_codes(self, data: Any) -> Integers:
        """Each new row's place among `levels`, or -1. Only the position variable is read."""
        evaluator = Evaluator(ModelData(data), self._learned)
        nodes = _visit_parts(self.formula.kind, self.formula.positions)
        return self._visits([evaluator.labels(node) for node in nodes], evaluator.table)

    def _visits(self, positions: Sequence[Labels], table: ModelData) -> Integers:
        parts = _visit_parts(self.formula.kind, positions)
        return match_groups(parts, self.levels) if parts else _zeros(table)

    def _rows(
        self, positions: list[Labels], subjects: Integers, subject_levels: pd.Index, table: ModelData
    ) -> ResidualRows:
        formula, visits = self.formula, self._visits(positions, table)
        times = np.empty((len(formula.names), len(table)))
        times[:] = np.where(visits < 0, np.nan, visits)
        for k, line in enumerate(self._timelines):
            times[k] = _times(line, positions[k].trimmed(), formula.names[k], formula.kind != "car1", table)
        name = formula.subject.name if formula.subject else ""
        return ResidualRows(
            formula.kind,
            formula.homogeneous,
            formula.names,
            name,
            subjects,
            subject_levels,
            times,
            visits,
            self.levels,
        )


def learn_residual(formula: ResidualFormula, evaluator: Evaluator) -> tuple[ResidualCoding, ResidualRows]:
    """Place the rows of a table whose incomplete rows are already dropped."""
    table = evaluator.table
    positions = [evaluator.group_labels(node).trimmed() for node in formula.positions]
    parts = [evaluator.group_labels(node) for node in formula.subjects]
    subjects, subject_levels = _subjects(formula, parts, table)
    lines = []
    if formula.kind in ("ar1", "car1", "field"):
        for node, labels in zip(formula.positions, positions, strict=True):
            lines.append(_timeline(node, labels, formula.kind != "car1", table))
    levels = _levels(formula, positions, lines, table)
    coding = ResidualCoding(formula, levels, subject_levels, tuple(lines), evaluator.learned)
    rows = coding._rows(positions, subjects, subject_levels, table)
    _refuse_repeats(rows, positions, table)
    return coding, rows


def _zeros(table: ModelData) -> Integers:
    return np.zeros(len(table), np.int32)


def _visit_parts(kind: ResidualKind, positions: Sequence[Any]) -> Sequence[Any]:
    return positions[:1] if kind == "field" else positions


def _subjects(formula: ResidualFormula, parts: list[Labels], table: ModelData) -> tuple[Integers, pd.Index]:
    if not parts:
        return _zeros(table), pd.RangeIndex(1)
    return find_groups(parts, [node.label for node in formula.subjects])


def _levels(
    formula: ResidualFormula, positions: list[Labels], lines: list[Timeline], table: ModelData
) -> pd.Index:
    if not positions:
        return pd.RangeIndex(1)
    names = [node.label for node in _visit_parts(formula.kind, formula.positions)]
    levels = find_groups(_visit_parts(formula.kind, positions), names)[1]
    if formula.kind == "diag" or (not lines and declared_levels(formula.positions[0], table) is not None):
        return levels
    line = lines[0] if lines else natural_timeline(levels, whole=False)
    return levels if line is None else levels[np.argsort(line.places(levels), kind="stable")]


def _timeline(node: Node, labels: Labels, whole: bool, table: ModelData) -> Timeline:
    """With `whole`, a factor's levels are a step apart. Otherwise its values say how far, if they can."""
    levels = labels.levels.rename(node.label)
    declared, line = declared_levels(node, table), natural_timeline(levels, whole)
    if declared is not None and (whole or line is None):
        return Timeline("declared", declared)
    if line is None and len(levels) > 2:
        raise _unordered(node.label, labels, table)
    if line is None:  # two times are a step apart in either order
        return Timeline("declared", levels)
    if whole and node.is_call(*FACTORS):
        return Timeline("declared", levels[np.argsort(line.places(levels), kind="stable")])
    # Any times of day share some tiny step. It is the series' own only if two of them are that far apart.
    if whole and line.rule == "seconds" and np.diff(np.sort(line.places(levels))).min() > 1 + ROUNDING:
        raise ShrinkageError(
            f"The times in {node.label!r} have no common step. Round them to one, or use car1(), "
            "which takes any times."
        )
    return line


def _unordered(name: str, labels: Labels, table: ModelData) -> ShrinkageError:
    is_word = np.asarray(recast(labels.levels, "number").isna())
    if kind_of(labels.levels) != "time" and is_word.mean() < 0.5:
        return ShrinkageError(
            f"{name!r} holds numbers but for {listing(labels.levels[is_word], 3)} in "
            f"{table.name_rows(labels.spread(is_word, False))}. Correct it, or leave it empty."
        )
    return ShrinkageError(
        f"The residual needs the order of {name!r}, which {listing(labels.levels)} do not show. "
        f"{ORDER_ADVICE}"
    )


def _times(line: Timeline, labels: Labels, name: str, whole: bool, table: ModelData) -> Floats:
    places = line.places(labels.levels)
    if (infinite := np.isinf(places)).any():
        raise ShrinkageError(
            f"{name!r} is infinite in {table.name_rows(labels.spread(infinite, False))}. "
            "Correct it, or leave it empty."
        )
    if whole and (between := np.abs(places - np.round(places)) > ROUNDING).any():
        raise ShrinkageError(
            f"ar1() counts whole steps, and {name!r} has {listing(labels.levels[between], 3)} in "
            f"{table.name_rows(labels.spread(between, False))}. Number the steps, or for a series use "
            "car1(), which takes any times."
        )
    return labels.spread(np.round(places) if whole else places, np.nan)


def _refuse_repeats(rows: ResidualRows, positions: list[Labels], table: ModelData) -> None:
    """Two rows in one place would be perfectly correlated."""
    if rows.kind == "diag" or not positions:
        return
    placed = np.flatnonzero(~np.isnan(rows.times).any(axis=0))
    keys = np.vstack([rows.subjects, rows.times])
    repeats = placed[pd.DataFrame(keys[:, placed].T).duplicated().to_numpy()]
    if not len(repeats):
        return
    row = repeats[0]
    pairs = zip(rows.names, positions, strict=True)
    place = " and ".join(f"{name} {listing(labels.levels[labels.codes[[row]]])}" for name, labels in pairs)
    if rows.subject_name:
        place += f" of {rows.subject_name} {listing(rows.subject_levels[rows.subjects[[row]]])}"
    where = table.name_rows((keys == keys[:, [row]]).all(axis=0))
    others = f" In all, {len(repeats):,} rows repeat an earlier one." if len(repeats) > 1 else ""
    raise ShrinkageError(f"The data has {place} more than once, in {where}.{others} {_repeat_advice(rows)}")


def _repeat_advice(rows: ResidualRows) -> str:
    if rows.kind == "field":
        site = f"{rows.subject_name}:year" if rows.subject_name else "site"
        row, column = rows.names
        return (
            f"A plot can have one row. If there are several fields, write ar1({row}):ar1({column}) | {site}."
        )
    if rows.subject_name:
        return (
            "A subject can have one row at each time. Correct or average them, or if its label is reused, "
            f"add what tells the subjects apart, as in | site:{rows.subject_name}."
        )
    return f"If there are several series, name them, as in {rows.kind}({rows.names[0]} | id)."
