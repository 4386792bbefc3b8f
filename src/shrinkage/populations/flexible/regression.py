"""The slopes of the prior's place on covariates, under a shape that need not be normal."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.estimates.uncertainty import Positions
from shrinkage.populations.flexible.grid import Grid
from shrinkage.populations.flexible.likelihoods import Likelihoods

SCORING_STEPS = 2


@dataclass(frozen=True, eq=False)
class Regression:
    """A unit's information on its place is `efficiency` over the sum of its noise and `sd`, each squared.

    Unless it is `pinned` to the regression, the shape has a place of its own, and only the covariates'
    departures from their mean count here.
    """

    units: Likelihoods
    x: Floats
    origin: float
    slopes: Floats
    sd: float
    pinned: bool
    efficiency: float = 1.0

    @cached_property
    def offset(self) -> Floats | float:
        return self.origin + self.slopes @ self.x if len(self.x) else self.origin

    @cached_property
    def departures(self) -> Likelihoods:
        return self.units.less(self.offset)

    @cached_property
    def _information(self) -> Floats:
        return self.efficiency / (self.departures.expected_noise() ** 2 + self.sd**2)

    @cached_property
    def x_mean(self) -> Floats:
        if self.pinned or not len(self.x):
            return np.zeros(len(self.x))
        return self.x @ self._information / self._information.sum()

    @cached_property
    def root(self) -> Floats:
        """A square root of the slopes' covariance."""
        if not len(self.x):
            return np.empty((0, 0))
        weighted, centred = self.x * np.sqrt(self._information), self.x - self.x_mean[:, None]
        sizes = np.linalg.norm(weighted, axis=1)[:, None]
        centred *= np.sqrt(self._information) / sizes
        values, vectors = np.linalg.eigh(centred @ centred.T)
        varies = values > 1e-13  # all but the intercept
        return vectors[:, varies] / np.sqrt(values[varies]) / sizes

    @cached_property
    def _scaled(self) -> Floats:
        return self.root.T @ (self.x - self.x_mean[:, None])

    @cached_property
    def _leverage(self) -> Floats:
        return self._information * np.sum(self._scaled**2, 0)

    @cached_property
    def usable(self) -> Positions:
        """The units that say something of the shape: not those that mostly set their own mean."""
        return np.flatnonzero(self._leverage < 0.45) if len(self.x) else np.arange(len(self.units))

    def mirrored(self) -> "Regression":
        return replace(self, units=self.units.mirrored(), origin=-self.origin, slopes=-self.slopes)

    def standardised(self) -> Likelihoods:
        """The usable departures, widened by as much as fitting the slopes has narrowed them."""
        if not len(self.x):
            return self.departures
        units = self.departures.take(self.usable)
        places = units.places()
        return units.less((places - np.median(places)) * (1 - (1 - self._leverage[self.usable]) ** -0.5))

    def distance(self, other: "Regression") -> float:
        """Between two sets of slopes, in standard errors."""
        moved = (self.slopes - other.slopes) @ (self.x - self.x_mean[:, None])
        return float(np.sqrt(self._information @ moved**2 / max(self.root.shape[1], 1)))

    def refitted(self, grid: Grid, prior: Floats) -> "Regression":
        """By Fisher's scoring, so that a few far units do not tilt the line."""
        low, high = grid.quantiles(prior, [0.25, 0.75])
        fit = replace(self, sd=(high - low) / 1.35)
        for done in range(SCORING_STEPS):
            typical, _, codes, _ = grid.bins(fit.departures)
            step = grid.narrowest(typical.centre) / 2
            up, down = (np.log(grid.likelihoods(typical.less(move)) @ prior) for move in (step, -step))
            scores = ((up - down) / (2 * step))[codes]
            if not done:  # later the prior is too wide for the residuals, and their scores too small
                found = (scores @ scores + 1e-300) / fit._information.sum()
                fit = replace(fit, efficiency=fit.efficiency * found)
            change = fit.root @ (fit._scaled @ scores)
            fit = replace(fit, origin=fit.origin - change @ fit.x_mean, slopes=fit.slopes + change)
        return fit
