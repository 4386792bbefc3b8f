"""Find the closing rows of a table that only sum up the others. Any doubt keeps a row."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shrinkage.core.arrays import Floats
from shrinkage.tables import spelling

SUMS = {"total", "totals", "grand total", "sum", "total général", "somme", "total general", "total geral"}
SUMS |= {"summe", "gesamt", "gesamtergebnis", "gesamtsumme", "totale", "totale complessivo", "suma", "summa"}
SUMS |= {"totaal", "eindtotaal", "totalt", "razem", "итого", "合計", "合计"}
MEANS = {"average", "avg", "mean", "moyenne", "mittelwert", "durchschnitt", "média", "promedio", "平均"}
MOST_ROWS = 2  # a total and a mean
SEARCHED_COLUMNS = 50
TOWERING = 5.0  # times the largest of the others, beyond which a sum that no word names is no coincidence
CLOSE = 1e-3  # since the others may have been rounded
SAMPLE = 50  # rows at each end
DIGIT = re.compile(r"\d")


class Figure(NamedTuple):
    """A cell of a closing row, as read with one decimal mark."""

    value: float
    decimals: int
    above: Floats  # the finite numbers in its column's data

    @property
    def is_sum(self) -> bool:
        return bool(self.value and np.isclose(self.above.sum(), self.value, rtol=CLOSE, atol=0))

    @property
    def is_mean(self) -> bool:
        return bool(np.isclose(self.above.mean(), self.value, rtol=1e-9, atol=0.5 * 10.0**-self.decimals))

    @property
    def is_constant(self) -> bool:
        return bool((self.above == self.value).all())

    @property
    def towers(self) -> bool:
        return bool(abs(self.value) / TOWERING >= np.abs(self.above).max() > 0)


def rows_of_data(columns: Sequence[pa.Array]) -> int:
    """How many come before those. A word is not enough, since a unit may have that name."""
    rows = len(columns[0]) if columns else 0
    text = [column for column in columns[:SEARCHED_COLUMNS] if column.type == pa.string()]
    for first in range(max(rows - MOST_ROWS, 2), rows):
        if all(_sums_up(text, row, first) for row in range(first, rows)):
            return first
    return rows


def _sums_up(columns: Sequence[pa.Array], row: int, above: int) -> bool:
    cells = [(column[row].as_py() or "", column[:above]) for column in columns]
    names = {_name(cell, data) for cell, data in cells}
    numbers = [(cell, data) for cell, data in cells if DIGIT.search(cell)]
    if names & SUMS:  # beside which a rate, say, need not add up
        return any(figure.is_sum for pair in numbers for figure in _figures(*pair))
    # An ordinary file's columns need not be read whole.
    samples = ((cell, pa.concat_arrays([data[:SAMPLE], data[-SAMPLE:]])) for cell, data in numbers)
    if not (names & MEANS or any(figure.towers for pair in samples for figure in _figures(*pair))):
        return False
    readings = [list(_figures(*pair)) for pair in numbers]
    varying = [own for own in readings if own and not any(figure.is_constant for figure in own)]
    figures = [figure for own in varying for figure in own]
    if names & MEANS:
        # A whole number is too easily a coincidence, unless there is a total too.
        telling = any(figure.decimals or len(columns[0]) - above > 1 for figure in figures)
        return telling and all(any(figure.is_mean for figure in own) for own in varying)
    towering = any(figure.towers for figure in figures)
    return towering and all(any(figure.is_sum for figure in own) for own in varying)


def _name(cell: str, data: pa.Array) -> str | None:
    """A word for a sum or a mean, unless it is one of the column's own labels."""
    name = spelling.folded(cell).rstrip(":.")
    return name if (name in SUMS or name in MEANS) and not pc.equal(data, cell).true_count else None


def _figures(cell: str, data: pa.Array) -> Iterator[Figure]:
    """One for each decimal mark with which the cell and its column are numbers."""
    column = spelling.without_missing(pa.concat_arrays([data, pa.array([cell])]))
    for mark in spelling.possible_marks(column):
        values = spelling.to_floats(column, mark)
        decimals = len(DIGIT.findall(cell.partition(mark)[2])) + 2 * cell.endswith("%")
        if len(above := values[:-1][np.isfinite(values[:-1])]):
            yield Figure(float(values[-1]), decimals, above)
