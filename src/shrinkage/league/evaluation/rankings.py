"""How well the teams' order at a cutoff foretold the final tables."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats, Mask
from shrinkage.league.evaluation.scores import rank_scores
from shrinkage.league.models.protocol import Forecaster
from shrinkage.league.reading.schema import CORE, FLAGS, GOALS, flagged
from shrinkage.league.season import table
from shrinkage.league.season.schedule import Division, Season, divisions
from shrinkage.league.season.sport import Sport

ORDERINGS = ["ratings", "projected points", "table so far"]


def final_tables(games: pd.DataFrame, seasons: Iterable[Season]) -> dict[int, "FinalTables"]:
    """By year, of seasons that are over."""
    needed = games.filter([*CORE, *FLAGS, "division"])
    needed.attrs = {}  # Pandas copies them at every step.
    return {season.year: FinalTables(needed, season) for season in seasons}


class FinalTables:
    """A season's, by its sport's rules. It has none if its teams come and go."""

    def __init__(self, games: pd.DataFrame, season: Season) -> None:
        self.rows = slice(season.rows[0], season.rows[-1] + 1)  # The games are in order of season.
        games = games.iloc[self.rows]
        self.goals, self.neutral = games[GOALS].to_numpy(float), flagged(games, "neutral")
        self.rules = Sport.of(games, season.year).rules()
        self.divisions = [(own, season.teams.get_indexer(own.teams)) for own in divisions(games, season.year)]
        finals = (self._tally(own, self._done(own)) for own, _ in self.divisions)
        self._actual = [table.ranks(*final.order_by) for final in finals]

    def foretold(self, fitted: Forecaster, known: Mask) -> list[Floats]:
        """For each table with games to come, a row of rank scores for each of ORDERINGS."""
        found = []
        for (division, positions), actual in zip(self.divisions, self._actual, strict=True):
            seen = known[self.rows][division.rows]
            if (left := self._done(division) & ~seen).any():
                now = self._tally(division, seen)
                home, away = division.home[left], division.away[left]
                forecast = fitted.forecast(
                    positions[home], positions[away], self.neutral[division.rows[left]]
                )
                projected = table.project(now, home, away, forecast, self.rules)
                orders = [(fitted.strengths[positions],), projected.order_by, now.order_by]
                found.append(np.array([rank_scores(table.ranks(*keys), actual) for keys in orders]))
        return found

    def _done(self, division: Division) -> Mask:
        return ~np.isnan(self.goals[division.rows, 0])

    def _tally(self, division: Division, among: Mask) -> table.Standings:
        return table.tally(len(division.teams), division.results(self.goals, among), self.rules)
