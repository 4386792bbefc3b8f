"""The page of any `Estimates`: rates, means, consistency, splits, trials and group effects."""

from collections.abc import Hashable
from typing import get_args

import numpy as np
import pandas as pd

from shrinkage.core.arguments import one_of
from shrinkage.core.errors import ShrinkageError, counted
from shrinkage.display import charts
from shrinkage.display.formatting import interval_text, label_text, percent
from shrinkage.display.page import Page, Section, table
from shrinkage.estimates.result import Best, Estimates

MOST_RANKED = 2_000  # Ranks are simulated, which is most of the wait for a page of many units.
HEADINGS = {"ranks": "Rank range", "p_best": "Chance best"}


def page(
    result: Estimates,
    best: Best | None = None,
    above: float | None = None,
    compare: tuple[Hashable, Hashable] | None = None,
    ranks: bool | None = None,
) -> Page:
    one_of(best, "best", get_args(Best), optional=True)
    best, summary = best or result.best, result.summary()
    full, shown = result.table, list(summary.tables[""].columns)
    if above is not None:
        full = full.assign(prob_above=result.prob_above(above).to_numpy())
    full = full.sort_values("estimate", ascending=best == "low", kind="stable")  # as the ranks are
    ranked = "p_best" not in full  # An experiment's arms already have their chances, within each test.
    if ranked and len(result) > 1 and (len(result) <= MOST_RANKED if ranks is None else ranks):
        found = result.ranks(best)
        spans = zip(found["rank_lower"], found["rank_upper"], strict=True)
        full = full.assign(ranks=list(spans), p_best=found["p_best"].to_numpy())
    if isinstance(full.index, pd.RangeIndex) and full.index.name is None:
        full = full.rename_axis("row")  # Unnamed, it would be taken for no labels at all.
    sections = [
        *([] if compare is None else [_comparison(result, compare)]),
        *_charts(full, result.level, best),
        _details(full, shown, result.level, above),
        *(Section(name, "", table(more)) for name, more in summary.tables.items() if name),
    ]
    lead = _lead(full, result.level, best)
    return Page("Shrunk estimates", summary.title, lead, sections, summary.facts, summary.notes)


def prior_line(estimates: pd.DataFrame) -> tuple[str, float] | None:
    """What the units were pulled towards, if that is the same for all."""
    means = estimates.get("prior_mean")
    return ("Population", float(means.iloc[0])) if means is not None and means.nunique() == 1 else None


def _lead(full: pd.DataFrame, level: float, best: Best) -> str:
    estimate, lower, upper = interval_text(*full[["estimate", "lower", "upper"]].iloc[0])
    value = f"{estimate} ({100 * level:g}% interval {lower} to {upper})"
    name, end = label_text(full.index[0]), "highest" if best == "high" else "lowest"
    if full.index.dtype.kind in "iuf":
        name = f"{label_text(full.index.name) or 'row'} {name}"
    tied = int(np.isclose(full["estimate"], full["estimate"].iloc[0], rtol=1e-12, atol=0).sum())
    if len(full) == 1:
        return f"The estimate for {name} is {value}."
    if tied == len(full):
        return f"The data do not tell the {counted(tied, 'unit')} apart: each is estimated at {estimate}."
    if tied > 1:
        return f"{name} and {counted(tied - 1, 'other')} share the {end} estimate, at {estimate}."
    lead = f"Among {len(full):,}, {name} has the {end} estimate: {value}."
    if "ranks" in full:
        lead += f" The chance that it is truly the {end} is {percent(full['p_best'].iloc[0])}."
    return lead


def _charts(full: pd.DataFrame, level: float, best: Best) -> list[Section]:
    heading = "From highest to lowest" if best == "high" else "From lowest to highest"
    why = "Each estimate is pulled towards the population. The thinner its data, the further it moves."
    sections = [Section(heading, why, charts.intervals(full, level, prior_line(full)))]
    if len(full) > charts.MOST_NAMED:
        how = f"The estimates by rank. The band is the typical {100 * level:g}% interval near each rank."
        sections.append(Section(f"All {len(full):,}", how, charts.by_rank(full)))
    return sections


def _details(full: pd.DataFrame, shown: list[str], level: float, above: float | None) -> Section:
    chances = [name for name in ("p_best", "prob_above") if name in full and name not in shown]
    key = [f"Lower and upper bound the {100 * level:g}% interval."]
    if "shrinkage" in shown:
        key.append("Shrinkage is how far the raw value was pulled to the population.")
    if "ranks" in full:
        key.append(f"The rank range holds the true rank with a chance of {100 * level:g}%.")
        shown = [*shown, "ranks"]
    headings = HEADINGS if above is None else HEADINGS | {"prob_above": f"Chance above {above:g}"}
    html = table(full[shown + chances], headings, {"shrinkage": "{:z.0%}".format, "ranks": span}, chances)
    return Section("The numbers", " ".join(key), html)


def span(ends: tuple[float, float]) -> str:
    low, high = (f"{end:,.0f}" for end in ends)
    return low if low == high else f"{low}\N{EN DASH}{high}"


def _comparison(result: Estimates, pair: tuple[Hashable, Hashable]) -> Section:
    if not (isinstance(pair, tuple | list) and len(pair) == 2):
        raise ShrinkageError(f"compare must be the labels of two units, not {pair!r}.")
    found, (first, second) = result.compare(*pair), map(label_text, pair)
    chance = f"The chance that {first} is truly above {second} is {percent(found.iloc[-1])}."
    return Section(f"{first} minus {second}", chance, table(found.iloc[:-1].to_frame().T))
