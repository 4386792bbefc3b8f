"""Read the cells of an Excel or OpenDocument workbook."""

import io
import logging
from collections.abc import Collection

from shrinkage.errors import ShrinkageError
from shrinkage.files.cells import Cells, columns_of
from shrinkage.files.header import SEARCHED_ROWS, best_match, find_header

log = logging.getLogger("shrinkage")


def split_workbook(content: bytes, source: str, names: Collection[str]) -> Cells:
    """The table on the first sheet that holds most of `names`."""
    from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

    def rows_of(sheet: CalamineSheet, most: int | None = None) -> list[list[str]]:
        return [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False, nrows=most)]

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        merges = b"opendocument" not in content[:100]  # Calamine cannot read that format's merged cells.
        sheets = [book.get_sheet_by_name(name, load_merged_cells=merges) for name in book.sheet_names]
        sheets = [sheet for sheet in sheets if sheet.height]
    except CalamineError:
        raise ShrinkageError(
            f"Cannot read {source} as a workbook. Unpack it if it is an archive, or save it as CSV."
        ) from None
    if not sheets:
        raise ShrinkageError(f"There is nothing in {source}. It needs a header and rows of data.")
    sheet = max(sheets, key=lambda sheet: best_match(rows_of(sheet, SEARCHED_ROWS), names))
    if len(sheets) > 1:
        log.info("Read the sheet %r, one of %d in %s.", sheet.name, len(sheets), source)
    rows = rows_of(sheet)
    at = find_header(rows, names)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        # A label merged down several rows belongs to each of them.
        if top > at and left < len(rows[at]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return Cells.tidied(source, rows[at], columns_of(rows[at + 1 :], len(rows[at])), first_row=at + 2)


def _text(value: object) -> str:
    # A workbook stores every number as a float, the label 7 included.
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
