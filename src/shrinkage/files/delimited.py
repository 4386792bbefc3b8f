"""Split delimited text into cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice

import pyarrow as pa
import pyarrow.csv

from shrinkage.errors import ShrinkageError
from shrinkage.files.cells import Cells, columns_of
from shrinkage.files.header import SEARCHED_ROWS, Row, best_match, find_header, reach

# In order of preference: a comma is the likeliest to be part of a value.
SEPARATORS = "\t;|,"
SAMPLE_CHARACTERS = 1_000_000


def split_text(text: str, source: str, names: Collection[str]) -> Cells:
    """The table in `text`. `names`, the columns expected, help to find the separator and the header."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if re.match(r"sep=.\n", text):  # A hint for Excel, which does not count it as a row.
        text = text[6:]
    sample = text[:SAMPLE_CHARACTERS]
    separator = _separator(sample, names)
    top = _first_rows(sample, separator)
    at = find_header(top, names)
    header = top[at] if top else []
    header_start, body_start = (_offset(sample, separator, row) for row in (at, at + 1))
    body = text[body_start:].rstrip("\n")
    if sample.count('"', header_start, body_start) >= 2 * len(header) and '"' in body:
        body = _without_bare_na(body, separator)
        if _has_row_names(body, header, top[at + 1 :]):
            header = ["", *header]
    columns = _split_regular(body, separator, len(header))
    if columns is None:
        columns = columns_of(_split_ragged(body, separator, len(header), source, at + 2), len(header))
    return Cells.tidied(source, header, columns, first_row=at + 2, separator=separator)


def _reader(lines: io.StringIO, separator: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _first_rows(sample: str, separator: str) -> list[Row]:
    rows: list[Row] = []
    with suppress(csv.Error):  # The full reading reports it, with its row.
        rows.extend(islice(_reader(io.StringIO(sample), separator), SEARCHED_ROWS))
    return rows


def _offset(sample: str, separator: str, row: int) -> int:
    """Where a row starts. Rows are not lines, since a quoted cell may span several."""
    lines = io.StringIO(sample)
    with suppress(csv.Error):
        list(islice(_reader(lines, separator), row))
    return lines.tell()


def _separator(sample: str, names: Collection[str]) -> str:
    """The separator that reveals most of `names`, then gives most rows one width.

    csv.Sniffer is misled by a title, by ragged rows and by decimal commas.
    """

    def merit(separator: str) -> tuple[int, int]:
        rows = _first_rows(sample, separator)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return best_match(rows, names), max(widths.values(), default=0) if separator != " " else -1

    return max([*(mark for mark in SEPARATORS if mark in sample), ",", " "], key=merit)


def _without_bare_na(body: str, separator: str) -> str:
    """Where text is quoted, as R writes it, an NA outside quotes is a missing value and no label."""
    edge = f"[^{re.escape(separator)}\n]"
    position = quotes = 0

    def emptied(match: re.Match[str]) -> str:
        nonlocal position, quotes
        quotes += body.count('"', position, match.start())
        position = match.start()
        return match[0] if quotes % 2 else '""'

    return re.sub(f"NA(?<!{edge}NA)(?!{edge})", emptied, body)


def _has_row_names(body: str, header: Row, rows: list[Row]) -> bool:
    """R's write.table starts each row with a quoted, distinct name that has no heading."""
    rows = [row for row in rows if row]
    return (
        body.startswith('"')
        and all(len(row) == len(header) + 1 for row in rows)
        and any(row[-1] for row in rows)
        and len({row[0] for row in rows}) == len(rows)
    )


def _split_regular(body: str, separator: str, width: int) -> list[pa.Array] | None:
    """The quick way, for text in which each line is one full row. None for any other text."""
    if separator == " " or ' "' in body or body.count('"') % 2:
        return None
    names = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    return table.columns if table.num_rows == body.count("\n") + 1 else None


def _split_ragged(body: str, separator: str, width: int, source: str, first_row: int) -> Iterator[Row]:
    if separator != " ":
        body = re.sub(f'" +(?={re.escape(separator)}|\n|$)', '"', body)
    number = first_row - 1
    try:
        for number, row in enumerate(_reader(io.StringIO(body), separator, strict=True), first_row):
            if len(row) > width and reach(row) > width:
                raise ShrinkageError(
                    f"Row {number} of {source} has {reach(row)} cells, but the header has {width}. "
                    f"Name every column, and put quotes around any value that contains {separator!r}."
                )
            yield row
    except csv.Error:
        raise ShrinkageError(
            f"Row {number + 1} of {source} has a quotation mark that is not closed at the end of its cell. "
            "Close it or remove it."
        ) from None
