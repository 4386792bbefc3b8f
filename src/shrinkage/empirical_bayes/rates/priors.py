"""The priors that rates can have: supplied, fitted, of a learned shape, or nonparametric."""

from abc import ABC, abstractmethod
from dataclasses import astuple, dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats, Mask
from shrinkage.core.errors import ShrinkageError, listing
from shrinkage.display.summary import Summary
from shrinkage.empirical_bayes.predictors import PriorMean
from shrinkage.empirical_bayes.rates.trend_doubt import DoubtedTrend
from shrinkage.empirical_bayes.units.tallies import Tallies
from shrinkage.engine.model.conditioning import independent_columns
from shrinkage.estimates.distributions import Beta, Gamma
from shrinkage.estimates.uncertainty import Positions, Repeated, Uncertainty
from shrinkage.populations.conjugate.population import Known, Population, at_limit
from shrinkage.populations.conjugate.posterior import RatePosterior, distinct
from shrinkage.populations.flexible import (
    Classical,
    CountLikelihoods,
    FlexiblePosterior,
    Seen,
    learn,
    shrinkage_of,
)
from shrinkage.populations.notes import NO_SPREAD, shape_found
from shrinkage.populations.npmle import binomial_mixture
from shrinkage.populations.quadrature import WARY
from shrinkage.populations.sampling import CountSampling, Pair

CLEAR_TREND = 3.3  # a score that chance gives once in a thousand fits
TREND_ADVICE = "trend=True (--trend) is right"
ALIKE = 1e9  # the least concentration that stands in for a prior with no spread
EXACT = 1e13  # trials at which the likelihood of a count is the prior's density at the raw rate


@dataclass(frozen=True)
class RateOptions:
    """The arguments of `rates` that a fit to further rows takes again."""

    covariates: str | None
    trend: bool
    prior: Any
    min_trials: float | None
    level: float


@dataclass(frozen=True, eq=False)
class RateRegression:
    """Beta or Gamma priors whose mean depends on covariates.

    Attributes
    ----------
    family : {"Beta", "Gamma"}
    coefficients : Series
        Of the mean, on the logit scale for Beta and the log scale for Gamma.
    concentration : float
        alpha + beta, or the Gamma's shape.
    """

    family: str
    coefficients: pd.Series
    concentration: float

    def __str__(self) -> str:
        size, link = ("alpha + beta", "logit") if self.family == "Beta" else ("shape", "log")
        spread = "no spread about" if self.concentration >= ALIKE else f"{size} {self.concentration:.5g} and"
        return f"{self.family}, with {spread} a {link} mean set by the coefficients"


def with_coefficients(summary: Summary, coefficients: pd.Series) -> Summary:
    if coefficients.empty:
        return summary
    return replace(summary, tables={**summary.tables, "Coefficients": coefficients.to_frame()})


class RatePrior(ABC):
    """`x` holds units' covariates as (columns, units), or is None, and `n` their trials."""

    public: Any
    trend = False
    shape: str | None = None  # where it is not that of `public`

    def __init__(self) -> None:
        self.facts: list[str] = []
        self.notes: list[str] = []

    @abstractmethod
    def posterior(self, tallies: Tallies, level: float) -> Uncertainty: ...

    @property
    @abstractmethod
    def mean_at(self) -> PriorMean: ...

    def mean(self, x: Floats | None, n: Floats) -> Floats:
        return self.mean_at(np.ones((1, len(n))) if x is None else x, n)

    @abstractmethod
    def below(self, points: Floats, x: Floats | None, n: Floats) -> Floats:
        """The distribution function, averaged over these units."""

    def shrinkage(self, tallies: Tallies, estimate: Floats) -> Floats | None:
        return None


class ConjugateRatePrior(RatePrior):
    sampling: CountSampling
    _population: Population | Known

    def _predictors(self, x: Floats | None, n: Floats) -> Floats | None:
        """The columns that the prior's mean is linear in, or None if it is the same for all."""
        return None

    def parameters(self, x: Floats | None, n: Floats) -> Pair:
        if (predictors := self._predictors(x, n)) is not None:
            return self._population.at(predictors)
        a, b = self._population.at(np.ones((1, 1)))
        return a.repeat(len(n)), b.repeat(len(n))

    def posterior(self, tallies: Tallies, level: float) -> Uncertainty:
        predictors = self._predictors(tallies.x, tallies.n)
        return RatePosterior(*distinct(*tallies.discounted, predictors, self.sampling), self._population)

    @property
    def mean_at(self) -> PriorMean:
        a, b = self._population.at(np.ones((1, 1)))
        return PriorMean((a / self.sampling.worth(a, b)).item())

    def below(self, points: Floats, x: Floats | None, n: Floats) -> Floats:
        pairs, units = np.unique(self.parameters(x, n), axis=1, return_counts=True)
        return units @ self.sampling.below(points, *pairs[..., None]) / len(n)

    def shrinkage(self, tallies: Tallies, estimate: Floats) -> Floats | None:
        worth = self.sampling.worth(*self.parameters(tallies.x, tallies.n))
        return worth / (worth + tallies.discounted[1])


class Supplied(ConjugateRatePrior):
    def __init__(self, sampling: CountSampling, prior: Beta | Gamma) -> None:
        super().__init__()
        self.sampling, self.public, self._population = sampling, prior, Known(*astuple(prior))
        self.facts.append("The prior was supplied, and is taken as known")


class FittedRatePrior(ConjugateRatePrior):
    """By marginal likelihood or, with `min_trials`, as a density of the raw rates of the larger units."""

    _automatic = False

    def __init__(self, tallies: Tallies, trend: bool, min_trials: float | None) -> None:
        super().__init__()
        self.sampling, self.trend, self._noun = tallies.columns.sampling, trend, tallies.columns.noun
        self._tallies, self._min_trials = tallies, min_trials
        used = tallies.n > 0 if min_trials is None else tallies.n >= min_trials
        check_identified(tallies, used, min_trials)
        k, n, x = tallies.k[used], tallies.n[used], None if tallies.x is None else tallies.x[:, used]
        self._range, self._basis = (n.min(), n.max()), None
        names = list(tallies.x_names)
        if trend:
            names.append(f"log({self._noun})")
        predictors = self._predictors(x, n)
        if predictors is not None:
            basis, kept = independent_columns(predictors)
            if not kept.all():
                dropped = listing(np.array(names)[~kept])
                self.notes.append(f"Dropped {dropped}, which the other terms determine in the units fitted.")
            if len(k) <= len(basis):
                raise ShrinkageError(
                    f"{len(k)} units cannot show a spread around {len(basis)} coefficients. "
                    "Use fewer covariates."
                )
            self._basis = basis * np.sqrt(len(k))
            predictors = self._basis @ predictors
        k, n = (counts[used] for counts in tallies.discounted)
        if min_trials is not None:
            self.facts.append(
                f"Fitted to the raw rates of {len(k):,} units with {self._noun} of at least {min_trials:g}"
            )
            size = EXACT / np.mean(self.sampling.precision(k, n) / n)
            k, n = k / n * size, np.full(len(k), size)
        counts, rows = distinct(k, n, predictors, self.sampling)
        self._population = population = Population(
            counts, wary=self._automatic and len(k) - len(counts.x) in WARY
        )
        sizes = counts.n if tallies.factors is None else _given_sizes(tallies.n[used], rows, len(counts.n))
        if self._basis is None:
            a, b = population.at(np.ones((1, 1)))
            self.public = self.sampling.distribution(a.item(), b.item())
        else:
            terms = pd.Index(names, name="term")
            coefficients = pd.Series(population.coefficients @ self._basis, terms, name="estimate")[kept]
            self.public = RateRegression(
                self.sampling.distribution.__name__, coefficients, float(1 / population.phi)
            )
        self.notes += self._remarks(population, sizes)

    def posterior(self, tallies: Tallies, level: float) -> Uncertainty:
        found = self._as_fitted(tallies, level)
        if not self.trend:
            return found
        flat = partial(self._without_trend, tallies, level)
        return DoubtedTrend(found, flat, tallies.discounted[1], self.sampling)

    def _as_fitted(self, tallies: Tallies, level: float) -> Uncertainty:
        """The posterior if any trend is all real."""
        return super().posterior(tallies, level)

    def _without_trend(self, tallies: Tallies, level: float) -> Uncertainty:
        return self._flat.posterior(tallies, level)

    @cached_property
    def _flat(self) -> "FittedRatePrior":
        return FittedRatePrior(self._tallies, False, self._min_trials)

    def _predictors(self, x: Floats | None, n: Floats) -> Floats | None:
        if self.trend:
            x = np.vstack([np.ones(len(n)) if x is None else x, np.log(np.clip(n, *self._range))])
        return x if x is None or self._basis is None else self._basis @ x

    @property
    def mean_at(self) -> PriorMean:
        if self._basis is None:
            return super().mean_at
        assert isinstance(self._population, Population)
        return self._linear_mean(0.0, self._population.coefficients)

    def _linear_mean(self, intercept: float, slopes: Floats) -> PriorMean:
        """From `slopes` of the `_predictors`."""
        scale = "logit" if self.sampling.c == 1 else "log"
        if self._basis is None or not len(slopes):
            return PriorMean(intercept, scale=scale)
        return PriorMean(intercept, slopes @ self._basis, scale, self._range if self.trend else None)

    def _remarks(self, population: Population, sizes: Floats) -> list[str]:
        notes = []
        if population.alike:
            notes.append(NO_SPREAD)
        if population.polarised:
            notes.append("Every unit has only successes or only failures, so the prior is piled at 0 and 1.")
        if population.separated:
            notes.append(
                "The covariates pick out units whose raw rates are all at a limit. "
                "A flat prior on their mean keeps their estimates off it."
            )
        if not self.trend and abs(score := population.trend_statistic(sizes)) > CLEAR_TREND:
            notes.append(
                f"Rates {'rise' if score > 0 else 'fall'} with {self._noun} (z = {score:.1f}). "
                f"{TREND_ADVICE} if the true rates decide the {self._noun}, as when scouts "
                "choose who plays. It is wrong if the results so far do, as when a poor start benches a "
                "player or ends an advert."
            )
        return notes


class Automatic(FittedRatePrior):
    """The fitted Beta or Gamma where that fits, and otherwise a shape learned around its regression."""

    _automatic = True

    def __init__(self, tallies: Tallies, trend: bool) -> None:
        super().__init__(tallies, trend, None)
        self._seen = self._as_seen(tallies)
        self._flexible = None if self._seen is None else learn(*self._seen)
        if self._flexible is not None:
            self.shape = self._flexible.description
            self.notes = [note for note in self.notes if note != NO_SPREAD]
        self.facts.append(shape_found(self.sampling.distribution.__name__, self.shape))

    def _as_seen(self, tallies: Tallies) -> Seen | None:
        fit, x = self._population, self._predictors(tallies.x, tallies.n)
        assert isinstance(fit, Population)
        if fit.polarised:
            return None
        linear = fit.coefficients[0] if x is None else np.mean(fit.coefficients @ x)
        a, b = self.sampling.parameters(np.array(linear), fit.phi)
        classical = Classical(float(linear), float(np.sqrt(1 / a + self.sampling.c / b)))
        if x is not None:
            classical = classical._replace(origin=0.0, slopes=fit.coefficients, separated=fit.separated)
        return Seen(self._likelihoods(*tallies.discounted), classical, x)

    def _likelihoods(self, k: Floats, n: Floats) -> CountLikelihoods:
        return CountLikelihoods.of(k, n, proportions=self.sampling.c == 1)

    def _as_fitted(self, tallies: Tallies, level: float) -> Uncertainty:
        if self._flexible is None:
            usual = super()._as_fitted(tallies, level)
            if tallies is self._tallies or self._seen is None:
                return usual
            units, x = self._likelihoods(*tallies.discounted), self._predictors(tallies.x, tallies.n)
            return self._seen.allowing_for_strangers(usual, units, x, level)
        counts, rows = distinct(*tallies.discounted, tallies.x, self.sampling)
        sizes = _given_sizes(tallies.n, rows, len(counts.n))
        x, units = self._predictors(tallies.x, sizes), self._likelihoods(counts.k, counts.n)
        fitted = tallies is self._tallies
        return Repeated(FlexiblePosterior(self._flexible, units, x, level, fitted=fitted), rows)

    @property
    def mean_at(self) -> PriorMean:
        if self._flexible is None:
            return super().mean_at
        return self._linear_mean(self._flexible.centre + self._flexible.origin, self._flexible.slopes)

    def below(self, points: Floats, x: Floats | None, n: Floats) -> Floats:
        if self._flexible is None:
            return super().below(points, x, n)
        return self._flexible.below(self._likelihoods(n, n).link(points), self._predictors(x, n))

    def shrinkage(self, tallies: Tallies, estimate: Floats) -> Floats | None:
        usual = super().shrinkage(tallies, estimate) if self._flexible is None else None
        if usual is not None and tallies is self._tallies:
            return usual
        return shrinkage_of(estimate, raw_rates(tallies), self.mean(tallies.x, tallies.n), usual)


class NonparametricRatePrior(RatePrior):
    def __init__(self, tallies: Tallies) -> None:
        super().__init__()
        check_identified(tallies, tallies.n > 0)
        self._tallies, self._mixture = tallies, binomial_mixture(*tallies.discounted)
        self.public = self._mixture.prior

    def posterior(self, tallies: Tallies, level: float) -> Uncertainty:
        if tallies is self._tallies:
            return self._mixture
        return self._mixture.score(*tallies.discounted, tallies.n > 0)

    @property
    def mean_at(self) -> PriorMean:
        return PriorMean(self.public.mean)

    def below(self, points: Floats, x: Floats | None, n: Floats) -> Floats:
        return self.public.weights @ ((self.public.support[:, None] < points) | (points == 1))


def rate_prior(tallies: Tallies, options: RateOptions) -> RatePrior:
    prior, trend, min_trials = options.prior, options.trend, options.min_trials
    name, proportions = prior if isinstance(prior, str) else None, tallies.columns.exposure is None
    if name == "auto" and min_trials is None:
        return Automatic(tallies, trend)
    if name in ("auto", "beta" if proportions else "gamma"):
        return FittedRatePrior(tallies, trend, min_trials)
    if proportions and name != "npmle" and not isinstance(prior, Beta):
        raise ShrinkageError(
            f"For proportions, prior must be a Beta(alpha, beta), 'auto', 'beta' or 'npmle', not {prior!r}."
        )
    if not proportions and not isinstance(prior, Gamma):
        raise ShrinkageError(
            f"With exposure, prior must be a Gamma(shape, rate), 'auto' or 'gamma', not {prior!r}."
        )
    if tallies.x is not None or trend or min_trials is not None:
        raise ShrinkageError(
            "A chosen prior excludes covariates, trend and min_trials. Leave out it or them."
        )
    return NonparametricRatePrior(tallies) if name == "npmle" else Supplied(tallies.columns.sampling, prior)


def _given_sizes(n: Floats, rows: Positions, count: int) -> Floats:
    """The trials of each distinct row before any discount, which are what a trend follows."""
    sizes = np.empty(count)
    sizes[rows] = n
    return sizes


def raw_rates(tallies: Tallies) -> Floats:
    return np.divide(tallies.k, tallies.n, out=np.full(len(tallies.k), np.nan), where=tallies.n > 0)


def check_identified(tallies: Tallies, used: Mask, min_trials: float | None = None) -> None:
    """Refuse counts that say nothing of the prior's mean, or nothing of its spread."""
    columns, k, n = tallies.columns, tallies.k[used], tallies.n[used]
    proportions = columns.exposure is None
    supply = f"supply a prior, as in {'Beta(79, 225)' if proportions else 'Gamma(2, 100)'}"
    if len(k) < 2:
        having = f"any {columns.noun}" if min_trials is None else f"{columns.noun} of at least {min_trials:g}"
        raise ShrinkageError(
            f"{'Only one' if len(k) else 'No'} unit has {having}, so the spread between units cannot be "
            f"estimated. {'Add units' if min_trials is None else 'Lower min_trials'}, or {supply}."
        )
    if not k.any() or (proportions and (k == n).all()):
        raise ShrinkageError(
            f"Column {columns.successes!r} has no {'failures' if k.any() else 'successes'} in any unit, so "
            f"the prior's mean and spread cannot be estimated. Add data, or {supply}."
        )
    if proportions and n.max() == 1:
        raise ShrinkageError(
            "No unit has more than one trial, so real differences cannot be told from chance. "
            f"Name a unit whose rows add up, or {supply}."
        )
    if min_trials is None:
        return
    if (limit := at_limit(columns.sampling, k, n)).any():
        raise ShrinkageError(
            f"No density fits the raw rate of {'0 or 1' if proportions else '0'} of "
            f"{listing(tallies.matcher.labels[used][limit], 3)}. Raise min_trials, or leave it out."
        )
    if np.ptp(k / n) == 0:
        raise ShrinkageError("The raw rates are all equal, so no density fits them. Leave out min_trials.")
