"""How a season may end, as the tables that users see."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats
from shrinkage.league.season import simulation, table
from shrinkage.league.season.current import Race
from shrinkage.league.season.outcomes import Forecast
from shrinkage.league.season.simulation import Endings
from shrinkage.league.season.sport import Sport
from shrinkage.league.season.table import Rules, Standings

CHANCES = ["p_title", "p_top", "p_relegation"]
USUALLY_RELEGATED = 3


class Projection(NamedTuple):
    """The table now and as expected at the end, the `places` in that, and the simulated seasons."""

    race: Race
    rules: Rules
    now: Standings
    final: Standings
    wins_to_come: Floats
    places: Floats
    endings: Endings

    def standings(self, sport: Sport, top: int, relegated: int | None, level: float) -> pd.DataFrame:
        """With `relegated` None there is no column for it."""
        now, chances = self.now, self.endings.places
        lower, upper = (now.points + self.rules.draw * gained for gained in self.endings.gained(level))
        record = {} if sport.is_football else self.race.records.shown(self.rules)
        ends = [chances[:, :1], chances[:, :top]]
        if relegated is not None:
            ends.append(chances[:, ::-1][:, :relegated])
        columns = {
            "rank": (self.places > 0).argmax(1) + 1,
            "played": now.played.astype(int),
            **record,
            "points": _whole_if_possible(now.points),
            "goal_difference": now.goal_difference.astype(int),
            **({"expected_wins": record["wins"] + self.wins_to_come} if record else {}),
            "expected_points": self.final.points,
            "points_lower": _whole_if_possible(lower),
            "points_upper": _whole_if_possible(upper),
            "expected_goal_difference": self.final.goal_difference,
            **{name: end.sum(1).clip(max=1) for name, end in zip(CHANCES, ends, strict=False)},
        }
        return pd.DataFrame(columns, self.race.teams).sort_values("rank", kind="stable")

    def positions(self) -> pd.DataFrame:
        order = np.argsort((self.places > 0).argmax(1), kind="stable")
        positions = pd.RangeIndex(1, len(order) + 1, name="position")
        return pd.DataFrame(self.endings.places, self.race.teams, positions).iloc[order]


def project(
    race: Race,
    rules: Rules,
    deducted: Floats,
    forecast: Forecast,
    margins: Iterable[Floats],
    rng: np.random.Generator,
) -> Projection:
    """`forecast` is of the games left, and `margins` are (draws, games) playings of them."""
    size = len(race.teams)
    now = race.records.standings(rules)
    now = now._replace(points=now.points - deducted)
    so_far = race.so_far or table.NO_RESULTS
    final = table.project(now, *race.left, forecast, rules)
    if len(race.games_left):
        endings = simulation.simulate(now, so_far, race.left, margins, rules, rng)
        if rules.overtime:  # The forecast does not tell which games go to overtime.
            final = final._replace(points=now.points + endings.gains @ np.arange(endings.gains.shape[1]))
        places = table.places(rules.merit(final.points, final.played), *final.order_by[1:])
    else:
        endings = simulation.finished(now, so_far, rules)
        places = endings.places
    wins = table.expected_wins(size, *race.left, forecast, rules)
    return Projection(race, rules, now, final, wins, places, endings)


def _whole_if_possible(points: Floats) -> np.ndarray:
    return points.astype(int) if (points % 1 == 0).all() else points
