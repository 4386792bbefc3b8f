"""One file or frame, as a table of its games."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from shrinkage.core.errors import ShrinkageError, counted, listing
from shrinkage.league.reading import headings, schema
from shrinkage.league.reading.dates import read_dates
from shrinkage.league.reading.flags import read_flags
from shrinkage.league.reading.prices import read_prices
from shrinkage.league.reading.scores import optional_numbers, read_scores
from shrinkage.league.reading.season_labels import read_seasons
from shrinkage.tables import spelling
from shrinkage.tables.columns import Columns
from shrinkage.tables.files import Cells, read_cells
from shrinkage.tables.files.distinct import Distinct
from shrinkage.tables.spelling import folded

NO_SCORES = "Found no column of scores in {}, so its games are read as fixtures."
NO_TEAM = re.compile(r"(?i)tb[acd]|to be (announced|confirmed|decided|determined)|bye|[-?]+|#?n/a|nan|null")


@dataclass(frozen=True)
class Options:
    columns: Mapping[str, str]
    dayfirst: bool | None
    encoding: str | None


@dataclass(frozen=True)
class NamedFrame:
    """Rows taken from a file, which messages should still name."""

    frame: pd.DataFrame
    name: str


def open_source(source: Any, name: str, options: Options) -> Cells:
    """The cells of a file, or of a frame, which messages will call `name`."""
    if isinstance(source, str | os.PathLike):
        return read_cells(source, (*headings.LANDMARKS, *options.columns.values()), options.encoding)
    if isinstance(source, NamedFrame):
        source, name = source.frame, source.name
    table = Columns(source)
    header = [str(heading).strip() for heading in table.names]
    unread = pa.nulls(len(table))
    arrays = [
        _to_arrow(source.iloc[:, at] if isinstance(source, pd.DataFrame) else table[table.names[at]])
        if headings.is_wanted(heading, options.columns)
        else unread
        for at, heading in enumerate(header)
    ]
    if isinstance(table.index, pd.DatetimeIndex):  # It is the date, unless a column says otherwise.
        header, arrays = [*header, "timestamp"], [*arrays, _to_arrow(table.index.to_series())]
    return Cells(name, header, arrays, table.index)


def _to_arrow(column: pd.Series) -> pa.Array:
    if column.dtype == object or isinstance(column.dtype, pd.CategoricalDtype | pd.PeriodDtype):
        column = column.astype(object).map(str, na_action="ignore").astype("string")
    try:
        return spelling.trimmed(pa.array(column, from_pandas=True))
    except (pa.ArrowException, TypeError, UnicodeError):
        raise ShrinkageError(f"Cannot read column {column.name!r}. Give it text or numbers.") from None


def games_of(cells: Cells, options: Options, notes: list[str]) -> pd.DataFrame:
    """A source's games: the public columns (season is NaN where not given), `row`, and why unplayed."""
    at, books = headings.find_columns(cells, options.columns)
    for position in at.values():
        cells.refuse_errors(position)
    cells = _only_games(cells, at, notes)
    scores = read_scores(cells, at)
    played = ~np.isnan(scores.goals[0])
    dates = np.full(len(played), "NaT", "datetime64[D]")
    if "date" in at:
        dates = read_dates(cells, at["date"], options.dayfirst)
    elif played.any():
        raise headings.missing_column("date", cells.header)
    if (undated := played & np.isnat(dates)).any():
        raise ShrinkageError(
            f"There is a score but no date in {cells.rows(pa.array(undated))}. Add the date."
        )
    if not at.keys() & {"score", "home_goals"}:
        notes.append(NO_SCORES.format(cells.source))
    columns = {
        "season": read_seasons(cells, at["season"], dates, notes) if "season" in at else np.nan,
        "date": dates.astype(schema.DATE),
        **{side: labels(cells, at[side]) for side in schema.TEAMS},
        **dict(zip(schema.GOALS, scores.goals, strict=True)),
        **{name: _signal(cells, at[name], notes) for name in schema.ATTEMPTS if name in at},
        **read_prices(cells, books, dates, notes),
        **read_flags(cells, at),
        "division": labels(cells, at["division"]).fillna("") if "division" in at else "",
        "row": cells.index.to_flat_index().to_numpy(),
        "postponed": scores.postponed,
        "cancelled": scores.cancelled,
    }
    _note_left_out(cells, scores.cancelled, "marked as cancelled", notes)
    return pd.DataFrame(columns)


def labels(cells: Cells, at: int) -> pd.Series:
    column = Distinct(cells, at)
    return pd.Series(pd.Series(column.values, dtype=str).array.take(column.codes, allow_fill=True))


def _only_games(cells: Cells, at: dict[str, int], notes: list[str]) -> Cells:
    """Leave out headings, footnotes, byes and fixtures whose teams are not yet known."""
    home, away = (Distinct(cells, at[side]) for side in schema.TEAMS)
    unnamed = [
        side.where([bool(NO_TEAM.fullmatch(folded(name))) or not folded(name) for name in side.values], True)
        for side in (home, away)
    ]
    lacking = unnamed[0] | unnamed[1]
    if lacking.any():
        scored = _has_digits(cells, at, "score", *schema.GOALS)
        one_blank = (unnamed[0] != unnamed[1]) & ((home.codes < 0) | (away.codes < 0))
        wrong = ((lacking & scored) | one_blank) & _has_digits(cells, at, "date")
        if wrong.any():
            raise ShrinkageError(f"A team is missing in {cells.rows(pa.array(wrong))}. Name both teams.")
        _note_left_out(cells, lacking, "without two teams", notes)
    return cells.only(~lacking)


def _has_digits(cells: Cells, at: dict[str, int], *names: str) -> np.ndarray:
    flags = np.zeros(len(cells.index), bool)
    for column in (Distinct(cells, at[name]) for name in names if name in at):
        flags |= column.where([any(map(str.isdigit, text)) for text in column.values])
    return flags


def _note_left_out(cells: Cells, where: np.ndarray, reason: str, notes: list[str]) -> None:
    if where.any():
        count, rows = counted(int(where.sum()), "row"), cells.rows(pa.array(where))
        notes.append(f"Left out {count} of {cells.source} {reason}: {rows}.")


def _signal(cells: Cells, at: int, notes: list[str]) -> np.ndarray:
    values = optional_numbers(cells, at)
    if (wrong := schema.impossible_signal(values)).any():
        notes.append(
            f"Column {listing([cells.header[at]])} of {cells.source} is negative or no number in "
            f"{cells.rows(pa.array(wrong))}, read as missing."
        )
    return np.where(wrong, np.nan, values)
