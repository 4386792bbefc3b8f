"""Filters with different constants, run side by side and weighted by how well each foretold the scores."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.league.models.dynamic.kalman import COUNT, FIT, PEARSON, WIDENING
from shrinkage.league.models.dynamic.readings import Readings
from shrinkage.league.models.dynamic.roster import Arrivals, Entrants
from shrinkage.league.models.dynamic.state import Games, State, StateSpace
from shrinkage.league.models.dynamic.variants import Variants, alike, neighbours

# Results count for this much less each summer.
EVIDENCE_KEPT = 0.9
# A filter is dropped at a season's end if its weight, and its likelihood against the best, are both less.
HOPELESS = 1e-4
# And after so many games, all but so many are.
ENOUGH_GAMES, MOST_FILTERS = 2000, 3
# But among few teams, where filters cost little, one with this prior weight stays: a league may change.
USUAL, FEW_TEAMS = 0.15, 100
# What a step to neighbouring constants takes from the log of the prior weight.
STEP_COST = 2.0
# The dispersion starts at one, as if from so many games.
DISPERSION_GAMES = 2


class Belief(NamedTuple):
    """A normal distribution for each game."""

    mean: Floats
    variance: Floats


@dataclass(frozen=True)
class Bank:
    states: Sequence[State]
    log_prior: Floats
    predicted: Floats  # (filters, games, 2): the mean and variance that each gave this season's games

    @classmethod
    def first(cls, variants: Variants, signals: Collection[str], roster: Entrants) -> "Bank":
        states = [State.first(StateSpace(own, signals, roster)) for own, _ in variants]
        return cls(states, np.log([prior for _, prior in variants]), np.empty((len(states), 0, 2)))

    def after(self, games: Games, times: Floats, readings: Readings) -> "Bank":
        states, predicted = zip(*(state.after(games, times, readings) for state in self.states), strict=True)
        return Bank(states, self.log_prior, np.concatenate([self.predicted, predicted], axis=1))

    def next_season(self, after: Entrants, came: Arrivals) -> "Bank":
        states = [state.next_season(after, came) for state in self.states]
        states = [replace(state, sums=EVIDENCE_KEPT * state.sums) for state in states]
        return Bank(states, self.log_prior, np.empty((len(states), 0, 2)))

    def _hopeful(self) -> list[int]:
        """The filters worth keeping, the best first."""
        hopeful = np.maximum(self.weights, np.exp(self._evidence - self._evidence.max())) > HOPELESS
        kept = [int(at) for at in np.argsort(-self.weights, kind="stable") if hopeful[at]]
        return kept[:MOST_FILTERS] if self._sums[COUNT, 0] >= ENOUGH_GAMES else kept

    def _of(self, kept: list[int]) -> "Bank":
        return Bank([self.states[at] for at in kept], self.log_prior[kept], self.predicted[kept])

    def pruned(self) -> "Bank":
        return self._of(self._hopeful())

    def renewed(self) -> "Bank":
        """Pruned, but with every neighbour of the best constants. A new one starts where the best stands.

        So the constants can move by a step each season, as far as the results lead them.
        """
        kept, new = self._hopeful(), []
        if len(self.mean) <= FEW_TEAMS:
            kept += [int(at) for at in np.flatnonzero(self.log_prior > np.log(USUAL)) if at not in kept]
        best = self.states[kept[0]]
        for constants in neighbours(best.space.constants):
            running = [at for at, state in enumerate(self.states) if alike(state.space.constants, constants)]
            kept += [at for at in running if at not in kept]
            if not running:
                new.append(replace(best, space=StateSpace(constants, best.space.signals, best.space.roster)))
        bank = self._of([*kept, *(kept[0] for _ in new)])
        cost = np.append(np.zeros(len(kept)), np.full(len(new), STEP_COST))
        return Bank([*bank.states[: len(kept)], *new], bank.log_prior - cost, bank.predicted)

    @cached_property
    def _sums(self) -> Floats:
        return np.array([state.sums for state in self.states]).T

    @cached_property
    def dispersion(self) -> float:
        """What every variance must be multiplied by, according to the filter that needs the least."""
        return float(
            (self._sums[PEARSON].min() + DISPERSION_GAMES) / (self._sums[COUNT, 0] + DISPERSION_GAMES)
        )

    @property
    def _evidence(self) -> Floats:
        """Each filter's log quasi-likelihood, with the state integrated out by Laplace's method."""
        return self._sums[FIT] / self.dispersion - self._sums[WIDENING] / 2

    @cached_property
    def weights(self) -> Floats:
        logs = self.log_prior + self._evidence
        weights = np.exp(logs - logs.max())
        return weights / weights.sum()

    def _mixed(self, predicted: Floats) -> Belief:
        means, variances = predicted.transpose(2, 0, 1)
        mean = self.weights @ means
        return Belief(mean, self.weights @ (variances + (means - mean) ** 2))

    @property
    def past(self) -> Belief:
        """Of each of the season's games so far, from those before it."""
        return self._mixed(self.predicted)

    def of_games(self, games: Games) -> Belief:
        return self._mixed(np.array([state.of_games(games) for state in self.states]))

    @cached_property
    def _means(self) -> Floats:
        return np.array([state.space.truths(state.mean) for state in self.states])

    @cached_property
    def mean(self) -> Floats:
        """Of the level, and then of each slot's effect."""
        return self.weights @ self._means

    @cached_property
    def cov(self) -> Floats:
        apart = self._means - self.mean
        cov = apart.T * self.weights @ apart
        for weight, state in zip(self.weights, self.states, strict=True):
            cov += weight * state.space.truths(state.space.truths(state.cov).T)
        return cov

    @property
    def drift_rate(self) -> float:
        """The variance that a year adds to a team's effect."""
        return float(self.weights @ [state.space.team_drift for state in self.states])
