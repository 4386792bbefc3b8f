"""Find the closing rows of a table that only sum up the others."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from shrinkage.core.arrays import Floats
from shrinkage.tables import spelling

SUMS = {"total", "totals", "totale", "totaal", "totalt", "sum", "summe", "somme", "suma", "summa", "gesamt"}
SUMS |= {"gesamtergebnis", "gesamtsumme", "eindtotaal", "razem", "итого", "合計", "合计"}
MEANS = {"average", "avg", "mean", "moyenne", "mittelwert", "durchschnitt", "média", "promedio"}
MEANS |= {"gemiddelde", "平均"}
MOST_ROWS = 2  # a total and a mean
SEARCHED_COLUMNS = 50
TOWERING = 5.0  # times the largest of the others, beyond which a sum that no word names is no coincidence
CLOSE = 1e-3  # since the others may have been rounded
SAMPLE = 100
DIGIT = re.compile(r"\d")


def rows_of_data(columns: Sequence[pa.Array]) -> int:
    """How many come before those. A word is not enough, since a unit may have that name."""
    rows = len(columns[0]) if columns else 0
    text = [column for column in columns[:SEARCHED_COLUMNS] if column.type == pa.string()]
    for first in range(max(rows - MOST_ROWS, 2), rows):
        if all(_sums_up(text, row, first) for row in range(first, rows)):
            return first
    return rows


def _sums_up(columns: Sequence[pa.Array], row: int, above: int) -> bool:
    cells = [spelling.folded(column[row].as_py() or "").rstrip(":.") for column in columns]
    numeric = [(column, cell) for column, cell in zip(columns, cells, strict=True) if DIGIT.search(cell)]
    if MEANS.intersection(cells):
        return any(_is_mean(values[row], values[:above]) for own, _ in numeric for values in _readings(own))
    named = any(SUMS.intersection(cell.split()) for cell in cells)
    return any(
        _is_sum(values[row], values[:above], 0 if named else TOWERING)
        for own, cell in numeric
        if named or _may_tower(own, cell, above)
        for values in _readings(own)
    )


def _is_sum(value: float, above: Floats, times_largest: float) -> bool:
    above = np.nan_to_num(above, posinf=0, neginf=0)
    large = value != 0 and abs(value) >= times_largest * np.abs(above).max()
    return bool(large and np.isclose(above.sum(), value, rtol=CLOSE, atol=0))


def _is_mean(value: float, above: Floats) -> bool:
    """A whole number, or one that every row has, is too easily a coincidence."""
    above = above[np.isfinite(above)]
    decimals = len(np.format_float_positional(value).partition(".")[2])
    if not (decimals and len(above)) or (above == value).all():
        return False
    return bool(np.isclose(above.mean(), value, rtol=1e-9, atol=0.5 * 10.0**-decimals))


def _may_tower(column: pa.Array, cell: str, above: int) -> bool:
    """From the first rows, so that an ordinary file's columns need not be read."""
    sample = pa.concat_arrays([column[: min(SAMPLE, above)], pa.array([cell])])
    sizes = (np.nan_to_num(np.abs(values), posinf=0) for values in _readings(sample))
    return any(own[-1] > 0 and own[-1] >= TOWERING * own[:-1].max() for own in sizes)


def _readings(column: pa.Array) -> list[Floats]:
    """As numbers, with each decimal mark that is possible."""
    column = spelling.without_missing(column)
    return [spelling.to_floats(column, mark) for mark in spelling.possible_marks(column)]
