"""Rows of games -> each unit's record, and the model of its consistency."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError, left_out_notes
from shrinkage.empirical_bayes.consistency.proportions import Rhos
from shrinkage.empirical_bayes.consistency.spreads import FurtherErrors, Spreads
from shrinkage.empirical_bayes.consistency.tails import piled, tamed
from shrinkage.empirical_bayes.noise.dispersion import binomial_df
from shrinkage.empirical_bayes.noise.standard_deviations import shape_of
from shrinkage.empirical_bayes.noise.variances import LOG_VARIANCE
from shrinkage.empirical_bayes.units.grouping import Units
from shrinkage.populations.notes import given_prior


@dataclass(frozen=True, eq=False)
class Records:
    """A value for each unit. Variances are of one game's value or rate."""

    model: Spreads | Rhos
    games: Floats
    raw: Floats
    mean: Floats
    variance: Floats
    mean_variance: Floats  # the squared error of the mean, from the unit's own games
    shrunk_variance: Floats
    bounds: tuple[float, float]
    notes: list[str]

    @property
    def shrunk_df(self) -> Floats:
        """The degrees of freedom that the shrunk variance is worth."""
        return 2 * LOG_VARIANCE.matching(self.model.log_mean, self.model.log_variance)[0]


def value_records(units: Units, name: Hashable) -> Records:
    values, games = units.values[name], units.counts.astype(float)
    if games.max() < 2:
        raise ShrinkageError("Every unit has one row, so none can vary. Give a row for each game.")
    # Measured from one of its own values, a constant unit has a variance of exactly zero.
    origin = np.empty(len(units))
    origin[units.codes] = values
    shifted = values - origin[units.codes]
    offset = units.sums(shifted) / games
    deviations = shifted - offset[units.codes]
    # A difference like that of 0.1 + 0.2 from 0.3 is rounding, not variation.
    deviations[np.abs(deviations) < 1e-14 * np.abs(values).max()] = 0
    scale = np.abs(deviations).max()
    if scale == 0:
        raise ShrinkageError(f"Column {name!r} never varies within a unit, so all are perfectly steady.")
    if not 1e-100 < scale < 1e100:
        raise ShrinkageError(f"Column {name!r} varies by about {scale:.0e}. Rescale it.")
    deviations /= scale
    squared = deviations**2
    squares = units.sums(squared)
    variance = _over(squares * scale**2, games - 1)
    # Heavy tails make a sample variance less reliable than its chi-square says.
    skewness, kurtosis = shape_of(games, squares, units.sums(squared * deviations), units.sums(squared**2))
    df = (games - 1) / (1 + kurtosis * (games - 1) / (2 * games))
    mean = origin + offset
    sample, doubt = variance, FurtherErrors()
    if kurtosis > 0 and not piled(values) and (heavy := tamed(units.codes, deviations, games, skewness)):
        sample, df, doubt = heavy.variance * scale**2, heavy.df, heavy.doubt
    model = Spreads(mean, _off_zero(sample, games, values), df, games, skewness, doubt)
    notes = units.notes + given_prior((games < 2).sum(), "one game")
    sd, bounds = np.sqrt(variance), _bounds(values)
    return Records(model, games, sd, mean, variance, variance / games, model.estimate**2, bounds, notes)


def _off_zero(variance: Floats, games: Floats, values: Floats) -> Floats:
    """A variance of zero says only that no game differed by the data's finest step: allow one half of it."""
    varied = variance[variance > 0]
    if not (variance == 0).any():
        return variance
    step = np.diff(np.unique(values)).min()
    floor = np.maximum(step**2 / (4 * games), 1e-4 * np.median(varied))
    return np.where(variance == 0, np.minimum(floor, varied.min()), variance)


def _bounds(values: Floats) -> tuple[float, float]:
    """Data that stop at exactly 0, or run from exactly 0 to 1, are taken to be bounded there."""
    least, most = values.min(), values.max()
    return (0.0, 1.0 if most == 1 else np.inf) if least == 0 else (-np.inf, np.inf)


def rate_records(units: Units, k: Floats, n: Floats) -> Records:
    """Rho is the one-way analysis of variance's intraclass correlation. Games with no trials do not count."""
    played = n > 0
    games, total, made = units.sums(played), units.sums(n), units.sums(k)
    rate, each = _over(made, total), k / np.maximum(n, 1)
    used = (games > 1) & (total > games) & (made > 1) & (made < total - 1)
    if not used.any():
        raise ShrinkageError(
            "No unit has two games, a game of several trials, two successes and two failures, so rho cannot "
            "be estimated. Give a row for each game, with its totals."
        )
    between = _over(units.sums(n * (each - np.nan_to_num(rate)[units.codes]) ** 2), games - 1)
    within = _over(units.sums(k * (1 - each)), total - games)
    squares = _over(units.sums(n**2), total)
    size = _over(total - squares, games - 1)
    ratio = _over(size * between, between + (size - 1) * within)
    raw = _over(ratio - 1, size - 1)

    df = np.zeros(len(units))
    df[used] = binomial_df(games[used], total[used], made[used], units.sums(played / np.maximum(n, 1))[used])
    # Beyond binomial noise, the largest games count for more than their share.
    usual = float(np.clip(np.median(raw[used]), 1e-6, 0.5))
    inflation = played * (1 + (n - 1) * usual)
    df[used] *= _over(units.sums(inflation) ** 2, games * units.sums(inflation**2))[used]
    df[used] *= _ratio_noise(rate[used], size[used], 1e-6) / _ratio_noise(rate[used], size[used], usual)
    # Equal games say only that none differed by a whole success: allow one half.
    model = Rhos(np.fmax(ratio, _over(total / 4, made * (total - made))), df, size)

    average = np.nan_to_num(_over(units.sums(each), games))
    variance = _over(units.sums(played * (each - average[units.codes]) ** 2), games - 1)
    smoothed, trials = (made + 0.5) / (total + 1), _over(total, games)
    shrunk = smoothed * (1 - smoothed) * np.maximum(1 + (trials - 1) * model.estimate, 1e-3) / trials
    mean_variance = _over(
        units.sums((k - n * np.nan_to_num(rate)[units.codes]) ** 2) * games, (games - 1) * total**2
    )
    mean_variance[variance < 1e-24] = 0
    idle = {} if played.all() else {"no trials": int((~played).sum())}
    notes = left_out_notes(units.table.left_out | idle)
    notes += given_prior((~used).sum(), "too few games, successes or failures")
    return Records(model, games, raw, rate, variance, mean_variance, shrunk, (0.0, 1.0), notes)


def _ratio_noise(p: Floats, n: Floats, rho: float) -> Floats:
    """Games times the ratio's relative variance, by the delta method on the beta-binomial's moments."""
    s, pq = 1 / rho - 1, p * (1 - p)
    lean = (1 - 2 * p) * np.sqrt((1 + (n - 1) * rho) / (n * pq))
    skewness = lean * (s + 2 * n) * (s + 1) / ((s + 2) * (s + n))
    fourth = s * (s - 1 + 6 * n) + 6 * n**2 + 3 * pq * (s**2 * (n - 2) - s * n * (6 - n) - 6 * n**2)
    kurtosis = (s + 1) * fourth / (n * pq * (s + 2) * (s + 3) * (s + n))
    return np.maximum(kurtosis - 1 - 2 * skewness * lean + lean**2, 1e-3)


def _over(top: Floats, bottom: Floats) -> Floats:
    """A quotient, missing where there is nothing to divide by."""
    return np.divide(top, bottom, out=np.full(len(top), np.nan), where=bottom > 0)
