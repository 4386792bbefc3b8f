"""The page of a league: the projected table, finishing positions, the next games and the ratings."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from shrinkage.core.arguments import Seed, generator
from shrinkage.core.errors import counted
from shrinkage.display import charts
from shrinkage.display.formatting import label_text, percent
from shrinkage.display.page import Page, Section, table
from shrinkage.league import LeagueFit
from shrinkage.league.outlook import SIMULATIONS
from shrinkage.league.result import parts_of
from shrinkage.league.season import wording
from shrinkage.league.season.wording import Table, tables
from shrinkage.reports import markets
from shrinkage.reports.estimates import span

MOST_CHARTED = 36  # in the heat map and the histories
MOST_GAMES = 40
RECORD = {"wins": "Won", "losses": "Lost", "ties": "Tied", "overtime_losses": "Lost in overtime"}


def page(
    model: LeagueFit,
    top: int = 4,
    relegated: int | None = None,
    points_per_win: int | None = None,
    deductions: Mapping[str, int] | None = None,
    tie_break: str = "goal-difference",
    simulations: int = SIMULATIONS,
    rng: Seed = 0,
    level: float | None = None,
    division: str | None = None,
) -> Page:
    points_level, level = (0.8, 0.95) if level is None else (level, level)
    ratings = model.ratings(level).table.sort_values("estimate", ascending=False, kind="stable")
    notes, sections = list(model.notes), [_ratings(ratings, level, model.sport.scores)]
    if model.n_left:
        fixtures = model.predict()
        notes += fixtures.attrs["notes"]
        sections = _next_games(fixtures, model) + sections
    if parts_of(model).source is not None:
        sections += _history(model.history(level), ratings.index, level)
    if model.unknown_schedule:
        lead = f"{label_text(ratings.index[0])} have the highest rating. There is no table to project."
        notes.append(model.unknown_schedule)
        return Page(model.facts[0], "Team ratings", lead, sections, model.facts[1:], notes)

    # One seed for both calls, so that the heat map shows the seasons behind the table.
    seed = rng if isinstance(rng, int) else int(generator(rng).integers(2**32))
    rules: dict[str, Any] = {"simulations": simulations, "rng": seed}
    rules.update(division=division, points_per_win=points_per_win, deductions=deductions, tie_break=tie_break)
    standings, positions = (
        model.standings(top, relegated, level=points_level, **rules),
        model.positions(**rules),
    )
    parts, first, leads = tables(standings), [], []
    for part in parts:
        if part.over:
            lead, own = _leaders(part), [_final(part)]
        else:
            lead = _favourites(part, model.sport.is_football)
            chances = positions.loc[part.standings.index].iloc[:, : len(part.standings)]
            own = [_projected(part, top, simulations), _positions(chances)]
        prefix = f"{part.name}: " if part.name else ""
        leads.append(prefix + lead)
        first += [replace(section, heading=prefix + section.heading) for section in own]
    title = "How the season could end"
    if all(part.over for part in parts):
        title = "Final tables" if len(parts) > 1 else "Final table"
    notes = [*standings.attrs["notes"], *notes]
    return Page(model.facts[0], title, " ".join(leads), first + sections, model.facts[1:], notes)


def _leaders(part: Table) -> str:
    first = part.standings[part.standings["rank"] == 1]
    names = " and ".join(map(label_text, first.index))
    return (
        f"{names} finished top, on {counted(int(first[part.counts].iloc[0]), part.counts.removesuffix('s'))}."
    )


def _favourites(part: Table, is_football: bool) -> str:
    standings = part.standings
    if standings["expected_points"].round(6).nunique() == 1:
        return f"Nothing separates the teams yet: all are expected to finish on the same {part.counts}."
    title = standings["p_title"].sort_values(ascending=False, kind="stable")
    # A league without relegation mostly finds its champion in play-offs.
    prize = "champions" if is_football and "p_relegation" in standings else "to finish top"
    lead = f"{label_text(title.index[0])} are the likeliest {prize}, at {percent(title.iloc[0])}"
    if title.iloc[1] >= 0.01:
        lead += f", ahead of {label_text(title.index[1])} at {percent(title.iloc[1])}"
    if "p_relegation" in standings and 0 < standings.attrs["relegated"] < len(standings):
        down = standings["p_relegation"]
        lead += f". {label_text(down.idxmax())} are the likeliest to go down, at {percent(down.max())}"
    return f"{lead}."


def _by_rank(standings: pd.DataFrame) -> pd.DataFrame:
    index = pd.MultiIndex.from_arrays([standings["rank"], standings.index], names=["#", "Team"])
    return standings.set_axis(index)


def _signed(goals: float) -> str:
    return f"{goals:+,.0f}" if goals else "0"


def _final(part: Table) -> Section:
    headings = {"played": "Played", **{name: RECORD[name] for name in part.record}}
    headings["goal_difference"] = "Difference" if part.record else "Goal difference"
    if part.counts == "points":
        headings["points"] = "Points"
    shown = _by_rank(part.standings)[list(headings)]
    return Section("Standings", "", table(shown, headings, {"goal_difference": _signed}, kind="standings"))


def _projected(part: Table, top: int, simulations: int) -> Section:
    standings, counts = part.standings, part.counts
    ranges = list(zip(standings["points_lower"], standings["points_upper"], strict=True))
    records = standings[part.record].astype(str).agg("-".join, axis=1).to_numpy() if part.record else ""
    # On a phone, page.css hides the first, second and fifth of these.
    headings = {"played": "Played", "goal_difference": "Goal diff.", "points": "Points"}
    record = "-".join(wording.RECORD[name] for name in part.record)
    if counts == "wins":
        headings = {"played": "Played", "goal_difference": "Difference", "record": record}
    elif part.record:
        headings = {"played": "Played", "record": record, "points": "Points"}
    headings |= {
        "expected_points": f"Final {counts}",
        "range": f"{100 * standings.attrs['level']:g}% range",
        "p_title": "First" if part.record else "Title",
        "p_top": f"Top {top}",
    }
    if "p_relegation" in standings:
        headings["p_relegation"] = f"Bottom {standings.attrs['relegated']}"
    shown = _by_rank(standings).assign(range=ranges, record=records)[list(headings)]
    formats: dict[str, Any] = {
        "goal_difference": _signed,
        "record": str,
        "expected_points": "{:z,.0f}".format,
        "range": span,
    }
    seasons = counted(simulations, "simulated season")
    how = f"{counts.capitalize()} so far and expected at the end, with chances from about {seasons}."
    return Section("Projected table", how, table(shown, headings, formats, part.chances, "standings odds"))


def _positions(chances: pd.DataFrame) -> Section:
    unit = ", in percents" if len(chances) <= charts.MOST_NUMBERED else ""
    how = f"The chance of finishing in each place{unit}. The stronger the colour, the likelier."
    if len(chances) > MOST_CHARTED:
        how += f" Only the first {MOST_CHARTED} teams and places are shown."
    return Section("Finishing positions", how, charts.heat_map(chances.iloc[:MOST_CHARTED, :MOST_CHARTED]))


def _next_games(fixtures: pd.DataFrame, model: LeagueFit) -> list[Section]:
    """About a round of games. Those whose date has passed are postponed, and come after the rest."""
    dates = pd.to_datetime(fixtures["date"])
    today = model.as_of or model.last_played
    dates = dates.mask(dates < today) if pd.notna(today) else dates
    count = min(len(model.teams) // 2, MOST_GAMES)
    ahead = fixtures.assign(date=dates).sort_values("date", kind="stable").head(count)
    days = [f"{day:%A} {day.day} {day:%B %Y}" if pd.notna(day) else "Date not known" for day in ahead["date"]]
    draws = wording.shows_draws(model.sport, ahead)
    how = f"The chances of a home win{', a draw' if draws else ''} and an away win."
    if not draws:
        ahead = ahead.drop(columns="p_draw")
    if len(ahead) < len(fixtures):
        how += f" These are {len(ahead)} of the {len(fixtures):,} games left."
    by_day = {day: ahead[[other == day for other in days]] for day in dict.fromkeys(days)}
    title = "Next games" if dates.notna().any() else "Games to come"
    return [Section(title, how, charts.games(by_day)), *markets.of_games(model, ahead)]


def _ratings(ratings: pd.DataFrame, level: float, scores: str) -> Section:
    how = f"The {scores} by which each team would beat an average one, over a game at each ground."
    shown = ratings[["estimate", "lower", "upper"]]
    return Section("Ratings", how, charts.intervals(shown, level, ("Average team", 0), "{:+z.2f}".format))


def _history(history: pd.DataFrame, teams: pd.Index, level: float) -> list[Section]:
    history = history.dropna(subset="date").set_index("date")
    if history.index.nunique() < 2:
        return []
    tables = {label_text(team): history[history["team"] == team] for team in teams[:MOST_CHARTED]}
    how = f"Each rating as it stood week by week, within its {100 * level:g}% interval."
    if len(teams) > MOST_CHARTED:
        how += f" Only the best {MOST_CHARTED} are shown."
    return [Section("Ratings through the season", how, charts.histories(tables))]
