"""Columns of other libraries as pandas Series, with every digit of an identifier and the levels' order."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

EXACT_FLOATS = 2**53  # from here on, a float stands for several whole numbers

# With a null among them, pandas would make floats of whole numbers, and objects of truth values.
_NULLABLE = {
    pa.int64(): pd.Int64Dtype(),
    pa.uint64(): pd.UInt64Dtype(),
    pa.bool_(): pd.BooleanDtype(),
}


def from_arrow(array: pa.Array | pa.ChunkedArray) -> pd.Series:
    """Decimals without a fraction are integers if 64 bits hold them. Other decimals stay `Decimal`s."""
    if pa.types.is_decimal(array.type) and array.type.scale == 0:
        with suppress(pa.ArrowInvalid):
            array = array.cast(pa.int64())
    if pa.types.is_dictionary(array.type):  # polars' indices are unsigned, which Arrow 17 does not convert
        array = array.cast(pa.dictionary(pa.int32(), array.type.value_type, array.type.ordered))
    return array.to_pandas(types_mapper=_NULLABLE.get if array.null_count else None)


def from_narwhals(column: Any) -> pd.Series:
    import narwhals

    if column.dtype in (narwhals.Int128, narwhals.UInt128, narwhals.Object):  # which Arrow lacks
        return from_objects(column.to_list())
    array = column.to_arrow()
    if column.dtype == narwhals.Categorical and column.implementation.is_polars():
        array = with_levels(array)
    return from_arrow(array)


def from_objects(values: Any) -> pd.Series:
    """The values under the type that pandas infers, unless that would round whole numbers."""
    values = list(values) if isinstance(values, Iterator) else values
    column = pd.Series(values)
    return pd.Series(values, dtype=object) if may_be_rounded(column) else column


def to_floats(array: pa.Array) -> pa.Array:
    """The nearest floats. Arrow's own cast would make 0.30000000000000004 of the decimal 0.3."""
    if pa.types.is_decimal(array.type):
        array = array.cast(pa.string())
    return array.cast(pa.float64(), safe=False)


def may_be_rounded(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and bool((column.abs() >= EXACT_FLOATS).any())


def is_polars_categorical(field: pa.Field) -> bool:
    """Such a column has no order of its own: its dictionary follows the rows, and polars sorts it as text."""
    return pa.types.is_dictionary(field.type) and any(
        key.startswith(b"_PL_CATEGORICAL") for key in field.metadata or {}
    )


def enum_levels(field: pa.Field) -> list[str] | None:
    """The levels of a polars Enum. Its field lists them, each as its length in bytes, ';' and its text."""
    listed = (field.metadata or {}).get(b"_PL_ENUM_VALUES2")
    if listed is None or not pa.types.is_dictionary(field.type):
        return None
    levels, at = [], 0
    while length := re.compile(rb"([0-9]{1,9});").match(listed, at):
        at = length.end() + int(length[1])
        levels.append(listed[length.end() : at].decode(errors="replace"))
    return list(dict.fromkeys(levels))


def with_levels(array: pa.Array | pa.ChunkedArray, levels: Any = None, ordered: bool = False) -> pa.Array:
    """A column of text as a dictionary with these levels, then any others. By default, its own, sorted."""
    text = array.cast(pa.large_string())
    if isinstance(text, pa.ChunkedArray):
        text = text.combine_chunks()
    own = text.unique().drop_null()
    levels = own.sort() if levels is None else pa.concat_arrays([pa.array(levels, text.type), own]).unique()
    return pa.DictionaryArray.from_arrays(pc.index_in(text, levels), levels, ordered=ordered)


def in_order(array: pa.Array | pa.ChunkedArray, field: pa.Field) -> pa.Array | pa.ChunkedArray:
    """A column that polars exported, with its levels in the order that they had there."""
    if is_polars_categorical(field):
        return with_levels(array)
    levels = enum_levels(field)
    return array if levels is None else with_levels(array, levels, ordered=True)


def stored_index(schema: pa.Schema, rows: int) -> list[str | pd.RangeIndex]:
    """The index that pandas saved: the names of columns, or a range, which is kept in the metadata alone."""
    try:
        saved = (schema.pandas_metadata or {}).get("index_columns", [])
        parts = [
            part
            if isinstance(part, str)
            else pd.RangeIndex(part["start"], part["stop"], part["step"], name=part["name"])
            for part in saved
        ]
    except (AttributeError, KeyError, TypeError, ValueError):
        return []
    # Rows that were filtered or partitioned afterwards still carry the whole frame's range.
    return [part for part in parts if (part in schema.names if isinstance(part, str) else len(part) == rows)]
