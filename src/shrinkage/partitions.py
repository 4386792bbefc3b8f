"""Tables that are read a part at a time: Parquet files and Dask DataFrames."""

import math
import os
import pickle
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, TypeVar

import pandas as pd

from shrinkage import memory
from shrinkage.display.progress import progress
from shrinkage.errors import ShrinkageError, counted, unknown

BATCH_ROWS = 1_000_000
FAN_IN = 4  # results to a merge
COPIES = 3  # of a table, while its parts are joined and converted

Result = TypeVar("Result")
Merge = Callable[[list[Result]], Result]


class Partitions(ABC):
    """A table whose rows are never held together."""

    names: list[Any]

    @abstractmethod
    def reduce(
        self,
        columns: Sequence[Any],
        work: Callable[[pd.DataFrame], Result],
        merge: Merge[Result],
        size: Callable[[Result], int] = lambda _: 1,
    ) -> Result:
        """One pass: `work` on each part, of which there is at least one, and `merge` on the results in order.

        Both must pickle. `size` weighs a result that grows as it is merged.
        """

    @abstractmethod
    def empty(self, columns: Sequence[Any]) -> pd.DataFrame:
        """The columns with their types, and no rows."""

    def head(self, columns: Sequence[Any]) -> pd.DataFrame:
        """Some rows that show how the columns are typed, if those come cheaply."""
        return self.empty(columns)

    def _bytes(self, columns: list[Any]) -> float:
        return self.reduce(columns, _memory_usage, math.fsum)

    @abstractmethod
    def _whole(self, columns: list[Any]) -> pd.DataFrame: ...

    def collect(self, columns: Iterable[Any], what: str) -> pd.DataFrame:
        """These columns in memory, for `what`, which needs every row at once."""
        columns = self.known(columns)
        memory.require(
            COPIES * self._bytes(columns),
            f"{what} holds all rows at once. Reading {counted(len(columns), 'column')}",
            "Use fewer rows, such as a sample of the groups.",
        )
        return self._whole(columns)

    def known(self, columns: Iterable[Any]) -> list[Any]:
        """The names without repeats, refusing any that is not a column's."""
        columns = list(columns)
        for name in columns:
            if not isinstance(name, Hashable):
                raise ShrinkageError(
                    f"Expected a column's name, not a {type(name).__name__}. Add it to the data."
                )
            if name not in self.names:
                raise unknown("column", name, self.names)
        return list(dict.fromkeys(columns))


class Chosen(Partitions):
    """The rows of other partitions that `choose`, reading the `tested` columns, returns."""

    def __init__(
        self, parts: Partitions, tested: Sequence[Any], choose: Callable[[pd.DataFrame], pd.DataFrame]
    ) -> None:
        self.names, self._parts, self._tested, self._choose = parts.names, parts, tested, choose

    def reduce(
        self,
        columns: Sequence[Any],
        work: Callable[[pd.DataFrame], Result],
        merge: Merge[Result],
        size: Callable[[Result], int] = lambda _: 1,
    ) -> Result:
        on_chosen = partial(_on_chosen, self._choose, self.known(columns), work)
        return self._parts.reduce([*columns, *self._tested], on_chosen, merge, size)

    def empty(self, columns: Sequence[Any]) -> pd.DataFrame:
        return self._parts.empty(columns)

    def head(self, columns: Sequence[Any]) -> pd.DataFrame:
        return self._parts.head(columns)

    def _whole(self, columns: list[Any]) -> pd.DataFrame:
        frame = self.reduce(columns, pd.DataFrame, stacked, len)
        return frame if frame.index.is_unique else frame.reset_index(drop=True)


def _on_chosen(choose: Any, columns: list[Any], work: Any, part: pd.DataFrame) -> Any:
    return work(choose(part)[columns])


def _memory_usage(part: pd.DataFrame) -> float:
    return float(part.memory_usage(deep=True).sum())


def as_partitions(data: Any) -> Partitions | None:
    """None for a table that is in memory."""
    if isinstance(data, Partitions):
        return data
    if isinstance(data, str | os.PathLike):
        return ParquetFiles(data)
    dask = sys.modules.get("dask.dataframe")  # whoever has a Dask DataFrame has imported it
    return DaskFrame(data) if dask and isinstance(data, dask.DataFrame) else None


def in_memory(data: Any, columns: Iterable[Any], what: str) -> Any:
    """The data as it is or, if it comes in parts, just these columns of it. None names no column."""
    parts = as_partitions(data)
    return data if parts is None else parts.collect((name for name in columns if name is not None), what)


def fold(results: Iterable[Result], merge: Merge[Result], size: Callable[[Result], int]) -> Result:
    """Merge when the waiting results outweigh the merged one, which keeps time and memory linear."""
    waiting: list[Result] = []
    weight = 0
    for result in results:
        waiting.append(result)
        weight += size(result)
        if len(waiting) > 1 and weight >= FAN_IN * size(waiting[0]):
            waiting = [merge(waiting)]
            weight = size(waiting[0])
    return merge(waiting) if len(waiting) > 1 else waiting[0]


def stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One frame under another. Categories are united in the order met, as Arrow and Dask unite them."""
    types = {}
    for name in frames[0].columns:
        found = [frame[name].dtype for frame in frames if frame[name].notna().any()]
        if found and all(isinstance(dtype, pd.CategoricalDtype) for dtype in found):
            lists = [f[name].cat.categories for f in frames if isinstance(f[name].dtype, pd.CategoricalDtype)]
            first, *others = filter(len, lists)
            types[name] = pd.CategoricalDtype(first.append(others).unique(), found[0].ordered)
    frames = [frame.astype(types) for frame in frames if len(frame)] or frames[:1]
    return pd.concat(frames)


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
                with _located(None if len(self._files) == 1 else repr(os.path.relpath(path, self.path))):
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


class DaskFrame(Partitions):
    """Work goes to whichever scheduler or cluster Dask is set to use."""

    def __init__(self, frame: Any) -> None:
        self._frame, self.names = frame, list(frame.columns)

    def reduce(
        self,
        columns: Sequence[Any],
        work: Callable[[pd.DataFrame], Result],
        merge: Merge[Result],
        size: Callable[[Result], int] = lambda _: 1,
    ) -> Result:
        from dask.delayed import delayed

        # Sent once, and each task unpacks its own: threads cannot share a pandas Index safely.
        packed = delayed(pickle.dumps(work))
        parts = self._frame[self.known(columns)].to_delayed()
        tasks = [delayed(_on_partition)(packed, part, number) for number, part in enumerate(parts)]
        while len(tasks) > 1:
            tasks = [delayed(merge)(tasks[at : at + FAN_IN]) for at in range(0, len(tasks), FAN_IN)]
        return tasks[0].compute()

    def empty(self, columns: Sequence[Any]) -> pd.DataFrame:
        return pd.DataFrame({name: pd.Series(dtype=self._frame.dtypes[name]) for name in self.known(columns)})

    def _whole(self, columns: list[Any]) -> pd.DataFrame:
        return self._frame[columns].compute()


def _on_partition(work: bytes, part: pd.DataFrame, number: int) -> Any:
    with _located(f"partition {number}"):
        return pickle.loads(work)(part)


@contextmanager
def _located(place: str | None) -> Iterator[None]:
    """Row labels often start again in each part, so a refusal says which."""
    try:
        yield
    except ShrinkageError as error:
        if place is None:
            raise
        raise ShrinkageError(f"In {place}: {error}") from None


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
