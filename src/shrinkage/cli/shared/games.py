"""The options that read a league's games and choose its model, for `league` and `backtest`."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from shrinkage.cli.shared.inputs import Encoding, locate, rows_where, with_plain_labels
from shrinkage.cli.shared.messages import note
from shrinkage.core.errors import ShrinkageError, listing

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

FILES = "Results and fixtures: CSV, Excel, ODS or Parquet; example for three Premier League seasons."

ModelOption = Annotated[
    str | None,
    typer.Option(
        "--model",
        metavar="NAME",
        help="dynamic, the default; or Bao and Booth's home-away or home-only, either with -map for priors "
        "from the season before.",
    ),
]
Signals = Annotated[
    list[str] | None,
    typer.Option(
        "--signals",
        metavar="NAMES",
        help="What the dynamic model reads: some of goals,shots,xg,odds. By default all that the files have.",
    ),
]
DrawThreshold = Annotated[
    float, typer.Option(metavar="GOALS", help="Pick a draw if the expected goal difference is within this.")
]
ColumnNames = Annotated[
    list[str] | None,
    typer.Option(metavar="ROLE=HEADING", help="Name a ColumnNames = home_goals=Scored. May be repeated."),
]
DayFirst = Annotated[
    bool | None,
    typer.Option("--day-first/--month-first", help="How to read 03/04/2024, where the file cannot show it."),
]


def column_names(given: list[str] | None) -> dict[str, str]:
    from shrinkage.league.reading.headings import checked_columns

    return checked_columns(_pairs(given, "--column", "home=Host"))


@dataclass(frozen=True)
class GameReader:
    alias: Annotated[
        list[str] | None,
        typer.Option(metavar="OLD=NEW", help="Rename a team: Spurs=Tottenham. May be repeated."),
    ] = None
    column: ColumnNames = None
    day_first: DayFirst = None
    where: Annotated[
        list[str] | None,
        typer.Option(
            metavar="EXPR",
            help='Keep the games that meet a condition: "season >= 2016", or "Div == \'E0\'". '
            "May be repeated.",
        ),
    ] = None
    encoding: Encoding = None

    def load(self, files: list[str]) -> "pd.DataFrame":
        """A condition tests the games as read or, if it names other columns, the files' own rows."""
        from shrinkage.formula import condition_columns
        from shrinkage.league.reading.games import read_wanted
        from shrinkage.league.reading.schema import CORE, MEASURES
        from shrinkage.league.reading.sources import Options

        renamed = _pairs(self.alias, "--alias", "Spurs=Tottenham")
        named = column_names(self.column)
        tests = list(filter(None, map(with_plain_labels, self.where or [])))
        first = [test for test in tests if not set(condition_columns(test)) <= {*CORE, *MEASURES}]
        sources = [locate(file) for file in files]
        tables, applied = _own_rows(sources, first, self.encoding) if first else (sources, [])
        later = [test for test in tests if test not in applied]
        in_time = [test for test in later if set(condition_columns(test)) <= {"season", "date"}]
        wanted = partial(_meeting_all, in_time) if in_time else None
        games = read_wanted(tables, renamed, Options(named, self.day_first, self.encoding), wanted)
        for test in later:
            games = rows_where(test, games)
        return games


def _meeting_all(tests: list[str], games: "pd.DataFrame") -> "np.ndarray":
    import numpy as np

    from shrinkage.formula import condition

    return np.all([condition(test, games).to_numpy(bool, na_value=False) for test in tests], axis=0)


def _own_rows(paths: list[str], tests: list[str], encoding: str | None) -> tuple[list[object], list[str]]:
    """The files' rows that pass, and the tests used: not those on columns that only reading adds.

    A file without a condition's columns, such as one division's fixtures, is kept whole.
    """
    from shrinkage.formula import condition, condition_columns
    from shrinkage.league.reading.schema import CORE, EXTRAS
    from shrinkage.league.reading.sources import NamedFrame
    from shrinkage.tables.files import read_table

    named = [name for test in tests for name in condition_columns(test)]
    tables = [read_table(path, wanted=named, optional=named, rest=True, encoding=encoding) for path in paths]
    applied = []
    for test in tests:
        names = condition_columns(test)
        tested = [at for at, table in enumerate(tables) if set(names) <= set(table.columns)]
        if not tested and set(names) <= {*CORE, *EXTRAS}:
            continue
        applied.append(test)
        if not tested and (ours := set(names).intersection(CORE).difference(tables[0].columns)):
            raise ShrinkageError(
                f"--where {test!r} mixes the file's own columns with the inferred {listing(sorted(ours))}. "
                "Give each its own --where."
            )
        tested = tested or [0]
        # A file of another division has no row to keep, which is a fault only if all are alike.
        some = [at for at in tested if condition(test, tables[at]).any()] or tested
        for at, table in enumerate(tables):
            if at in tested:
                tables[at] = rows_where(test, table) if at in some else table[:0]
            else:
                note(f"Kept all of {paths[at]!r}, which lacks the columns of --where {test!r}.")
    kept = zip(paths, tables, strict=True)
    return [NamedFrame(table, repr(path)) for path, table in kept if len(table)], applied


def signal_names(given: list[str] | None) -> list[str] | None:
    return [name for text in given for name in text.split(",")] if given else None


def deducted(given: list[str] | None) -> dict[str, int] | None:
    pairs = _pairs(given, "--deduct", "Everton=8") or {}
    for team, points in pairs.items():
        if not (points.isascii() and points.isdecimal() and len(points) < 5):
            raise ShrinkageError(
                f"--deduct takes the points lost, as in Everton=8, not {f'{team}={points}'!r}."
            )
    return {team: int(points) for team, points in pairs.items()} or None


def _pairs(given: list[str] | None, option: str, example: str) -> dict[str, str] | None:
    pairs: dict[str, str] = {}
    for text in given or []:
        name, _, value = (part.strip() for part in text.partition("="))
        if not (name and value):
            raise ShrinkageError(f"{option} takes two parts joined by =, as in {example}, not {text!r}.")
        if pairs.setdefault(name, value) != value:
            raise ShrinkageError(f"{option} gives {name!r} two meanings. Keep one.")
    return pairs or None
