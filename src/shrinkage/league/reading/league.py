"""A league's games as read, and how the names in a later question are matched to its teams."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arguments import whole_number
from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.errors import ShrinkageError, listing, unknown
from shrinkage.league.reading.clubs import likeness
from shrinkage.league.reading.flags import NO, YES
from shrinkage.league.reading.prices import USUAL_TOTAL
from shrinkage.league.reading.schema import (
    MARKETS,
    TEAMS,
    TOTAL,
    Market,
    possible_line,
    possible_odds,
)
from shrinkage.tables.columns import Columns
from shrinkage.tables.spelling import folded


@dataclass(frozen=True)
class League:
    games: pd.DataFrame
    notes: list[str]
    aliases: dict[str, str]

    @classmethod
    def of(cls, games: pd.DataFrame) -> "League":
        return cls(games, games.attrs.get("notes", []), games.attrs.get("aliases", {}))


@dataclass(frozen=True)
class TeamNames:
    """`known` are the teams of every season, and any declared as new."""

    known: list[str]
    aliases: dict[str, str]

    def find(self, names: pd.Series, teams: pd.Index) -> Integers:
        """Each name's position among a season's teams, or -1. Aliases count; case and padding do not."""
        loose = {folded(team): at for at, team in enumerate(teams)}
        loose |= {old: loose.get(folded(kept), -1) for old, kept in self.aliases.items()}
        exact = teams.get_indexer(names)
        return np.where(exact >= 0, exact, np.array([loose.get(folded(str(n)), -1) for n in names], np.intp))

    def check_known(self, names: Iterable[Any], teams: pd.Index) -> None:
        """Refuse a name that is neither in the games nor declared as new, and offer the nearest."""
        known = [*teams, *self.known]
        spellings = set(map(folded, known))
        for name in names:
            if folded(self.aliases.get(folded(str(name)), str(name))) not in spellings:
                raise ShrinkageError(
                    f"{unknown_team(name, known)} If it really is new, declare it with --new-team "
                    f"(in Python, league.fit(..., new_teams=[{listing([str(name)])}]))."
                )

    def deducted(self, deductions: Any, teams: pd.Index) -> Floats:
        if not isinstance(deductions, Mapping | None):
            raise ShrinkageError("deductions must map teams to points, as in {'Everton': 8}.")
        taken = np.zeros(len(teams))
        for team, points in (deductions or {}).items():
            whole_number(points, f"The points deducted from {listing([team])}", 0, 1000)
            if (at := self.find(pd.Series([team]), teams)[0]) < 0:
                raise unknown_team(team, list(teams))
            taken[at] += points
        return taken


def unknown_team(name: Any, teams: list[str]) -> ShrinkageError:
    """Man City is nearer to Manchester City than Manchester United is, though not by its letters."""
    alike = {team: likeness(str(name)[:100], team) for team in teams}
    if not (best := max(alike.values())):
        return unknown("team", name, list(alike))
    nearest = [listing([team]) for team, like in alike.items() if like == best]
    return ShrinkageError(f"There is no team {listing([name])}. Did you mean {' or '.join(nearest[:3])}?")


def read_fixtures(fixtures: Any) -> pd.DataFrame:
    columns = Columns(fixtures)
    names = ["date", *TEAMS] if "date" in columns else TEAMS
    games = pd.DataFrame({name: columns[name].array for name in names}, columns.index)
    if (blank := games[TEAMS].isna().any(axis=1).to_numpy()).any():
        raise ShrinkageError(f"A team is missing in {columns.rows(blank)}. Name it, or remove the row.")
    same = np.array([folded(str(home)) == folded(str(away)) for home, away in games[TEAMS].to_numpy()])
    if same.any():
        raise ShrinkageError(f"A team plays itself in {columns.rows(same)}. Correct the names.")
    if "neutral" in columns:
        games["neutral"] = _neutral(columns)
    for market in (market for market in MARKETS if all(name in columns for name in market.prices)):
        games = games.assign(**_prices(columns, market))
    return games


def _neutral(columns: Columns) -> np.ndarray:
    marks = ["no" if pd.isna(mark) else folded(str(mark)) or "no" for mark in columns["neutral"]]
    yes, no = (np.array([bool(words.fullmatch(mark)) for mark in marks], bool) for words in (YES, NO))
    if (unclear := ~yes & ~no).any():
        raise ShrinkageError(
            f"Column 'neutral' is neither yes nor no in {columns.rows(unclear)}. Write 1 or 0."
        )
    return yes


def _prices(columns: Columns, market: Market) -> dict[str, Floats]:
    given = {name: columns.numbers(name) for name in market.prices}
    odds = np.array(list(given.values()))
    quoted, possible = ~np.isnan(odds).all(axis=0), possible_odds(odds)
    if market.line:
        usual = market == TOTAL and market.line not in columns
        line = np.full(len(columns), USUAL_TOTAL) if usual else columns.numbers(market.line)
        given[market.line], possible = np.where(quoted, line, np.nan), possible & possible_line(line)
    if (wrong := quoted & ~possible).any():
        raise ShrinkageError(
            f"The {market.name} in {columns.rows(wrong)} are incomplete or impossible as decimal odds. "
            "Correct them, or leave them empty."
        )
    return given
