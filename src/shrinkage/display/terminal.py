"""A summary as plain text. Nothing here reads markup or writes an escape code."""

import shutil
import textwrap

from rich.cells import cell_len, set_cell_size

from shrinkage.display.formatting import MAX_ROWS, THE_REST, Column, Grid, to_grid
from shrinkage.display.summary import Summary
from shrinkage.display.text import printable

GUTTER = "  "
NARROWEST_LABEL = 24


def to_text(
    summary: Summary, *, width: int | None = None, max_rows: int | None = MAX_ROWS, rest: str = THE_REST
) -> str:
    """Lay out a summary for a terminal.

    Parameters
    ----------
    summary
        What to show.
    width
        Columns to fill; by default the terminal's. A wider table continues below, under the same labels.
    max_rows
        A longer table shows only its top and bottom. None shows every row.
    rest
        The sentence that tells the reader how to get the rows left out.
    """
    width = max(width or shutil.get_terminal_size().columns, 20)
    paragraphs = [_wrapped([summary.title, *summary.facts], width)]
    for caption, table in summary.tables.items():
        grid = to_grid(table, max_rows)
        omission = _wrapped([grid.omission(rest)], width) if grid.hidden else []
        paragraphs.append([*_wrapped([caption], width), *_table(grid, width), *omission])
    paragraphs.append(_wrapped(summary.notes, width))
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _wrapped(sentences: list[str], width: int) -> list[str]:
    wrapper = textwrap.TextWrapper(
        width, subsequent_indent=GUTTER, break_long_words=False, break_on_hyphens=False
    )
    return [line for sentence in sentences for line in wrapper.wrap(printable(sentence))]


def _table(grid: Grid, width: int) -> list[str]:
    if not grid.rows + grid.hidden:
        return ["(no rows)"]
    labels = [_padded(column, grid, width) for column in grid.labels]
    blocks = [list(labels)]
    for column in grid.values:
        cells = _padded(column, grid, width)
        heading = GUTTER.join(other[0] for other in [*blocks[-1], cells])
        if cell_len(heading) > width and len(blocks[-1]) > len(labels):
            blocks.append(list(labels))
        blocks[-1].append(cells)
    lines = []
    for block in blocks:
        lines += ["", *(GUTTER.join(row).rstrip() for row in zip(*block, strict=True))]
    return lines[1:]


def _padded(column: Column, grid: Grid, width: int) -> list[str]:
    """A column's heading, rule and cells, all of one width."""
    cells = [column.heading, *column.cells]
    if not column.numeric:
        cells = _shortened(cells, max(width // 2, NARROWEST_LABEL))
    if grid.hidden:
        cells.insert(1 + grid.gap, "...")
    size = max(map(cell_len, cells))
    cells.insert(1, "-" * size)
    if column.numeric:
        return [" " * (size - cell_len(cell)) + cell for cell in cells]
    return [cell + " " * (size - cell_len(cell)) for cell in cells]


def _shortened(cells: list[str], most: int) -> list[str]:
    """Cut the middle out of long labels, unless two would then look alike."""
    half = (most - 3) // 2
    short = [
        cell
        if cell_len(cell) <= most
        else f"{set_cell_size(cell, half)}...{set_cell_size(cell[::-1], half)[::-1]}"
        for cell in cells
    ]
    return short if len(set(short)) == len(set(cells)) else cells
