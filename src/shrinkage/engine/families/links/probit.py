"""Effects shift a normal latent variable, in units of its standard deviation."""

import numpy as np
from scipy.special import log_ndtr, ndtri

from shrinkage.core.arrays import Floats
from shrinkage.engine.families.link import ProbabilityLink


class Probit(ProbabilityLink):
    latent_variance = 1.0

    def predictor(self, mean: Floats) -> Floats:
        return ndtri(mean)

    def log_tails(self, predictor: Floats) -> tuple[Floats, Floats]:
        rarer = log_ndtr(-np.abs(predictor))  # slow, and the other tail follows from it with no loss
        likelier, high = np.log1p(-np.exp(rarer)), predictor > 0
        return np.where(high, likelier, rarer), np.where(high, rarer, likelier)

    def log_density(self, predictor: Floats) -> tuple[Floats, Floats, Floats]:
        return -(predictor**2 + np.log(2 * np.pi)) / 2, -predictor, np.full_like(predictor, -1.0)


LINK = Probit()
