"""What kind of sport the results show, and so how its table is kept and what its words are."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtr

from shrinkage.core.arrays import Mask
from shrinkage.league.reading.schema import GOALS, flagged
from shrinkage.league.season.table import Rules

RECENT_SEASONS = 3
# Median totals: above the first, scores are points. Baseball's runs lie above the second, hockey's below.
MOST_GOALS, FEWEST_RUNS = 15, 8
# Even lopsided football leagues draw the first share of their games. Baseball's ties are under the second.
FEWEST_DRAWS, RARE_TIES = 0.12, 0.04


class Sport(NamedTuple):
    """`scores` is "goals", "runs" or "points". `overtime` is the share of games whose loser earns a point."""

    scores: str = "goals"
    draws: bool = True
    counts_wins: bool = False
    overtime: float = 0.0

    @staticmethod
    def of(games: pd.DataFrame, year: int, known: Mask | None = None) -> "Sport":
        """From the last few seasons up to `year`, since rules change. Only `known` results count."""
        return Scorebook(games).sport(year, known)

    @property
    def is_football(self) -> bool:
        """Goals with draws, however many are scored."""
        return self == Sport()

    def rules(self, points_per_win: int | None = None, head_to_head: bool = False) -> Rules:
        if points_per_win is None and self.counts_wins:
            return Rules(1, head_to_head, draw=0.5, draws=self.draws)
        win = points_per_win or (2 if self.overtime else 3)
        return Rules(win, head_to_head, draws=self.draws, overtime=self.overtime)


class Scorebook:
    """The columns that show a sport, as arrays, since a backtest asks at every cutoff."""

    def __init__(self, games: pd.DataFrame) -> None:
        self._seasons, self._goals = games["season"].to_numpy(), [games[side].to_numpy() for side in GOALS]
        self._overtime, self._playoff = flagged(games, "overtime"), flagged(games, "playoff")

    def recent(self, year: int, known: Mask | None = None) -> Mask:
        """The known results of the last few seasons that have any, up to `year`."""
        rows = (pd.notna(self._goals[0]) if known is None else known) & (self._seasons <= year)
        return rows & (self._seasons > self._seasons[rows].max() - RECENT_SEASONS) if rows.any() else rows

    def sport(self, year: int, known: Mask | None = None) -> Sport:
        if not (rows := self.recent(year, known)).any():
            return Sport()
        home, away = (goals[rows] for goals in self._goals)
        total, drawn = np.median(home + away), int(np.sum(home == away))
        if total > MOST_GOALS:
            return Sport("points", draws=drawn > 0, counts_wins=True)
        extended = self._overtime[rows & ~self._playoff]
        settled = extended.any() and not drawn
        if settled and total < FEWEST_RUNS and not are_rare(extended):
            return Sport(draws=False, overtime=float(extended.mean()))
        if settled or are_rare(home == away):
            return Sport("runs" if total >= FEWEST_RUNS else "goals", draws=drawn > 0, counts_wins=True)
        return Sport()


def are_rare(marked: Mask, rare: float = RARE_TIES, usual: float = FEWEST_DRAWS) -> bool:
    """Whether the share marked is under `rare`, and too far under `usual` to be chance."""
    count = int(marked.sum())
    return bool(count < rare * len(marked) and bdtr(count, len(marked), usual) < 0.01)
