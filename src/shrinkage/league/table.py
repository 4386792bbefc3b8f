"""League tables: as they stand, as projected, and as simulated. Teams are positions."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from shrinkage.league.protocol import Forecast
from shrinkage.uncertainty import Floats, Positions

WIN, DRAW = 3, 1


class Table(NamedTuple):
    played: Floats
    points: Floats
    goal_difference: Floats
    goals_for: Floats

    @property
    def order_by(self) -> tuple[Floats, ...]:
        return self.points, self.goal_difference, self.goals_for


def _points(margin: Floats) -> Floats:
    return WIN * (margin > 0) + float(DRAW) * (margin == 0)


def _totals(size: int, home: Positions, away: Positions, hosts: Floats, visitors: Floats) -> Floats:
    return np.bincount(np.append(home, away), np.append(hosts, visitors), size).astype(float)


def tally(size: int, home: Positions, away: Positions, home_goals: Floats, away_goals: Floats) -> Table:
    margin, ones = home_goals - away_goals, np.ones(len(home))
    sides = [(ones, ones), (_points(margin), _points(-margin)), (margin, -margin), (home_goals, away_goals)]
    return Table(*(_totals(size, home, away, *pair) for pair in sides))


def project(table: Table, home: Positions, away: Positions, forecast: Forecast) -> Table:
    """The table with the expected points and goal difference of the games that remain."""
    size, ones, shared = len(table.points), np.ones(len(home)), DRAW * forecast.p_draw
    points = _totals(size, home, away, WIN * forecast.p_home + shared, WIN * forecast.p_away + shared)
    margin = _totals(size, home, away, forecast.goal_difference, -forecast.goal_difference)
    played = table.played + _totals(size, home, away, ones, ones)
    return Table(played, table.points + points, table.goal_difference + margin, table.goals_for)


def places(*keys: Floats) -> Floats:
    """Whether each team (row) takes each place (column), highest first. Teams level on every key share."""
    ahead, level = np.zeros((2, len(keys[0]), len(keys[0])), np.bool_)
    level[:] = True
    for key in keys:
        ahead |= level & (key > key[:, None])
        level &= key == key[:, None]
    first, tied, place = ahead.sum(1)[:, None], level.sum(1)[:, None], np.arange(len(ahead))
    return ((first <= place) & (place < first + tied)) / tied


def ranks(*keys: Floats) -> Floats:
    return places(*keys) @ np.arange(1, len(keys[0]) + 1)


def simulated_places(
    table: Table, home: Positions, away: Positions, margins: Iterable[Floats], rng: np.random.Generator
) -> Floats:
    """The probability of each team (row) finishing in each place, from (draws, games) goal differences."""
    size, games = len(table.points), np.arange(len(home))
    hosts, visitors = (csr_array((np.ones(len(games)), (games, s)), (len(games), size)) for s in (home, away))
    counts = np.zeros(size**2)
    for margin in margins:
        points = table.points + _points(margin) @ hosts + _points(-margin) @ visitors
        difference = table.goal_difference + margin @ (hosts - visitors)
        order = np.lexsort((rng.random(points.shape), -difference, -points))
        counts += np.bincount((order * size + np.arange(size)).ravel(), minlength=size**2)
    return counts.reshape(size, size) * size / counts.sum()
