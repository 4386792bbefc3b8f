"""Any table that a user passes, read a column at a time as pandas Series."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from shrinkage.errors import ShrinkageError, check_column, listing, named_rows


class Columns:
    """A pandas or polars frame, an Arrow table or a dict of columns, behind one face.

    Only the columns asked for are converted. `index` labels the rows in results and refusals.
    """

    def __init__(self, data: Any) -> None:
        self._data: Any = data
        if isinstance(data, Columns):
            self._data = data._data
        elif isinstance(data, Mapping):
            self._data = _from_mapping(data)
        elif not isinstance(data, pd.DataFrame):
            self._data = _from_other(data)
        native = isinstance(self._data, pd.DataFrame)
        self.index: pd.Index = self._data.index if native else pd.RangeIndex(len(self._data))

    @property
    def names(self) -> list[Any]:
        return list(self._data.columns)

    def __len__(self) -> int:
        return len(self.index)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, Hashable) and name in self._data.columns

    def __getitem__(self, name: Any) -> pd.Series:
        check_column(name, self._data.columns)
        column = self._data[name]
        if isinstance(column, pd.DataFrame):
            raise ShrinkageError(f"Several columns are named {name!r}. Rename all but one.")
        return column if isinstance(column, pd.Series) else column.to_pandas()

    def numbers(self, name: Any) -> NDArray[np.float64]:
        """A column as floats, with NaN where it is missing. Text and infinite values are refused by row."""
        column = self[name]
        if column.dtype.kind not in "fiub":
            parsed = pd.to_numeric(column.astype(object), errors="coerce")
            if (text := (parsed.isna() & column.notna()).to_numpy()).any():
                raise ShrinkageError(
                    f"Column {name!r} must hold numbers, but has {listing(column[text].unique(), 3)} in "
                    f"{self.rows(text)}. Correct it, or leave it empty."
                )
            column = parsed
        plain = isinstance(column.dtype, np.dtype)
        values = column.to_numpy(np.float64) if plain else column.to_numpy(np.float64, na_value=np.nan)
        if (infinite := np.isinf(values)).any():
            raise ShrinkageError(
                f"Column {name!r} is infinite in {self.rows(infinite)}. Correct it, or leave it empty."
            )
        return values

    def rows(self, where: NDArray[Any]) -> str:
        """Name the rows that a mask, or an array of positions, picks: 'rows 3, 8 and 2 more'."""
        return named_rows(self.index[where])


def _from_mapping(data: Mapping[Any, Any]) -> pd.DataFrame:
    try:
        return pd.DataFrame(dict(data), copy=False)
    except (ValueError, TypeError) as error:
        raise ShrinkageError(f"The data's columns must be sequences of one length: {error}.") from None


def _from_other(data: Any) -> Any:
    import narwhals

    try:
        return narwhals.from_native(data, eager_only=True)
    except TypeError:
        raise ShrinkageError(
            "The data must be a pandas or polars frame, an Arrow table or a dict of columns, "
            f"not a {type(data).__name__}."
        ) from None
