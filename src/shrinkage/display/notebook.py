"""A summary as an HTML fragment, which takes its fonts and colours from the page around it."""

from html import escape

from shrinkage.display.formatting import MAX_ROWS, THE_REST, Column, Grid, to_grid
from shrinkage.display.summary import Summary
from shrinkage.display.text import html_text


def to_html(summary: Summary, *, max_rows: int | None = MAX_ROWS, rest: str = THE_REST) -> str:
    """Lay out a summary for a notebook. `max_rows` and `rest` are as in `terminal.to_text`."""
    heading = [f"<strong>{html_text(summary.title)}</strong>", *map(html_text, summary.facts)]
    parts = [f"<p>{'<br>'.join(heading)}</p>"]
    for caption, table in summary.tables.items():
        grid = to_grid(table, max_rows)
        parts.append(table_html(caption, grid))
        if grid.hidden:
            parts.append(f"<p><small>{html_text(grid.omission(rest))}</small></p>")
    parts += [f"<p>{html_text(note)}</p>" for note in summary.notes]
    # The last two classes stop MathJax from reading text between dollar signs as TeX.
    return "\n".join(['<div class="shrinkage tex2jax_ignore mathjax_ignore">', *parts, "</div>"])


def table_html(caption: str, grid: Grid) -> str:
    columns = [*grid.labels, *grid.values]
    head = "".join(_cell("th", column, column.heading) for column in columns)
    rows = [
        "".join(_cell("th", column, column.cells[row]) for column in grid.labels)
        + "".join(_cell("td", column, column.cells[row], _shade(column, row)) for column in grid.values)
        for row in range(grid.rows)
    ]
    if grid.hidden:
        rows.insert(grid.gap, "".join(_cell("td", column, "...") for column in columns))
    body = "\n".join(f"<tr>{row}</tr>" for row in rows)
    return (
        '<table style="font-variant-numeric:tabular-nums">\n'
        f'<caption style="caption-side:top;text-align:left">{html_text(caption)}</caption>\n'
        f"<thead><tr>{head}</tr></thead>\n<tbody>\n{body}\n</tbody>\n</table>"
    )


def _shade(column: Column, row: int) -> str:
    return f";--shade:{column.shades[row]:.2f}" if column.shades else ""


def _cell(tag: str, column: Column, text: str, style: str = "") -> str:
    return f'<{tag} style="text-align:{"right" if column.numeric else "left"}{style}">{escape(text)}</{tag}>'
