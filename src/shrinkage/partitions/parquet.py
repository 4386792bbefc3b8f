"""Parquet files, read a batch at a time."""

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import pandas as pd

from shrinkage.display.progress import progress
from shrinkage.errors import ShrinkageError
from shrinkage.partitions.base import Merge, Partitions, Result, fold, located, stacked

BATCH_ROWS = 1_000_000


class ParquetFiles(Partitions):
    """A Parquet file, or a folder of them, in which a subfolder named year=2024 adds a column."""

    first_row = 0  # of each file, in refusals

    def __init__(self, path: str | os.PathLike[str]) -> None:
        import pyarrow.dataset as ds

        self.path = os.path.expanduser(path)
        with _reading(self.path):
            dataset = ds.dataset(os.path.abspath(self.path), format="parquet", partitioning="hive")
        self._files, self.rows = [], 0
        self._types: dict[str, Any] = {}
        for file in dataset.get_fragments():
            with _reading(file.path):
                self._types |= {field.name: field.type for field in file.physical_schema}
                self.rows += file.metadata.num_rows
            self._files.append((file.path, ds.get_partition_keys(file.partition_expression)))
        if not self._files:
            raise ShrinkageError(f"There are no Parquet files in {self.path!r}. Check the folder's name.")
        self._types = {field.name: field.type for field in dataset.schema} | self._types
        saved = (dataset.schema.pandas_metadata or {}).get("index_columns", [])
        self._index = [name for name in saved if isinstance(name, str) and name in self._types]
        self.names = list(self._types)

    def reduce(
        self,
        columns: Sequence[Any],
        work: Callable[[pd.DataFrame], Result],
        merge: Merge[Result],
        size: Callable[[Result], int] = lambda _: 1,
    ) -> Result:
        with closing(self._results(self.known(columns), work)) as results:  # a refusal ends the progress bar
            return fold(results, merge, size)

    def empty(self, columns: Sequence[Any]) -> pd.DataFrame:
        import pyarrow as pa

        return self._frame({name: pa.array([], self._types[name]) for name in self.known(columns)}, 0)

    def head(self, columns: Sequence[Any]) -> pd.DataFrame:
        first = self._first(self.known(columns))
        return self._frame(first, 0) if first else self.empty(columns)

    def _results(
        self, columns: list[str], work: Callable[[pd.DataFrame], Result]
    ) -> Generator[Result, None, None]:
        if not self.rows:
            yield work(self.empty(columns))
        with progress("Reading rows", self.rows) as advance:
            for path, start, arrays in self._batches(columns):
                with located(None if len(self._files) == 1 else repr(os.path.relpath(path, self.path))):
                    result = work(self._frame(arrays, start))
                advance(len(arrays[columns[0]]))
                yield result

    def _batches(self, columns: list[str]) -> Iterator[tuple[str, int, dict[str, Any]]]:
        """Each batch's file, first row and Arrow arrays. A file that lacks a column is missing there."""
        import pyarrow as pa
        from pyarrow.parquet import ParquetFile

        stored = {name: self._stored_name(name) for name in columns}
        for path, keys in self._files:
            # A dataset's own scanner reads ahead of a slow consumer, and holds whole row groups.
            with _reading(path), ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
                held, start = [name for name in file.schema_arrow.names if name in stored.values()], 0
                for batch in file.iter_batches(BATCH_ROWS, columns=held):
                    arrays = {
                        name: batch[own] if own in held else pa.repeat(pa.scalar(keys.get(own)), len(batch))
                        for name, own in stored.items()
                    }
                    yield path, start, arrays
                    start += len(batch)

    def _stored_name(self, name: str) -> str:
        return name

    def _first(self, columns: list[str]) -> dict[str, Any]:
        """The arrays of the first batch, if there is one."""
        return next((arrays for _, _, arrays in self._batches(columns)), {})

    def _frame(self, arrays: dict[str, Any], start: int) -> pd.DataFrame:
        import pyarrow as pa

        # As floats, long identifiers would run together.
        exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype(), pa.bool_(): pd.BooleanDtype()}
        columns = {
            name: array.to_pandas(types_mapper=exact.get if array.null_count else None)
            for name, array in arrays.items()
        }
        frame = pd.DataFrame(columns, copy=False)
        frame.index += start + self.first_row
        return frame

    def _bytes(self, columns: list[Any]) -> float:
        arrays = self._first(columns).values()
        return self.rows * sum(max(8, array.nbytes / max(len(array), 1)) for array in arrays)

    def _whole(self, columns: list[Any]) -> pd.DataFrame:
        frame = stacked(list(self._results(self.known([*columns, *self._index]), lambda part: part)))
        if self._index:
            frame = frame.set_index(self._index, drop=False)[columns]
            return frame.rename_axis([None if n.startswith("__index_level_") else n for n in self._index])
        return frame if len(self._files) == 1 else frame.reset_index(drop=True)


@contextmanager
def _reading(path: str) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except FileNotFoundError:
        raise ShrinkageError(f"There is no file or folder {path!r}. Check its name.") from None
    except (pa.ArrowException, OSError) as error:
        raise ShrinkageError(
            f"Cannot read {path!r} as Parquet ({str(error).splitlines()[0].rstrip('.')}). "
            "Give sound Parquet files alone, or read the data into a table first."
        ) from None
