"""Final tables from many playings of a season's remaining games."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from shrinkage.core.arguments import tail_area
from shrinkage.core.arrays import Floats, Integers, Mask
from shrinkage.core.progress import progress
from shrinkage.league.season import table
from shrinkage.league.season.table import Results, Rules, Standings

# Only goal differences are simulated. For the last tie-break, a team scores at about this rate.
GOALS_A_GAME = 1.35


class Endings(NamedTuple):
    """For each team (row), the probability of each place, and of gaining 0, 1, ... draws' worth of points."""

    places: Floats
    gains: Floats

    def gained(self, level: float) -> tuple[Integers, Integers]:
        """The ends of a central interval."""
        below, tail = self.gains.cumsum(1), tail_area(level)
        return (below < tail).sum(1), (below < 1 - tail).sum(1)


class _Games:
    """Adds what (games, draws) arrays give the two sides to (teams, draws) totals."""

    def __init__(self, size: int, home: Integers, away: Integers, rules: Rules) -> None:
        self.home, self.away, self.rules = home, away, rules
        ones, games = np.ones(len(home), np.float32), np.arange(len(home))
        self.hosts, self.visitors = (csr_array((ones, (s, games)), (size, len(home))) for s in (home, away))
        self.lead = self.hosts - self.visitors

    def totals(self, margin: Floats, counts: Floats | bool = True, overtime: Mask | None = None) -> Floats:
        """The points and the goal difference, stacked, from the games that count."""
        hosts, visitors = (self.rules.points(side, overtime) * counts for side in (margin, -margin))
        return np.stack([self.hosts @ hosts + self.visitors @ visitors, self.lead @ (margin * counts)])

    def among_level(self, margin: Floats, points: Floats) -> Floats:
        return self.totals(margin, points[self.home] == points[self.away])


@progress("Simulating seasons")
def simulate(
    now: Standings,
    results: Results,
    left: tuple[Integers, Integers],
    margins: Iterable[Floats],
    rules: Rules,
    rng: np.random.Generator,
) -> Endings:
    """`margins` are (draws, games) goal differences of the games `left`."""
    size = len(now.points)
    played, remaining = _Games(size, results.home, results.away, rules), _Games(size, *left, rules)
    to_play = np.bincount(np.concatenate(left), minlength=size)
    team, most = np.arange(size)[:, None], round(rules.win / rules.draw) * to_play.max() + 1
    places, gains = np.zeros(size * size), np.zeros(size * most)
    for drawn in margins:
        margin: np.ndarray = np.ascontiguousarray(drawn.T, np.float32)
        margin, overtime = _decided(margin, rules, rng)
        gained, difference = remaining.totals(margin, overtime=overtime)
        points = now.points[:, None] + gained
        scored = now.goals_for[:, None] + rng.poisson(GOALS_A_GAME * to_play[:, None], points.shape)
        merit = rules.merit(points, (now.played + to_play)[:, None])
        keys = [merit, now.goal_difference[:, None] + difference, scored + rng.random(points.shape)]
        if rules.head_to_head:
            so_far: np.ndarray = results.margin.astype(np.float32)[:, None]
            keys[1:1] = np.add(played.among_level(so_far, points), remaining.among_level(margin, points))
        order = np.lexsort(keys[::-1], axis=0)[::-1]
        places += np.bincount((order * size + team).ravel(), minlength=len(places))
        gains += np.bincount(
            (team * most + (gained / rules.draw).astype(np.intp)).ravel(), minlength=len(gains)
        )
    count = places.sum() / size
    return Endings(places.reshape(size, size) / count, gains.reshape(size, most) / count)


def _decided(margin: Floats, rules: Rules, rng: np.random.Generator) -> tuple[Floats, Mask | None]:
    """Settle draws by a toss where a sport has none, and send enough of the closest games to overtime."""
    if not rules.draws and (level := margin == 0).any():
        margin = margin.copy()
        margin[level] = rng.choice([-1, 1], level.sum())
    if not rules.overtime:
        return margin, None
    close = np.abs(margin) == 1
    return margin, close & (rng.random(margin.shape) * close.mean() < rules.overtime)


def finished(now: Standings, results: Results, rules: Rules) -> Endings:
    """With no game left. Teams level on every count share their places."""
    keys = [rules.merit(now.points, now.played), *now.order_by[1:]]
    if rules.head_to_head:
        games = _Games(len(now.points), results.home, results.away, rules)
        keys[1:1] = games.among_level(results.margin, now.points)
    return Endings(table.places(*keys), np.ones((len(now.points), 1)))
