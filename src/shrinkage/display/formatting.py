"""A table's values as text: the one place that chooses rows and forms, for terminals and notebooks."""

import math
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shrinkage.core.arrays import Floats
from shrinkage.display.digits import beside_errors, by_size, with_commas, written
from shrinkage.display.text import printable

MAX_ROWS = 40
ROWS_AT_EACH_END = 10
THE_REST = "For all rows, use the result's table."

_P_VALUES = re.compile(r"[pq]_value|p_chi_squared")
_CRITERIA = re.compile(r"criterion|aic|bic|log_likelihood|deviance")  # only their differences matter
_UNIT_SCALE = re.compile(r"(p|prob|corr)_.*|shrinkage")
_IDENTIFIERS = re.compile(r"(.*[_ ])?(year|season|id|code|label|unit|group|level)", re.IGNORECASE)
_COUNTS = re.compile(r"n|n_.*|df|rank.*|trials|successes|rows|levels")


@dataclass(frozen=True)
class Column:
    heading: str
    cells: list[str]  # A number may end in spaces, which keep its point in line.
    numeric: bool = False
    shades: tuple[float, ...] = ()  # From 0 to 1, a cell each, for a page to tint them by.


@dataclass(frozen=True)
class TextTable:
    """The rows of a table that are shown. `hidden` more are left out before position `gap`."""

    labels: list[Column]
    values: list[Column]
    rows: int
    gap: int
    hidden: int

    def shown(self, table: pd.DataFrame) -> pd.DataFrame:
        """The same rows of a table of the full length."""
        return pd.concat([table.head(self.gap), table.tail(self.gap)]) if self.hidden else table

    def omission(self, rest: str) -> str:
        return f"Showing {self.rows:,} of {self.rows + self.hidden:,} rows. {rest}"


def format_table(table: pd.DataFrame, max_rows: int | None = MAX_ROWS) -> TextTable:
    """Format a table, or only its top and bottom if it has more than `max_rows` rows."""
    total, gap = len(table), 0
    labelled = not (isinstance(table.index, pd.RangeIndex) and table.index.name is None)
    if max_rows is not None and total > max_rows:
        gap = min(ROWS_AT_EACH_END, max_rows // 2)
        table = table.iloc[np.r_[:gap, total - gap : total]]
    labels = [
        Column(label_text(name), _label_cells(table.index.get_level_values(level)))
        for level, name in enumerate(table.index.names if labelled else [])
    ]
    return TextTable(labels, _value_columns(table), len(table), gap, total - len(table))


def label_text(label: object) -> str:
    """A label as the user wrote it: no separators, no rounding, and blank if missing."""
    if isinstance(label, tuple):
        return ":".join(map(label_text, label))
    if pd.isna(label) is True:
        return ""
    if isinstance(label, pd.Timestamp) and label == label.normalize():
        return label.date().isoformat()
    return printable(str(label).removesuffix(".0") if isinstance(label, float) else str(label))


def percent(p: float) -> str:
    """A probability in whole percents. Rounding never makes it look impossible or certain."""
    if math.isnan(p):
        return ""
    if p < 0.01:
        return "<1%"
    return ">99%" if p > 0.99 else f"{p:.0%}"


def interval_text(estimate: float, lower: float, upper: float) -> tuple[str, str, str]:
    """An estimate and its limits, for a sentence."""
    row = dict(
        zip(("estimate", "lower", "upper"), np.array([[estimate], [lower], [upper]], float), strict=True)
    )
    measured = beside_errors(row)
    texts = (measured[name] if name in measured else _float_text(name, row[name]) for name in row)
    first, second, third = (text[0].as_py() for text in texts)
    return first, second, third


def _label_cells(labels: pd.Index | pd.Series) -> list[str]:
    if labels.dtype.kind in "iu" and not labels.hasnans:
        return list(map(str, labels.tolist()))
    cells = labels.tolist()
    if set(map(type, cells)) == {str} and printable(whole := "".join(cells)) == whole:
        return cells
    return list(map(label_text, cells))


def _value_columns(table: pd.DataFrame) -> list[Column]:
    columns = [(label_text(name), column.infer_objects()) for name, column in table.items()]
    floats = {name: _floats(column) for name, column in columns if column.dtype.kind == "f"}
    repeated = {name for name, times in Counter(name for name, _ in columns).items() if times > 1}
    measured = beside_errors({name: floats[name] for name in floats if name not in repeated})
    formatted = []
    for heading, column in columns:
        numeric = column.dtype.kind in "fiu"
        if not numeric or _IDENTIFIERS.fullmatch(heading):
            cells = _label_cells(column)
        elif column.dtype.kind in "iu":
            cells = _integer_cells(heading, column)
        else:
            text = measured[heading] if heading in measured else _float_text(heading, _floats(column))
            cells = text.to_pylist()
        formatted.append(Column(heading, cells, numeric))
    return formatted


def _floats(column: pd.Series) -> Floats:
    return column.to_numpy(float, na_value=np.nan)


def _integer_cells(heading: str, column: pd.Series) -> list[str]:
    if not _COUNTS.fullmatch(heading) and column.dropna().between(1800, 2200).all():  # years
        return _label_cells(column)
    return pc.if_else(column.isna().to_numpy(), "", with_commas(column.fillna(0).to_numpy())).to_pylist()


def _float_text(heading: str, values: Floats) -> pa.Array:
    if _P_VALUES.fullmatch(heading):
        small = values < 1e-4
        return pc.if_else(small, "<0.0001", written(np.where(small, 0, values), 4))
    if _UNIT_SCALE.fullmatch(heading) and not (np.abs(values) > 1).any():
        return written(values, 3, may_vanish=True)
    if heading == "statistic" or _CRITERIA.fullmatch(heading):
        return written(values, 2, may_vanish=True)
    return written(values, by_size(values))
