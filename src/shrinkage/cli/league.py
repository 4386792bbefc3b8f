"""`shrinkage league`: a season's projected table, fixtures and ratings."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from shrinkage.cli.games import FILES, Aliases, ColumnNames, DayFirst, DrawThreshold, ModelOption, load_games
from shrinkage.cli.inputs import Where
from shrinkage.cli.output import THE_REST, FormatOption, Level, Output, OutputOption

if TYPE_CHECKING:
    import pandas as pd


class Show(StrEnum):
    standings = "standings"
    fixtures = "fixtures"
    ratings = "ratings"


MOST_ROWS, NEXT_GAMES = 40, 20
EXAMPLE_DAY = "2017-01-01"
EXAMPLE_NOTE = "This is the bundled Premier League example. For your own: shrinkage league FILE"


def league(
    files: Annotated[list[str] | None, typer.Argument(metavar="[FILE]...", help=FILES)] = None,
    as_of: Annotated[
        str | None, typer.Option(metavar="DATE", help="Use only the games before this day: 2017-01-31.")
    ] = None,
    model: ModelOption = None,
    show: Annotated[Show, typer.Option(help="What to show.")] = Show.standings,
    top: Annotated[int, typer.Option(metavar="N", help="The places that p_top counts.")] = 4,
    relegated: Annotated[int, typer.Option(metavar="N", help="The places that p_relegation counts.")] = 3,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Seeds the simulated seasons.")] = 0,
    draw_threshold: DrawThreshold = 0.25,
    level: Level = 0.95,
    alias: Aliases = None,
    column: ColumnNames = None,
    day_first: DayFirst = None,
    where: Where = None,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """Rate a league's teams and forecast the rest of the season.

    With no file, forecast the Premier League's 2016-17 season from New Year's Day.

    \b
    Example:
      shrinkage league results.csv fixtures.csv --alias Spurs=Tottenham
    """
    from dataclasses import replace

    from shrinkage.display.summary import Summary
    from shrinkage.files.bundled import EXAMPLE
    from shrinkage.league import fit

    sources = files or [str(EXAMPLE)]
    out = Output.chosen(format, output, inputs=sources)
    if not (files or as_of or where):
        as_of = EXAMPLE_DAY
    result = fit(load_games(sources, where, alias, column, day_first), model, as_of)

    if show is Show.standings:
        table = result.standings(top, relegated, rng=seed)
        summary = result.summary(table, top, relegated)
    elif show is Show.ratings:
        ratings = result.ratings(level)
        table = ratings.table.sort_values("estimate", ascending=False, kind="stable")
        shown = table.drop(columns=["se", "raw", "prior_mean"])
        shown = shown.assign(**{name: _goals(shown[name]) for name in shown.columns.drop("n")})
        title = f"{ratings.summary().title}, with {100 * level:g}% intervals"
        summary = Summary(title, result.facts, {"": shown}, result.notes)
    else:
        table = result.predict(draw_threshold=draw_threshold)
        tables = {"": table} if out.path else _next_games(table)
        summary = Summary("Remaining fixtures", result.facts, tables, [*result.notes, *table.attrs["notes"]])
    out.show(summary if files else replace(summary, notes=[*summary.notes, EXAMPLE_NOTE]), table)


def _next_games(fixtures: "pd.DataFrame") -> dict[str, "pd.DataFrame"]:
    """The first few, captioned, and narrow enough to keep a game on one line of a terminal."""
    first = fixtures.head(MOST_ROWS if len(fixtures) <= MOST_ROWS else NEXT_GAMES)
    names = [f"{home} v {away}" for home, away in zip(first["home"], first["away"], strict=True)]
    shown = first.assign(game=names, gd=_goals(first["goal_difference"]))
    dates = first["date"]
    span = (
        f"From {dates.min().date()} to {dates.max().date()}. " if len(first) and dates.notna().all() else ""
    )
    rest = f" Showing the next {len(first)}. {THE_REST}" if len(first) < len(fixtures) else ""
    caption = f"{span}gd is the expected goal difference.{rest}"
    return {caption: shown[["game", "gd", "p_home", "p_draw", "p_away", "pick"]]}


def _goals(values: "pd.Series") -> list[str]:
    return [f"{value:+z.2f}" for value in values]
