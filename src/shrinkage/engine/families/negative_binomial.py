"""Counts whose rate varies as a gamma distribution does, with the log link.

The variance is mean (1 + dispersion mean), so a dispersion of zero is the Poisson family.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import betainc, gammaln, pdtr, xlogy

from shrinkage.core.arrays import Floats
from shrinkage.core.log_gamma import log1p_ratio, norm_gap
from shrinkage.engine.families.dispersed import Dispersed
from shrinkage.engine.families.link import LEAST_WEIGHT, Expansion
from shrinkage.engine.families.poisson import LARGEST_LOG_MEAN
from shrinkage.engine.families.protocol import Cumulants, RowDerivatives

FAR_BELOW = -0.9999
NEGLIGIBLE = 1e-30  # a dispersion that rounding cannot tell from zero, and that can be divided by


@dataclass(frozen=True, eq=False)
class NegativeBinomial(Dispersed):
    name = "negative-binomial"
    row_effects_are_noise = True
    carried = ("_inverses", "_saturated")

    @cached_property
    def _inverses(self) -> Floats:
        return np.divide(1, self.response, out=np.zeros(len(self.response)), where=self.response > 0)

    @cached_property
    def _saturated(self) -> float:
        """The Poisson log likelihood of a perfect fit."""
        counts = self.response
        return float(self.weights @ (xlogy(counts, counts) - counts - gammaln(counts + 1)))

    @cached_property
    def _gaps(self) -> Floats:
        """What the dispersion adds to the log likelihood of a perfect fit, with its derivatives."""
        return norm_gap(self.dispersion, self.response)

    @cached_property
    def _spread(self) -> Floats:
        return 1 + self.dispersion * self.response

    def expand(self, predictor: Floats) -> Expansion:
        """Measured from a perfect fit, so that nothing large cancels."""
        dispersion, mean = np.maximum(self.dispersion, NEGLIGIBLE), np.exp(predictor)
        excess, share = mean - self.response, 1 / (1 + dispersion * mean)
        gap = excess * share * self._inverses
        value = np.log1p(np.maximum(gap, FAR_BELOW))
        if (far := gap < FAR_BELOW).any():  # where 1 + gap has lost its digits
            value[far] = predictor[far] + np.log((share * self._spread * self._inverses)[far])
        value *= self.response
        value -= np.log1p(excess * (dispersion / self._spread)) / dispersion
        weighted = self.weights * share
        weight = np.maximum(weighted * self._spread * mean * share, LEAST_WEIGHT)
        return Expansion(self.weights * value, -weighted * excess, weight, weight * (2 * share - 1))

    def row_derivatives(self, predictor: Floats) -> RowDerivatives:
        counts, mean = self.response, np.exp(predictor)
        share, excess = 1 / (1 + self.dispersion * mean), (mean - counts) / self._spread
        _, first, second, _ = log1p_ratio(self.dispersion * excess)
        square, bent = excess**2, self.weights * mean * share**2
        information = square * (excess * second - 2 * counts * first) / self._spread - self._gaps[2]
        score = self._gaps[1] - square * first
        information -= 2 * score * mean * share
        return RowDerivatives(
            (self.weights * score)[None],
            (bent * (mean - counts))[None],
            (bent * (counts - 2 * self._spread * mean * share))[None],
            (self.weights * information)[None, None],
        )

    @cached_property
    def constant(self) -> float:
        return -2 * (self._saturated + float(self.weights @ self._gaps[0]))

    def start(self) -> Floats:
        return np.log(self.response + 0.5)

    def guess(self, predictor: Floats) -> float:
        mean = np.exp(predictor)
        excess = self._average(((self.response - mean) ** 2 - self.response) / (1 + mean) ** 2)
        ratio = max(excess / self._average((mean / (1 + mean)) ** 2), 0.1 / (1 + self._average(mean)))
        return float(np.log1p(ratio))

    def extreme(self) -> Floats:
        return (self.response == 0) * -1.0

    def deviance(self, predictor: Floats) -> Floats:
        return -2 * self.expand(predictor).log_likelihood

    def latent_variance(self) -> float:
        """The lognormal one, of a count of average size."""
        return float(np.log1p(1 / self._average(self.response) + self._average(self.dispersion)))

    def cdf(self, predictor: Floats) -> tuple[Floats, Floats]:
        dispersion, mean = np.maximum(self.dispersion, NEGLIGIBLE), np.exp(predictor)
        odds = dispersion * mean

        def up_to(counts: Floats) -> Floats:
            mixed = betainc(1 / dispersion, counts + 1, 1 / (1 + odds))
            return np.where(odds < 1e-8, pdtr(counts, mean), mixed)

        return np.where(self.response > 0, up_to(np.maximum(self.response - 1, 0)), 0), up_to(self.response)

    def cumulants(self, predictor: Floats) -> Cumulants:
        dispersion, mean = self.dispersion, np.exp(predictor)
        variance = mean * (1 + dispersion * mean)
        third, fourth = variance * (1 + 2 * dispersion * mean), variance * (1 + 6 * dispersion * variance)
        return mean, variance, third, fourth

    def draw(self, predictor: Floats, rng: np.random.Generator) -> Floats:
        dispersion = np.maximum(self.dispersion, NEGLIGIBLE)
        rate = np.exp(predictor) * rng.gamma(1 / dispersion, dispersion, predictor.shape)
        return rng.poisson(np.minimum(rate, np.exp(LARGEST_LOG_MEAN))).astype(np.float64)
