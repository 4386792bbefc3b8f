"""Bao and Booth's models of a game's goal difference: mu + h_i - a_j + e (14), and mu + h_i + e (4)."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from shrinkage.core.errors import ShrinkageError
from shrinkage.core.threads import one_thread
from shrinkage.league.models.priors import TYPICAL, SeasonPrior, season_prior
from shrinkage.league.models.protocol import Cutoff
from shrinkage.league.models.team_effects import SIDES, SideTotals, TeamEffects
from shrinkage.league.reading.schema import team_codes
from shrinkage.league.season.outcomes import margins
from shrinkage.mixed import lmer

# With fewer games than this for each team seen, a season cannot tell its own variances apart.
OPENING_GAMES = 3


@dataclass(frozen=True)
class HomeAway:
    name: str
    factors: tuple[str, ...]
    uses_priors: bool
    ordering = "ratings"

    def can_fit(self, games: pd.DataFrame, cutoff: Cutoff) -> bool:
        return not self.uses_priors or _Seasons(games, self.factors).prior(cutoff) is not TYPICAL

    def walk(self, games: pd.DataFrame, cutoffs: Iterable[Cutoff]) -> Iterator[TeamEffects]:
        results = _Seasons(games, self.factors)
        return (self._fit(results, cutoff) for cutoff in cutoffs)

    def _fit(self, results: "_Seasons", cutoff: Cutoff) -> TeamEffects:
        rows = np.flatnonzero(cutoff.known & (results.season == cutoff.season))
        position = {team: at for at, team in enumerate(cutoff.teams.tolist())}
        positions = np.array([position.get(team, -1) for team in results.teams])
        data = {side: positions[codes[rows]] for side, codes in results.codes.items()}
        data["margin"] = results.margin[rows]
        totals = {side: SideTotals.of(data[side], data["margin"], len(cutoff.teams)) for side in SIDES}
        terms = " + ".join(f"(1 | {name})" for name in self.factors)
        seen = len(np.union1d(data["home"], data["away"]))
        if seen and len(rows) >= OPENING_GAMES * seen and np.ptp(data["margin"]):
            prior = results.prior(cutoff) if self.uses_priors else None
            # Results that the teams' effects fit exactly leave no variance, and are treated as too few.
            with suppress(ShrinkageError):
                mixed = lmer(f"margin ~ {terms}", data, priors=self._variances(prior))
                return TeamEffects(cutoff.teams, totals, self.factors, mixed, prior, opening=False)

        prior, beyond = results.prior(cutoff), None
        if all(len(np.unique(data[name])) > 1 for name in self.factors):
            with suppress(ShrinkageError):
                excess = data | {"margin": data["margin"] - prior.home_advantage}
                beyond = lmer(f"margin ~ 0 + {terms}", excess, priors=self._variances(prior))
        return TeamEffects(cutoff.teams, totals, self.factors, beyond, prior, opening=True)

    def _variances(self, prior: SeasonPrior | None) -> dict | None:
        return None if prior is None else {key: prior.variances[key] for key in (*self.factors, "residual")}


class _Seasons:
    """The games as arrays, with each season's prior worked out once."""

    def __init__(self, games: pd.DataFrame, factors: tuple[str, ...]) -> None:
        self.season, self.margin, self.factors = games["season"].to_numpy(), margins(games), factors
        home, away, self.teams = team_codes(games)
        self.codes = {"home": home, "away": away}
        self._priors: dict[bytes, SeasonPrior | None] = {}

    @one_thread()
    def prior(self, cutoff: Cutoff) -> SeasonPrior:
        """From the latest earlier season with enough results."""
        for season in np.unique(self.season[self.season < cutoff.season])[::-1]:
            rows = np.flatnonzero(cutoff.known & (self.season == season))
            if (key := rows.tobytes()) not in self._priors:
                codes = {name: pd.factorize(self.codes[name][rows])[0] for name in self.factors}
                self._priors[key] = season_prior(int(season), self.margin[rows], codes)
            if prior := self._priors[key]:
                return prior
        return TYPICAL
