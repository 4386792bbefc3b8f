"""What a fit asks of its family. A family holds the response, and its arrays run over the rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from shrinkage.core.arrays import Floats
from shrinkage.engine.families.link import Expansion, Link
from shrinkage.engine.families.submodel import Submodel
from shrinkage.engine.model.parameters import Scalar

SMALLEST_TAIL = 1e-15  # that is still told from 0 and 1

Cumulants = tuple[Floats, Floats, Floats, Floats]


@dataclass(frozen=True, eq=False)
class Family(ABC):
    name: ClassVar[str]
    row_effects_are_noise: ClassVar[bool] = False  # whether an effect for each row is part of the noise

    link: Link
    response: Floats
    weights: Floats  # multiply each row's log likelihood

    @property
    def observed(self) -> Floats:
        """The response on the scale of its mean."""
        return self.response

    @property
    def sizes(self) -> Floats:
        """How much each row counts in an average."""
        return self.weights

    @property
    def sample_size(self) -> float:
        """The divisor of a variance over the rows is one less than this."""
        return len(self.response)

    def mean(self, predictor: Floats) -> Floats:
        """Of `observed`."""
        return self.link.mean(predictor)

    def with_sigma(self, sigma: float) -> Self:
        """With another value of what a fit reports as sigma. A family that has none stays as it is."""
        return self

    @abstractmethod
    def variance(self, predictor: Floats) -> Floats:
        """Of `observed`, in a row of weight one."""

    @abstractmethod
    def deviance(self, predictor: Floats) -> Floats:
        """Each row's -2 log likelihood ratio against a perfect fit."""

    @abstractmethod
    def latent_variance(self) -> float:
        """The noise on the scale of the predictor, for shares of the variance."""

    @abstractmethod
    def draw(self, predictor: Floats, rng: np.random.Generator) -> Floats:
        """Responses around predictors (..., rows)."""

    @abstractmethod
    def working_residuals(self, predictor: Floats) -> Floats:
        """How far each row alone would move its predictor, in one Newton step."""

    @abstractmethod
    def normal_residuals(self, predictor: Floats, rng: np.random.Generator) -> Floats:
        """Residuals that are about standard normal if the model is right."""


class RowDerivatives(NamedTuple):
    """Of each row's whole weighted log likelihood, in the n other parameters of its distribution."""

    score: Floats  # (n, ..., rows)
    cross: Floats  # the derivatives of the predictor's score
    weight_slope: Floats  # and of its weight
    information: Floats  # minus the second derivatives, or a good stand-in for them, (n, n, ..., rows)


@dataclass(frozen=True, eq=False)
class GeneralisedFamily(Family):
    """One whose likelihood is not quadratic in the predictor. It holds its own parameters' values too."""

    mean_suffices: ClassVar[bool] = False  # whether the mean of a row's copies holds all that they say
    carried: ClassVar[tuple[str, ...]] = ()  # cached properties that do not depend on the submodels

    submodels: tuple[Submodel, ...] = field(default=(), kw_only=True)

    @property
    def scalars(self) -> list[Scalar]:
        return [scalar for submodel in self.submodels for scalar in submodel.scalars]

    @property
    def values(self) -> Floats:
        return np.concatenate([np.empty(0), *(submodel.values for submodel in self.submodels)])

    @property
    def dispersions(self) -> slice:
        """The scalars that move a row's variance and not its mean."""
        return slice(0)

    def steadying(self, gradient: Floats) -> Floats:
        """Curvature to add in the scalars, given the criterion's gradient in them."""
        out, start = np.zeros((len(gradient), len(gradient))), 0
        for submodel in self.submodels:
            own = slice(start, start := start + len(submodel.values))
            out[own, own] = submodel.steadying(gradient[own])
        return out

    def at(self, values: Floats) -> Self:
        """With its scalars at these values."""
        if np.array_equal(values, self.values):
            return self
        parts = np.split(values.copy(), np.cumsum([len(submodel.values) for submodel in self.submodels])[:-1])
        return self._with(
            tuple(submodel.at(part) for submodel, part in zip(self.submodels, parts, strict=True))
        )

    def _with(self, submodels: tuple[Submodel, ...]) -> Self:
        moved = replace(self, submodels=submodels)
        vars(moved).update({name: getattr(self, name) for name in self.carried})
        return moved

    def started(self, predictor: Floats) -> Self:
        """With its scalars where a search should begin, given a predictor that has no group effects."""
        return self

    def second_start(self) -> Floats | None:
        """Scalars near which the likelihood may have a higher maximum than near these."""
        return None

    @property
    def degenerate(self) -> bool:
        """Whether its scalars explain some rows away, which is no reason to prefer a maximum."""
        return False

    @property
    def sigma(self) -> float:
        """As glmmTMB reports it."""
        return 1.0

    def row_derivatives(self, predictor: Floats) -> RowDerivatives:
        """By default a row's distribution has one parameter for each submodel."""
        none = np.empty((0, *predictor.shape))
        return RowDerivatives(none, none, none, np.empty((0, *none.shape)))

    def jacobian(self) -> Floats:
        """The derivatives of each row's parameters in the scalars, (n, scalars, rows)."""
        jacobian, start = np.zeros((len(self.submodels), len(self.values), len(self.response))), 0
        for own, submodel in zip(jacobian, self.submodels, strict=True):
            own[start : start + len(submodel.values)] = submodel.jacobian()
            start += len(submodel.values)
        return jacobian

    @abstractmethod
    def expand(self, predictor: Floats) -> Expansion:
        """The weighted log likelihood and its derivatives."""

    def scores(self, predictor: Floats) -> tuple[Floats, Floats]:
        """The first two parts of `expand`. Quadrature spends its time here, so a quicker way is welcome."""
        return self.expand(predictor)[:2]

    def all_scores(self, predictor: Floats) -> tuple[Floats, Floats, Floats]:
        """Those, and the first part of `row_derivatives`."""
        return *self.scores(predictor), self.row_derivatives(predictor).score

    @property
    @abstractmethod
    def constant(self) -> float:
        """What `expand` leaves out of -2 log likelihood."""

    @abstractmethod
    def start(self) -> Floats:
        """A predictor that nearly fits each row."""

    @abstractmethod
    def extreme(self) -> Floats:
        """+1 or -1 where a row's likelihood keeps rising as its predictor runs that way, otherwise 0."""

    @abstractmethod
    def cdf(self, predictor: Floats) -> tuple[Floats, Floats]:
        """The chance of a response below each row's, and of one no higher."""

    def draw_average(self, predictor: Floats, rng: np.random.Generator) -> Floats:
        """The mean response over as many copies of each row as its weight says, or if that is no use, one."""
        return self.draw(predictor, rng)

    @property
    def copies(self) -> Floats:
        """How many observations each row stands for: whole weights are frequencies."""
        whole = np.round(self.weights)
        return whole if np.allclose(self.weights, whole, 1e-12, 0) else np.ones(len(whole))

    @property
    def observations(self) -> Floats:
        """How many trials each row stands for."""
        return self.copies

    def observing(self, response: Floats) -> Self:
        return replace(self, response=response)

    def on_rows(self, trials: Floats, submodels: tuple[Submodel, ...]) -> Self:
        """To draw from, in other rows of weight one. Only a family of successes reads their `trials`."""
        response = np.resize(self.response, len(trials))  # any valid one serves
        return replace(self, response=response, weights=np.ones(len(trials)), submodels=submodels)

    def replicate(self, predictor: Floats, rng: np.random.Generator) -> Self:
        """With a new response, drawn as the weighted likelihood says it varies."""
        draw = self.draw if (self.weights == 1).all() else self.draw_average
        return self.observing(draw(predictor, rng))

    def working_weights(self, predictor: Floats) -> Floats:
        """Of a linear model that stands in for this one, and so above zero."""
        return self.expand(predictor).weight

    def working_residuals(self, predictor: Floats) -> Floats:
        return self.expand(predictor).score / self.working_weights(predictor)

    def normal_residuals(self, predictor: Floats, rng: np.random.Generator) -> Floats:
        """Dunn and Smyth's: a uniform draw from each response's step of the CDF, as a normal quantile."""
        below, up_to = self.cdf(predictor)
        drawn = below + rng.random(len(predictor)) * (up_to - below)
        return ndtri(np.clip(drawn, SMALLEST_TAIL, 1 - SMALLEST_TAIL))


@dataclass(frozen=True, eq=False)
class NumericFamily(GeneralisedFamily):
    """One whose response is a count or an amount, and so has moments."""

    @abstractmethod
    def cumulants(self, predictor: Floats) -> Cumulants:
        """The first four of `response`."""

    def ordinary(self, predictor: Floats) -> "NumericFamily":
        """Without any extra zeros: each row's weight is multiplied by the chance that it is not one."""
        return self
