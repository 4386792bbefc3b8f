"""Learn a formula's levels and constants from partitions, as they would be learned from all rows at once.

The constants come from `StreamedSample`. The levels come from example rows: a few, among which every
level occurs. The code for tables in memory then runs on those.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core import memory
from shrinkage.core.errors import ShrinkageError
from shrinkage.formula.bases.samples import NoValuesError, StreamedSample
from shrinkage.formula.coding.matrix import MAX_COLUMNS
from shrinkage.formula.expressions.data import ModelData, Role
from shrinkage.formula.expressions.evaluate import Evaluator
from shrinkage.formula.expressions.functions import LEARNED
from shrinkage.formula.syntax import Node
from shrinkage.formula.terms import Formula, variables_of
from shrinkage.tables.labels import Labels, cross, factorize
from shrinkage.tables.partitions import COPIES, Partitions, stacked

CHANGED = "The data changed between two readings. Write it to Parquet, or persist it, and try again."

Examples = tuple[pd.DataFrame, Counter[str]]  # and the rows left out, by reason


@dataclass
class Reading:
    """How every partition is read. `survey` fills in the roles and the constants."""

    formula: Formula
    columns: Sequence[Any]
    drop: Callable[[ModelData], None]  # leaves out the rows that cannot be used
    units: Sequence[Any] = ()  # columns that group the rows, besides the formula's
    roles: dict[str, Role] = field(default_factory=dict)
    learned: dict[Node, Any] = field(default_factory=dict)

    def __call__(self, part: pd.DataFrame) -> Evaluator:
        table = ModelData(part, self.roles)
        self.drop(table)
        return Evaluator(table, self.learned)


def survey(parts: Partitions, reading: Reading) -> Evaluator:
    """The example rows, with the constants and the left-out counts of the whole table."""
    _find_roles(parts, reading)
    _learn_constants(parts, reading)
    rows, left_out = parts.reduce(
        reading.columns,
        partial(_examples, reading),
        partial(_merged_examples, reading),
        lambda examples: len(examples[0]),
    )
    evaluator = reading(rows)
    evaluator.table.reasons = left_out
    evaluator.table.require_rows()
    return evaluator


def _find_roles(parts: Partitions, reading: Reading) -> None:
    """Whether text is labels, or numbers with a stray word, depends on the whole column."""
    for name in dict.fromkeys(name for name, role in reading.formula.right_reads if role is Role.EITHER):
        values, repeats = parts.empty([name]), None
        dtype = values[name].dtype
        if dtype.kind not in "fiub" and not isinstance(dtype, pd.CategoricalDtype):
            values, repeats = parts.reduce([name], _distinct, _merged_distinct)
        reading.roles[name] = ModelData(values).natural_role(name, repeats)


def _distinct(part: pd.DataFrame, repeats: Any = None) -> tuple[pd.DataFrame, Any]:
    """A row for each value of the one column, and how often it occurs. Many are too many to be a factor."""
    codes = factorize(part.iloc[:, 0], part.columns[0]).codes + 1
    rows = _first_rows(codes)
    if len(rows) > MAX_COLUMNS + 2:
        ModelData(part).natural_role(part.columns[0], repeats)
        rows = rows[: MAX_COLUMNS + 2]
    return part.iloc[rows], np.bincount(codes, repeats)[codes[rows]]


def _merged_distinct(parts: list[tuple[pd.DataFrame, Any]]) -> tuple[pd.DataFrame, Any]:
    return _distinct(stacked([rows for rows, _ in parts]), np.concatenate([repeats for _, repeats in parts]))


def _learn_constants(parts: Partitions, reading: Reading) -> None:
    formula = reading.formula
    factors = [factor for group in formula.random for factor in (*group.factors, *group.weights)]
    nodes = [*formula.outcomes, *variables_of(formula.matrices()), *formula.offsets, *factors]
    for node in dict.fromkeys(_transforms(nodes)):
        sample = StreamedSample(partial(_over_values, parts, reading, node))
        with suppress(NoValuesError):  # the next pass refuses it, and names a row
            reading.learned[node] = Evaluator(ModelData(parts.empty(reading.columns))).learn(node, sample)


def _transforms(nodes: Iterable[Node]) -> Iterator[Node]:
    """The calls that learn from the data, innermost first."""
    for node in nodes:
        yield from _transforms(node.args)
        if node.is_call(*LEARNED):
            yield node


def _over_values(parts: Partitions, reading: Reading, node: Node, work: Any, *merging: Any) -> Any:
    return parts.reduce(reading.columns, partial(_on_values, reading, node, work), *merging)


def _on_values(reading: Reading, node: Node, work: Callable[[Any], Any], part: pd.DataFrame) -> Any:
    evaluator = reading(part)
    return work(evaluator.finite_argument(node) if len(evaluator.table) else np.empty(0))


def _examples(reading: Reading, part: pd.DataFrame) -> Examples:
    evaluator = reading(part)
    table = evaluator.table
    chosen = np.zeros(len(table), np.bool_)
    if len(table):
        chosen[0] = True
        for codes in _factors(reading, evaluator):
            chosen[_first_rows(codes)] = True
    return part.take(table.rows[chosen]), table.reasons


def _factors(reading: Reading, evaluator: Evaluator) -> Iterator[Any]:
    """The rows' codes in each factor. What is undefined is refused here, where its row has a place."""
    for node in (*reading.formula.outcomes, *reading.formula.offsets):
        evaluator.variable(node, Role.NUMBERS)
    for variable in variables_of(reading.formula.matrices()):
        if isinstance(value := evaluator.variable(variable, Role.EITHER), Labels):
            if len(value.trimmed().levels) > MAX_COLUMNS:
                raise ShrinkageError(
                    f"{variable.label!r} has more levels than the limit of {MAX_COLUMNS:,} columns. Put a "
                    "factor with many levels after a bar, as in (1 | id), or store numbers as numbers."
                )
            yield value.codes
    groups = []
    for group in reading.formula.random:
        parts = [evaluator.group_labels(node) for node in group.factors]
        if group.weights:
            yield from (member.codes + 1 for member in parts)
        else:
            groups.append(parts)
    if reading.units:
        groups.append([evaluator.table.kept(name, Role.LABELS) for name in reading.units])
    for labels in groups:
        yield cross([part.codes for part in labels], [len(part.levels) for part in labels])[0]


def _merged_examples(reading: Reading, parts: list[Examples]) -> Examples:
    size = sum(rows.memory_usage().sum() for rows, _ in parts)
    memory.require(COPIES * size, "Listing the levels", "Group the rows by a column with fewer levels.")
    left_out: Counter[str] = Counter()
    for _, counts in parts:
        left_out.update(counts)
    return _examples(reading, stacked([rows for rows, _ in parts]))[0], left_out


def _first_rows(codes: Any) -> Any:
    """The first row with each code."""
    first = np.full(codes.max(initial=0) + 1, -1)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return first[first >= 0]
