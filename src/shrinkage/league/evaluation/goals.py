"""Checks of the distributions behind the models: Poisson goals, and a nearly normal goal difference."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from shrinkage.core.errors import ShrinkageError, unknown
from shrinkage.display.summary import Summarised, Summary
from shrinkage.league.reading import read
from shrinkage.league.season.outcomes import margins

MOST_GOALS = 1000


@dataclass(frozen=True, repr=False)
class GoalCheck(Summarised):
    """The share of games with each value, in `table`, beside the probabilities of fitted distributions.

    `title` says what was counted, and `mean` and `variance` are of those values.
    """

    title: str
    table: pd.DataFrame
    games: int
    mean: float
    variance: float

    @property
    def distance(self) -> pd.Series:
        """For each distribution, the share of its probability that would have to move to match the games."""
        fitted = self.table.drop(columns="observed")
        return 1 - fitted.clip(upper=self.table["observed"], axis=0).sum()

    def summary(self) -> Summary:
        distances = ", ".join(f"{name} {value:.3f}" for name, value in self.distance.items())
        facts = [
            f"{self.games:,} games, mean {self.mean:.2f}, variance {self.variance:.2f}",
            f"Total variation distance: {distances}",
        ]
        return Summary(self.title, facts, {"": self.table.add_prefix("p_")})


def poisson_check(games: Any, team: Any = None, venue: str = "home") -> GoalCheck:
    """Compare the goals scored in a game with a Poisson distribution of the same mean.

    Parameters
    ----------
    games : table, path, or a list of them
    team : optional
        By default all teams, whose differences then add to the variance.
    venue : {"home", "away"}
        Where the scoring team played.
    """
    from scipy.stats import poisson

    if venue not in ("home", "away"):
        raise unknown("venue", venue, ["home", "away"])
    results = _results(games)
    if team is not None:
        if not (own := results[venue] == team).any():
            raise unknown(f"team with {venue} results named", team, list(results[venue].unique()))
        results = results[own]
    goals = results[f"{venue}_goals"].astype(int)
    values = pd.RangeIndex(goals.max() + 1, name="goals")
    table = pd.DataFrame({"poisson": poisson.pmf(values, goals.mean())}, values)
    return _check(f"{venue.title()} goals{'' if team is None else f' of {team}'}", goals, table)


def skellam_check(games: Any) -> GoalCheck:
    """Compare the goal differences with a difference of two Poisson counts, and with its normal form."""
    results = _results(games)
    margin = pd.Series(margins(results)).astype(int)
    means = np.maximum(results[["home_goals", "away_goals"]].mean(), 1e-9)
    return _check("Goal differences", margin, _skellam(*means, low=margin.min(), high=margin.max()))


def skellam_table(home_mean: float, away_mean: float) -> pd.DataFrame:
    """The distribution of a difference of two Poisson counts, and the normal with its mean and variance."""
    if not all(isinstance(m, Real) and 0 < float(m) <= MOST_GOALS for m in (home_mean, away_mean)):
        raise ShrinkageError(
            f"The means must be above 0 and at most {MOST_GOALS:,}, not {home_mean!r} and {away_mean!r}."
        )
    centre, reach = round(home_mean - away_mean), int(5 * np.sqrt(home_mean + away_mean)) + 1
    return _skellam(home_mean, away_mean, low=centre - reach, high=centre + reach)


def _skellam(home: float, away: float, *, low: int, high: int) -> pd.DataFrame:
    from scipy.stats import skellam

    edges = (np.arange(low, high + 2) - 0.5 - (home - away)) / np.sqrt(home + away)
    values = pd.RangeIndex(low, high + 1, name="goal_difference")
    return pd.DataFrame({"skellam": skellam.pmf(values, home, away), "normal": np.diff(ndtr(edges))}, values)


def _results(games: Any) -> pd.DataFrame:
    results = read(games).dropna(subset=["home_goals", "away_goals"])
    if results.empty:
        raise ShrinkageError("No game has a score. Add some results.")
    return results


def _check(title: str, values: pd.Series, table: pd.DataFrame) -> GoalCheck:
    table.insert(0, "observed", values.value_counts(normalize=True).reindex(table.index, fill_value=0.0))
    return GoalCheck(title, table, len(values), float(values.mean()), float(values.var()))
