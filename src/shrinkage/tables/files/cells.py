"""A file's table before its columns are given types."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shrinkage.core.errors import ShrinkageError, counted, listing, named_rows, unknown
from shrinkage.tables import spelling
from shrinkage.tables.files.header import Row
from shrinkage.tables.files.totals import rows_of_data

log = logging.getLogger("shrinkage")

ROWS_AT_ONCE = 500


@dataclass(frozen=True)
class Cells:
    """The cells under a header: trimmed text, null where empty. Parquet's columns keep their types.

    Attributes
    ----------
    source
        The file, as messages name it.
    header
        The trimmed names, which may be empty or repeated.
    columns
        An Arrow array for each name.
    index
        Each row's number, as a spreadsheet shows it.
    separator
        What separated the cells, or None if the file was not text.
    """

    source: str
    header: list[str]
    columns: list[pa.Array]
    index: pd.Index
    separator: str | None = None

    @classmethod
    def tidied(
        cls, source: str, header: Row, columns: list[pa.Array], first_row: int, separator: str | None = None
    ) -> "Cells":
        """Trim the text, and leave out empty rows, repeats of the header and closing rows of totals."""
        columns = [spelling.trimmed(column) for column in columns]
        index = pd.RangeIndex(first_row, first_row + (len(columns[0]) if columns else 0), name="row")
        cells = cls(source, [name.strip() for name in header], columns, index, separator)
        cells = cells._without_filler()._without_totals()
        if cells.index.empty:
            raise ShrinkageError(f"There are no rows in {source}. It needs a header with data below it.")
        return cells

    def find(self, name: str) -> list[int]:
        """The columns called `name` or, if there are none, those that differ only in case or padding."""
        return spelling.find(name, self.header)

    def position(self, name: str) -> int:
        """The one column that `name` means."""
        found = self.find(name)
        if not found:
            raise unknown("column", name, list(filter(None, self.header)))
        if not all(self.columns[at].equals(self.columns[found[0]]) for at in found[1:]):
            raise ShrinkageError(f"Several columns of {self.source} are named {name!r}. Rename all but one.")
        return found[0]

    def distinct_names(self) -> dict[str, int]:
        """Each named column's position, with '.1', '.2' after a repeated name."""
        seen: Counter[str] = Counter()
        positions = {}
        for at, name in enumerate(self.header):
            if name:
                positions[f"{name}.{seen[name]}" if seen[name] else name] = at
                seen[name] += 1
        return positions

    def rows(self, where: pa.Array) -> str:
        """Name the rows that a mask picks: 'rows 3, 8 and 2 more'."""
        return named_rows(self.index[_mask(where)])

    def refuse_errors(self, at: int) -> None:
        """A formula that failed, as #REF! shows, gave neither a label nor a missing value."""
        column = self.columns[at]
        if column.type != pa.string():
            return
        if not any(pc.starts_with(column, start).true_count for start in ("#", "Err:")):
            return
        if (failed := pc.match_substring_regex(column, spelling.FORMULA_ERROR)).true_count:
            found = listing(column.filter(failed).unique().to_pylist(), 3)
            raise ShrinkageError(
                f"Column {self.header[at]!r} has the spreadsheet error {found} in {self.rows(failed)}. "
                "Correct the formula, or leave the cell empty."
            )

    @cached_property
    def decimal_marks(self) -> set[str]:
        """The decimal marks that the file's columns show beyond doubt."""
        samples = [column[:10_000] for column in self.columns if column.type == pa.string()]
        readings = [spelling.possible_marks(spelling.without_missing(sample)) for sample in samples]
        return {marks[0] for marks in readings if len(marks) == 1}

    def only(self, keep: np.ndarray) -> "Cells":
        """The rows that a mask picks."""
        if keep.all():
            return self
        return replace(self, columns=[column.filter(keep) for column in self.columns], index=self.index[keep])

    def with_column(self, at: int, column: pa.Array) -> "Cells":
        return replace(self, columns=[*self.columns[:at], column, *self.columns[at + 1 :]])

    def _without_filler(self) -> "Cells":
        filled = np.zeros(len(self.index), bool)
        repeated = np.full(len(self.index), len(self.header) > 1)
        for name, column in zip(self.header, self.columns, strict=True):
            filled |= _mask(column.is_valid())
            if name and repeated.any():
                repeated &= _mask(pc.equal(column, name)) if column.type == pa.string() else False
        if (repeated := repeated & filled).any():
            log.info("Left out %s of the header in %s.", counted(int(repeated.sum()), "repeat"), self.source)
        return self.only(filled & ~repeated)

    def _without_totals(self) -> "Cells":
        rows = rows_of_data(self.columns)
        for number in self.index[rows:]:
            log.info("Left out row %d of %s, which holds totals.", number, self.source)
        return self.only(np.arange(len(self.index)) < rows)


def columns_of(rows: Iterable[Row], width: int) -> list[pa.Array]:
    """Turn rows, cut or filled to `width`, into columns, holding few Python strings at a time."""
    rows, chunks = iter(rows), []
    while batch := list(islice(rows, ROWS_AT_ONCE)):
        even = (row if len(row) == width else [*row, *[""] * width][:width] for row in batch)
        chunks.append(pa.array(list(chain.from_iterable(even)), pa.string()))
    cells = pa.chunked_array(chunks, pa.string()).combine_chunks()
    return [cells.take(np.arange(at, len(cells), width)) for at in range(width)]


def _mask(flags: pa.Array) -> np.ndarray:
    return np.asarray(flags.fill_null(False))
