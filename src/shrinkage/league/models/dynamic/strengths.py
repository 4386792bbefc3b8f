"""Forecasts, ratings and simulated games from the filters as they stand."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats, Integers, Mask
from shrinkage.core.errors import counted, listing
from shrinkage.estimates.distributions import Normal
from shrinkage.estimates.result import Estimates
from shrinkage.estimates.uncertainty import Uncertainty
from shrinkage.league.models.dynamic.counts import rates
from shrinkage.league.models.dynamic.simulation import Margins, root
from shrinkage.league.models.dynamic.snapshot import Snapshot
from shrinkage.league.models.dynamic.state import Games
from shrinkage.league.models.protocol import NOT_READ
from shrinkage.league.models.scores import Scores
from shrinkage.league.models.team_effects import by_team
from shrinkage.league.season.outcomes import Forecast

GAMES_AT_ONCE = 100_000


class Strengths:
    """`attack` and `defence` are in goals over a game at each ground, and both are high for a strong team.

    `teams` are those asked for and then, where teams come and go, those with no game this season.
    `unread` are the signals asked for that the sport has no use for.
    """

    def __init__(self, snapshot: Snapshot, teams: pd.Index, unread: list[str]) -> None:
        self.snapshot, self._scoring, self.unread = snapshot, snapshot.scoring, unread
        idle = snapshot.teams[snapshot.n_own :]
        self.teams = teams.append(idle) if len(idle) else teams
        self._slots = np.append(snapshot.teams.get_indexer(self.teams), -1) % (len(snapshot.teams) + 1)
        self.draw_factor, self.scored_in = self._scoring.draw_factor, snapshot.scored_in
        balance, pace = (bank.mean[self._slots + 1] for bank in (snapshot.balance, snapshot.pace))
        hosts, visitors = rates(snapshot.balance.mean[0], snapshot.pace.mean[0] + 2 * pace[:-1].mean())
        self.home_advantage, self.goals_per_game = float(hosts - visitors), float(hosts + visitors)
        strengths, open_play = (self.goals_per_game * (own - np.mean(own[:-1])) for own in (balance, pace))
        self.strengths, self._rated, self._outsider = strengths[: len(teams)], strengths[:-1], strengths[-1]
        self.attack, self.defence = self._rated / 2 + open_play[:-1], self._rated / 2 - open_play[:-1]

    def kept(self) -> "Strengths":
        return Strengths(self.snapshot.merged(), self.teams[: len(self.strengths)], self.unread)

    @property
    def signals(self) -> list[str]:
        return self.snapshot.signals

    @property
    def facts(self) -> list[str]:
        facts = [
            f"From {', '.join([self.scored_in, *self.signals[1:]])}",
            f"Home advantage {self.home_advantage:.2f} {self.scored_in}",
        ]
        return facts if self.draw_factor else [*facts, "No draws"]

    @property
    def notes(self) -> list[str]:
        notes = [NOT_READ.format(listing(self.unread))] if self.unread else []
        if self.snapshot.games >= 3 * self.snapshot.n_own:
            return notes
        usual = "football leagues" if self.snapshot.is_unscaled else "leagues"
        return [
            *notes,
            f"With {counted(self.snapshot.games, 'result')} in all, the forecast rests largely on typical "
            f"{usual}. Add earlier seasons if you have them.",
        ]

    def _games(self, home: Integers, away: Integers, neutral: Mask | None) -> Games:
        hosted = np.ones(len(home)) if neutral is None else 1 - np.asarray(neutral, float)
        return Games(self._slots[np.column_stack([home, away])], hosted)

    def scores(self, home: Integers, away: Integers, neutral: Mask | None = None) -> Scores:
        return self._scoring.scores(self.snapshot.prospects(self._games(home, away, neutral)))

    def forecast(self, home: Integers, away: Integers, neutral: Mask | None = None) -> Forecast:
        return self.scores(home, away, neutral).forecast

    def scorelines(self, home: Integers, away: Integers, neutral: Mask | None = None) -> Floats:
        return self._scoring.scorelines(self.snapshot.prospects(self._games(home, away, neutral)))

    def simulate(
        self,
        home: Integers,
        away: Integers,
        years: Floats,
        count: int,
        rng: np.random.Generator,
        neutral: Mask | None = None,
    ) -> Iterator[Floats]:
        margins = Margins(self.snapshot, self._games(home, away, neutral), years)
        step = max(1, GAMES_AT_ONCE // len(home))
        for start in range(0, count, step):
            yield margins.draw(min(step, count - start), rng).T

    def ratings(self, level: float) -> Estimates:
        slots = self._slots[:-1]
        cov = self.snapshot.balance.cov[np.ix_(slots + 1, slots + 1)]
        cov = cov - cov.mean(0) - cov.mean(1)[:, None] + cov.mean()
        uncertainty = _JointNormal(self._rated, self._scoring.dispersion * self.goals_per_game**2 * cov)
        played, difference, hosted = (total[slots] for total in self.snapshot.totals)
        raw = 2 * (difference - self.home_advantage * hosted) / np.where(played, played, np.nan)
        return Estimates(
            self.teams,
            uncertainty,
            prior=Normal(0.0, float(np.sqrt(np.mean(self._rated**2 + uncertainty.se**2)))),
            title=f"Team ratings: attack plus defence, in {self.scored_in}",
            predictor=by_team(self.teams, self._rated, self._outsider),
            columns={"raw": raw, "n": played, "attack": self.attack, "defence": self.defence},
            level=level,
            notes=self.notes,
        )


class _JointNormal(Uncertainty):
    def __init__(self, estimate: Floats, cov: Floats) -> None:
        super().__init__(estimate)
        self.cov = cov

    def mean_squared_error(self) -> Floats:
        return np.diag(self.cov)

    def draws(self, count: int, rng: np.random.Generator, units: Integers | None = None) -> Iterator[Floats]:
        at = np.arange(len(self.estimate)) if units is None else units
        yield self.estimate[at] + rng.standard_normal((count, len(at))) @ root(self.cov[np.ix_(at, at)]).T
