"""Indexes, series and frames as named parts: arrays, lists of labels and single values."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from shrinkage.core import memory
from shrinkage.core.errors import ShrinkageError
from shrinkage.storage.scalars import zone_from, zone_name

MASKED = {
    "b": pd.arrays.BooleanArray,
    "i": pd.arrays.IntegerArray,
    "u": pd.arrays.IntegerArray,
    "f": pd.arrays.FloatingArray,
}
# The default type of text, which is `object` before pandas 3.
TEXT = pd.Series(["text"]).dtype


def frame_parts(value: pd.Index | pd.Series | pd.DataFrame) -> tuple[str, list]:
    """The value's tag, and the arguments with which `FRAMES[tag]` makes it again."""
    match value:
        case pd.DataFrame():
            return "frame", [value.index, value.columns, [_column(column) for _, column in value.items()]]
        case pd.Series():
            return "series", [value.index, value.name, _column(value)]
        case pd.MultiIndex():
            return "levels", [list(value.names), list(value.levels), list(value.codes)]
        case pd.RangeIndex():
            return "range", [value.name, value.start, value.stop, value.step]
    regular = isinstance(value, pd.DatetimeIndex | pd.TimedeltaIndex)
    return "index", [value.name, _column(value), value.freqstr if regular else None]


def _column(column: pd.Series | pd.Index) -> dict:
    dtype, values = column.dtype, column.array
    match dtype:
        case np.dtype() if dtype.kind == "O":
            return {"type": "labels", "values": column.tolist()}
        case np.dtype():
            return {"type": "array", "values": column.to_numpy()}
        case pd.StringDtype():
            kind = "nullable text" if dtype.na_value is pd.NA else "text"
            return {"type": kind, "values": values.to_numpy(object, na_value=None).tolist()}
        case pd.CategoricalDtype():
            levels = {"categories": dtype.categories, "ordered": bool(dtype.ordered)}
            return {"type": "categories", "values": values.codes, **levels}
        case pd.DatetimeTZDtype():
            return {
                "type": "zoned",
                "values": values.tz_convert(None).to_numpy(),
                "zone": zone_name(dtype.tz),
            }
        case pd.PeriodDtype():
            return {"type": "periods", "values": values.asi8, "frequency": values.freqstr}
        case pd.IntervalDtype():
            return {"type": "intervals", "values": [values.left, values.right], "closed": values.closed}
        case pd.ArrowDtype():
            return _arrow_column(pa.array(values))
    if type(values) in MASKED.values():
        filled = values.to_numpy(dtype.numpy_dtype, na_value=0)
        return {"type": "nullable", "values": filled, "missing": values.isna()}
    raise ShrinkageError(f"Cannot save a column of type {dtype}. Use text, numbers or dates.")


def _arrow_column(values: pa.Array) -> dict:
    """Arrow's types that have a short name keep it. The others become pandas's own."""
    try:
        pa.type_for_alias(str(values.type))
    except ValueError:
        return _column(values.to_pandas())
    return {"type": "arrow", "values": values.to_pylist(), "name": str(values.type)}


def _values(column: dict) -> pd.Series:
    """As a series, which keeps its type wherever pandas would guess another."""
    values = column["values"]
    match column["type"]:
        case "labels":
            return pd.Series(np.fromiter(values, object, len(values)), dtype=object)
        case "array":
            return pd.Series(values)
        case "text":
            return pd.Series(values, dtype=TEXT)
        case "nullable text":
            return pd.Series(values, dtype="string")
        case "categories":
            return pd.Series(pd.Categorical.from_codes(values, column["categories"], column["ordered"]))
        case "zoned":
            return pd.Series(values).dt.tz_localize("UTC").dt.tz_convert(zone_from(column["zone"]))
        case "periods":
            return pd.Series(pd.PeriodIndex.from_ordinals(values, freq=column["frequency"]))
        case "intervals":
            return pd.Series(pd.IntervalIndex.from_arrays(*values, closed=column["closed"]))
        case "arrow":
            return pd.Series(
                pd.arrays.ArrowExtensionArray(pa.array(values, pa.type_for_alias(column["name"])))
            )
        case "nullable":
            return pd.Series(MASKED[values.dtype.kind](values, column["missing"]))
    raise ValueError("an unknown type of column")


def _index(name: Any, column: dict, frequency: str | None) -> pd.Index:
    values = _values(column)
    index = pd.Index(values, dtype=values.dtype, name=name, tupleize_cols=False)
    return index if frequency is None else type(index)(index, freq=frequency)


def _range(name: Any, start: int, stop: int, step: int) -> pd.RangeIndex:
    """It takes no room in a file, but whatever it labels will have a number for each entry."""
    index = pd.RangeIndex(start, stop, step, name=name)
    memory.require(8 * len(index), "An index", "Use a machine with more.")
    return index


def _series(index: pd.Index, name: Any, column: dict) -> pd.Series:
    series = _values(column).set_axis(index)
    series.name = name
    return series


def _frame(index: pd.Index, names: pd.Index, columns: list[dict]) -> pd.DataFrame:
    rows = pd.RangeIndex(len(index))
    frame = pd.DataFrame({place: _series(rows, None, column) for place, column in enumerate(columns)}, rows)
    return frame.set_axis(index).set_axis(names, axis=1)


FRAMES: dict[str, Callable[..., Any]] = {
    "frame": _frame,
    "series": _series,
    "levels": lambda names, levels, codes: pd.MultiIndex(levels, codes, names=names),
    "range": _range,
    "index": _index,
}
