"""The teams that a season's filters follow, and where each came from."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats, Integers
from shrinkage.league.reading.networks import is_open_field
from shrinkage.league.reading.schema import TEAMS

# A team that leaves from this part of the table went up. Play-offs reach a quarter of the way down.
TOP_PART = 0.4
YEARLY_MEMORY = 0.7
# Divisions are separate leagues only if less than this share of the games are between them.
MOST_CROSSING = 0.2
# A division continues the one that supplied most of its teams, if that is at least this share of them.
CONTINUING = 1 / 3
# Where teams come and go, they are followed for this many years after their last game.
YEARS_IDLE = 8


@dataclass(frozen=True)
class Entrants:
    """A season's `rows` of the games, played or not. Its own teams come first, and then any that are idle."""

    year: int
    rows: Integers
    teams: pd.Index
    sides: Integers  # (games, 2): the host's and the visitor's positions
    division: Integers  # of each of its own teams
    last_played: Integers  # each team's latest season

    @classmethod
    def of(cls, games: pd.DataFrame, year: int, before: "Entrants | None" = None) -> "Entrants":
        rows = np.flatnonzero(games["season"].to_numpy() == year)
        own = slice(rows[0], rows[-1] + 1)  # The games are in order of season.
        codes, names = pd.factorize(
            np.concatenate([games[s].array[own].to_numpy() for s in TEAMS]), sort=True
        )
        teams, sides = pd.Index(names, name="team"), codes.reshape(2, -1).T.copy()
        division: Integers = np.zeros(len(teams), np.intp)
        last_played = np.full(len(teams), year)
        if "division" in games:
            division = _divisions(pd.factorize(games["division"].iloc[own], use_na_sentinel=False)[0], sides)
        if before is not None and is_open_field(*before.sides.T):
            idle = (teams.get_indexer(before.teams) < 0) & (before.last_played >= year - YEARS_IDLE)
            teams, last_played = (
                teams.append(before.teams[idle]),
                np.append(last_played, before.last_played[idle]),
            )
        return cls(int(year), rows, teams, sides, division, last_played)

    @cached_property
    def members(self) -> Floats:
        """(divisions, teams + 1): one for each of a division's teams. The last place is an outsider's."""
        members = np.zeros((self.division.max() + 1, len(self.teams) + 1))
        members[self.division, np.arange(len(self.division))] = 1
        return members

    def places(self, seen: Integers, goals: Floats) -> Floats:
        """For each team, the share of its division that took more points a game from the games `seen`."""
        size, (home, away) = len(self.division), goals[self.rows[seen]].T
        points = np.column_stack([3 * (home > away), 3 * (away > home)]) + (home == away)[:, None]
        sides = self.sides[seen].ravel()
        rate = np.bincount(sides, points.ravel(), size) / np.bincount(sides, minlength=size).clip(1)
        rivals = self.division == self.division[:, None]
        ahead = (rate > rate[:, None]) + (rate == rate[:, None]) / 2
        return np.append((ahead * rivals).sum(1) / rivals.sum(1), np.full(len(self.teams) - size, 0.5))


def _divisions(labels: Integers, sides: Integers) -> Integers:
    """A team's division is where most of its games are, so that a cup is none."""
    counts = np.zeros((sides.max() + 1, labels.max() + 1))
    np.add.at(counts, (sides, labels[:, None]), 1)
    division = np.unique(counts.argmax(1), return_inverse=True)[1]
    crossing = np.mean(division[sides[:, 0]] != division[sides[:, 1]])
    return division if crossing < MOST_CROSSING else np.zeros_like(division)


class Departure(NamedTuple):
    year: int
    went_up: bool
    strength: float  # against its division


class Arrivals(NamedTuple):
    """For each team, and then for an outsider. Divisions are last season's, and -1 is none of them."""

    source: Integers  # its position last season, or -1
    was_in: Integers  # its division then
    now_in: Integers  # the one that its new division continues
    moved: Integers  # 1 if it went up a division, and -1 if down
    above: Floats  # for a newcomer, the probability that it came down
    recency: Floats  # 1 if it left a year ago, falling to 0
    strength: Floats  # when it left


def changes(
    old: Entrants, new: Entrants, places: Floats, effects: Floats, gone: dict
) -> tuple[dict, Arrivals]:
    """Every team that has left so far, and where the new season's teams came from."""
    strengths = effects - (old.members @ effects / old.members.sum(1)) @ old.members
    left = np.flatnonzero(new.teams.get_indexer(old.teams) < 0)
    gone = gone | {
        old.teams[at]: Departure(old.year, bool(places[at] < TOP_PART), strengths[at]) for at in left
    }
    return gone, arrivals(old, new, places, gone)


def arrivals(old: Entrants, new: Entrants, places: Floats, gone: dict) -> Arrivals:
    """A team returns from where it went. Strangers fill the places of those that went up, and the rest."""
    source = np.append(old.teams.get_indexer(new.teams), -1)
    was_in = np.append(old.division, np.full(len(old.teams) + 1 - len(old.division), -1))[source]
    now_in = _continued(old, new, was_in)
    changed = (was_in >= 0) & (now_in >= 0) & (was_in != now_in)
    moved = np.select(
        [changed & (places[source] < TOP_PART), changed & (places[source] > 1 - TOP_PART)], [1, -1]
    )
    above, recency, strength = np.zeros((3, len(source)))
    strangers = []
    for at in np.flatnonzero(source[:-1] < 0):
        if left := gone.get(new.teams[at]):
            above[at], strength[at] = left.went_up, left.strength
            recency[at] = YEARLY_MEMORY ** max(new.year - left.year - 2, 0)
        else:
            strangers.append(at)
    promoted = sum(gone[team].went_up for team in old.teams[new.teams.get_indexer(old.teams) < 0])
    above[strangers] = np.clip((promoted - above.sum()) / max(len(strangers), 1), 0, 1)
    return Arrivals(source, was_in, now_in, moved, above, recency, strength)


def _continued(old: Entrants, new: Entrants, was_in: Integers) -> Integers:
    """By their teams and not by their names, which sponsors change."""
    if len(old.members) == len(new.members) == 1:
        return np.zeros(len(was_in), np.intp)
    supplied = new.members @ (was_in[:, None] == np.arange(len(old.members)))
    parent = np.where(supplied.max(1) >= CONTINUING * new.members.sum(1), supplied.argmax(1), -1)
    return np.append(parent[new.division], was_in[len(new.division) :])
