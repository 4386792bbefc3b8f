"""`shrinkage league`: a season's projected table, fixtures and ratings."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

import typer

from shrinkage.cli.shared import markets
from shrinkage.cli.shared.games import (
    FILES,
    DrawThreshold,
    GameReader,
    ModelOption,
    Signals,
    deducted,
    signal_names,
)
from shrinkage.cli.shared.output import THE_REST, FitOutput, Output
from shrinkage.core.errors import ShrinkageError

if TYPE_CHECKING:
    import pandas as pd

    from shrinkage.display.summary import Summary
    from shrinkage.league import LeagueFit

    Shown = tuple[Summary, pd.DataFrame]


LeagueView = Literal["standings", "fixtures", "ratings", "positions", "history", "scorelines", "markets"]
MOST_ROWS, NEXT_GAMES, MOST_GOALS, DATES = 40, 20, 6, 6
EXAMPLE_DAY = "2017-01-01"
EXAMPLE_NOTE = "This is the bundled Premier League example. For your own: shrinkage league FILE"


def command(
    files: Annotated[list[str] | None, typer.Argument(metavar="[FILE]...", help=FILES)] = None,
    as_of: Annotated[
        str | None, typer.Option(metavar="DATE", help="Use only the games before this day: 2017-01-31.")
    ] = None,
    model: ModelOption = None,
    signals: Signals = None,
    show: Annotated[
        LeagueView | None,
        typer.Option(
            metavar="VIEW",
            help=f"One of {', '.join(get_args(LeagueView))}. "
            "By default the standings or, with no table, the ratings.",
        ),
    ] = None,
    game: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="HOME AWAY", help="Show this game's scorelines or markets."),
    ] = None,
    top: Annotated[int, typer.Option(metavar="N", help="The places that p_top counts.")] = 4,
    relegated: Annotated[
        int | None,
        typer.Option(metavar="N", help="The places that p_relegation counts: 3, if teams go down."),
    ] = None,
    division: Annotated[
        str | None, typer.Option(metavar="NAME", help="Show only this division's table.")
    ] = None,
    schedule: Annotated[
        str,
        typer.Option(
            metavar="KIND", help="complete, if the files list the whole season; double-round-robin; or auto."
        ),
    ] = "auto",
    new_team: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A team with no games, for --game. May be repeated."),
    ] = None,
    points_per_win: Annotated[
        int | None, typer.Option(metavar="N", help="3 in football, 2 in hockey. Other sports count wins.")
    ] = None,
    deduct: Annotated[
        list[str] | None, typer.Option(metavar="TEAM=N", help="Take points away: Everton=8. May be repeated.")
    ] = None,
    tie_break: Annotated[
        str, typer.Option(metavar="RULE", help="goal-difference or head-to-head.")
    ] = "goal-difference",
    simulations: Annotated[int, typer.Option(metavar="N", help="The seasons to simulate.")] = 10_000,
    seed: Annotated[
        int, typer.Option("--seed", "--rng", metavar="N", min=0, help="Seeds the simulated seasons.")
    ] = 0,
    draw_threshold: DrawThreshold = 0.25,
    total: markets.Totals = None,
    handicap: markets.Handicaps = None,
    neutral: Annotated[bool, typer.Option("--neutral", help="The --game is at a neutral ground.")] = False,
    level: Annotated[
        float | None,
        typer.Option(metavar="P", help="The probability that intervals hold: 0.95, or 0.8 for final points."),
    ] = None,
    *,
    reader: GameReader,
    out: FitOutput,
) -> None:
    """Rate a league's teams and forecast the rest of the season.

    With no file, forecast the Premier League's 2016-17 season from New Year's Day.

    \b
    Example:
      shrinkage league results.csv fixtures.csv --alias Spurs=Tottenham
    """
    from shrinkage.league import fit
    from shrinkage.tables.files.bundled import EXAMPLE

    sources = files or [str(EXAMPLE)]
    out.check(*sources)
    if not (files or as_of or reader.where):
        as_of = EXAMPLE_DAY
    if game:
        show = "scorelines" if show in (None, "standings") else show
    markets.check_lines(show, total, handicap)
    if neutral and not game:
        raise ShrinkageError("--neutral goes with --game. For the files' games, add a column 'neutral'.")
    if show != "markets" and (show == "scorelines") != bool(game):
        raise ShrinkageError("--show scorelines and --game go together, as in --game Chelsea Everton.")
    rules: dict[str, Any] = {
        "division": division,
        "points_per_win": points_per_win,
        "deductions": deducted(deduct),
        "tie_break": tie_break,
        "simulations": simulations,
        "rng": seed,
    }
    games = reader.load(sources)
    result = fit(
        games,
        model,
        as_of,
        signals=signal_names(signals),
        schedule=schedule,
        new_teams=new_team or (),
    )
    no_table = result.unknown_schedule if show is None else None
    show = show or ("ratings" if no_table else "standings")

    coverage = (0.8 if show == "standings" else 0.95) if level is None else level
    if show == "standings":
        table = result.standings(top, relegated, level=coverage, **rules)
        summary = result.summary(table, top, relegated)
    elif show == "positions":
        summary, table = _positions(result, rules)
    elif show == "ratings":
        summary, table = _ratings(result, coverage)
        if no_table:
            summary = replace(summary, notes=[*summary.notes, no_table])
    elif show == "history":
        summary, table = _history(result, coverage)
    elif show == "markets":
        asked = {"home": game[:1], "away": game[1:], "neutral": [neutral]} if game else None
        table = result.markets(asked, *markets.chosen_lines(result.usual_total, total, handicap))
        summary = _summary(result, "Markets", markets.first_games(table), table)
    elif game:
        summary, table = _scorelines(result, *game, neutral)
    else:
        line = total[0] if total else result.usual_total
        table = result.predict(draw_threshold=draw_threshold, total=line)
        summary = of_fixtures(out, result, "Remaining fixtures", table, line)
    out.show(summary if files else replace(summary, notes=[*summary.notes, EXAMPLE_NOTE]), table)
    out.write_report(result, top=top, relegated=relegated, level=level, **rules)
    out.keep(result, out.save_rows)


def _summary(
    result: "LeagueFit", title: str, shown: dict[str, "pd.DataFrame"], table: "pd.DataFrame"
) -> "Summary":
    from shrinkage.display.summary import Summary

    return Summary(title, result.facts, shown, [*result.notes, *table.attrs.get("notes", [])])


def of_fixtures(
    out: Output, result: "LeagueFit", title: str, table: "pd.DataFrame", line: float
) -> "Summary":
    if "p_over" in table and not result.sport.is_football and (out.path or out.form != "table"):
        table.attrs["notes"].append(f"p_over is the chance of over {line:g} {result.sport.scores}.")
    return _summary(result, title, {"": table} if out.path else _next_games(table, result), table)


def _ratings(result: "LeagueFit", level: float) -> "Shown":
    ratings = result.ratings(level)
    table = ratings.table.sort_values("estimate", ascending=False, kind="stable")
    shown = table.drop(columns=["se", "raw", "prior_mean"], errors="ignore")
    shown = shown.assign(**{name: _goals(shown[name]) for name in shown.columns.drop("n")})
    title = f"{ratings.summary().title}, with {100 * level:g}% intervals"
    return _summary(result, title, {"": shown}, table), table


def _positions(result: "LeagueFit", rules: dict[str, Any]) -> "Shown":
    from shrinkage.league.season.wording import tables

    table, standings = result.positions(**rules), result.standings(**rules)
    percents = table.map(lambda chance: f"{100 * chance:.0f}" if chance >= 0.005 else "").rename(columns=str)
    shown = {
        part.name: percents.loc[part.standings.index].iloc[:, : len(part.standings)]
        for part in tables(standings)
    }
    if result.divisions:
        table.insert(0, "division", standings["division"])
    return _summary(result, "Finishing positions, in per cent", shown, standings), table


def _history(result: "LeagueFit", level: float) -> "Shown":
    table = result.history(level)
    wide = table.pivot(index="team", columns="date", values="estimate")
    last = len(wide.columns) - 1
    wide = wide.iloc[:, sorted({round(k * last / (DATES - 1)) for k in range(DATES)})]
    shown = wide.sort_values(wide.columns[-1], ascending=False).apply(_goals)
    shown = shown.rename(columns=lambda day: f"{day:%d %b}" if day == day else "start").rename_axis(
        columns=None
    )
    return _summary(
        result, f"Ratings through the season, in {result.sport.scores}", {THE_REST: shown}, table
    ), table


def _scorelines(result: "LeagueFit", home: str, away: str, neutral: bool) -> "Shown":
    grid = result.scorelines(home, away, neutral=neutral)
    # In a sport of high scores, show those about the likeliest.
    row, column = (max(grid.sum(axis=axis).argmax() - MOST_GOALS // 2, 0) for axis in (1, 0))
    shown = (
        grid.loc[row : row + MOST_GOALS, column : column + MOST_GOALS]
        .map("{:.3f}".format)
        .rename(columns=str)
        .rename_axis(columns=None)
    )
    title = f"Scorelines: {home} (rows) v {away} (columns)"
    caption = _outcomes(result, home, away, neutral)
    return _summary(result, title, {caption: shown}, grid), grid.stack().rename("probability").reset_index()


def _outcomes(result: "LeagueFit", home: str, away: str, neutral: bool) -> str:
    from shrinkage.display.formatting import percent
    from shrinkage.league.season.wording import shows_draws

    forecast = result.predict({"home": [home], "away": [away], "neutral": [neutral]})
    game = forecast.iloc[0]
    draw = f"draw {percent(game['p_draw'])}, " if shows_draws(result.sport, forecast) else ""
    return (
        f"{home} {percent(game['p_home'])}, {draw}{away} {percent(game['p_away'])}. "
        f"Expected score {game['expected_home']:.1f}-{game['expected_away']:.1f}."
    )


def _next_games(fixtures: "pd.DataFrame", result: "LeagueFit") -> dict[str, "pd.DataFrame"]:
    """The first few, captioned, and narrow enough to keep a game on one line of a terminal."""
    from shrinkage.league.season.wording import shows_draws

    first = fixtures.head(MOST_ROWS if len(fixtures) <= MOST_ROWS else NEXT_GAMES)
    names = [f"{home} v {away}" for home, away in zip(first["home"], first["away"], strict=True)]
    margin = "gd" if result.sport.scores == "goals" else "margin"
    shown = first.assign(game=names, **{margin: _goals(first["goal_difference"])})
    dates = first["date"]
    caption = f"{margin} is the expected {result.sport.scores.removesuffix('s')} difference."
    if len(first) and dates.notna().all():
        caption = f"From {dates.min().date()} to {dates.max().date()}. {caption}"
    if (first["pick"] == "draw").any():
        caption += f" The pick is a draw when {margin} is near zero, even if a win is likelier."
    if len(first) < len(fixtures):
        caption += f" Showing the next {len(first)}. {THE_REST}"
    chances = ["p_home", "p_draw", "p_away"] if shows_draws(result.sport, first) else ["p_home", "p_away"]
    return {caption: shown[["game", margin, *chances, "pick"]]}


def _goals(values: "pd.Series") -> list[str]:
    return [f"{value:+z.2f}" for value in values]
