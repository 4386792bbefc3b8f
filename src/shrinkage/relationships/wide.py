"""Tables with a label for each row and very many columns of numbers."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError, listing, named_rows
from shrinkage.tables.columns import Columns
from shrinkage.tables.labels import Labels, factorize


def as_frame(table: Any) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table
    columns = Columns(table)
    return pd.DataFrame({name: columns[name] for name in columns.names})


def labelled_by(frame: pd.DataFrame, at: int) -> pd.DataFrame:
    """With the column at this position as its index."""
    labels = pd.Index(frame.iloc[:, at])
    if str(labels.name).startswith("Unnamed: ") or labels.name == "":
        labels = labels.rename(None)
    rest = frame.iloc[:, 1:] if at == 0 else frame.iloc[:, np.arange(frame.shape[1]) != at]
    rest.index = labels
    return rest


def distinct(labels: pd.Index, what: str, axis: str) -> Labels:
    """The labels of the rows or columns of `what`, which must all be there and differ."""
    found = factorize(pd.Series(labels.to_flat_index()), what).trimmed()
    if (found.codes < 0).any():
        place = np.flatnonzero(found.codes < 0)[0] + 1
        raise ShrinkageError(f"In {what}, {axis} {place:,} of {len(labels):,} has no label. Give it one.")
    if len(found.levels) < len(labels):
        repeated = found.levels[np.bincount(found.codes) > 1]
        raise ShrinkageError(
            f"In {what}, several {axis}s are labelled {listing(repeated)}. Keep one of each."
        )
    return found


def numbers(frame: pd.DataFrame, what: str) -> Floats:
    """The cells, NaN where missing. They may be the frame's own memory."""
    with suppress(TypeError, ValueError):
        return frame.to_numpy(np.float64)
    columns = Columns(frame)
    try:
        return np.array([columns.numbers(name) for name in columns.names]).T
    except ShrinkageError as error:
        raise ShrinkageError(f"Cannot read {what}. {error}") from None


def cell(frame: pd.DataFrame, row: int, column: int) -> str:
    return f"{named_rows([frame.index[row]])}, column {listing([frame.columns[column]])}"
