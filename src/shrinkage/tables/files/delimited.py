"""Split delimited text into cells."""

import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice

import pyarrow as pa
import pyarrow.csv

from shrinkage.core.errors import ShrinkageError, named_rows
from shrinkage.tables.files.cells import Cells, columns_of
from shrinkage.tables.files.header import SEARCHED_ROWS, Row, best_match, find_header, reach

log = logging.getLogger("shrinkage")

# Cells this many empty ones past the last heading are jottings, not a row pushed along by a separator.
STRAY_GAP = 2
# In order of preference: a comma is the likeliest to be part of a value.
SEPARATORS = "\t;|,"
SAMPLE_CHARACTERS = 1_000_000
FIRST_LINES = re.compile(r"(?:.*\n?){4}")
# A first line for Excel, which does not count it as a row.
SEPARATOR_HINT = re.compile(r'(?i)"?sep=(\\t|[^"\n])"?[,;\t ]*\n')
QUOTED = r'"[^"]*+(?:""[^"]*+)*+"'
IDENTIFIER = re.compile(r"(?i:id|no|nr|number|index|row|rank|plot|year)\W*$|^\W*$")  # heads distinct numbers


def split_text(text: str, source: str, names: Collection[str], wide: bool = False) -> Cells:
    """The table in `text`. `names`, the columns expected, help to find the separator and the header."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if hint := SEPARATOR_HINT.match(text):
        text = text[hint.end() :]
    sample = _sample(text)
    separator = hint[1].replace("\\t", "\t") if hint else _separator(sample, names, wide)
    top = _first_rows(sample, separator)
    at = find_header(top, names, wide)
    header = top[at] if top else []
    header_start, body_start = (_offset(sample, separator, row) for row in (at, at + 1))
    body = text[body_start : len(text) - text.endswith("\n")].rstrip("\n")  # copied once, as a rule
    quoted = sample.count('"', header_start, body_start) >= 2 * len(header) and '"' in body
    if separator == " " and "  " not in sample[header_start:body_start]:
        body = _with_gaps_as_cells(body, len(header), wide or (quoted and body.startswith('"')))
    if quoted:
        body = _without_bare_na(body, separator)
    if _has_row_names(body, separator, header, quoted, source, wide):
        header = ["", *header]
    columns = _split_regular(body, separator, len(header))
    if columns is None:
        columns = columns_of(_split_ragged(body, separator, header, source, at + 2), len(header))
    return Cells.tidied(source, header, columns, first_row=at + 2, separator=separator)


def _sample(text: str) -> str:
    """Its start, with a few whole lines however long they are, as in a file of markers."""
    lines = FIRST_LINES.match(text)
    return text[: max(SAMPLE_CHARACTERS, lines.end() if lines else 0)]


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


def _separator(sample: str, names: Collection[str], wide: bool) -> str:
    """The separator that reveals most of `names`, then gives most rows one width.

    csv.Sniffer is misled by a title, by ragged rows and by decimal commas. Spaces may be within the values of
    a lone column, unless the table is known to be `wide`.
    """

    def merit(separator: str) -> tuple[int, int]:
        rows = _first_rows(sample, separator)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return best_match(rows, names), max(widths.values(), default=-2 * wide) if separator != " " else -1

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


def _with_gaps_as_cells(body: str, width: int, may_name_rows: bool) -> str:
    """Two spaces in a row hold an empty cell if that makes every row full. Otherwise they align columns."""
    if "  " not in body and "\n " not in body and not body.startswith(" "):
        return body
    marked = re.sub(f"({QUOTED})|(?<![^ \n])(?= )", lambda match: match[1] or '""', body)
    widths = {len(row) for row in _first_rows(_sample(marked), " ") if row}
    return marked if widths == {width} or (may_name_rows and widths == {width + 1}) else body


def _has_row_names(
    body: str, separator: str, header: Row, quoted_header: bool, source: str, wide: bool
) -> bool:
    """R's write.table starts each row with a distinct name that has no heading: quoted, or its number.

    A square matrix's are its headings. A `wide` table's rows have labels, so there any name will do.
    """
    quoted, width = body.startswith('"') and quoted_header, len(header)
    if not (wide or quoted or body[:1].isdecimal() or body[:1000].partition(separator)[0] in header):
        return False
    sample = _sample(body)
    rows = [row for row in _first_rows(sample, separator) if row]
    if len(sample) < len(body):
        rows = rows[:-1]  # It may be cut short.
    names = {row[0] for row in rows}
    if {len(row) for row in rows} != {width + 1} or len(names) < len(rows):
        return False
    if width > 1 and names <= set(header) and body.count("\n") + 1 == width:
        return True
    numbered, filled = all(map(str.isdecimal, names)), re.search(f"(?m)[^{re.escape(separator)}\n]$", body)
    if wide and filled:
        return True
    if not quoted and (filled or not numbered or IDENTIFIER.search(header[0])):
        return False
    # If each row ends in a separator, only R's quoted numbering tells an empty column from a stray separator.
    if quoted and (numbered or filled):
        return True
    raise ShrinkageError(
        f"Each row of {source} has one cell more than the header, and the last is empty. If the first holds "
        f"row names, give it a heading. If not, end the header with {separator!r} too."
    )


def _split_regular(body: str, separator: str, width: int) -> list[pa.Array] | None:
    """The quick way, for text in which each line is one full row. None for any other text."""
    if separator == " " or not separator.isascii():
        return None
    if '"' in body and (' "' in body or body.count('"') % 2):  # the first search is far the quickest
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


def _split_ragged(body: str, separator: str, header: Row, source: str, first_row: int) -> Iterator[Row]:
    if separator != " ":
        # Padding around a quoted cell goes. Each is matched whole, so that the spaces within it stay.
        body = re.sub(f"(?<![^{re.escape(separator)}\n]) *+({QUOTED}) *", r"\1", body)
    number, width, named = first_row - 1, len(header), reach(header)
    strays = []
    try:
        for number, row in enumerate(_reader(io.StringIO(body), separator, strict=True), first_row):
            if len(row) > width and reach(row) > width:
                if reach(row[named : named + STRAY_GAP]):
                    raise ShrinkageError(
                        f"Row {number} of {source} has {reach(row)} cells, but the header has {width}. "
                        f"Name every column, and put quotes around any value that contains {separator!r}."
                    )
                strays.append(number)
            yield row
    except csv.Error:
        raise ShrinkageError(
            f"Row {number + 1} of {source} has a quotation mark that is not closed at the end of its cell. "
            "Close it or remove it."
        ) from None
    if strays:
        log.info("Ignored the cells past the header in %s of %s.", named_rows(strays), source)
