"""Give a column of cells its type: numbers, labels, or whichever of them it holds."""

import logging
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shrinkage.core.errors import ShrinkageError, listing
from shrinkage.tables import spelling
from shrinkage.tables.column_types import mostly_numbers
from shrinkage.tables.conversion import from_arrow, from_objects, may_be_rounded, to_floats
from shrinkage.tables.files.cells import Cells

log = logging.getLogger("shrinkage")

INTEGER = r"^(0|-?[1-9]\d{0,17})$"
LOGICAL = r"(?i)^(true|false)$"
YES_OR_NO = r"(?i)^(y|yes|n|no)$"  # which are labels, unless numbers are asked for
# "None" and "-" are left out: they are common names for a control group.
LOOKS_MISSING = ["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"]


def as_numbers(cells: Cells, at: int) -> pd.Series:
    """A column as integers or floats. A cell that is neither a number nor missing is refused by row."""
    column = cells.columns[at]
    if column.type != pa.string():
        return _series(cells, column)
    if spelling.possible_marks(column[:100]) == ["."]:
        with suppress(pa.ArrowInvalid):  # Clean decimals, the usual case, need no further look.
            return _series(cells, column.cast(pa.float64()))
    column = spelling.without_missing(column)
    if spelling.all_match(column, INTEGER):
        whole = column.cast(pa.int64())
        numbers = pd.Series(whole.to_numpy(zero_copy_only=False), cells.index)
        return _series(cells, whole) if may_be_rounded(numbers) else numbers
    if spelling.all_match(column, LOGICAL) or spelling.all_match(column, YES_OR_NO):
        return _series(cells, pc.match_substring_regex(column, "(?i)^[ty]"))
    mark = _decimal_mark(cells, at, column)
    if mark == ".":
        with suppress(pa.ArrowInvalid):  # Plain numbers need no cleaning.
            return _series(cells, column.cast(pa.float64()))
    _refuse_mixed_units(cells, at, column)
    return pd.Series(spelling.to_floats(column, mark), cells.index)


def as_labels(cells: Cells, at: int) -> pd.Series:
    """A column as text, or as integers if that loses nothing, so that 2 sorts before 10."""
    column = cells.columns[at]
    if column.type != pa.string():
        return _series(cells, column)
    distinct, marks = column.unique().drop_null(), pa.array(LOOKS_MISSING)
    known = distinct.filter(pc.invert(pc.is_in(distinct, marks)))
    if not spelling.all_match(known, r"^-?[\d.]+$"):
        return _text(cells, at, column, distinct)
    if len(known) < len(distinct):
        column = spelling.blanked(column, pc.is_in(column, marks))
    if len(known) and spelling.all_match(known, INTEGER):
        column = column.cast(pa.int64())
    return _series(cells, column)


def as_members(cells: Cells, places: Sequence[int]) -> list[pd.Series]:
    """Columns of labels from one population, typed alike. A mark such as NA is an empty place."""
    if any(cells.columns[at].type != pa.string() for at in places):
        return [as_labels(cells, at) for at in places]
    columns, pool = [cells.columns[at] for at in places], []
    for column in columns:
        pool += column.unique().drop_null().to_pylist()
    known = pa.array([label for label in pool if label not in LOOKS_MISSING], pa.string())
    # Among two-letter codes NA may be Namibia, which cannot fill two places of a row.
    repeated = sum(pc.equal(column, "NA").fill_null(False).to_numpy(False) for column in columns)
    is_code = len(known) and spelling.all_match(known, "^[A-Z]{2}$") and np.max(repeated, initial=0) < 2
    if is_code and "NA" in pool:
        log.info("Among members with two-letter codes, 'NA' is read as one. Empty the cell if it is not.")
    marks = pa.array([mark for mark in LOOKS_MISSING if mark != "NA" or not is_code])
    columns = [spelling.blanked(column, pc.is_in(column, marks)) for column in columns]
    # pandas writes 7 as 7.0 in a column that has an empty place.
    if spelling.all_match(pc.replace_substring_regex(known, r"\.0$", ""), INTEGER):
        whole = [pc.replace_substring_regex(column, r"\.0$", "").cast(pa.int64()) for column in columns]
        return [_series(cells, column) for column in whole]
    return [_text(cells, at, own, own.unique().drop_null()) for at, own in zip(places, columns, strict=True)]


def as_found(cells: Cells, at: int) -> pd.Series:
    """Numbers if at least half of the cells are, so that a stray word cannot make a factor; else text."""
    column = cells.columns[at]
    if column.type != pa.string():
        return _series(cells, column)
    present = spelling.without_missing(column)
    if spelling.all_match(present, r"^\d+$") and not spelling.all_match(present, INTEGER):
        return _series(cells, present)  # Codes such as 007, or too long for a number to hold.
    if mostly_numbers(present) or spelling.all_match(present, LOGICAL):
        try:
            return as_numbers(cells, at)
        except StrayText as error:
            raise ShrinkageError(f"{error} If these are labels, use factor() on the column.") from None
    marks = [mark for mark in LOOKS_MISSING if mark != "NA" or not _are_codes(present)]
    column = spelling.blanked(column, pc.is_in(column, pa.array(marks)))
    return _text(cells, at, column, column.unique().drop_null())


def as_stored(cells: Cells, at: int) -> pd.Series:
    """A column as the file has it: text, or Parquet's own type."""
    return _series(cells, cells.columns[at])


def as_before(cells: Cells, at: int, before: pd.Series, label: bool) -> pd.Series:
    """Type a column as another file's was, so that the same label is equal in both."""
    if before.dtype.kind in "fiub" and not label:
        return as_numbers(cells, at)
    if cells.columns[at].type != pa.string() and not pd.api.types.is_string_dtype(before.dropna()):
        return as_labels(cells, at)
    text = cells.columns[at].cast(pa.string()).to_pandas().astype(object)
    known = {str(value).removesuffix(".0"): value for value in before.dropna().unique()}
    known |= {str(value): value for value in known.values()}
    spelled = dict.fromkeys(LOOKS_MISSING) | known
    return from_objects([spelled.get(cell, cell) for cell in text]).set_axis(cells.index)


class StrayText(ShrinkageError):
    """A column of numbers has a cell that is not one."""


def _series(cells: Cells, column: pa.Array) -> pd.Series:
    if pa.types.is_decimal(column.type) and column.type.scale:
        floats = to_floats(column)
        column = column if may_be_rounded(floats.to_pandas()) else floats
    series = from_arrow(column)
    series.index = cells.index  # set_axis would copy
    return series


def _are_codes(column: pa.Array) -> bool:
    """Whether NA would be at home among these labels, as Namibia or North America."""
    return spelling.all_match(column, "^[A-Z]{2,5}$")


def _text(cells: Cells, at: int, column: pa.Array, labels: pa.Array) -> pd.Series:
    """Labels as they stand, with a note on any that the user may not have meant as labels."""
    name = cells.header[at]
    marks = labels.filter(pc.is_in(labels, pa.array(LOOKS_MISSING)))
    if len(marks) and not _are_codes(labels):
        found, rows = listing(marks.to_pylist()), cells.rows(pc.is_in(column, marks))
        log.info(
            "Column %r has %s in %s, read as a label. Empty the cell if it is missing.", name, found, rows
        )
    lower = pc.utf8_lower(labels)
    counts = lower.value_counts()
    if len(counts) < len(labels):
        twice = counts.field("values").filter(pc.greater(counts.field("counts"), 1))[0]
        alike = listing(labels.filter(pc.equal(lower, twice)).to_pylist())
        log.info("Column %r has labels that differ only in case, kept apart: %s.", name, alike)
    return _series(cells, column)


def _decimal_mark(cells: Cells, at: int, column: pa.Array) -> str:
    """The column settles its decimal mark if it can; then the other columns; then the kind of file."""
    marks = spelling.possible_marks(column)
    # A workbook's own numbers arrive with points, so there 1.234 is never a thousand and more.
    if cells.separator is None and pc.match_substring_regex(column, r"^-?\d+\.\d+$").true_count:
        marks = [mark for mark in marks if mark == "."]
    if not marks:
        raise _stray(cells, at, column)
    doubtful = pc.match_substring_regex(column, "[.,]") if len(marks) == 2 else None
    if doubtful is None or not doubtful.true_count:
        return marks[0]
    cell = column.filter(doubtful)[0].as_py()
    shown = cells.decimal_marks
    if "." in cell and cells.separator in (None, ","):
        if cells.separator is None or shown != {","}:
            return "."
    elif len(shown) == 1:
        return next(iter(shown))
    elif cells.separator == "," or ("." in cell and cells.separator != ";"):
        return "."
    raise ShrinkageError(
        f"Column {cells.header[at]!r} has {cell!r} in {cells.rows(pc.equal(column, cell))}, which could be "
        f"{cell.replace(',', '.')} or {cell.replace(',', '').replace('.', '')}. "
        "Save the file without thousands separators, with commas between cells and points for decimals."
    )


def _stray(cells: Cells, at: int, column: pa.Array) -> ShrinkageError:
    point, comma = (pc.invert(spelling.is_number(column, mark)) for mark in ".,")
    name = cells.header[at]
    if (words := pc.and_(point, comma)).true_count:
        found = listing((word[:40] for word in column.filter(words).unique().to_pylist()), 3)
        return StrayText(
            f"Column {name!r} must hold numbers, but has {found} in {cells.rows(words)}. "
            "Correct it, or leave it empty."
        )
    odd = comma if 0 < comma.true_count < point.true_count else point
    return ShrinkageError(
        f"Column {name!r} mixes decimal points and decimal commas: see {column.filter(odd)[0].as_py()!r} in "
        f"{cells.rows(odd)}. Use one throughout."
    )


def _refuse_mixed_units(cells: Cells, at: int, column: pa.Array) -> None:
    """Beside 12%, a bare 15 could be either 15 or 0.15; and dollars are not euros."""
    units = pc.replace_substring_regex(column, "[^%$€£¥₹]+", "")
    found = set(units.unique().drop_null().to_pylist())
    if len(found) > 1 and ("%" in found or len(found - {""}) > 1):
        odd = pc.not_equal(units, units.drop_null()[0])
        raise ShrinkageError(
            f"Column {cells.header[at]!r} mixes units: {column.drop_null()[0].as_py()!r}, but "
            f"{column.filter(odd)[0].as_py()!r} in {cells.rows(odd)}. Use one throughout."
        )
