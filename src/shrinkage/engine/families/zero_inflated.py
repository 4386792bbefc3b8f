"""Counts that are sometimes zero for another reason."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.engine.families.link import LEAST_WEIGHT, Expansion
from shrinkage.engine.families.protocol import Cumulants, NumericFamily, RowDerivatives
from shrinkage.engine.families.submodel import Submodel

LEAST_START = 0.05  # of the odds
SECOND_START, CERTAIN = 0.01, 1e8
FEW_COUNTS = 30  # above zero, for each coefficient of the odds


@dataclass(frozen=True, eq=False)
class ZeroInflated(NumericFamily):
    """Its submodels are those of `counts`, and then the odds of such a zero.

    `counts` has weights of one, and leaves nothing of a zero's log likelihood to its constant.
    """

    counts: NumericFamily

    @classmethod
    def of(cls, counts: NumericFamily, odds: Submodel) -> "ZeroInflated":
        plain = replace(counts, weights=np.ones(len(counts.response)))
        return cls(counts.link, counts.response, counts.weights, plain, submodels=(*counts.submodels, odds))

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.counts.name

    @property
    def row_effects_are_noise(self) -> bool:  # type: ignore[override]
        return self.counts.row_effects_are_noise

    @property
    def sigma(self) -> float:
        return self.counts.sigma

    @property
    def dispersions(self) -> slice:
        return self.counts.dispersions

    @property
    def observed(self) -> Floats:
        return self.counts.observed

    @property
    def sizes(self) -> Floats:
        return self.weights * self.counts.sizes

    @property
    def sample_size(self) -> float:
        return self.counts.sample_size

    @property
    def observations(self) -> Floats:
        return self.copies * self.counts.observations

    @cached_property
    def odds(self) -> Floats:
        return self.submodels[-1].per_row()

    def _with(self, submodels: tuple[Submodel, ...]) -> Self:
        return replace(self, submodels=submodels, counts=self.counts._with(submodels[:-1]))

    def started(self, predictor: Floats) -> Self:
        """From the zeros that the counts do not account for."""
        counts = self.ordinary(predictor).started(predictor)
        expected = np.average(np.exp(self._at_zero(counts, predictor).log_likelihood), weights=self.weights)
        seen = np.average(self.response == 0, weights=self.weights)
        odds = max((seen - expected) / max(1 - seen, 1e-3), LEAST_START)
        return self._with((*counts.submodels, self.submodels[-1].near(odds)))

    def second_start(self) -> Floats | None:
        """Among few counts, the zeros may be extra ones everywhere, or only at one end of a covariate."""
        odds = self.submodels[-1]
        if odds.x is None or np.count_nonzero(self.response) > FEW_COUNTS * len(odds.x):
            return None
        return self._with((*self.submodels[:-1], odds.near(SECOND_START))).values

    @property
    def degenerate(self) -> bool:
        """The last few rows along a covariate are often all zeros, and a step there always fits them best."""
        return bool(self.odds.max() > CERTAIN)

    def ordinary(self, predictor: Floats) -> NumericFamily:
        return replace(self.counts, weights=self.weights * self._mixture(self.counts.expand(predictor))[1])

    def _at_zero(self, counts: NumericFamily, predictor: Floats) -> Expansion:
        rows = len(self.response)
        return replace(counts, response=np.zeros(rows), weights=np.ones(rows)).expand(predictor)

    def observing(self, response: Floats) -> Self:
        return replace(self, response=response, counts=self.counts.observing(response))

    def on_rows(self, trials: Floats, submodels: tuple[Submodel, ...]) -> Self:
        return replace(super().on_rows(trials, submodels), counts=self.counts.on_rows(trials, submodels[:-1]))

    def with_sigma(self, sigma: float) -> Self:
        return self._with((*self.counts.with_sigma(sigma).submodels, self.submodels[-1]))

    def _mixture(self, base: Expansion) -> tuple[Floats, Floats]:
        """Each row's log of likelihood times (1 + odds), and the chance that it is an ordinary count."""
        with np.errstate(divide="ignore"):
            log_odds = np.where(self.response == 0, np.log(self.odds), -np.inf)
        total = np.logaddexp(log_odds, base.log_likelihood)
        return total, np.exp(base.log_likelihood - total)

    def expand(self, predictor: Floats) -> Expansion:
        _, score, weight, weight_slope = base = self.counts.expand(predictor)
        total, real = self._mixture(base)
        doubt = real * (1 - real) * score
        return Expansion(
            self.weights * (total - np.log1p(self.odds)),
            self.weights * real * score,
            self.weights * (real * weight - doubt * score),
            self.weights * (real * weight_slope + doubt * (3 * weight - (1 - 2 * real) * score**2)),
        )

    def row_derivatives(self, predictor: Floats) -> RowDerivatives:
        _, score, weight, _ = base = self.counts.expand(predictor)
        own, (total, real) = self.counts.row_derivatives(predictor), self._mixture(base)
        doubt, share = real * (1 - real), 1 / (1 + self.odds)
        inverse = np.where(self.response == 0, np.exp(-np.maximum(total, -300)), 0)
        # How each parameter moves the chance of an ordinary count, and how that moves the weight.
        moves = np.concatenate([doubt * own.score, [-real * inverse]])
        cross, weight_slope = moves * score, moves * (weight - (1 - 2 * real) * score**2)
        cross[:-1] += real * own.cross
        weight_slope[:-1] += real * own.weight_slope - 2 * doubt * score * own.cross
        information = np.empty((len(moves), *moves.shape))
        information[:-1, :-1] = real * own.information - moves[:-1, None] * own.score
        information[-1, :-1] = information[:-1, -1] = real * inverse * own.score
        information[-1, -1] = (inverse - share) ** 2
        scores = np.concatenate([real * own.score, [inverse - share]])
        return RowDerivatives(*(part * self.weights for part in (scores, cross, weight_slope, information)))

    def working_weights(self, predictor: Floats) -> Floats:
        """The expected ones, since a zero's own can be negative."""
        mean, variance = (
            self.counts.mean(predictor),
            np.maximum(self.counts.variance(predictor), LEAST_WEIGHT),
        )
        square, zero = self.link.slope(predictor) ** 2, self._at_zero(self.counts, predictor)
        chance = np.exp(zero.log_likelihood)
        lost = zero.score**2 * chance * self.odds / (self.odds + chance + LEAST_WEIGHT)
        # The mean alone says this much, whatever the distribution.
        least = square / (variance + mean**2 * self.odds / (1 + self.odds))
        return np.maximum(
            self.weights * np.maximum(square / variance - lost, least) / (1 + self.odds), LEAST_WEIGHT
        )

    @cached_property
    def constant(self) -> float:
        return (
            self.counts if (self.weights == 1).all() else replace(self.counts, weights=self.weights)
        ).constant

    def start(self) -> Floats:
        return self.counts.start()

    def extreme(self) -> Floats:
        return self.counts.extreme()

    def mean(self, predictor: Floats) -> Floats:
        return self.counts.mean(predictor) / (1 + self.odds)

    def variance(self, predictor: Floats) -> Floats:
        return self.counts.variance(predictor) / (1 + self.odds) + self.odds * self.mean(predictor) ** 2

    def deviance(self, predictor: Floats) -> Floats:
        total = self._mixture(self.counts.expand(predictor))[0]
        of_zeros = 2 * (np.log1p(self.odds) - total)
        return self.weights * np.where(self.response == 0, of_zeros, self.counts.deviance(predictor))

    def latent_variance(self) -> float:
        """Of the counts apart from the extra zeros."""
        zeros, extra = (
            self.response == 0,
            self.weights @ np.broadcast_to(1 - 1 / (1 + self.odds), self.weights.shape),
        )
        ordinary = np.maximum(1 - extra / np.maximum(self.weights @ zeros, LEAST_WEIGHT), 0)
        return replace(self.counts, weights=self.weights * np.where(zeros, ordinary, 1)).latent_variance()

    def cdf(self, predictor: Floats) -> tuple[Floats, Floats]:
        below, up_to = ((self.odds + side) / (1 + self.odds) for side in self.counts.cdf(predictor))
        return np.where(self.response == 0, 0, below), up_to

    def cumulants(self, predictor: Floats) -> Cumulants:
        mean, second, third, fourth = self.counts.cumulants(predictor)
        share = 1 / (1 + self.odds)
        up, down = mean * self.odds * share, mean * share  # from the mixture's mean to each component's
        variance = share * (second + up**2 + self.odds * down**2)
        skew = share * (third + 3 * second * up + up**3 - self.odds * down**3)
        tails = fourth + 3 * second**2 + 4 * third * up + 6 * second * up**2 + up**4 + self.odds * down**4
        return down, variance, skew, share * tails - 3 * variance**2

    def draw(self, predictor: Floats, rng: np.random.Generator) -> Floats:
        return self.counts.draw(predictor, rng) * (rng.random(predictor.shape) * (1 + self.odds) < 1)
