"""Ranks under joint uncertainty. Values are signed so that the highest is best."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from shrinkage.core.arguments import tail_area
from shrinkage.core.arrays import Floats
from shrinkage.core.progress import progress
from shrinkage.estimates.uncertainty import Positions, Repeated, Uncertainty

MANY_UNITS = 4_000
CONTENDERS = 1_000
ROUNDING = 1e-6  # of a standard error: all that is left where a prior has no spread but its rounding


class Ranks(NamedTuple):
    rank: Positions
    rank_lower: Positions
    rank_upper: Positions
    p_best: Floats
    p_top: Floats


@progress("Ranking")
def rank_units(
    uncertainty: Uncertainty,
    sign: int,
    level: float,
    rng: np.random.Generator,
    top: int,
    groups: Positions | None = None,
) -> Ranks:
    """With `groups`, which numbers each unit's group from zero, a unit competes only within its own."""
    units = len(uncertainty.estimate)
    groups = np.zeros(units, np.intp) if groups is None else groups
    count = int(np.clip(2e6 / units, np.clip(1e8 / units, 400, 2000), 10_000))
    found = np.empty((4, units))
    for block, sizes in _blocks(groups):
        if len(block) > MANY_UNITS:
            own = uncertainty if len(block) == units else Repeated(uncertainty, block)
            found[:, block] = _from_population(own, sign, level, rng, top)
        else:
            chunks = uncertainty.draws(count, rng, None if sizes[0] == units else block)
            found[:, block] = _from_draws((sign * chunk for chunk in chunks), sizes, level, top)
    rank = _middle_places(sign * uncertainty.estimate, uncertainty.se, groups)
    # An extreme estimate's true rank is likely to be less extreme, since some vague unit may well pass it.
    lower, upper = np.minimum(found[0], rank), np.maximum(found[1], rank)
    return Ranks(rank, lower.astype(np.intp), upper.astype(np.intp), found[2], found[3])


def _middle_places(values: Floats, se: Floats, groups: Positions) -> Positions:
    """Tied values share the mean of their places, rounded down: a tie of all is no sign of being first."""
    by_group = pd.Series(values).groupby(groups)
    alike = (by_group.max() - by_group.min() < ROUNDING * pd.Series(se).groupby(groups).min()).to_numpy()
    places = pd.Series(np.where(alike[groups], 0, values)).groupby(groups).rank(ascending=False)
    return places.to_numpy(np.intp)


def _blocks(groups: Positions) -> Iterator[tuple[Positions, Positions]]:
    """Whole groups, from small to large, as many as can be drawn at once: their units, and their sizes."""
    sizes = np.bincount(groups)
    order, sizes = np.lexsort((groups, sizes[groups])), np.sort(sizes)
    edges, first = np.append(0, np.cumsum(sizes)), 0
    while first < len(sizes):
        last = max(int(np.searchsorted(edges, edges[first] + MANY_UNITS, side="right")) - 1, first + 1)
        yield order[edges[first] : edges[last]], sizes[first:last]
        first = last


def _from_draws(chunks: Iterator[Floats], sizes: Positions, level: float, top: int) -> tuple[Floats, ...]:
    ranks = np.concatenate([_places(draws, sizes) for draws in chunks])
    ranks = np.sort(ranks.T, axis=1, kind="stable")
    cut = int(tail_area(level) * ranks.shape[1])
    return ranks[:, cut], ranks[:, -1 - cut], (ranks == 1).mean(1), (ranks <= min(top, MANY_UNITS)).mean(1)


def _places(draws: Floats, sizes: Positions) -> np.ndarray:
    """Each unit's place in each draw, where the columns are consecutive groups of rising sizes."""
    parts, start = [], 0
    for size, groups in zip(*np.unique(sizes, return_counts=True), strict=True):
        order = np.argsort(-draws[:, start : start + size * groups].reshape(-1, size), axis=1)
        places = np.empty(order.shape, np.int16)
        np.put_along_axis(places, order, np.arange(1, size + 1), axis=1)
        parts.append(places.reshape(len(draws), size * groups))
        start += size * groups
    return np.hstack(parts)


def _from_population(
    uncertainty: Uncertainty, sign: int, level: float, rng: np.random.Generator, top: int
) -> tuple[Floats, ...]:
    """Among many units, how many lie above a value hardly varies, so a few draws of all of them do."""
    units = len(uncertainty.estimate)
    draws = sign * np.concatenate(list(uncertainty.draws(int(np.clip(4e6 / units, 8, 200)), rng)))
    pooled = np.sort(draws, axis=None)
    worst, best = np.sort(sign * np.array(uncertainty.limits(level)), axis=0)

    def others_above(ends: Floats) -> Floats:
        order = np.argsort(ends)
        counts = np.empty(units)
        counts[order] = len(pooled) - np.searchsorted(pooled, ends[order])
        return (counts - (draws >= ends).sum(0)) / len(draws)

    def beyond(threshold: float) -> Floats:
        chance = uncertainty.above(sign * threshold)
        return chance if sign > 0 else 1 - chance

    lower, upper = 1 + np.floor(others_above(best)), 1 + np.ceil(others_above(worst))
    of_best = beyond(float(np.quantile(draws.max(1), 0.25)))
    of_top = beyond(pooled[-top * len(draws)]) if top < units else np.ones(units)

    # The likeliest winners meet in many draws. The rest share their wins by their chance of a top value.
    contenders = np.argpartition(-(of_best + of_top / top), CONTENDERS)[:CONTENDERS]
    met = sign * np.concatenate(list(uncertainty.draws(2000, rng, contenders)))
    draws[:, contenders] = -np.inf

    def among_first(places: int, chance: Floats) -> Floats:
        field = np.partition(draws, -places, axis=1)[:, -places:]
        everyone = np.hstack([met, rng.choice(field, len(met))])
        chosen = np.argpartition(everyone, -places, axis=1)[:, -places:]
        wins = np.bincount(chosen.ravel(), minlength=everyone.shape[1]) / len(met)
        shares = chance.copy()
        shares[contenders] = 0
        shares *= wins[CONTENDERS:].sum() / max(shares.sum(), 1e-300)
        shares[contenders] = wins[:CONTENDERS]
        return np.minimum(shares * places / shares.sum(), 1)

    p_best = among_first(1, of_best)
    if top == 1:
        return lower, upper, p_best, p_best
    p_top = among_first(top, of_top) if top <= CONTENDERS else of_top
    return lower, upper, p_best, np.maximum(p_top, p_best)
