"""Carry the filters, and what has been learnt of the scores, through a league's seasons."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats, Integers
from shrinkage.league.models.dynamic import counts
from shrinkage.league.models.dynamic.bank import Bank
from shrinkage.league.models.dynamic.counts import GoalCounts, Prospects
from shrinkage.league.models.dynamic.draws import DrawRules
from shrinkage.league.models.dynamic.kalman import READINGS
from shrinkage.league.models.dynamic.points import Points
from shrinkage.league.models.dynamic.readings import readings
from shrinkage.league.models.dynamic.roster import Entrants, changes
from shrinkage.league.models.dynamic.state import Games
from shrinkage.league.models.dynamic.variants import Scale
from shrinkage.league.reading.schema import GOALS, flagged

YEAR = np.timedelta64(365, "D")
# Low scores are forecast as points if they vary this many times as much as counts, as baseball's do.
MOST_DISPERSED = 1.6
# In the tilts, results count for this much less each summer.
TILTS_KEPT = 0.7


class GameLog:
    """Every game's numbers, in the games' order."""

    def __init__(self, games: pd.DataFrame, signals: Collection[str]) -> None:
        self.signals, self.goals, self.dates = signals, games[GOALS].to_numpy(float), games["date"].to_numpy()
        self.hosted = 1.0 - flagged(games, "neutral")
        self.balance, self.pace = readings(games, signals)


@dataclass(frozen=True)
class Tracker:
    """The filters, once they have seen the games `seen` among a season's own rows."""

    record: GameLog
    scale: Scale
    roster: Entrants
    balance: Bank
    pace: Bank
    counts: GoalCounts  # as of the season's start
    draws: DrawRules  # likewise
    gone: dict = field(default_factory=dict)
    games: int = 0
    read: Integers = field(default_factory=lambda: np.zeros(READINGS, np.intp))  # games with each signal
    time: float = 0.0  # of the last game seen, in years since the season began
    seen: Integers = field(default_factory=lambda: np.empty(0, np.intp))

    @classmethod
    def first(cls, record: GameLog, scale: Scale, roster: Entrants) -> "Tracker":
        balance, pace = (Bank.first(own, record.signals, roster) for own in (scale.balances(), scale.paces()))
        scores = GoalCounts.first(scale.is_unscaled), DrawRules.first(scale.is_unscaled)
        return cls(record, scale, roster, balance, pace, *scores)

    def after(self, new: Integers) -> "Tracker":
        """See more of the season's games, in order of date."""
        if not len(new):
            return self
        record, rows = self.record, self.roster.rows[new]
        first, last = self.roster.rows[self.seen[[0, -1]]] if len(self.seen) else rows[[0, 0]]
        times = (record.dates[np.append(last, rows)] - record.dates[first]) / YEAR
        games, paces = Games(self.roster.sides[new], record.hosted[rows]), record.pace.of(rows)
        # One filter's prediction serves the other bank, so that nothing depends on how games were batched.
        balances, these = record.balance.of(rows), np.s_[0, len(self.seen) :, 0]
        if self.scale.has_points:
            pace = self.pace.after(games, times, paces)
            balance = self.balance.after(games, times, balances.out_of(np.exp(pace.predicted[these])))
        else:
            balance = self.balance.after(games, times, balances)
            pace = self.pace.after(games, times, paces.exposed(balance.predicted[these]))
        return replace(
            self,
            balance=balance,
            pace=pace,
            games=self.games + len(new),
            read=self.read + np.count_nonzero(paces.sizes, axis=0),
            time=times[-1],
            seen=np.append(self.seen, new),
        )

    @cached_property
    def _past(self) -> Prospects:
        return Prospects(*self.balance.past, *self.pace.past, self.record.hosted[self.roster.rows[self.seen]])

    @property
    def _goals(self) -> Floats:
        return self.record.goals[self.roster.rows[self.seen]]

    @cached_property
    def _points(self) -> Points | None:
        lumpy = not self.scale.is_unscaled and self.balance.dispersion > MOST_DISPERSED
        if lumpy or self.scale.has_points:
            return Points(self.balance.dispersion, self.pace.dispersion)
        return None

    @cached_property
    def _draws(self) -> DrawRules:
        p_level = self._points.p_level(self._past) if self._points else counts.p_level(self._past)
        return self.draws.after(int(np.sum(np.diff(self._goals) == 0)), p_level)

    @cached_property
    def scoring(self) -> GoalCounts | Points:
        """How the filters' beliefs become scores."""
        if self._points:
            return replace(self._points, standing=self._draws.standing)
        return replace(self.counts, standing=min(self._draws.standing, 1.0))  # The tilts add any more draws.

    def next_season(self, roster: Entrants) -> "Tracker":
        old, scoring = self.roster, self.scoring
        places = old.places(self.seen, self.record.goals)
        gone, came = changes(old, roster, places, self.balance.mean[1:], self.gone)
        counted = (
            scoring.learnt(self._past, self._goals, TILTS_KEPT) if isinstance(scoring, GoalCounts) else None
        )
        return replace(
            self,
            roster=roster,
            balance=self.balance.renewed().next_season(roster, came),
            pace=self.pace.pruned().next_season(roster, came),
            counts=counted or self.counts,
            draws=self._draws.next_season(),
            gone=gone,
            time=0.0,
            seen=self.seen[:0],
        )
