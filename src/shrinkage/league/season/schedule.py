"""A season's games, and those that count in each of its tables."""

from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats, Integers, Mask
from shrinkage.league.reading.networks import is_open_field, linked
from shrinkage.league.reading.schema import TEAMS, flagged
from shrinkage.league.season.table import Results

# With this many games each, a league's teams are all linked by chains of games.
LINKING_GAMES = 3
LARGEST_ROUND_ROBIN = 60  # teams


class Season:
    """One season's rows of the games, played or not, with its teams as positions."""

    def __init__(self, games: pd.DataFrame, year: int, rows: Integers | None = None) -> None:
        self.year = int(year)
        self.rows = np.flatnonzero(games["season"].to_numpy() == year) if rows is None else rows
        sides = [games[side].array.take(self.rows).to_numpy() for side in TEAMS]
        codes, teams = pd.factorize(np.concatenate(sides), sort=True)
        self.teams = pd.Index(teams, name="team")
        self.home, self.away = codes.reshape(2, -1)
        self.games_each = np.bincount(codes)
        self.overtime = flagged(games, "overtime")[self.rows]

    def results(self, goals: Floats, among: Any) -> Results:
        """Some of the season's own games, given every game's (games, 2) goals."""
        home_goals, away_goals = goals[self.rows[among]].T
        return Results(self.home[among], self.away[among], home_goals, away_goals, self.overtime[among])


class Division(Season):
    """The games that count in one table. `name` is empty if the games have no divisions.

    `pairings` is how often each team hosts each other. That and `games_each` include cancelled games.
    """

    def __init__(self, games: pd.DataFrame, year: int, rows: Integers, name: str) -> None:
        super().__init__(games, year, rows)
        self.name, size = name, len(self.teams)
        self.pairings = np.bincount(self.home * size + self.away, minlength=size**2).reshape(size, size)
        for season, home, away in games.attrs.get("cancelled", []):
            if season == year and home in self.teams and away in self.teams:
                self.pairings[self.teams.get_loc(home), self.teams.get_loc(away)] += 1
        self.games_each = self.pairings.sum(axis=0) + self.pairings.sum(axis=1)


def divisions(games: pd.DataFrame, year: int, declared: bool = False) -> list[Division]:
    """A season's tables, without play-offs and cups. `declared` games make a table whatever their shape."""
    rows = np.flatnonzero((games["season"].to_numpy() == year) & ~flagged(games, "playoff"))
    if not len(rows):
        return []
    season = Season(games, year, rows)
    labels = games["division"].iloc[rows] if "division" in games else np.full(len(rows), "")
    codes, names = pd.factorize(labels, sort=True)
    appearances = np.zeros((len(season.teams), len(names)))
    np.add.at(appearances, (np.append(season.home, season.away), np.tile(codes, 2)), 1)
    usual = appearances.argmax(axis=1)
    at_home: Mask = (usual[season.home] == codes) & (usual[season.away] == codes)
    found = []
    for code, name in enumerate(names):
        own = codes == code
        if at_home[own].mean() > 0.8:  # In a cup, many games have a team that mostly plays elsewhere.
            division = Division(games, year, rows[own & at_home], str(name))
            if declared or _has_table(games, division):
                found.append(division)
    if len(names) > 1 and is_open_field(season.home, season.away):
        found = [division for division in found if len(division.teams) <= LARGEST_ROUND_ROBIN]
    return found if sum(len(division.rows) for division in found) > len(rows) / 4 else []


def _has_table(games: pd.DataFrame, division: Division) -> bool:
    """Not if the teams come and go, or play in a tournament's groups.

    A few games show little, so a season that has only begun is taken to be like the one before.
    """
    if np.median(division.games_each) <= LINKING_GAMES:
        same = games["division"].to_numpy() == division.name if division.name else True
        before = (games["season"].to_numpy() == division.year - 1) & same & ~flagged(games, "playoff")
        if before.any():
            division = Division(games, division.year - 1, np.flatnonzero(before), division.name)
    if is_open_field(division.home, division.away):
        return False
    groups = linked(division.home, division.away)
    return not (groups.any() and division.games_each.min() >= LINKING_GAMES)
