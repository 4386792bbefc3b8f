"""How steady each unit is from one game to the next."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

from shrinkage.core.arguments import tail_area
from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError
from shrinkage.core.progress import progress
from shrinkage.display.summary import Summary
from shrinkage.empirical_bayes.consistency.games import Records, rate_records, value_records
from shrinkage.empirical_bayes.consistency.proportions import RhoPrior
from shrinkage.empirical_bayes.predictors import ByUnit, PriorMean
from shrinkage.empirical_bayes.units.grouping import Matcher, Unit, Units, unit_columns
from shrinkage.empirical_bayes.units.tallies import CountColumns, checked_counts
from shrinkage.estimates.result import Estimates
from shrinkage.tables.partitions import in_memory

FURTHER_TABLES = {
    "The mean with its t interval, and the interval for the next game": [
        "mean",
        "mean_lower",
        "mean_upper",
        "next_lower",
        "next_upper",
    ],
    "The variance of one game": ["variance", "shrunk_variance", "games_needed"],
}


@progress("Fitting")
def consistency(
    data: Any,
    unit: Unit = None,
    value: Hashable | None = None,
    *,
    successes: Hashable | None = None,
    trials: Hashable | None = None,
    margin: float | None = None,
    level: float = 0.95,
) -> "ConsistencyEstimates":
    """Estimate how much each unit varies between games. Lower is steadier.

    For values the estimate is the standard deviation, shrunk towards that of units with a like mean.
    For rates it is rho, in Var(k) = n p (1 - p) [1 + (n - 1) rho]: 0 is binomial noise alone, 1 is
    all or nothing, and below 0 is steadier than chance.

    Parameters
    ----------
    data : table
        A row for each game, or other repeat, of each unit.
    unit : column or list of columns
        Whose game each row is.
    value : column
        A measurement or a count.
    successes, trials : columns
        Each game's totals, in place of `value`.
    margin : float, optional
        Adds `games_needed`: the games in all that give the mean to within this, either way.
    level : float
        The coverage of every interval.

    Returns
    -------
    Estimates
        Its table also has `mean` with its t interval (`mean_lower`, `mean_upper`), the sample `variance`,
        `shrunk_variance`, and a prediction interval for the next game (`next_lower`, `next_upper`). For
        rates, these describe the rate in a game with the unit's average number of trials.

    Examples
    --------
    >>> games = {"player": ["A", "B"] * 20, "made": [0, 10, 20, 10] * 10, "shots": [20] * 40}
    >>> consistency(games, "player", successes="made", trials="shots").ranks()["rank"].to_dict()
    {'B': 1, 'A': 2}
    """
    _check_options(unit, value, successes, trials, margin)
    tail_area(level)
    data = in_memory(data, [*unit_columns(unit), value, successes, trials], "consistency")
    if value is not None:
        units = Units(data, unit, [value])
        records, title = value_records(units, value), f"Consistency of {value}: standard deviations"
    else:
        units = Units(data, unit, [successes, trials])
        records = rate_records(units, *checked_counts(units, CountColumns(successes, trials)))
        title = f"Consistency of {successes} per {trials}: rho"
    return ConsistencyEstimates(records, units.matcher, title, margin, level)


class ConsistencyEstimates(Estimates):
    """`Estimates` whose summary goes on to the means and the next game."""

    def __init__(
        self, records: Records, matcher: Matcher, title: str, margin: float | None, level: float
    ) -> None:
        model, prior, facts = records.model, records.model.prior, ["Lower is steadier."]
        typical = prior.mean if isinstance(prior, RhoPrior) else prior.sd
        if isinstance(prior, RhoPrior):
            facts[0] += " Binomial noise alone gives 0, and all or nothing gives 1."
        if margin is not None:
            facts.append(f"games_needed is the total that gives the mean to within {margin:g}.")
        super().__init__(
            matcher.labels,
            model,
            prior=prior,
            title=title,
            predictor=ByUnit(matcher, model.estimate, PriorMean(typical)),
            columns=partial(_columns, records, margin, level),
            level=level,
            best="low",
            facts=facts,
            notes=records.notes,
        )

    def summary(self) -> Summary:
        """The prior, and the tables from the steadiest unit to the least steady."""
        summary = super().summary()
        table = summary.tables[""]
        further = [name for names in FURTHER_TABLES.values() for name in names]
        tables = {caption: table.filter(names) for caption, names in FURTHER_TABLES.items()}
        return replace(summary, tables={"": table.drop(columns=further, errors="ignore"), **tables})


def _check_options(unit: Unit, value: Any, successes: Any, trials: Any, margin: Any) -> None:
    if unit is None:
        raise ShrinkageError(
            "Consistency compares the rows of each unit. Name the unit's column, such as player."
        )
    given = value is not None, successes is not None, trials is not None
    if given not in ((True, False, False), (False, True, True)):
        raise ShrinkageError("Give either value, or both successes and trials.")
    if margin is not None and (
        isinstance(margin, bool) or not isinstance(margin, Real) or not 0 < float(margin) < np.inf
    ):
        raise ShrinkageError(f"margin must be a number above zero, not {margin!r}.")
    if value is None and margin is not None and float(margin) >= 1:
        raise ShrinkageError(f"For rates, margin is a proportion, such as 0.02, not {margin:g}.")


def _columns(records: Records, margin: float | None, level: float) -> dict[str, Any]:
    p, games = 1 - tail_area(level), np.maximum(records.games, 1)
    reach = stdtrit(records.shrunk_df, p) * np.sqrt(records.shrunk_variance)
    # One game, or equal ones, give a t interval no width; the shrunk variance stands in.
    own = stdtrit(np.maximum(games - 1, 1), p) * np.sqrt(records.mean_variance)
    halves = {"mean": np.where(own > 0, own, reach / np.sqrt(games)), "next": reach * np.sqrt(1 + 1 / games)}
    ends = {
        f"{name}_{end}": np.clip(records.mean + sign * half, *records.bounds)
        for name, half in halves.items()
        for end, sign in (("lower", -1), ("upper", 1))
    }
    columns = {
        "raw": records.raw,
        "n": records.games.astype(np.int64),
        "prior_mean": records.model.prior_mean,
        "shrinkage": records.model.shrinkage,
        "mean": records.mean,
        **ends,
        "variance": records.variance,
        "shrunk_variance": records.shrunk_variance,
    }
    if margin is not None:
        variance = np.where(records.games > 0, records.shrunk_variance, np.nanmedian(records.shrunk_variance))
        columns["games_needed"] = _games_needed(np.sqrt(variance), margin, p)
    return columns


def _games_needed(sd: Floats, margin: float, p: float) -> Any:
    """The fewest whose t interval is within the margin. The normal's answer falls a few short of that."""
    if sd.max() > 1e6 * margin:
        raise ShrinkageError(f"A margin of {margin:g} would take over 10^12 games. Choose a larger one.")
    games = np.maximum(np.ceil((ndtri(p) * sd / margin) ** 2), 2)
    while (short := stdtrit(games - 1, p) * sd > margin * np.sqrt(games)).any():
        games += short
    return games.astype(np.int64)
