"""What forecasts and ratings need of the filters at one moment, without the games behind them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats, Integers
from shrinkage.league.models.dynamic.bank import Bank, Belief
from shrinkage.league.models.dynamic.counts import GoalCounts, Prospects
from shrinkage.league.models.dynamic.points import Points
from shrinkage.league.models.dynamic.state import SIGNALS, Games, clock
from shrinkage.league.models.dynamic.tracking import Tracker


@dataclass(frozen=True)
class MergedBank:
    """One normal distribution with a bank's mean and covariance, which is all that its forecasts use.

    It is of the level, each slot's effect, and what each division adds to the home advantage.
    """

    joint_mean: Floats
    joint_cov: Floats
    division: Integers  # of each slot, or -1 where none adds anything
    sign: int  # of the visitor's effect
    drift_rate: float

    @classmethod
    def of(cls, bank: Bank) -> "MergedBank":
        means = np.array([state.space.foretold(state.mean) for state in bank.states])
        covs = (state.space.foretold(state.space.foretold(state.cov).T) for state in bank.states)
        mean = bank.weights @ means
        apart = means - mean
        cov = apart.T * bank.weights @ apart + sum(map(np.multiply, bank.weights, covs))
        space = bank.states[0].space
        division = np.full(space.slots, -1)
        if len(space.advantages):
            division[: len(space.roster.division)] = space.roster.division
        return cls(mean, cov, division, space.sign, bank.drift_rate)

    @property
    def mean(self) -> Floats:
        return self.joint_mean[: 1 + len(self.division)]

    @property
    def cov(self) -> Floats:
        return self.joint_cov[: len(self.mean), : len(self.mean)]

    def of_games(self, games: Games) -> Belief:
        (home, away), ones = games.sides.T, np.ones(len(games.hosted))
        hosted, division = games.hosted if self.sign < 0 else ones, self.division[home]
        at = np.array([np.zeros_like(home), len(self.mean) + division, 1 + home, 1 + away])
        loads = np.array([hosted, np.where(division < 0, 0, hosted), ones, self.sign * ones])
        variance = np.einsum("ig,ijg,jg->g", loads, self.joint_cov[at[:, None], at], loads)
        return Belief((loads * self.joint_mean[at]).sum(0), variance)


class SeasonTotals(NamedTuple):
    """For each team: its games, its goal difference, and its games at home less those at a rival's ground."""

    played: Integers
    goal_difference: Floats
    hosted: Floats


@dataclass(frozen=True)
class Snapshot:
    """`teams` are the season's `n_own`, and then any that are idle. Each has a slot, as has an outsider."""

    teams: pd.Index
    n_own: int
    balance: Bank | MergedBank
    pace: Bank | MergedBank
    scoring: GoalCounts | Points
    scored_in: str
    is_unscaled: bool  # whether the constants are football's
    signals: list[str]  # that any game so far has had
    games: int
    time: float  # of the last game seen, in years since the season began
    early: float  # the extra rate of drift as a season opens
    totals: SeasonTotals

    @classmethod
    def of(cls, tracker: Tracker) -> "Snapshot":
        roster, scored_in = tracker.roster, "goals"
        if isinstance(tracker.scoring, Points):
            scored_in = "points" if tracker.scale.has_points else "runs"
        rows, sides, size = roster.rows[tracker.seen], roster.sides[tracker.seen].ravel(), len(roster.teams)
        for_host = tracker.record.goals[rows] @ [1, -1], tracker.record.hosted[rows]
        totals = (np.bincount(sides, np.outer(own, [1, -1]).ravel(), size).astype(float) for own in for_host)
        return cls(
            roster.teams,
            len(roster.division),
            tracker.balance,
            tracker.pace,
            tracker.scoring,
            scored_in,
            tracker.scale.is_unscaled,
            [name for name, count in zip(SIGNALS, tracker.read, strict=True) if count] or ["goals"],
            tracker.games,
            tracker.time,
            tracker.balance.states[0].space.constants.early,
            SeasonTotals(np.bincount(sides, minlength=size), *totals),
        )

    def merged(self) -> "Snapshot":
        """Worth its cost for a fit that is kept, but not for each week of a backtest."""
        banks = (
            MergedBank.of(bank) if isinstance(bank, Bank) else bank for bank in (self.balance, self.pace)
        )
        return replace(self, balance=next(banks), pace=next(banks))

    def prospects(self, games: Games) -> Prospects:
        return Prospects(*self.balance.of_games(games), *self.pace.of_games(games), games.hosted)

    def drift(self, years: Floats) -> Floats:
        """The variance that a team's balance effect gains in the `years` to come."""
        passed = clock(self.time + years, self.early) - clock(np.array(self.time), self.early)
        return self.balance.drift_rate * passed
