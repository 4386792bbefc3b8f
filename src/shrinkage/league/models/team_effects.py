"""Forecasts, ratings and simulated games from one season's fitted home and away effects."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from shrinkage.core.arrays import Floats, Integers, Mask
from shrinkage.core.errors import ShrinkageError, counted
from shrinkage.empirical_bayes.predictors import ByUnit, PriorMean
from shrinkage.empirical_bayes.units.grouping import Matcher
from shrinkage.estimates.distributions import Normal
from shrinkage.estimates.result import Estimates
from shrinkage.estimates.uncertainty import Uncertainty
from shrinkage.league.models.priors import SeasonPrior
from shrinkage.league.models.scores import NO_SCORES
from shrinkage.league.season.outcomes import Forecast
from shrinkage.mixed import MixedFit
from shrinkage.mixed.combinations import effect_sums, intercept_variance

SIDES = ("home", "away")
GAMES_AT_ONCE = 500_000


class SideTotals(NamedTuple):
    """Each team's games as the host, or as the visitor, and the sum of those games' margins."""

    played: Integers
    margin: Floats

    @classmethod
    def of(cls, teams: Integers, margins: Floats, size: int) -> "SideTotals":
        return cls(np.bincount(teams, minlength=size), np.bincount(teams, margins, size).astype(float))


class TeamEffects:
    """A team's `home` and `away` effects are in goals, and both are high for a strong team.

    In the `opening` games the home advantage is the prior's, and `mixed` fits what is left over. Before
    there is anything to fit, `mixed` is None.
    """

    def __init__(
        self,
        teams: pd.Index,
        totals: Mapping[str, SideTotals],
        factors: tuple[str, ...],
        mixed: MixedFit | None,
        prior: SeasonPrior | None,
        opening: bool,
    ) -> None:
        self.teams, self.mixed, self.prior, self.opening = teams, mixed, prior, opening
        self.totals, self.factors = totals, factors
        self._given = prior.home_advantage if prior and opening else 0.0
        self.variances = {name: self._variance(name) for name in (*factors, "residual")}
        self._shares = self._uncertain_shares()
        shares = self._shares.estimate.reshape(2, -1)
        self.home_advantage = self._given + float(shares[:, -1].sum())
        self._home, self._away = shares[0] - shares[0, -1], shares[1, -1] - shares[1]
        self.home, self.away = self._home[:-1], self._away[:-1]
        self.strengths = self.home + self.away

    def _variance(self, name: str) -> float:
        if self.mixed is not None:
            return self.mixed.sigma**2 if name == "residual" else intercept_variance(self.mixed, name)
        assert self.prior is not None
        return self.prior.variances[name].scale / self.prior.variances[name].shape

    def _uncertain_shares(self) -> Uncertainty:
        """What each team adds to the goal difference as the host, then as the visitor.

        Each share has half of the intercept, and each list ends with a team from outside the season.
        """
        size = len(self.teams) + 1
        signs: dict[str, Any] = {name: np.repeat(np.array(SIDES) == name, size) for name in self.factors}
        if self.mixed is None:
            return _Independent(np.repeat([self.variances.get(side, 0.0) for side in SIDES], size))
        labels = pd.Index(np.tile(np.arange(size), 2))
        return effect_sums(self.mixed, labels, signs, None if self.opening else np.array([0.5]))

    def kept(self) -> "TeamEffects":
        return self

    @property
    def signals(self) -> list[str]:
        return ["goals"]

    @property
    def unread(self) -> list[str]:
        return []

    @property
    def facts(self) -> list[str]:
        learnt = f"; priors from {self.prior.season}" if self.prior and self.prior.season is not None else ""
        return [f"Home advantage {self.home_advantage:.2f} goals{learnt}"]

    @property
    def notes(self) -> list[str]:
        if not (self.opening and self.prior):
            return [
                f"The teams' {name} results differ no more than chance would make them, so every {name} "
                "effect is zero."
                for name in self.factors
                if not self.variances[name]
            ]
        source = "typical football leagues" if self.prior.season is None else f"season {self.prior.season}"
        results = counted(int(self.totals["home"].played.sum()), "result")
        return [
            f"With {results} this season, the home advantage and the spread of the teams rest on {source}."
        ]

    def _counts(self, side: str) -> Integers:
        return np.append(self.totals[side].played, 0)

    def _error_variance(self, side: str) -> Floats:
        """Of each team's effect, taking its opponents' as known."""
        variance = self.variances.get(side, 0.0)
        return variance / (1 + self._counts(side) * variance / self.variances["residual"])

    def forecast(self, home: Integers, away: Integers, neutral: Mask | None = None) -> Forecast:
        """The goal difference is normal, and a draw if it rounds to zero."""
        mean = _at_ground(self.home_advantage + self._home, -self._away, home, away, neutral)
        unsure = self._error_variance("home")[home] + self._error_variance("away")[away]
        sd = np.sqrt(self.variances["residual"] + unsure)
        gap = np.abs(mean)  # The lower tail keeps a draw's small probability from rounding to zero.
        draw = ndtr((0.5 - gap) / sd) - ndtr((-0.5 - gap) / sd)
        return Forecast(mean, ndtr((mean - 0.5) / sd), draw, ndtr((-0.5 - mean) / sd))

    def scores(self, home: Integers, away: Integers, neutral: Mask | None = None) -> None:
        return None

    def scorelines(self, home: Integers, away: Integers, neutral: Mask | None = None) -> Floats:
        raise ShrinkageError(NO_SCORES)

    def simulate(
        self,
        home: Integers,
        away: Integers,
        years: Floats,
        count: int,
        rng: np.random.Generator,
        neutral: Mask | None = None,
    ) -> Iterator[Floats]:
        shares = np.concatenate(list(self._shares.draws(count, rng)))
        step, sigma = max(1, GAMES_AT_ONCE // len(home)), np.sqrt(self.variances["residual"])
        for start in range(0, len(shares), step):
            hosts, visitors = np.hsplit(shares[start : start + step], 2)
            yield np.rint(rng.normal(_at_ground(self._given + hosts, visitors, home, away, neutral), sigma))

    def ratings(self, level: float) -> Estimates:
        variance = sum(self.variances[name] for name in self.factors)
        uncertainty: Uncertainty = _Independent(np.full(len(self.teams), variance))
        if self.mixed is not None:
            signs = dict(zip(self.factors, (1.0, -1.0), strict=False))
            uncertainty = effect_sums(self.mixed, pd.RangeIndex(len(self.teams)), signs)
        effects = {name: getattr(self, name) for name in self.factors if len(self.factors) > 1}
        played = sum(self._counts(side)[:-1] for side in self.factors)
        return Estimates(
            self.teams,
            uncertainty,
            prior=Normal(0.0, float(np.sqrt(variance))),
            title=f"Team ratings: {' plus '.join(self.factors)} effect, in goals",
            predictor=by_team(self.teams, uncertainty.estimate),
            columns={"raw": self._raw(), "n": played, "prior_mean": 0.0, **effects},
            level=level,
            notes=self.notes,
        )

    def _raw(self) -> Floats:
        """Mean goal differences beyond the home advantage, whoever the opponents were."""
        raw = np.zeros(len(self.teams))
        for side, sign in zip(self.factors, (1, -1), strict=False):
            played, margin = self.totals[side]
            raw += sign * (margin / np.where(played, played, np.nan) - self.home_advantage)
        return raw


def _at_ground(
    hosts: Floats, visitors: Floats, home: Integers, away: Integers, neutral: Mask | None
) -> Floats:
    """The goal difference, from what each team adds to it. A neutral ground is the mean of the two teams'."""
    margin = hosts[..., home] + visitors[..., away]
    if neutral is None or not neutral.any():
        return margin
    return np.where(neutral, (margin - hosts[..., away] - visitors[..., home]) / 2, margin)


class _Independent(Uncertainty):
    """Effects of which only the prior is known."""

    def __init__(self, variances: Floats) -> None:
        super().__init__(np.zeros(len(variances)))
        self.variances = variances

    def mean_squared_error(self) -> Floats:
        return self.variances

    def draws(self, count: int, rng: np.random.Generator, units: Integers | None = None) -> Iterator[Floats]:
        se = self.se if units is None else self.se[units]
        yield se * rng.standard_normal((count, len(se)))


def by_team(teams: pd.Index, strengths: Floats, unseen: float = 0.0) -> ByUnit:
    return ByUnit(Matcher(teams, ["team"]), strengths, PriorMean(unseen))
