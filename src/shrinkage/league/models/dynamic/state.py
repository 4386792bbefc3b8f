"""What one filter believes about a season's teams, and how games and summers change it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats, Integers
from shrinkage.league.models.dynamic import kalman
from shrinkage.league.models.dynamic.constants import (
    DIVISION_ADVANTAGE,
    DIVISION_GAP,
    DIVISION_GAP_SD,
    DIVISION_SD,
    DIVISION_SUMMER,
    Constants,
    Process,
)
from shrinkage.league.models.dynamic.kalman import (
    ABOVE,
    BELOW,
    BIAS,
    EFFECTS,
    GOALS,
    LEVEL,
    ODDS,
    PROMOTED,
    RELEGATED,
    SHOTS,
)
from shrinkage.league.models.dynamic.readings import Readings
from shrinkage.league.models.dynamic.roster import Arrivals, Entrants

SIGNALS = ("goals", "shots", "xg", "odds")
OPENING = 0.15  # years


class Games(NamedTuple):
    """As the filters take them."""

    sides: Integers  # (games, 2)
    hosted: Floats  # 1, or 0 at a neutral ground


def clock(times: Floats, early: float) -> Floats:
    """The years of drift since the season began. Teams change faster in the opening weeks."""
    return times - early * OPENING * np.expm1(-times / OPENING)


class StateSpace:
    """A state's entries and how they move. Each effect has a slot per team, and a last for an outsider.

    With several divisions, the state ends with what each adds to the home advantage.
    """

    def __init__(self, constants: Constants, signals: Collection[str], roster: Entrants) -> None:
        self.constants, self.signals, self.roster = constants, signals, roster
        self.slots = len(roster.teams) + 1
        self.sign, self.readings = constants.sign, (constants.shots, constants.xg, constants.odds)
        used = [(own, GOALS) for own in (constants.lasting, constants.form) if own.spread]
        used += [(own.gap, at) for at, own in enumerate(self.readings, 1) if SIGNALS[at] in signals]
        self.firsts = EFFECTS + self.slots * np.arange(len(used))
        self.owners = np.array([at for _, at in used])
        end, self.truth = EFFECTS + len(used) * self.slots, self.firsts[self.owners == GOALS]
        apart = self.sign < 0 and len(roster.members) > 1
        self.size = end + len(roster.members) if apart else end
        self.advantages = np.arange(end, self.size)
        # Each slot's own advantage. Goals have no bias, so that entry serves as a zero.
        self.advantage = np.full(self.slots, BIAS + GOALS)
        if apart:
            self.advantage[: len(roster.division)] = self.advantages[roster.division]
        self.shares = (self.owners == GOALS) + constants.news * (self.owners == ODDS)
        self.weights = np.array([constants.goal_weight, *(own.weight for own in self.readings)])
        self.slopes = np.array([1.0, *(own.slope for own in self.readings)])
        # Each of an effect's constants, for every position. The league's own numbers persist.
        table = np.zeros((len(Process._fields), self.size))
        table[:, EFFECTS:end] = np.repeat(np.array([part[0] for part in used]).T, self.slots, axis=1)
        sd = DIVISION_ADVANTAGE * constants.level_sd
        table[:, end:] = np.array(Process(sd, sd, 0.0, constants.level_summer / 2, 1.0))[:, None]
        self.spread, self.newcomer, self.drift, self.summer, self.kept, self.fades = table
        self.kept[:EFFECTS], self.start = 1, np.zeros(self.size)
        columns = self.start, self.spread, self.drift, self.summer
        new, movers = constants.newcomers, constants.movers
        rows = {
            LEVEL: (constants.level, constants.level_sd, constants.level_drift, constants.level_summer),
            BELOW: (new.below, new.sd, 0, 0),
            ABOVE: (new.above, new.sd, 0, 0),
            PROMOTED: (movers.promoted, movers.sd, 0, movers.summer),
            RELEGATED: (movers.relegated, movers.sd, 0, movers.summer),
        }
        for at, signal in enumerate(self.readings, 1):
            bias = signal.usual - signal.slope * constants.level
            rows[BIAS + at] = bias, signal.bias_sd, signal.bias_drift, signal.bias_summer
        for column, values in zip(columns, zip(*rows.values(), strict=True), strict=True):
            column[list(rows)] = values

    def effect(self, first: int | np.integer) -> slice:
        return slice(first, first + self.slots)

    def hosted(self, games: Games) -> Floats:
        """What multiplies the level. A neutral ground has no home advantage, but the usual pace."""
        return games.hosted if self.sign < 0 else np.ones(len(games.hosted))

    def truths(self, entries: Floats) -> Floats:
        """From a row for each of the state's entries, a row for the level and for each slot's true effect."""
        effects = entries[EFFECTS : EFFECTS + len(self.firsts) * self.slots].reshape(len(self.firsts), -1)
        return np.concatenate([entries[[LEVEL]], (self.shares @ effects).reshape(-1, *entries.shape[1:])])

    def foretold(self, entries: Floats) -> Floats:
        """The `truths`, and then the rows of the divisions' advantages."""
        return np.concatenate([self.truths(entries), entries[self.advantages]])

    @property
    def team_drift(self) -> float:
        """The variance that a year adds to a team's effect."""
        return self.constants.lasting.drift**2 + self.constants.form.drift**2


@dataclass(frozen=True)
class State:
    space: StateSpace
    mean: Floats
    cov: Floats
    sums: Floats  # of how well it has foretold the scores, as `kalman` names them

    @classmethod
    def first(cls, space: StateSpace) -> "State":
        cov = np.diag(space.spread**2)
        if len(space.roster.members) > 1:
            _unsettle(space, cov, space.roster.members, DIVISION_SD)
        return cls(space, space.start, cov, np.zeros(4))

    def after(self, games: Games, times: Floats, readings: Readings) -> tuple["State", Floats]:
        """The state once these games are seen, and the (games, 2) mean and variance predicted for each.

        `times` are years since the season began: of the last game seen, and then of these.
        """
        own, years = self.space, np.diff(clock(times, self.space.constants.early))
        mean, cov, sums = self.mean.copy(), self.cov.copy(), self.sums.copy()
        before = np.empty((len(years), 2))
        priced, weights = readings.sizes[:, ODDS] > 0, own.weights[None].repeat(len(years), axis=0)
        years[priced] *= own.constants.priced_drift
        weights[priced, SHOTS] *= own.constants.priced_shots
        values, sizes = readings.values * weights, readings.sizes * weights
        values[:, ODDS] = readings.values[:, ODDS]
        model = own.firsts, own.shares, own.advantage, own.sign, games.sides, own.hosted(games)
        moves, read = (own.fades, own.drift**2, years), (own.owners, own.slopes, values, sizes)
        kalman.assimilate(mean, cov, sums, *model, *moves, *read, before)
        return State(own, mean, cov, sums), before

    def of_games(self, games: Games) -> Floats:
        """The (games, 2) mean and variance of each game's truth."""
        own = self.space
        model = own.firsts, own.shares, own.advantage, own.sign
        return kalman.foretell(self.mean, self.cov, *model, games.sides, own.hosted(games))

    def next_season(self, after: Entrants, came: Arrivals) -> "State":
        """Shrink each team towards its division, and give newcomers their prior."""
        old, before = self.space, self.space.roster
        new, summers = StateSpace(old.constants, old.signals, after), after.year - before.year
        prior, movers = old.constants.newcomers, old.constants.movers
        source = _sources(old, new, came)
        joins = source < 0
        kept = np.where(joins, 0, new.kept**summers)
        noise = np.where(joins, new.newcomer**2, summers * new.summer**2)
        moving = np.flatnonzero(came.moved)
        kept[new.truth[:, None] + moving] = movers.memory
        noise[new.truth[:, None] + moving] = (movers.unsure * new.newcomer[new.truth, None]) ** 2

        # The new state is `kept` of the old, plus `loads` on a few `summaries` of it: the league's own
        # numbers, and each division's mean of each true effect.
        sizes = before.members.sum(1)
        averages, everyone = before.members / sizes[:, None], sizes / sizes.sum()
        in_division = np.vstack([np.eye(len(sizes)), everyone])
        # Only differences in the balance are ever seen, so measure them from last season's average.
        was_in = in_division[came.was_in] - (0 if old.sign < 0 else everyone)
        summaries, loads = [np.eye(EFFECTS, old.size)], [np.zeros((new.size, EFFECTS))]
        for now, then in zip(map(new.effect, new.truth), map(old.effect, old.truth), strict=True):
            summaries.append(np.zeros((len(sizes), old.size)))
            loads.append(np.zeros((new.size, len(sizes))))
            summaries[-1][:, then] = averages
            loads[-1][now] = in_division[came.now_in] - everyone - kept[now, None] * was_in

        # A division that is new to the games has a mean of its own, and its teams are no newcomers to it.
        founded = after.members[(after.members @ (came.now_in < 0) > 0)]
        newcomers = (came.source < 0) & ~founded.any(0)
        lasting, shift = new.effect(EFFECTS), np.zeros(new.size)
        loads[0][lasting, BELOW], loads[0][lasting, ABOVE] = newcomers * [1 - came.above, came.above]
        loads[0][lasting, PROMOTED], loads[0][lasting, RELEGATED] = came.moved > 0, came.moved < 0
        noise[lasting] += came.above * (1 - came.above) * (prior.above - prior.below) ** 2
        noise[lasting][(came.source < 0) & ~newcomers] = old.constants.lasting.spread**2
        back = prior.recent + prior.memory * (came.strength - prior.leaver * (2 * came.above - 1))
        shift[lasting] = came.recency * back - movers.memory * prior.leaver * came.moved

        loading, summing = np.hstack(loads), np.vstack(summaries)

        def carried(rows: Floats) -> Floats:
            return kept[:, None] * rows[source] + loading @ (summing @ rows)

        start = self._with_gaps(averages, came)
        cov = carried(carried(start.cov).T)
        cov = (cov + cov.T) / 2 + np.diag(noise)
        _unsettle(new, cov, founded, DIVISION_SD)
        if len(after.members) > 1:
            _unsettle(new, cov, after.members, DIVISION_SUMMER)
        return State(new, carried(start.mean[:, None])[:, 0] + shift, cov, self.sums)

    def _with_gaps(self, averages: Floats, came: Arrivals) -> "State":
        """No game may join two divisions, but each team that moves shows which is the stronger."""
        own, moving = self.space, came.moved != 0
        if own.sign > 0 or not moving.any():
            return self
        leaver, gaps = own.constants.newcomers.leaver, np.zeros((moving.sum(), own.size))
        for first in own.truth:
            gaps[:, own.effect(first)] = averages[came.now_in[moving]] - averages[came.was_in[moving]]
        along = gaps @ self.cov
        gain = np.linalg.solve(along @ gaps.T + (DIVISION_GAP_SD * leaver) ** 2 * np.eye(len(gaps)), along).T
        surprise = DIVISION_GAP * leaver * came.moved[moving] - gaps @ self.mean
        return replace(self, mean=self.mean + gain @ surprise, cov=self.cov - gain @ along)


def _sources(old: StateSpace, new: StateSpace, came: Arrivals) -> Integers:
    """Where each of the new state's entries was in the old, or -1."""
    source = np.full(new.size, -1)
    effects = np.where(came.source < 0, -1, old.firsts[:, None] + came.source)
    source[: EFFECTS + effects.size] = np.append(np.arange(EFFECTS), effects)
    if len(old.advantages) and len(new.advantages):
        continued = came.now_in[new.roster.members.argmax(1)]
        source[new.advantages] = np.where(continued < 0, -1, old.advantages[continued])
    return source


def _unsettle(space: StateSpace, cov: Floats, members: Floats, spreads: float) -> None:
    """Add to `cov` an unknown shift of each of these divisions, of so many first-season spreads."""
    lasting = space.effect(EFFECTS)
    cov[lasting, lasting] += (spreads * space.constants.lasting.spread) ** 2 * members.T @ members
