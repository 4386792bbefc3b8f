"""A table as an HTML fragment, which takes its fonts and colours from the page around it."""

from html import escape

from shrinkage.display.formatting import Column, TextTable
from shrinkage.display.text import html_text


def table_html(caption: str, table: TextTable) -> str:
    columns = [*table.labels, *table.values]
    head = "".join(_cell("th", column, column.heading) for column in columns)
    rows = [
        "".join(_cell("th", column, column.cells[row]) for column in table.labels)
        + "".join(_cell("td", column, column.cells[row], _shade(column, row)) for column in table.values)
        for row in range(table.rows)
    ]
    if table.hidden:
        rows.insert(table.gap, "".join(_cell("td", column, "...") for column in columns))
    body = "\n".join(f"<tr>{row}</tr>" for row in rows)
    return (
        '<table style="font-variant-numeric:tabular-nums">\n'
        f'<caption style="caption-side:top;text-align:left">{html_text(caption)}</caption>\n'
        f"<thead><tr>{head}</tr></thead>\n<tbody>\n{body}\n</tbody>\n</table>"
    )


def _shade(column: Column, row: int) -> str:
    return f";--shade:{column.shades[row]:.2f}" if column.shades else ""


def _cell(tag: str, column: Column, text: str, style: str = "") -> str:
    if column.numeric and text.endswith(" "):
        number = text.rstrip()
        point = "" if "." in number else "\N{PUNCTUATION SPACE}"
        text = (number + point).ljust(len(text), "\N{FIGURE SPACE}")
    return f'<{tag} style="text-align:{"right" if column.numeric else "left"}{style}">{escape(text)}</{tag}>'
