"""League tables: as they stand, as projected, and as simulated. Teams are positions."""

from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats, Integers, Mask
from shrinkage.league.season.outcomes import Forecast


class Rules(NamedTuple):
    """A draw earns one point or, in a table of wins, half a win.

    `overtime` is the share of games whose loser earns a point. With three for a win, it is the winner's.
    """

    win: int = 3
    head_to_head: bool = False
    draw: float = 1
    draws: bool = True
    overtime: float = 0.0

    @property
    def counts_wins(self) -> bool:
        return self.draw < 1

    def points(self, margin: Floats, overtime: Mask | None = None) -> Floats:
        points = np.float32(self.win) * (margin > 0) + np.float32(self.draw) * (margin == 0)
        if self.overtime and overtime is not None:
            points += overtime & (margin < 0)
            if self.win >= 3:
                points -= overtime & (margin > 0)
        return points

    def merit(self, points: Floats, played: Floats) -> Floats:
        """What orders the teams. Wins count as a share of the games, of which some teams may have fewer."""
        return points / np.maximum(played, 1) if self.counts_wins else points


USUAL = Rules()


class Results(NamedTuple):
    home: Integers
    away: Integers
    home_goals: Floats
    away_goals: Floats
    overtime: Mask

    @property
    def margin(self) -> Floats:
        return self.home_goals - self.away_goals


NO_RESULTS = Results(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0), np.empty(0), np.empty(0, bool))


class Standings(NamedTuple):
    played: Floats
    points: Floats
    goal_difference: Floats
    goals_for: Floats

    @property
    def order_by(self) -> tuple[Floats, ...]:
        return self.points, self.goal_difference, self.goals_for


def _totals(size: int, home: Integers, away: Integers, hosts: Floats, visitors: Floats) -> Floats:
    return np.bincount(np.append(home, away), np.append(hosts, visitors), size).astype(float)


class TeamRecords(NamedTuple):
    """Each team's totals, which give its table under any rules. Wins and losses include those in overtime."""

    wins: Integers
    ties: Integers
    losses: Integers
    overtime_wins: Integers
    overtime_losses: Integers
    goals_for: Floats
    goals_against: Floats

    @classmethod
    def of(cls, size: int, results: Results) -> "TeamRecords":
        teams, margin = np.append(results.home, results.away), np.append(results.margin, -results.margin)
        extended, goals = np.tile(results.overtime, 2), (results.home_goals, results.away_goals)
        kinds = margin > 0, margin == 0, margin < 0, (margin > 0) & extended, (margin < 0) & extended
        columns: list[np.ndarray] = [np.bincount(teams[kind], minlength=size) for kind in kinds]
        columns += [_totals(size, results.home, results.away, *own) for own in (goals, goals[::-1])]
        return cls(*columns)

    def standings(self, rules: Rules) -> Standings:
        margin, extended = np.array([1, 0, -1, 1, -1]), np.array([False, False, False, True, True])
        in_time = self.wins - self.overtime_wins, self.ties, self.losses - self.overtime_losses
        counts = np.array([*in_time, self.overtime_wins, self.overtime_losses], float)
        points = rules.points(margin, extended) @ counts
        return Standings(counts.sum(0), points, self.goals_for - self.goals_against, self.goals_for)

    def shown(self, rules: Rules) -> dict[str, Integers]:
        """Wins and losses and, where the sport has them, ties and losses in overtime."""
        shown = {"wins": self.wins, "losses": self.losses}
        if rules.draws:
            shown["ties"] = self.ties
        if rules.overtime:
            shown |= {"losses": self.losses - self.overtime_losses, "overtime_losses": self.overtime_losses}
        return shown


def tally(size: int, results: Results, rules: Rules = USUAL) -> Standings:
    return TeamRecords.of(size, results).standings(rules)


def expected_wins(size: int, home: Integers, away: Integers, forecast: Forecast, rules: Rules) -> Floats:
    """Where a sport has no draws, a model's chance of one is shared between the two teams."""
    shared = 0 if rules.draws else forecast.p_draw / 2
    return _totals(size, home, away, forecast.p_home + shared, forecast.p_away + shared)


def project(
    table: Standings, home: Integers, away: Integers, forecast: Forecast, rules: Rules = USUAL
) -> Standings:
    """The table with the expected points and goal difference of the games that remain."""
    size, ones = len(table.points), np.ones(len(home))
    level = rules.draw if rules.draws else rules.win / 2
    expected = (rules.win * wins + level * forecast.p_draw for wins in (forecast.p_home, forecast.p_away))
    points = _totals(size, home, away, *expected)
    margin = _totals(size, home, away, forecast.goal_difference, -forecast.goal_difference)
    played = table.played + _totals(size, home, away, ones, ones)
    return Standings(played, table.points + points, table.goal_difference + margin, table.goals_for)


def places(*keys: Floats) -> Floats:
    """Whether each team (row) takes each place (column), highest first. Teams level on every key share."""
    ahead, level = np.zeros((2, len(keys[0]), len(keys[0])), np.bool_)
    level[:] = True
    for key in np.round(keys, 9):  # the last bits of a sum must not break what is really a tie
        ahead |= level & (key > key[:, None])
        level &= key == key[:, None]
    first, tied, place = ahead.sum(1)[:, None], level.sum(1)[:, None], np.arange(len(ahead))
    return ((first <= place) & (place < first + tied)) / tied


def ranks(*keys: Floats) -> Floats:
    return places(*keys) @ np.arange(1, len(keys[0]) + 1)
