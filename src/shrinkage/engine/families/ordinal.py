"""Ordered grades: a latent variable around the predictor falls between two thresholds."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.roots import bisected
from shrinkage.engine.families.link import LEAST_WEIGHT, Expansion, Link, ProbabilityLink
from shrinkage.engine.families.protocol import GeneralisedFamily, RowDerivatives
from shrinkage.engine.families.submodel import Submodel

FAR = 200.0  # stands for the infinite threshold beyond each end grade


class _Ends(NamedTuple):
    """A row's chance p is F(upper) - F(lower). These are (2, ..., rows), the lower end first."""

    log_chance: Floats  # (..., rows)
    first: Floats  # each end's first derivative of p, over p
    rise: Floats  # the first two derivatives of the log of the latent density
    bend: Floats

    @property
    def second(self) -> Floats:
        return self.first * self.rise

    @property
    def third(self) -> Floats:
        return self.first * (self.rise**2 + self.bend)


@dataclass(frozen=True, eq=False)
class Ordinal(GeneralisedFamily):
    """The response numbers the grades from zero, and the scalars are the gaps between the thresholds.

    The thresholds are centred on zero, so the predictor keeps its intercept. Their centre is weighted towards
    those that the data know best, which then adds little to a prediction's error.
    """

    name = "ordinal"

    link: ProbabilityLink
    grades: Floats  # the number that each counts as
    centring: Floats  # makes the thresholds of the gaps

    @classmethod
    def of(cls, link: ProbabilityLink, response: Floats, weights: Floats, grades: Floats) -> "Ordinal":
        shares = np.cumsum(np.bincount(response.astype(np.intp), weights))[:-1] / weights.sum()
        steps = np.tri(len(shares), len(shares) - 1, -1)
        centring = steps - np.average(steps, axis=0, weights=shares * (1 - shares)) if steps.size else steps
        gaps = (Submodel("gap", gap[None], may_vanish=False) for gap in np.diff(link.predictor(shares)))
        return cls(link, response, weights, grades, centring, submodels=tuple(gaps))

    @cached_property
    def thresholds(self) -> Floats:
        return self.centring @ self.values

    @cached_property
    def _codes(self) -> Integers:
        return self.response.astype(np.intp)

    @cached_property
    def _cuts(self) -> Floats:
        """Each row's lower and upper threshold."""
        return np.concatenate([[-FAR], self.thresholds, [FAR]])[[self._codes, self._codes + 1]]

    def _ends(self, predictor: Floats) -> _Ends:
        ends = np.stack([cut - predictor for cut in self._cuts])
        below, above = self.link.log_tails(ends)
        # From the nearer tail, where the difference cancels least.
        high = ends[0] + ends[1] > 0
        larger, smaller = np.where(high, above[0], below[1]), np.where(high, above[1], below[0])
        log_chance = larger + np.log(-np.expm1(smaller - larger))
        log_density, rise, bend = self.link.log_density(ends)
        first = np.exp(log_density - log_chance)
        first[0] *= -1
        return _Ends(log_chance, first, rise, bend)

    def expand(self, predictor: Floats) -> Expansion:
        ends = self._ends(predictor)
        first, second, third = ends.first.sum(0), ends.second.sum(0), ends.third.sum(0)
        return Expansion(
            self.weights * ends.log_chance,
            -self.weights * first,
            np.maximum(self.weights * (first**2 - second), LEAST_WEIGHT),
            self.weights * (third - first * (3 * second - 2 * first**2)),
        )

    def scores(self, predictor: Floats) -> tuple[Floats, Floats]:
        return self.all_scores(predictor)[:2]

    def all_scores(self, predictor: Floats) -> tuple[Floats, Floats, Floats]:
        ends = self._ends(predictor)
        own = self.weights * ends.first
        return self.weights * ends.log_chance, -own.sum(0), own

    def row_derivatives(self, predictor: Floats) -> RowDerivatives:
        """In each row's two thresholds."""
        ends = self._ends(predictor)
        first, second, third = ends.first, ends.second, ends.third
        shift, bend = first.sum(0), second.sum(0)
        cross = first * shift - second
        information = first[:, None] * first
        information[[0, 1], [0, 1]] -= second
        parts = first, cross, first * bend - third - 2 * shift * cross, information
        return RowDerivatives(*(part * self.weights for part in parts))

    def jacobian(self) -> Floats:
        return np.pad(self.centring, ((1, 1), (0, 0)))[[self._codes, self._codes + 1]].swapaxes(1, 2)

    @property
    def constant(self) -> float:
        return 0.0

    def start(self) -> Floats:
        cuts = np.concatenate([self.thresholds[:1] - 2, self.thresholds, self.thresholds[-1:] + 2])
        return ((cuts[1:] + cuts[:-1]) / 2)[self._codes]

    def extreme(self) -> Floats:
        return (self.response == len(self.grades) - 1) * 1.0 - (self.response == 0)

    def probabilities(self, predictor: Floats) -> Floats:
        """Of each grade, (..., rows, grades)."""
        return np.diff(self.link.mean(self.thresholds - predictor[..., None]), prepend=0, append=1)

    @property
    def observed(self) -> Floats:
        return self.grades[self._codes]

    def mean(self, predictor: Floats) -> Floats:
        return self.probabilities(predictor) @ self.grades

    def variance(self, predictor: Floats) -> Floats:
        return (self.probabilities(predictor) * (self.grades - self.mean(predictor)[:, None]) ** 2).sum(1)

    def deviance(self, predictor: Floats) -> Floats:
        return -2 * self.expand(predictor).log_likelihood

    def latent_variance(self) -> float:
        return self.link.latent_variance

    def cdf(self, predictor: Floats) -> tuple[Floats, Floats]:
        below, up_to = self.link.mean(self._cuts - predictor)
        return below, up_to

    def draw(self, predictor: Floats, rng: np.random.Generator) -> Floats:
        latent = predictor + self.link.predictor(rng.random(predictor.shape))
        return np.searchsorted(self.thresholds, latent).astype(np.float64)


class ExpectedGrade(Link):
    """What joins an ordinal model's predictor to the mean of its grades."""

    name = "latent"

    def __init__(self, family: Ordinal) -> None:
        self.family = family

    def mean(self, predictor: Floats) -> Floats:
        return self.family.mean(predictor)

    def slope(self, predictor: Floats) -> Floats:
        family = self.family
        return family.link.slope(family.thresholds - predictor[..., None]) @ np.diff(family.grades)

    def predictor(self, mean: Floats) -> Floats:
        return bisected(lambda predictor: self.mean(predictor) < mean, mean.shape, FAR, 47)
