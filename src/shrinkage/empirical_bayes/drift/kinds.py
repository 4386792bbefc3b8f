"""What differs between drifting rates and drifting means: their cells, their noise and their populations."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError
from shrinkage.empirical_bayes.drift.busy import WithBusyUnits, by_size
from shrinkage.empirical_bayes.drift.filters import Filtered
from shrinkage.empirical_bayes.drift.history import Periods
from shrinkage.empirical_bayes.drift.links import Shift
from shrinkage.empirical_bayes.drift.volatility import NoiseRule
from shrinkage.empirical_bayes.means.observations import MeanColumns, Observed
from shrinkage.empirical_bayes.means.priors import MeanOptions, MeanPrior, mean_prior
from shrinkage.empirical_bayes.noise.skewed import SkewedRows, with_skew
from shrinkage.empirical_bayes.rates.priors import (
    TREND_ADVICE,
    RateOptions,
    RatePrior,
    check_identified,
    rate_prior,
)
from shrinkage.empirical_bayes.units.grouping import Matcher
from shrinkage.empirical_bayes.units.moments import Moments
from shrinkage.empirical_bayes.units.tallies import CountColumns, Tallies
from shrinkage.empirical_bayes.units.totals import Sums
from shrinkage.estimates.uncertainty import Uncertainty
from shrinkage.populations.normal import require_units
from shrinkage.populations.sampling import NORMAL


class Measured(NamedTuple):
    """What units' cells up to some period say of their long-run values."""

    evidence: Filtered
    amounts: Floats  # of data, in all
    per_period: Floats  # the same, over the periods that have any
    trial: float  # for counts, the variance of one trial
    matcher: Matcher


class LongRun(NamedTuple):
    """Units' long-run values under a population."""

    population: Any
    posterior: Uncertainty
    prior_mean: Floats
    prior: Any
    shape: str | None


@dataclass(frozen=True)
class DriftingRates:
    columns: CountColumns
    options: RateOptions
    learns_noise = False

    @property
    def title(self) -> str:
        return self.columns.title

    @property
    def shift(self) -> Shift:
        return Shift(curved=True, c=self.columns.sampling.c)

    @property
    def component(self) -> Any:
        return self.columns.sampling

    def cells(self, sums: Sums) -> tuple[Floats, Floats, Floats, Floats]:
        """The values, weights, squares and degrees of freedom of `Periods`."""
        k, n = sums
        return np.divide(k, n, out=np.zeros(len(k)), where=n > 0), n, np.zeros(len(k)), np.zeros(len(k))

    def amounts(self, sums: Sums) -> Floats:
        return sums[1]

    def check(self, cells: Periods, matcher: Matcher) -> None:
        """Even with a supplied prior, the drift is learned from the units."""
        k, n = cells.by_unit(cells.value * cells.weight), cells.by_unit(cells.weight)
        if isinstance(self.options.prior, str):
            check_identified(Tallies(self.columns, matcher, k, n), n > 0)
        elif not k.any() or (self.shift.c and np.allclose(k, n, rtol=1e-12)):
            raise ShrinkageError("The raw rates are all at a limit, so they show no drift. Leave out time.")

    def rule(self, cells: Periods, centre: float) -> NoiseRule:
        return NoiseRule(float(self.shift.slope(centre)), "least", self.shift.c, counts=True)

    def skewed(self, cells: Periods, sums: Sums) -> SkewedRows | None:
        return None

    def tallies(self, units: Measured) -> Tallies:
        """The evidence counts as so many independent trials."""
        evidence, amounts = units.evidence, units.amounts
        factors = np.where(amounts > 0, amounts * np.nan_to_num(evidence.variance, posinf=0) / units.trial, 1)
        k = amounts * np.clip(evidence.value, *self.columns.sampling.bounds)
        return Tallies(self.columns, units.matcher, k, amounts, factors=factors)

    def population(self, tallies: Tallies) -> RatePrior:
        population = rate_prior(tallies, replace(self.options, trend=False))
        population.notes = [note for note in population.notes if TREND_ADVICE not in note]
        return population

    def long_run(self, units: Measured, population: RatePrior | WithBusyUnits | None) -> LongRun:
        tallies, level = self.tallies(units), self.options.level
        if population is None:
            population = self.population(tallies)
        posterior: Uncertainty
        if isinstance(population, WithBusyUnits):
            posterior = population.posterior(tallies, level, units.per_period)
        else:
            posterior = population.posterior(tallies, level)
        mean = population.mean(None, units.amounts)
        return LongRun(population, posterior, mean, population.public, population.shape)

    def with_busy_units(self, units: Measured, usual: RatePrior) -> RatePrior | WithBusyUnits:
        try:
            busy = self.population(by_size(self.tallies(units)))
        except ShrinkageError:  # They show no population of their own: they have no events, say.
            return usual
        return WithBusyUnits(usual, busy, units.per_period, self.columns.noun)

    def matched(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """The parameters of the `component` with these moments."""
        return self.columns.sampling.matched(mean, variance)


@dataclass(frozen=True)
class DriftingMeans:
    columns: MeanColumns
    options: MeanOptions
    shift = Shift()
    component: ClassVar[Any] = NORMAL

    @property
    def title(self) -> str:
        return f"Means of {self.columns.value}"

    def cells(self, sums: Sums) -> tuple[Floats, Floats, Floats, Floats]:
        counts, weight, mean, powers = sums
        if self.columns.se is not None:
            return mean, weight, np.zeros(len(mean)), np.zeros(len(mean))
        return mean, weight, powers[0], counts - 1.0

    def amounts(self, sums: Sums) -> Floats:
        return sums[0].astype(np.float64) if self.columns.count is None else sums[1]

    def check(self, cells: Periods, matcher: Matcher) -> None:
        require_units(len(matcher.labels), 1 + len(cells.x))

    def rule(self, cells: Periods, centre: float) -> NoiseRule:
        if self.columns.se is not None:
            return NoiseRule(self.columns.least_se**2, "known")
        later = np.flatnonzero(~cells.first)
        changes = (cells.value[later] - cells.value[later - 1]) ** 2
        squares, df = cells.squares.sum(), cells.df.sum()
        if not squares > 0:
            squares, df = (
                np.sum(changes / (1 / cells.weight[later] + 1 / cells.weight[later - 1])),
                len(later),
            )
        if not squares > 1e-26 * (cells.weight @ cells.value**2):
            raise ShrinkageError(
                f"{self.columns.value!r} never varies within a unit, so its noise cannot be estimated. "
                "Give se, or several rows for each unit."
            )
        return NoiseRule(float(squares / df), "free")

    @property
    def learns_noise(self) -> bool:
        return self.options.prior == "auto" and self.columns.se is None

    def skewed(self, cells: Periods, sums: Sums) -> SkewedRows | None:
        """The units' rows over all periods, if they are so skewed that their means are too."""
        if not self.learns_noise or self.columns.count is not None:
            return None
        moments, ones = Moments(*sums).pooled(cells.unit, len(cells.last)), np.ones((1, len(cells.last)))
        rows = self.columns.observe(moments, ones).rows
        return None if rows is None else with_skew(rows, ones, 0.0)

    def long_run(self, units: Measured, population: MeanPrior | None) -> LongRun:
        seen = Observed(units.evidence.value, np.sqrt(units.evidence.variance))
        ones = np.ones((1, len(units.amounts)))
        if population is None:
            population = mean_prior(MeanColumns(self.columns.value), seen, ones, None, self.options)
            fit = population.fit
        else:
            fit = population.score(seen, ones)
        return LongRun(population, fit.uncertainty, fit.mean_at(ones), fit.prior, fit.shape)

    def matched(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        return mean, np.sqrt(variance)


Drifting = DriftingRates | DriftingMeans
