"""Parquet too large for `read_table`, read a batch at a time under the same headings and types."""

import os
from collections.abc import Collection
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shrinkage.tables import spelling
from shrinkage.tables.files import convert
from shrinkage.tables.files.cells import Cells
from shrinkage.tables.files.reading import PARQUET
from shrinkage.tables.partitions import ParquetFiles

MANY_ROWS = 2_000_000


def comes_in_batches(path: str) -> bool:
    """Whether this is a folder or a large Parquet file. `read_table` refuses what cannot be opened."""
    if path == "-" or not os.path.isfile(path):
        return path != "-" and os.path.isdir(path)
    try:
        with open(path, "rb") as file:
            if file.read(len(PARQUET)) != PARQUET:
                return False
        from pyarrow.parquet import read_metadata

        return bool(read_metadata(path).num_rows >= MANY_ROWS)
    except (OSError, pa.ArrowException):
        return False


class Batches(ParquetFiles):
    """The columns are those of `read_table`. The first batch settles whether text stands for numbers."""

    first_row = 2  # as `read_table` counts

    def __init__(
        self, path: str, labels: Collection[str], numbers: Collection[str], wanted: Collection[str]
    ) -> None:
        super().__init__(path)
        self._source, self._labels, self._index = repr(path), labels, []
        names = list(dict.fromkeys([*wanted, *numbers, *labels]))
        headings = [name.strip() for name in self.names]
        header = Cells(self._source, headings, [pa.array([name]) for name in self.names], pd.RangeIndex(1))
        self._stored = {name: self.names[header.position(name)] for name in names}
        self.names, self._numbers, self._missing = names, set(numbers), {}
        for name, first in self._first(names).items():
            if (first := spelling.trimmed(first)).type != pa.string() or name in numbers:
                continue
            if self._stored[name] in self._keys:  # all the folders' names have shown it to be text
                continue
            cells = Cells(self._source, [name], [first], pd.RangeIndex(len(first)) + self.first_row)
            typed = (convert.as_labels if name in labels else convert.as_found)(cells, 0)
            if name not in labels and typed.dtype.kind in "fiub" and typed.notna().any():
                self._numbers.add(name)
            elif name not in labels or typed.dtype.kind in "iu":
                kept = set(typed.dropna().unique())
                marks = [mark for mark in convert.LOOKS_MISSING if mark not in kept]
                self._missing[name] = pa.array(marks, pa.string())

    def _stored_name(self, name: str) -> str:
        return self._stored[name]

    def _frame(self, arrays: dict[str, Any], start: int) -> pd.DataFrame:
        columns = {name: spelling.trimmed(array) for name, array in arrays.items()}
        for name in columns.keys() & self._missing.keys():
            if columns[name].type == pa.string():
                columns[name] = spelling.blanked(columns[name], pc.is_in(columns[name], self._missing[name]))
        frame = super()._frame(columns, start).rename_axis("row")
        for name in columns.keys() & self._numbers:
            if columns[name].type == pa.string() and len(frame):
                frame[name] = convert.as_numbers(Cells(self._source, [name], [columns[name]], frame.index), 0)
        return frame

    def empty(self, columns: Any) -> pd.DataFrame:
        frame = super().empty(columns)
        return frame.astype({name: float for name in frame if name in self._numbers})
