"""Priors on variances."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from shrinkage.core.arguments import check_positive
from shrinkage.core.arrays import Floats

# blme's default, an improper Wishart with k + 2.5 degrees of freedom, adds -1.5 log |S|.
WEAK_POWER = 1.5
# The variance ratio at which a precision of zero is evaluated. No result can tell it from infinity.
NEARLY_INFINITE = 1e40


@dataclass(frozen=True)
class InverseGamma:
    """A prior on a variance v, with density proportional to v^-(shape + 1) exp(-scale / v).

    An earlier estimate X on d degrees of freedom gives shape d / 2 and scale d X / 2.
    """

    shape: float
    scale: float

    def __post_init__(self) -> None:
        check_positive(self, "shape", "scale")


@dataclass(frozen=True)
class Fixed:
    """A variance that is known, and so is not estimated."""

    variance: float

    def __post_init__(self) -> None:
        check_positive(self, "variance", zero=True)


@dataclass(frozen=True)
class Flat:
    """A term of zero precision: a fixed factor, which the engine can eliminate however many levels it has.

    It is for REML with no other priors, and the fixed columns must not overlap the factor's.
    """


Prior = InverseGamma | Fixed | Flat | Literal["weak"]


@dataclass(frozen=True)
class VariancePriors:
    """On the terms' variances, by their places in a point, and on the residual's."""

    terms: Mapping[int, Prior] = field(default_factory=dict)
    residual: InverseGamma | Fixed | None = None

    def pins(self, column: int) -> bool:
        """Whether a term's variance is determined even if the data say nothing of it."""
        return isinstance(self.terms.get(column), InverseGamma | Fixed | Flat)

    @property
    def set_scale(self) -> bool:
        """Whether any speaks of a variance itself, and not only of its ratio to the residual's."""
        return self.residual is not None or any(
            isinstance(own, InverseGamma | Fixed) for own in self.terms.values()
        )

    @property
    def penalised(self) -> bool:
        """Whether any adds to the criterion."""
        return not all(
            isinstance(prior, Fixed | Flat | None) for prior in (*self.terms.values(), self.residual)
        )


def inverse_gamma_penalty(prior: InverseGamma, variance: Floats) -> Floats:
    """-2 log density."""
    return 2 * ((prior.shape + 1) * np.log(variance) + prior.scale / variance)


def blended(prior: Prior | None, guess: Floats, weight: float) -> Floats:
    """A guess at a variance, on `weight` degrees of freedom, moved towards its prior."""
    if isinstance(prior, InverseGamma):
        return (weight * guess + 2 * prior.scale) / (weight + 2 * prior.shape + 2)
    if isinstance(prior, Fixed):
        return np.full(guess.shape, prior.variance, np.float64)
    return np.full(guess.shape, NEARLY_INFINITE) if isinstance(prior, Flat) else guess
