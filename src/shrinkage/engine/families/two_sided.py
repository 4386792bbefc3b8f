"""Families whose log likelihood is a term in the log of the mean plus one in the log of one less the mean."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.engine.families.dispersed import Dispersed
from shrinkage.engine.families.link import LEAST_WEIGHT, Expansion, ProbabilityLink
from shrinkage.engine.families.protocol import RowDerivatives

LEAST_LOG_TAIL = -150
NEGLIGIBLE = 1e-14  # a dispersion whose beta distribution is as good as a point
PERFECTING_STEPS = 30


class Side(NamedTuple):
    """One side's term, in a row of weight one."""

    in_tail: tuple[Floats, ...]  # its value, and three derivatives in the log tail
    in_dispersion: tuple[Floats, ...]  # the derivatives in the dispersion of the first three of those
    information: Floats  # about the dispersion


@dataclass(frozen=True, eq=False)
class TwoSided(Dispersed):
    """The dispersion is 1 / (a + b), of a beta distribution with those parameters."""

    link: ProbabilityLink

    @abstractmethod
    def _side(self, log_tail: Floats, success: bool) -> Side: ...

    @abstractmethod
    def _shared(self) -> tuple[Floats, Floats]:
        """The score and information in the dispersion of the term that has no mean in it."""

    def _sides(self, predictor: Floats) -> Iterator[tuple[Side, Expansion]]:
        """Each side, with the expansion of its log tail."""
        for success in (True, False):
            tail = self.link.binomial(predictor, np.array([success], float), np.array([not success], float))
            yield self._side(tail.log_likelihood, success), tail

    def expand(self, predictor: Floats) -> Expansion:
        total = np.zeros((4, *predictor.shape))
        for side, (_, slope, bend, twist) in self._sides(predictor):
            value, first, second, third = side.in_tail
            total[0] += value
            total[1] += first * slope
            total[2] += first * bend - second * slope**2
            total[3] += first * twist + slope * (3 * second * bend - third * slope**2)
        return Expansion(*(total * self.weights))

    def all_scores(self, predictor: Floats) -> tuple[Floats, Floats, Floats]:
        total = np.zeros((3, *predictor.shape))
        total[2] = self._shared()[0]
        for side, tail in self._sides(predictor):
            total[0] += side.in_tail[0]
            total[1] += side.in_tail[1] * tail.score
            total[2] += side.in_dispersion[0]
        total *= self.weights
        return total[0], total[1], total[2:]

    def row_derivatives(self, predictor: Floats) -> RowDerivatives:
        total = np.zeros((4, 1, *predictor.shape))
        total[0], total[3] = self._shared()
        for side, (_, slope, bend, _) in self._sides(predictor):
            value, first, second = side.in_dispersion
            total[0] += value
            total[1] += first * slope
            total[2] += first * bend - second * slope**2
            total[3] += side.information
        score, cross, weight_slope, information = total * self.weights
        return RowDerivatives(score, cross, weight_slope, information[None])

    def working_weights(self, predictor: Floats) -> Floats:
        weights = self.expand(predictor).weight
        return weights if weights.min() > 0 else self._concave_weights(predictor)

    def _concave_weights(self, predictor: Floats) -> Floats:
        """Without the link's own bend, since the log likelihood is concave in the mean."""
        parts = ((side.in_tail[1] - side.in_tail[2]) * tail.score**2 for side, tail in self._sides(predictor))
        return np.maximum(self.weights * sum(parts), LEAST_WEIGHT)

    def deviance(self, predictor: Floats) -> Floats:
        """A row's likeliest mean is not its own value, so it is searched for."""
        best, inner = self.start(), self.extreme() == 0
        for _ in range(PERFECTING_STEPS):
            step = np.clip(self.expand(best).score / self._concave_weights(best), -2, 2) * inner
            best = best + step
            if np.abs(step).max() < 1e-6:
                break
        best = np.where(inner, best, self.link.predictor(0.5 + self.extreme() * (0.5 - 1e-15)))
        return 2 * (self.expand(best).log_likelihood - self.expand(predictor).log_likelihood)

    def _tails(self, predictor: Floats) -> tuple[Floats, Floats]:
        mean, rest = (np.exp(np.maximum(tail, LEAST_LOG_TAIL)) for tail in self.link.log_tails(predictor))
        return mean, rest

    def _shapes(self, predictor: Floats) -> tuple[Floats, Floats]:
        """The beta distribution's a and b."""
        (mean, rest), dispersion = self._tails(predictor), np.maximum(self.dispersion, NEGLIGIBLE)
        return mean / dispersion, rest / dispersion
