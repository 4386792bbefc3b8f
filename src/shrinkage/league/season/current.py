"""The season under way: its results so far, its tables, and the games that are left."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats, Integers, Mask
from shrinkage.league.reading.schema import GOALS, MARKETS, TEAMS, flagged
from shrinkage.league.season.formats import Unlisted, has_relegation, unlisted
from shrinkage.league.season.schedule import Division, Season, divisions
from shrinkage.league.season.sport import Sport
from shrinkage.league.season.table import Results, TeamRecords

DAYS_A_YEAR = 365
# A game after the as-of date is a fixture, and loses its result.
KNOWN_AHEAD = ["date", "division", *TEAMS, "neutral", *(name for own in MARKETS for name in own.columns)]


@dataclass(frozen=True)
class Race:
    """One division's table under way.

    `games_left` are positions among the season's games left, and `left` those games' hosts and visitors.
    These, like the teams of `so_far`, are positions among the division's own `teams`.
    """

    name: str
    teams: pd.Index
    records: TeamRecords
    so_far: Results | None  # which only head-to-head ties need, and a saved fit may lack
    games_left: Integers
    left: tuple[Integers, Integers]
    added: Unlisted
    relegation: bool


@dataclass(frozen=True)
class SeasonState:
    """What the outlook needs of a `CurrentSeason`. `today` is its last result's date, or its first."""

    year: int
    teams: pd.Index
    sport: Sport
    n_played: int
    today: pd.Timestamp
    fixtures: pd.DataFrame
    races: list[Race]
    all_playoffs: bool

    @cached_property
    def left(self) -> tuple[Integers, Integers]:
        """The fixtures' hosts and visitors."""
        return self.teams.get_indexer(self.fixtures["home"]), self.teams.get_indexer(self.fixtures["away"])

    def years_ahead(self, race: Race, rng: np.random.Generator) -> Floats:
        """From the last result to each game left. Games with no date ahead fall anywhere, a round a week."""
        days = ((self.fixtures["date"].iloc[race.games_left] - self.today) / pd.Timedelta(days=1)).to_numpy()
        anywhere = rng.random(len(days)) * 7 * 2 * len(days) / len(race.teams)
        return np.where(days >= 0, days, anywhere).clip(max=DAYS_A_YEAR) / DAYS_A_YEAR


class CurrentSeason(Season):
    """`known` marks the games whose results count.

    `fixtures` has a row for each game left, listed or inferred.
    There is one of the `races` for each table: none, if the teams come and go.
    """

    def __init__(self, games: pd.DataFrame, known: Mask, schedule: str = "auto") -> None:
        super().__init__(games, current_year(games, known))
        self.dates, self.done = games["date"].iloc[self.rows], known[self.rows]
        self.sport = Sport.of(games, self.year, known)
        self.all_playoffs = bool(flagged(games, "playoff")[self.rows].all())
        tables = divisions(games, self.year, declared=schedule != "auto")
        added = [unlisted(games, table, self.sport, schedule) for table in tables]
        listed = self.rows[~self.done & ~self._unsettled(games, known, tables)]
        inferred = [_inferred(games, *pair) for pair in zip(tables, added, strict=True)]
        self.fixtures = pd.concat([games.iloc[listed], *filter(len, inferred)], ignore_index=True)
        self.fixtures = self.fixtures.assign(neutral=self.fixtures.get("neutral", 0) == 1)
        self.races, start = [], len(listed)
        for table, extra in zip(tables, added, strict=True):
            at = np.append(np.flatnonzero(np.isin(listed, table.rows)), start + np.arange(len(extra.home)))
            start += len(extra.home)
            home, away = (table.teams.get_indexer(self.fixtures[side].iloc[at]) for side in TEAMS)
            so_far = table.results(games[GOALS].to_numpy(float), known[table.rows])
            relegation = has_relegation(games, table, self.sport)
            records = TeamRecords.of(len(table.teams), so_far)
            self.races.append(
                Race(table.name, table.teams, records, so_far, at, (home, away), extra, relegation)
            )

    def _unsettled(self, games: pd.DataFrame, known: Mask, tables: list[Division]) -> Mask:
        """Play-offs seen from before the regular season's end, when nobody knew who would play them."""
        played, unsettled = games["home_goals"].notna().to_numpy(), np.zeros(len(self.rows), bool)
        for table in tables:
            if (played & ~known)[table.rows].any():
                own = self.teams.isin(table.teams)
                unsettled |= own[self.home] | own[self.away]
        return unsettled & (played & flagged(games, "playoff"))[self.rows]

    def state(self) -> SeasonState:
        today = self.dates[self.done].max() if self.done.any() else self.dates.min()
        fixtures = self.fixtures.filter(KNOWN_AHEAD)
        played = int(self.done.sum())
        return SeasonState(
            self.year, self.teams, self.sport, played, today, fixtures, self.races, self.all_playoffs
        )


def _inferred(games: pd.DataFrame, table: Division, added: Unlisted) -> pd.DataFrame:
    fixtures = pd.DataFrame({"home": table.teams[added.home], "away": table.teams[added.away]})
    fixtures = fixtures.assign(season=table.year)
    return fixtures.assign(division=table.name) if "division" in games else fixtures


def current_year(games: pd.DataFrame, known: Mask) -> int:
    seasons = games["season"].to_numpy()
    if not known.any():
        return int(seasons.min())
    latest = seasons[known].max()
    own, dates = seasons == latest, games["date"]
    ahead = own & ~known & ~(dates < dates[own & known].max()).to_numpy()
    return int(latest if ahead.any() or latest == seasons.max() else seasons[seasons > latest].min())


def against_guests(games: pd.DataFrame, year: int) -> Mask:
    """The season's play-off results with a team from outside its league, of which nothing else is known."""
    own, playoff = (games["season"] == year).to_numpy(), flagged(games, "playoff")
    if not (own & playoff).any() or not divisions(games, year):
        return np.zeros(len(games), bool)
    awaited = playoff & games["home_goals"].isna().to_numpy()
    members = pd.unique(games.loc[own & (~playoff | awaited), TEAMS].to_numpy().ravel())
    return own & ~games[TEAMS].isin(members).all(axis=1).to_numpy()
