"""The EBLUP and the GLS estimate for many responses on one layout."""

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.trials.models import Models
from shrinkage.trials.plots import Plots


class Estimators:
    """Responses (plots, B) -> treatment means (B, treatments). Any response `y` sets up the models."""

    def __init__(self, layout: Plots, y: Floats) -> None:
        self.layout, self.models = layout, Models(layout)
        self.random = self.models.random_treatments(y)
        needs_variances = layout.random_blocks and not layout.design.complete
        fixed = self.models if needs_variances else self.models.without(self.models.terms)
        self.fixed = fixed.fixed_treatments(y)

    def eblup(self, y: Floats) -> Floats:
        fits = self.random.refit(y)
        mean = fits.fixef().to_numpy() @ np.append(1, self.models.replicate_weights)
        return mean[:, None] + fits.ranef(self.models.treatment).to_numpy()

    def gls(self, y: Floats) -> Floats:
        fits = self.fixed.refit(y)
        replicates = fits.fixef().to_numpy() @ self.models.replicate_weights
        return replicates[:, None] + fits.ranef(self.models.treatment).to_numpy()
