"""The priors that means can have: normal, of a learned shape, or nonparametric."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats
from shrinkage.core.errors import counted
from shrinkage.empirical_bayes.means.noise import learn_noise
from shrinkage.empirical_bayes.means.observations import MeanColumns, Observed
from shrinkage.empirical_bayes.noise.skewed import SkewedRows, SkewedUncertainty
from shrinkage.empirical_bayes.noise.unequal import UnequalRows
from shrinkage.empirical_bayes.predictors import PriorMean
from shrinkage.estimates.distributions import Normal
from shrinkage.estimates.uncertainty import Positions, Uncertainty, normal_above
from shrinkage.populations.flexible import (
    FlexiblePosterior,
    NormalLikelihoods,
    Seen,
    Spliced,
    as_classical,
    flexible_means,
    shrinkage_of,
)
from shrinkage.populations.normal import NormalModel, NormalUncertainty
from shrinkage.populations.notes import NO_SPREAD, shape_found
from shrinkage.populations.quadrature import WARY


@dataclass(frozen=True)
class MeanOptions:
    """The arguments of `means` that a fit to further rows takes again. `target` is on the prior's scale."""

    covariates: str | None
    target: float | None
    prior: str
    level: float


@dataclass(frozen=True, eq=False)
class NormalRegression:
    """A normal population whose mean is linear in the units' covariates."""

    coefficients: pd.Series
    sd: float

    @property
    def variance(self) -> float:
        return self.sd**2

    def __str__(self) -> str:
        terms = ", ".join(f"{name} {value:.4g}" for name, value in self.coefficients.items())
        return f"normal, with standard deviation {self.sd:.4g} and coefficients {terms}"


class Shrunk(NamedTuple):
    uncertainty: Uncertainty
    prior: Any
    mean_at: PriorMean
    shrinkage: Floats | None
    shape: str | None = None  # where it is not the prior's


def _spliced(usual: Shrunk, other: Uncertainty, units: Positions, raw: Floats, x: Floats) -> Shrunk:
    shrinkage = np.array(usual.shrinkage)
    shrinkage[units] = shrinkage_of(other.estimate, raw[units], usual.mean_at(x[:, units]))
    return usual._replace(uncertainty=Spliced(usual.uncertainty, other, units), shrinkage=shrinkage)


def _with_stars(usual: Shrunk, noise: SkewedRows | UnequalRows | None, raw: Floats, x: Floats) -> Shrunk:
    if not isinstance(noise, UnequalRows) or not len(noise.stars):
        return usual
    return _spliced(usual, noise.of_stars, noise.stars, raw, x)


class MeanPrior(ABC):
    """`fit` is of the units that it was learned from. `x` holds units' covariates as (columns, units)."""

    fit: Shrunk

    def __init__(self, columns: MeanColumns) -> None:
        self._columns = columns
        self.facts: list[str] = []
        self.notes: list[str] = []

    @abstractmethod
    def score(self, seen: Observed, x: Floats) -> Shrunk: ...

    @abstractmethod
    def below(self, points: Floats, x: Floats, se: Floats) -> Floats:
        """The distribution function, averaged over these units."""


class Regressed(MeanPrior):
    """A normal prior around a regression or a `target`. `automatic` learns the noise and the shape.

    `linear` allows skewed rows their linear estimate, under which no shape is learned.
    """

    def __init__(
        self,
        columns: MeanColumns,
        seen: Observed,
        x: Floats,
        names: Sequence[str] | None,
        target: float | None,
        level: float,
        automatic: bool,
        linear: bool = True,
    ) -> None:
        super().__init__(columns)
        self._refit = partial(Regressed, columns, seen, x, names, target, level, automatic)
        self._level, offset = level, target or 0.0
        all_x = x
        self._x = x = x if target is None else x[:0]
        raw = columns.scaled(seen.raw)
        values, se, df = raw, seen.se, None
        self._noise = learn_noise(seen.rows, x, offset, linear) if automatic and seen.rows else None
        if self._noise:
            values, se = self._noise.value, self._noise.se
        elif seen.noise:
            df = seen.noise.df
        self._for_errors, self._leeway = None, 1.0
        if seen.noise and seen.rows is None:
            # Sigma came from these same means. Fitting its scale again would undo the estimates' prior.
            self._leeway = seen.noise.leeway
            self._for_errors, df = NormalModel(values, se * self._leeway, x, df, offset), None
        self._model = model = NormalModel(values, se, x, df, offset)
        self._wary = automatic and len(values) - len(x) in WARY
        if seen.noise:
            sigma = seen.noise.sd * np.sqrt(seen.noise.weight * model.error_scale)
            within = self._noise or f"standard deviation {sigma:.4g} within a unit"
            noun = "row" if columns.count is None else "value"
            self.facts.append(f"{counted(seen.n.sum(), noun)}, with {within}")
            if seen.rows is None:
                self.facts.append("That is learned from how much more the means of few values scatter")

        self._flexible, self._seen = None, None
        if automatic and not isinstance(self._noise, SkewedRows):
            self._flexible = flexible_means(
                self._for_errors or model, values, se, x, scaled=columns.se is not None, level=level
            )
            self._seen = Seen(NormalLikelihoods.of(values, se), *as_classical(model, x))
            self.facts.append(shape_found("normal", self._shape))
        elif automatic:
            self.facts.append("The population is taken as normal, since such rows would hide another shape")
        if aside := int(np.isinf(se).sum()) if self._noise else 0:
            self.facts.append(f"The prior leaves out {counted(aside, 'star')}, far beyond the rest")
        if model.sd == 0 and self._flexible is None and not aside:
            self.notes.append(NO_SPREAD)
        self._public: Normal | NormalRegression
        if names is None:
            self._public = Normal(float(model.coefficients[0]) if target is None else target, model.sd)
            self._mean_at = PriorMean(self._public.mean)
        else:
            named = pd.Series(model.coefficients, pd.Index(names, name="term"), name="estimate")
            self._public, self._mean_at = (
                NormalRegression(named, model.sd),
                PriorMean(0.0, model.coefficients),
            )
        if aside:
            self.fit = self.score(seen, all_x)
        else:
            self.fit = _with_stars(
                self._shrunk(model, self._flexible, raw, self._for_errors), self._noise, raw, all_x
            )

    @property
    def _shape(self) -> str | None:
        return None if self._flexible is None else self._flexible.population.description

    def _shrunk(
        self,
        model: NormalModel,
        flexible: FlexiblePosterior | None,
        raw: Floats,
        for_errors: NormalModel | None = None,
    ) -> Shrunk:
        if flexible is not None:
            shrinkage = shrinkage_of(flexible.estimate, raw, flexible.prior_mean)
            population = flexible.population
            mean_at = PriorMean(population.centre + population.origin, population.slopes)
            return Shrunk(flexible, self._public, mean_at, shrinkage, self._shape)
        uncertainty: Uncertainty = NormalUncertainty(for_errors or model, model.estimate, self._wary)
        if isinstance(self._noise, SkewedRows):
            uncertainty = SkewedUncertainty(uncertainty, model, self._noise.model)
        return Shrunk(uncertainty, self._public, self._mean_at, model.shrinkage)

    @cached_property
    def _for_stars(self) -> "Regressed":
        """The fit that a star among these units would have called for."""
        return self._refit(linear=False)

    def score(self, seen: Observed, x: Floats) -> Shrunk:
        raw = self._columns.scaled(seen.raw)
        if self._noise is None or seen.rows is None:
            return self._scored(raw, raw, seen.se, x[: len(self._x)])
        noise = self._noise.model.read(seen.rows, x[: len(self._x)])
        usual = self._scored(raw, noise.value, noise.se, x[: len(self._x)])
        if isinstance(noise, UnequalRows) or not noise.far.any():
            return _with_stars(usual, noise, raw, x)
        stars, other = noise.strange.copy(), self._for_stars
        if isinstance(other._noise, UnequalRows):
            found = other._noise.model.read(seen.rows, x[: len(self._x)]).stars
            stars[found] |= noise.far[found]
        if not len(at := np.flatnonzero(stars)):
            return usual
        theirs = Observed(seen.raw[at], seen.se[at], seen.n[at], seen.rows.take(at))
        return _spliced(usual, other.score(theirs, x[:, at]).uncertainty, at, raw, x)

    def _scored(self, raw: Floats, values: Floats, se: Floats, x: Floats) -> Shrunk:
        model, units = self._model.scored(values, se, x), NormalLikelihoods.of(values, se)
        if self._flexible is not None:
            return self._shrunk(model, self._flexible.scored(units, x), raw)
        usual = self._shrunk(
            model, None, raw, self._for_errors and self._for_errors.scored(values, se * self._leeway, x)
        )
        if self._seen is None:
            return usual
        found = self._seen.allowing_for_strangers(usual.uncertainty, units, x, self._level)
        shrinkage = shrinkage_of(found.estimate, values, model.prior_mean, model.shrinkage)
        return usual._replace(uncertainty=found, shrinkage=shrinkage)

    def below(self, points: Floats, x: Floats, se: Floats) -> Floats:
        if self._flexible is not None:
            population = self._flexible.population
            return population.below(points, x, population.scaling.at(se))
        return 1 - normal_above(self._mean_at(x)[:, None], self._model.sd, points).mean(0)


class NonparametricMeanPrior(MeanPrior):
    def __init__(self, columns: MeanColumns, seen: Observed) -> None:
        from shrinkage.populations.npmle import normal_mixture

        super().__init__(columns)
        self._mixture = mixture = normal_mixture(columns.scaled(seen.raw), seen.se)
        self.fit = Shrunk(mixture, mixture.prior, PriorMean(mixture.prior.mean), None)

    def score(self, seen: Observed, x: Floats) -> Shrunk:
        scored = self._mixture.score(self._columns.scaled(seen.raw), seen.se, np.isfinite(seen.se))
        return self.fit._replace(uncertainty=scored)

    def below(self, points: Floats, x: Floats, se: Floats) -> Floats:
        return self._mixture.prior.weights @ (self._mixture.prior.support[:, None] < points)


def mean_prior(
    columns: MeanColumns, seen: Observed, x: Floats, names: Sequence[str] | None, options: MeanOptions
) -> MeanPrior:
    if options.prior == "npmle":
        return NonparametricMeanPrior(columns, seen)
    return Regressed(columns, seen, x, names, options.target, options.level, options.prior == "auto")
