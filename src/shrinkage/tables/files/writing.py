"""Results as CSV or JSON, and onto the disk whole or not at all."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shrinkage.core.errors import ShrinkageError

# What a spreadsheet would run as a formula, unless it is only a signed number.
FORMULA = r"^(\s*[=+\-@]|[\t\r])"
SIGNED_NUMBER = r"^[+-]\d+(\.\d+)?$"
ROWS_AT_ONCE = 20_000


def flattened(table: pd.DataFrame) -> pd.DataFrame:
    """Move the labels into columns. An unnamed RangeIndex holds none."""
    if isinstance(table.index, pd.RangeIndex) and table.index.name is None:
        return table
    names: list[str] = []
    for level in table.index.names:
        name = "label" if level is None else str(level)
        while name in table.columns or name in names:  # A group may well be called "rank" or "n".
            name += "_label"
        names.append(name)
    return table.rename_axis(names).reset_index()


def to_csv(table: pd.DataFrame) -> str:
    """CSV with every digit. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    table = flattened(table)
    header = ",".join(_csv_cells(pd.Series(table.columns)).to_pylist())
    parts = [header]
    for part in _parts(_with_dates_as_text(table)):
        # Joined in Arrow, since DataFrame.to_csv takes longer than a fit.
        rows = pc.binary_join_element_wise(*(_csv_cells(column) for _, column in part.items()), ",")
        parts.append("\n".join(row or '""' for row in rows.to_pylist()))
    return "\n".join([*parts, ""])


def _with_dates_as_text(table: pd.DataFrame) -> pd.DataFrame:
    """All at once, since the finest of a column's times settles how each is written."""
    table = table.copy(deep=False)
    for place, dtype in enumerate(table.dtypes):
        if dtype.kind in "Mm":
            table.isetitem(place, table.iloc[:, place].astype("string"))
    return table


def _parts(table: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Some rows at a time, so that Ctrl-C is heard."""
    for start in range(0, len(table), ROWS_AT_ONCE):
        yield table.iloc[start : start + ROWS_AT_ONCE]


def _csv_cells(column: pd.Series) -> pa.Array:
    if column.dtype.kind in "fiub":
        return pa.array(column, from_pandas=True).cast(pa.string()).fill_null("")
    text = pa.array(column.astype("string")).cast(pa.string()).fill_null("")
    risky = pc.and_not(pc.match_substring_regex(text, FORMULA), pc.match_substring_regex(text, SIGNED_NUMBER))
    text = pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, '[",;\t\r\n]'), quoted, text)


def to_json(result: pd.DataFrame | Mapping[str, Any]) -> str:
    """Strict JSON: a table is a list of rows, and a missing or infinite value is null."""
    import orjson

    return orjson.dumps(_plain(result), _scalar, orjson.OPT_APPEND_NEWLINE).decode()


def _plain(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return _json_rows(_with_dates_as_text(flattened(value)))
    if isinstance(value, pd.Series):
        return (value.astype("string") if value.dtype.kind == "M" else value).to_numpy(object).tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


def _json_rows(table: pd.DataFrame) -> Any:
    """Written part by part, since a dictionary for each of a million rows would fill the memory."""
    import orjson

    names, parts = list(map(str, table.columns)), []
    for part in _parts(table):
        rows = zip(*(_plain(column) for _, column in part.items()), strict=True)
        parts.append(orjson.dumps(list(map(dict, map(zip, repeat(names), rows))), _scalar)[1:-1])
    return orjson.Fragment(b"[%b]" % b",".join(filter(None, parts)))


def _scalar(value: Any) -> Any:
    if value is pd.NA or value is pd.NaT:
        return None
    return value.item() if isinstance(value, np.generic) else str(value)


def check_destination(path: Path, inputs: Iterable[str | os.PathLike[str]]) -> None:
    """Refuse, before any work is done, a destination that is an input or cannot be a file."""
    if os.path.isdir(path):
        raise ShrinkageError(f"{str(path)!r} is a folder. Name a file to write.")
    if not os.path.isdir(path.parent):
        raise ShrinkageError(f"There is no folder {str(path.parent)!r}. Create it first.")
    real = Path(os.path.realpath(path))  # Unlike Path.resolve, it does not raise on a loop of links.
    for source in inputs:
        if source != "-" and os.path.isdir(source) and real.is_relative_to(Path(source).resolve()):
            raise ShrinkageError(f"{str(path)!r} is inside the folder being read. Write it somewhere else.")
        same = False
        with suppress(OSError):
            read = os.fstat(sys.stdin.fileno()) if source == "-" else os.stat(source)
            same = path.is_file() and os.path.samestat(read, path.stat())
        if same:
            raise ShrinkageError(f"{str(path)!r} is an input, and would be overwritten. Choose another name.")


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 so that a failure leaves what was there before."""
    write_bytes(path, text.encode())


def write_bytes(path: Path, content: bytes) -> None:
    """Write so that a failure leaves what was there before."""
    try:
        if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
            path.write_bytes(content)
        else:
            _replace(Path(os.path.realpath(path)), content)
    except OSError as error:
        raise ShrinkageError(f"Cannot write {str(path)!r}: {error.strerror}.") from None


def _replace(path: Path, content: bytes) -> None:
    draft = path.with_name(f".shrinkage-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                path.open("ab").close()  # Renaming would ignore that the file is read-only.
                shutil.copymode(path, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())  # Or a power cut could leave the new name on an empty file.
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
