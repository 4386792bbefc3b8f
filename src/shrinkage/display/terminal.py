"""Sentences and tables as plain text. Nothing here reads markup or writes an escape code."""

import textwrap
from itertools import repeat

from rich.cells import cell_len, set_cell_size

from shrinkage.display.formatting import Column, TextTable
from shrinkage.display.text import printable

GUTTER = "  "
NARROWEST_LABEL = 9
MOST_NAMING = 3  # leading columns that may name a row
ROWS_AT_ONCE = 100_000


def wrapped(sentences: list[str], width: int) -> list[str]:
    wrapper = textwrap.TextWrapper(
        width, subsequent_indent=GUTTER, break_long_words=False, break_on_hyphens=False
    )
    return [line for sentence in sentences for line in wrapper.wrap(printable(sentence))]


def table_lines(formatted: TextTable, width: int) -> list[str]:
    """Lines of at most `width`. Columns that do not fit continue below, beside the rows' labels again."""
    if not formatted.rows + formatted.hidden:
        return ["(no rows)"]
    columns = [_Sized(column, formatted) for column in (*formatted.labels, *formatted.values)]
    if _span(columns) <= width:
        return _block(columns)
    count = len(formatted.labels) + _naming(formatted.values)
    labels, values = columns[:count], columns[count:]
    for column in columns:
        column.narrow(width // 2)
    if _span(columns) <= width:
        return _block(columns)
    labels = labels or [_Sized(Column("row", _row_numbers(formatted), numeric=True), formatted)]
    needed = max((column.size for column in values if column.numeric), default=NARROWEST_LABEL)
    _share(labels, min(width - needed - len(GUTTER), 2 * width // 3) if values else width)
    blocks = [list(labels)]
    for column in values:
        column.narrow(width - _span(labels) - len(GUTTER))
        if _span([*blocks[-1], column]) > width and len(blocks[-1]) > len(labels):
            blocks.append(list(labels))
        blocks[-1].append(column)
    return [line for block in blocks for line in ("", *_block(block))][1:]


class _Sized:
    """A column's heading and cells, with any gap, and the width that they take."""

    def __init__(self, column: Column, formatted: TextTable) -> None:
        self.numeric, self.whole = column.numeric, [column.heading, *column.cells]
        if formatted.hidden:
            self.whole.insert(1 + formatted.gap, "...")
        self._hold(self.whole)

    def _hold(self, cells: list[str]) -> None:
        self.cells, self.plain = cells, "".join(cells).isascii()
        self.size = max(map(len if self.plain else cell_len, cells))

    def narrow(self, most: int) -> None:
        """Cut long labels, or a long heading. Numbers stay whole."""
        if self.size > (most := max(most, NARROWEST_LABEL)):
            heading, *cells = self.whole
            self._hold([_cut(heading, most), *(cells if self.numeric else _shortened(cells, most))])

    def padded(self, start: int, stop: int) -> list[str]:
        cells, pad = self.cells[start:stop], str.rjust if self.numeric else str.ljust
        if self.plain:
            return list(map(pad, cells, repeat(self.size)))
        return [pad(cell, self.size + len(cell) - cell_len(cell)) for cell in cells]


def _span(columns: list[_Sized]) -> int:
    return sum(column.size + len(GUTTER) for column in columns) - len(GUTTER)


def _block(columns: list[_Sized]) -> list[str]:
    lines: list[str] = []
    for start in range(0, len(columns[0].cells) if columns else 0, ROWS_AT_ONCE):
        rows = zip(*(column.padded(start, start + ROWS_AT_ONCE) for column in columns), strict=True)
        lines += map(str.rstrip, map(GUTTER.join, rows))
    lines.insert(1, GUTTER.join("-" * column.size for column in columns))
    return lines


def _naming(values: list[Column]) -> int:
    """How many of the first columns say which row this is: up to the last text before any measure."""
    count = 0
    for place, column in enumerate(values[:MOST_NAMING], 1):
        if not column.numeric:
            count = place
        elif any("." in cell for cell in column.cells):
            break
    return count


def _row_numbers(formatted: TextTable) -> list[str]:
    numbers = range(1, formatted.rows + 1)
    return [str(number + formatted.hidden if number > formatted.gap else number) for number in numbers]


def _share(labels: list[_Sized], room: int) -> None:
    """Narrow the widest labels until they fit together."""
    sizes = [label.size for label in labels]
    most, room = max(sizes), room - len(GUTTER) * (len(labels) - 1)
    while most > NARROWEST_LABEL and sum(min(size, most) for size in sizes) > room:
        most -= 1
    for label in labels:
        label.narrow(most)


def _shortened(cells: list[str], most: int) -> list[str]:
    """Cut long labels where they still differ afterwards. If no cut does that, they are numbered."""
    distinct = dict.fromkeys(cells)
    for kept in (0.5, 1.0, 0.0):
        short = {cell: _cut(cell, most, kept) for cell in distinct}
        if len(set(short.values())) == len(short):
            break
    else:
        for number, cell in enumerate(distinct, 1):
            if cell_len(cell) > most:
                short[cell] = f"{_cut(cell, most - len(f' #{number}'))} #{number}"
    return [short[cell] for cell in cells]


def _cut(text: str, most: int, start: float = 0.5) -> str:
    """The two ends of a long text. `start` is the first one's share."""
    if cell_len(text) <= most:
        return text
    room = max(most - len("..."), 0)
    head = round(start * room)
    return f"{set_cell_size(text, head)}...{set_cell_size(text[::-1], room - head)[::-1]}"
