"""Each unit's variance when the noise has heavy tails.

There a sample variance is mostly its largest deviation, so the least steady unit is whichever had one wild
game. Weights from Student's t make a steadier statistic. What it leaves out is given back to all units alike,
so it still estimates the variance. Its bias and precision in small samples come from a fixed simulation.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, stdtrit

from shrinkage.core.arrays import Floats, Integers
from shrinkage.empirical_bayes.consistency.spreads import FurtherErrors
from shrinkage.empirical_bayes.noise.variances import LOG_VARIANCE

WEIGHT_DF = 4
STEPS = 4  # of reweighting. More would let the statistic collapse onto tied values.
TAILS = np.array([0.001, 0.1, 0.2, 0.27, 0.33])  # one over the degrees of freedom of the simulated noise
SIZES = np.array([2, 3, 5, 9, 17, 41])
SIMULATED_ROWS = 60_000
PILED = 0.05
CLEAR = 2.0  # standard errors by which the tails must be heavier than the normal's
OWN_REACH = 2.5  # standard errors by which a unit may be moved from its sample variance
WILD = 2.5  # standard deviations from its unit's other games, to which a game is drawn in
FEW_GAMES = 12  # With more, that limit grows, so that one game may add the same share to the variance.
WILD_RUN = 6.0  # standard errors that several wild games may add, times the t's degrees of freedom
SHAPE_DOUBT = 0.15  # in the log of a variance, from taking the tails for those of a t
# Skewed noise has a bulk that varies too, which no weights steady. For gamma and lognormal noise in 6 to 60
# games, the precision falls from the t's about as the cube of the skewness, and is halved at this one.
HALVING_SKEW = 2.8


class Tamed(NamedTuple):
    variance: Floats  # distributed about as the true one times chi-square(df) / df
    df: Floats
    doubt: FurtherErrors


def piled(values: Floats) -> bool:
    """Whether many values lie on a limit, as small counts do. Their shape then changes with the mean."""
    return bool(max(np.mean(values == values.min()), np.mean(values == values.max())) > PILED)


def tamed(codes: Integers, deviations: Floats, games: Floats, skewness: float) -> Tamed | None:
    """From each row's unit and its deviation from the unit's mean. None if the tails are not heavy."""

    def sums(values: Floats) -> Floats:
        return np.bincount(codes, values, len(games)).astype(np.float64)

    spare = np.maximum(games - 1, 1)
    plain = sums(deviations**2) / spare
    used = (games > 3) & (plain > 1e-100)
    if used.sum() < 3:
        return None
    weighted = _weighted_variance(deviations, sums, lambda of_unit: of_unit[codes], games)
    tail = _tail(np.log(plain[used] / weighted[used]), games[used])
    if tail is None:
        return None
    unbiased = plain[used]
    deviations = _wildest_drawn_in(codes, deviations, games, float(np.median(plain[used])))
    plain = sums(deviations**2) / spare
    weighted = _weighted_variance(deviations, sums, lambda of_unit: of_unit[codes], games)
    bias, precision = (_at(_by_tail(table, tail), games) for table in _calibration()[2:])
    df = precision * (games - 1) / (1 + abs(skewness / HALVING_SKEW) ** 3)
    variance = weighted * np.exp(-bias)
    shift, level_se = _level(unbiased, variance[used], df[used])
    # A unit whose own tails are unlike the others' keeps its sample variance, once that is well measured.
    own = sums((deviations**2 - (plain * spare / games)[codes]) ** 2) / np.maximum(plain * spare, 1e-100) ** 2
    reach = OWN_REACH * np.sqrt(np.maximum(own, 6 / np.maximum(df, 1)).clip(max=1))
    variance = np.clip(variance * np.exp(shift), plain * np.exp(-reach), plain * np.exp(reach))
    # Even this statistic has a longer tail than a chi-square, which would pass for a real spread.
    doubt = FurtherErrors(level_se**2, tail * 2 / float(np.median(df[used])), WILD_RUN * tail)
    return Tamed(variance, df, doubt)


def _wildest_drawn_in(codes: Integers, deviations: Floats, games: Floats, typical: float) -> Floats:
    """Deviations once no game is far from its unit's others, by both their variance and a typical one.

    Among a dozen games, weights alone cannot overrule a wild one, and its unit would pass for a freak.
    """
    n = np.maximum(games, 3)[codes]
    apart = deviations * n / (n - 1)
    others = (np.bincount(codes, deviations**2)[codes] - deviations * apart) / (n - 2)
    limit = WILD * np.sqrt(np.maximum(others, typical) * n / (n - 1) * np.maximum(n / FEW_GAMES, 1))
    excess = np.where(games[codes] > 3, apart - np.clip(apart, -limit, limit), 0)
    return deviations - excess + np.bincount(codes, excess)[codes] / n


def _weighted_variance(
    deviations: Floats, sums: Callable[[Floats], Floats], by_row: Callable[[Floats], Floats], games: Floats
) -> Floats:
    """Some steps from the sample's moments towards the scale of a t distribution."""
    spare = np.maximum(games - 1, 1)
    squared = deviations**2
    variance = sums(squared) / spare
    for _ in range(STEPS):
        weights = (WEIGHT_DF + 1) / (WEIGHT_DF + squared / by_row(np.maximum(variance, 1e-200)))
        total = sums(weights)
        squared = (deviations - by_row(sums(weights * deviations) / total)) ** 2
        variance = sums(weights * squared) / total * games / spare
    return variance


@cache
def _calibration() -> Floats:
    """(4, tails, sizes): the mean and sd of log(plain / weighted), and the latter's bias and precision."""
    rng, table = np.random.default_rng(0), np.empty((4, len(TAILS), len(SIZES)))
    order = rng.permutation(SIMULATED_ROWS)
    logits = np.log((order + 0.5) / (SIMULATED_ROWS - order - 0.5))
    points = np.linspace(logits.min(), logits.max(), 400)
    for row, tail in enumerate(TAILS):
        quantiles = stdtrit(1 / tail, 1 / (1 + np.exp(-points))) * np.sqrt(1 - 2 * tail)
        noise = np.interp(logits, points, quantiles)
        for column, size in enumerate(SIZES):
            sample = noise[: len(noise) // size * size].reshape(size, -1)
            weighted = _weighted_variance(sample - sample.mean(0), _column_sums, np.asarray, size)
            gap, logs = np.log(sample.var(0, ddof=1) / weighted), np.log(weighted)
            half_df = LOG_VARIANCE.matching(np.zeros(1), logs.var(keepdims=True))[0][0]
            bias = logs.mean() - digamma(half_df) + np.log(half_df)
            table[:, row, column] = gap.mean(), gap.std(), bias, 2 * half_df / (size - 1)
    return table


def _column_sums(values: Floats) -> Floats:
    return values.sum(0)


def _by_tail(table: Floats, tail: float) -> Floats:
    return np.array([np.interp(tail, TAILS, column) for column in table.T])


def _at(by_size: Floats, games: Floats) -> Floats:
    """Straight lines in 1 / games, of which the last runs on to zero."""
    x, y = 1 / SIZES[::-1], by_size[::-1]
    limit = y[0] - x[0] * (y[1] - y[0]) / (x[1] - x[0])
    return np.interp(1 / games, [0, *x], [limit, *y])


def _tail(gaps: Floats, games: Floats) -> float | None:
    """Of the t whose samples would show these gaps, or None if the normal's do."""
    means, spreads = _calibration()[:2]
    expected = np.array([_at(row, games) for row in means])
    known = np.minimum(games, 4 * SIZES[-1])  # beyond which the simulation's own error would pass for a tail
    spread = _at(spreads[0], np.minimum(games, SIZES[-1])) * np.sqrt(np.minimum(SIZES[-1] / known, 1))
    weights = (expected[1] - expected[0]) / spread**2
    # One unit's wild value is that unit's affair: it counts as no more than the next one's.
    excess = (gaps - expected[0]) / spread
    excess = np.minimum(excess, np.partition(excess, -2)[-2]) * spread
    if weights @ excess < CLEAR * np.linalg.norm(weights * spread):
        return None
    return float(np.interp(weights @ excess, (expected - expected[0]) @ weights, TAILS))


def _level(plain: Floats, variance: Floats, df: Floats) -> tuple[float, float]:
    """The log factor that makes the variances agree with the unbiased ones in total, and its error."""
    weights = df * (df + 10) / (df * variance + 10 * np.median(variance))
    ratio = (weights @ plain) / (weights @ variance)
    noise = np.sum((weights * (plain - ratio * variance)) ** 2) / (weights @ plain) ** 2
    kept = SHAPE_DOUBT**2 / (SHAPE_DOUBT**2 + noise)
    return float(kept * np.log(ratio)), float(np.sqrt(kept * noise))
