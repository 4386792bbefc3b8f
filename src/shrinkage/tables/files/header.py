"""Find the header among a file's first rows, and the user's names in the header."""

from collections.abc import Collection, Sequence
from functools import lru_cache

from shrinkage.tables.spelling import folded

SEARCHED_ROWS = 200

Row = Sequence[str]


def matches(row: Row, names: Collection[str]) -> int:
    """How many of the names the row holds."""
    return len(_folded_set(tuple(names)).intersection(map(folded, row))) if names else 0


@lru_cache(maxsize=1)  # Every row of a search is tried against the same names.
def _folded_set(names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(folded, names))


def best_match(rows: Sequence[Row], names: Collection[str]) -> int:
    return max((matches(row, names) for row in rows[:SEARCHED_ROWS]), default=0)


def reach(row: Row) -> int:
    """The row's length without its trailing empty cells."""
    return next((end for end in range(len(row), 0, -1) if row[end - 1].strip()), 0)


def find_header(rows: Sequence[Row], names: Collection[str], labelled: bool = False) -> int:
    """The position of the row with most of `names`; among equals, the first as full as the table's rows."""
    rows = rows[:SEARCHED_ROWS]
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    counts = sorted(filter(None, filled)) or [1]
    usual = counts[len(counts) // 2]
    # A header may lack one name, that of the row labels.
    least = usual - 1 if usual > (2 if labelled else 3) else usual

    def merit(at: int) -> tuple[int, bool]:
        unnamed_first = filled[at] == usual - 1 > 0 and not rows[at][0].strip()
        return matches(rows[at], names), filled[at] >= least or unnamed_first

    return max(range(len(rows)), key=merit, default=0)
