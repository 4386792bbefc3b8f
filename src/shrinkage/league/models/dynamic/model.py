"""The dynamic model, as `fit` and `backtest` call it."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.errors import ShrinkageError, listing, unknown
from shrinkage.core.threads import one_thread
from shrinkage.league.models.dynamic.roster import Entrants
from shrinkage.league.models.dynamic.snapshot import Snapshot
from shrinkage.league.models.dynamic.state import SIGNALS
from shrinkage.league.models.dynamic.strengths import Strengths
from shrinkage.league.models.dynamic.tracking import GameLog, Tracker
from shrinkage.league.models.dynamic.variants import Scale
from shrinkage.league.models.protocol import Cutoff
from shrinkage.league.reading import schema
from shrinkage.league.season.sport import Scorebook

COLUMNS = {
    "goals": schema.GOALS,
    "shots": schema.ATTEMPTS[:4],
    "xg": schema.ATTEMPTS[4:],
    "odds": schema.ODDS,
}
# A game costs the square of the number of teams.
MOST_TRACKED = 500


@dataclass(frozen=True)
class Dynamic:
    """With no `signals`, it uses all that the games have."""

    signals: tuple[str, ...] | None = None
    name = "dynamic"
    ordering = "projected points"

    @classmethod
    def using(cls, signals: Any, games: pd.DataFrame) -> "Dynamic":
        given = list(signals) if isinstance(signals, Iterable) and not isinstance(signals, str) else [signals]
        names = [str(name).strip().lower() for name in given]
        for name in names:
            if name not in SIGNALS:
                raise unknown("signal", name, SIGNALS)
            if name != "goals" and name not in _present(games):
                raise ShrinkageError(
                    f"The games have no {name}. Leave that signal out, or add {listing(COLUMNS[name])}."
                )
        return cls(tuple(name for name in SIGNALS if name == "goals" or name in names))

    def can_fit(self, games: pd.DataFrame, cutoff: Cutoff) -> bool:
        return True

    def walk(self, games: pd.DataFrame, cutoffs: Iterable[Cutoff]) -> Iterator[Strengths]:
        history = _History(games, self.signals or _present(games))
        return (self._strengths(history.at(cutoff), cutoff.teams) for cutoff in cutoffs)

    def _strengths(self, tracker: Tracker, teams: pd.Index) -> Strengths:
        unread = [name for name in self.signals or () if name not in tracker.record.signals]
        return Strengths(Snapshot.of(tracker), teams, unread)


def _present(games: pd.DataFrame) -> tuple[str, ...]:
    found = (name for name in SIGNALS[1:] if games.reindex(columns=COLUMNS[name]).notna().any(axis=None))
    return ("goals", *found)


class _History:
    """Keeps a season's opening and latest trackers, so that a cutoff costs only the games that it adds.

    It keeps the season before's too, since a week may have games of both.
    """

    def __init__(self, games: pd.DataFrame, signals: tuple[str, ...]) -> None:
        self.games, self.years, self.record = games, games["season"].to_numpy(), GameLog(games, signals)
        self.known, self.totals = np.zeros(len(games), np.bool_), self.record.goals.sum(1)
        self.scores_alone, self.scorebook = GameLog(games, ["goals"]), Scorebook(games)
        self.seasons: deque[tuple[Tracker, Tracker]] = deque(maxlen=2)

    @one_thread()
    def at(self, cutoff: Cutoff) -> Tracker:
        before = self.scorebook.recent(cutoff.season - 1, cutoff.known)
        scale = Scale.of(self.totals[cutoff.known], self.totals[before])
        # The other signals' constants are football's.
        is_read = (
            len(self.record.signals) == 1 or self.scorebook.sport(cutoff.season, cutoff.known).is_football
        )
        record = self.record if is_read else self.scores_alone
        while self.seasons and not self._still_holds(self.seasons[-1][0], record, scale, cutoff):
            self.seasons.pop()
        self.known = cutoff.known
        if self.seasons:
            latest = self._see(*self.seasons.pop())
        else:
            opening = Tracker.first(record, scale, self._roster(self.years[0], None))
            latest = self._see(opening, opening)
        for year in pd.unique(self.years[(self.years > latest.roster.year) & (self.years <= cutoff.season)]):
            opening = latest.next_season(self._roster(year, latest.roster))
            latest = self._see(opening, opening)
        return latest

    def _see(self, opening: Tracker, latest: Tracker) -> Tracker:
        wanted = np.flatnonzero(self.known[opening.roster.rows])
        start = latest if np.array_equal(wanted[: len(latest.seen)], latest.seen) else opening
        self.seasons.append((opening, start.after(wanted[len(start.seen) :])))
        return self.seasons[-1][1]

    def _still_holds(self, opening: Tracker, record: GameLog, scale: Scale, cutoff: Cutoff) -> bool:
        earlier = slice(opening.roster.rows[0])
        same_past = np.array_equal(cutoff.known[earlier], self.known[earlier])
        same_sport = opening.record is record and opening.scale == scale
        return same_past and same_sport and opening.roster.year <= cutoff.season

    def _roster(self, year: int, before: Entrants | None) -> Entrants:
        roster = Entrants.of(self.games, year, before)
        if len(roster.division) > MOST_TRACKED:
            raise ShrinkageError(
                f"Season {year} has {len(roster.division):,} teams, and the dynamic model takes up to "
                f"{MOST_TRACKED}. Use the model 'home-away'."
            )
        return roster
