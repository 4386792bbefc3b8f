"""The options that read a league's games and choose its model, for `league` and `backtest`."""

from typing import TYPE_CHECKING, Annotated

import typer

from shrinkage.cli.inputs import locate
from shrinkage.cli.messages import note
from shrinkage.errors import ShrinkageError, counted

if TYPE_CHECKING:
    import pandas as pd

FILES = "Results and fixtures: CSV, Excel or Parquet; example for three Premier League seasons."

ModelOption = Annotated[
    str | None,
    typer.Option(
        "--model",
        metavar="NAME",
        help="home-away, home-only, or either with -map for priors from the season before. "
        "By default home-away-map if there is such a season, or else home-away.",
    ),
]
Aliases = Annotated[
    list[str] | None,
    typer.Option("--alias", metavar="OLD=NEW", help="Rename a team: Spurs=Tottenham. May be repeated."),
]
ColumnNames = Annotated[
    list[str] | None,
    typer.Option(
        "--column", metavar="ROLE=HEADING", help="Name a column: home_goals=Scored. May be repeated."
    ),
]
DayFirst = Annotated[
    bool | None,
    typer.Option("--day-first/--month-first", help="How to read 03/04/2024, where the file cannot show it."),
]
DrawThreshold = Annotated[
    float, typer.Option(metavar="GOALS", help="Pick a draw if the expected goal difference is within this.")
]


def load_games(
    files: list[str],
    where: str | None,
    aliases: list[str] | None,
    columns: list[str] | None,
    day_first: bool | None,
) -> "pd.DataFrame":
    """`where` tests the games as read or, if it names other columns such as a division, the files' rows."""
    from shrinkage.files import read_table
    from shrinkage.formula import condition_columns
    from shrinkage.league import read
    from shrinkage.league.backtesting import SHOWN

    renamed, named = _pairs(aliases, "--alias", "Spurs=Tottenham"), _pairs(columns, "--column", "home=Host")
    sources: list = [locate(file) for file in files]
    if where is not None and not all(name in SHOWN or _is_signal(name) for name in condition_columns(where)):
        sources, where = [_meeting(read_table(source), where) for source in sources], None
    games = read(sources, renamed, columns=named, dayfirst=day_first)
    return games if where is None else _meeting(games, where)


def _is_signal(name: str) -> bool:
    return name.startswith("odds_") or name.partition("_")[2] in ("shots", "shots_on_target", "xg")


def _meeting(data: "pd.DataFrame", where: str) -> "pd.DataFrame":
    from shrinkage.formula import condition

    meets = condition(where, data)
    kept = data[meets.to_numpy(dtype=bool, na_value=False)]
    if kept.empty:
        raise ShrinkageError(f"No row meets --where {where!r}. Check its values against the file.")
    if undecided := int(meets.isna().sum()):
        note(f"Left out {counted(undecided, 'row')} with a missing value in --where.")
    return kept


def _pairs(given: list[str] | None, option: str, example: str) -> dict[str, str] | None:
    pairs: dict[str, str] = {}
    for text in given or []:
        name, _, value = (part.strip() for part in text.partition("="))
        if not (name and value):
            raise ShrinkageError(f"{option} takes two names joined by =, as in {example}, not {text!r}.")
        if pairs.setdefault(name, value) != value:
            raise ShrinkageError(f"{option} gives {name!r} two meanings. Keep one.")
    return pairs or None
