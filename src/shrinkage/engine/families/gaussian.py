"""Measurements, at a linear fit's residual standard deviation."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.engine.families.protocol import Family
from shrinkage.engine.model.residuals.covariance import ResidualCovariance


@dataclass(frozen=True, eq=False)
class Gaussian(Family):
    name = "gaussian"

    sigma: float
    correlated: ResidualCovariance | None = None  # if the rows are; the weights hold its variances

    def with_sigma(self, sigma: float) -> Self:
        return replace(self, sigma=sigma)

    def variance(self, predictor: Floats) -> Floats:
        """As in lme4, residuals are not divided by sigma."""
        return np.ones(len(predictor))

    def deviance(self, predictor: Floats) -> Floats:
        return self.weights * (self.response - predictor) ** 2

    def latent_variance(self) -> float:
        return self.sigma**2 / float(self.weights.mean())

    def draw(self, predictor: Floats, rng: np.random.Generator) -> Floats:
        if self.correlated:
            noise = self.correlated.draw(predictor.size // predictor.shape[-1], rng).reshape(predictor.shape)
        else:
            noise = rng.standard_normal(predictor.shape)
        noise *= self.sigma / np.sqrt(self.weights)
        return np.add(noise, predictor, out=noise)

    def working_residuals(self, predictor: Floats) -> Floats:
        return self.response - predictor

    def normal_residuals(self, predictor: Floats, rng: np.random.Generator) -> Floats:
        standardised = (self.response - predictor) * np.sqrt(self.weights) / self.sigma
        return self.correlated.decorrelate(standardised) if self.correlated else standardised
