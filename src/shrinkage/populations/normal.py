"""The normal-normal model on arrays: value ~ N(true, se^2) and true ~ N(x'b, sd^2).

The search and the quadrature run over s, where sd = sinh(s) in units of the least standard error. That
is linear near zero, where the likelihood is even, and logarithmic beyond.
"""

from collections.abc import Iterator
from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from shrinkage.core.arguments import tail_area
from shrinkage.core.arrays import Floats, Mask
from shrinkage.core.errors import ShrinkageError
from shrinkage.core.roots import root_between
from shrinkage.engine.inference.nodes import FADE
from shrinkage.engine.model.conditioning import independent_columns
from shrinkage.estimates.uncertainty import Positions, Uncertainty
from shrinkage.populations.quadrature import NEGLIGIBLE, midpoints

MANY_UNITS = 5_000
POINTS = (100, 96), (MANY_UNITS, 48), (np.inf, 16)  # of the quadrature, for fewer units than these
SCAN_STEP = 0.2
CELLS = 250_000


class Fits(NamedTuple):
    """Generalised least squares at each of several prior variances, along the first axis."""

    variance: Floats
    criterion: Floats  # -2 restricted log likelihood, less a constant
    coefficients: Floats
    covariance: Floats
    squares: Floats  # the weighted residual sum of squares


def require_units(units: int, columns: int) -> None:
    """With fewer, the spread's posterior is improper."""
    if units < columns + 2:
        raise ShrinkageError(
            f"Estimating the spread between units needs at least {columns + 2} of them with data, not "
            f"{units}. Add units{', or use fewer covariates' if columns > 1 else ''}."
        )


class NormalModel:
    """Fit by REML.

    Parameters
    ----------
    values, se : (units,)
        Standard errors are above zero. An infinite one marks a unit with no data, which gets the prior.
    x : (columns, units), optional
        Covariates of the prior's mean; by default the intercept. With no columns the mean is `offset`.
    df : float, optional
        The standard errors share one variance estimate, on this many degrees of freedom.
    offset : float
        A known part of the prior's mean.

    Attributes
    ----------
    estimate, prior_mean, shrinkage : (units,)
    coefficients : (columns,)
    given : the values, errors and covariates that were fitted
    sd : float
        The prior's standard deviation, exactly zero at the boundary.
    """

    def __init__(
        self,
        values: Floats,
        se: Floats,
        x: Floats | None = None,
        df: float | None = None,
        offset: float = 0.0,
    ) -> None:
        x = np.ones((1, len(values))) if x is None else x
        self.given = values, se, x
        known = np.isfinite(se)
        used = slice(None) if known.all() else known
        require_units(int(known.sum()), len(x))
        self._basis = independent_columns(x[:, used])[0] if len(x) else np.empty((0, 0))
        self._unit, self.df, self.offset = float(se.min()), df, offset
        self._all_x = self._basis @ x
        self._x = self._all_x[:, used]
        # Working on least-squares residuals keeps a large mean from costing precision.
        self._start = self._x @ (values[used] - offset)
        self._centre = offset + self._start @ self._all_x
        if max(np.abs(values - self._centre)[used].max(), se[used].max()) > 1e30 * self._unit:
            raise ShrinkageError("A standard error is under 1e-30 of the others or of the values. Check it.")
        self._all_y = np.where(known, values - self._centre, 0) / self._unit
        self._all_v = (se / self._unit) ** 2
        self._y, self._v = self._all_y[used], self._all_v[used]
        self._free = len(self._y) - len(self._x)

        self._mode = self._search()
        self._best = best = self._fits(np.array([self._mode]))
        self.sd = float(self._sd(best)[0])
        self.coefficients = (self._start + self._unit * best.coefficients[0]) @ self._basis
        self._shrink(values, known)

    def _shrink(self, values: Floats, known: Mask) -> None:
        self.prior_mean = self._centre + self._unit * (self._best.coefficients[0] @ self._all_x)
        self.shrinkage = 1 / (1 + self._best.variance[0] / self._all_v)
        self.estimate = self.prior_mean + (1 - self.shrinkage) * np.where(known, values - self.prior_mean, 0)

    def mean_at(self, x: Floats) -> Floats:
        """The prior's mean for any units."""
        return self.offset + (self._start + self._unit * self._best.coefficients[0]) @ (self._basis @ x)

    def scored(self, values: Floats, se: Floats, x: Floats) -> "NormalModel":
        """This fit, with the estimates of other units."""
        other, known = copy(self), np.isfinite(se)
        other._all_x, other._all_v = self._basis @ x, (se / self._unit) ** 2
        other._centre = self.offset + self._start @ other._all_x
        other._all_y = np.where(known, values - other._centre, 0) / self._unit
        other._shrink(values, known)
        return other

    @property
    def error_scale(self) -> float:
        """REML's estimate of the true error variances over the given ones."""
        return float(self._scale(self._best)[0])

    @property
    def coefficient_se(self) -> Floats:
        """At the estimated spread, for t intervals on the number of units less the number of columns."""
        variance = np.einsum("ia,ij,ja->a", self._basis, self._best.covariance[0], self._basis)
        return self._unit * np.sqrt(variance * self._scale(self._best))

    def sd_interval(self, level: float) -> tuple[float, float]:
        """From the profile of the restricted likelihood, so it reaches zero unless the data rule that out."""
        limit = self._best.criterion[0] + chdtri(1, 2 * tail_area(level))

        def excess(s: float) -> float:
            return float(self._fits(np.array([s])).criterion[0] - limit)

        step = 0.5
        while excess(self._mode + step) < 0:
            step *= 2
        lower = root_between(excess, 0, self._mode) if excess(0) > 0 else 0.0
        ends = self._sd(self._fits(np.array([lower, root_between(excess, self._mode, self._mode + step)])))
        return float(ends[0]), float(ends[1])

    @cached_property
    def nodes(self) -> tuple[Fits, Floats]:
        """The standard deviation's posterior, under the flat prior that fades out as `lmer`'s does."""
        total = self._best.variance[0] + np.median(self._v)

        def log_density(points: Floats) -> Floats:
            fits = self._fits(points[:, 0])
            # Flat on the standard deviation, and not on its ratio to the errors, which takes one of their df.
            criterion = fits.criterion - np.log(self._scale(fits))
            return np.log(np.cosh(points[:, 0])) - (criterion + fits.variance / (FADE**2 * total)) / 2

        count = next(count for most, count in POINTS if len(self._y) < most)
        points, weights = midpoints(log_density, *self._reach(), count, self._mode)
        return self._fits(points[:, 0]), weights

    def _reach(self) -> tuple[float, float]:
        """Limits on s beyond which the posterior is negligible."""
        if len(self._y) < MANY_UNITS:
            tail = min(2 + 2 * NEGLIGIBLE / max(self._free - 1, 1), 14)
            return 0.0, max(self._mode, np.arcsinh(np.sqrt(self._v.max()))) + tail
        ends = []
        for step in np.array([-4, 4]) / np.sqrt(self._free):
            while (end := max(self._mode + step, 0)) > 0 and (
                self._fits(np.array([end])).criterion[0] < self._best.criterion[0] + 2 * NEGLIGIBLE
            ):
                step *= 1.5
            ends.append(end)
        return ends[0], ends[1]

    def _fits(self, s: Floats) -> Fits:
        size = max(1, CELLS // (len(self._y) * max(len(self._x), 1)))
        parts = [self._solve(s[k : k + size])[0] for k in range(0, len(s), size)]
        return Fits(*map(np.concatenate, zip(*parts, strict=True)))

    def _solve(self, s: Floats) -> tuple[Fits, Floats, Floats]:
        """Also the units' weights, and their weighted residuals."""
        variance = np.sinh(s) ** 2
        weights = 1 / (variance[:, None] + self._v)
        weighted = weights[:, None] * self._x
        information = weighted @ self._x.T
        covariance = np.linalg.inv(information)
        coefficients = np.einsum("kij,kj->ki", covariance, weighted @ self._y)
        residuals = self._y - np.dot(coefficients, self._x)
        scores = weights * residuals
        squares = np.einsum("kn,kn->k", scores, residuals)
        misfit = squares if self.df is None else (self._free + self.df) * np.log1p(squares / self.df)
        criterion = misfit + np.linalg.slogdet(information)[1] - np.log(weights).sum(1)
        return Fits(variance, criterion, coefficients, covariance, squares), weights, scores

    def _slope(self, s: float) -> float:
        """Of the criterion, in the prior variance."""
        fit, (weights,), (scores,) = self._solve(np.array([s]))
        weighted = weights * self._x
        trace = weights.sum() - np.sum(fit.covariance[0] * (weighted @ weighted.T))
        return float(trace - scores @ scores / self._scale(fit)[0])

    def _search(self) -> float:
        """Unequal errors can give several optima, so scan up to a bound on them and polish each."""
        square = self._y @ self._y / self._free * (1 if self.df is None else 1 + self._free / self.df)
        top = np.arcsinh(np.sqrt(square + np.sqrt(square * self._v.max()))) + SCAN_STEP
        grid = np.linspace(0, top, int(top / SCAN_STEP) + 3)
        criterion = np.pad(self._fits(grid).criterion, 1, constant_values=np.inf)
        optima = []
        for k in np.flatnonzero((criterion[1:-1] <= criterion[:-2]) & (criterion[1:-1] <= criterion[2:])):
            falling = self._slope(grid[k]) < 0
            other = grid[np.clip(k + (1 if falling else -1), 0, len(grid) - 1)]
            crosses = other != grid[k] and (self._slope(other) < 0) != falling
            optima.append(root_between(self._slope, grid[k], other) if crosses else grid[k])
        return float(optima[np.argmin(self._fits(np.array(optima)).criterion)])

    def _scale(self, fits: Fits, less: int = 0) -> Floats:
        """The true error variances over the given ones: REML's estimate or, less 3, the posterior mean."""
        if self.df is None:
            return np.ones_like(fits.squares)
        return (fits.squares + self.df) / max(self._free + self.df - less, 1)

    def _sd(self, fits: Fits) -> Floats:
        return self._unit * np.sqrt(fits.variance * self._scale(fits))


class NormalUncertainty(Uncertainty):
    """Posterior errors of the model's estimates, or of any others, such as James and Stein's.

    If `wary`, the prior on the standard deviation rises with its square root, where it is otherwise flat.
    """

    def __init__(self, model: NormalModel, estimate: Floats | None = None, wary: bool = False) -> None:
        super().__init__(model.estimate if estimate is None else estimate)
        self.model, self._wary = model, wary

    @cached_property
    def _nodes(self) -> tuple[Fits, Floats]:
        nodes, weights = self.model.nodes
        if self._wary:
            weights = weights * nodes.variance**0.25 / (weights @ nodes.variance**0.25)
        return nodes, weights

    def mean_squared_error(self) -> Floats:
        model = self.model
        (nodes, weights), x, y = self._nodes, model._all_x, model._all_y
        estimate, scale = (self.estimate - model._centre) / model._unit, model._scale(nodes, 3)
        error, size = np.zeros(len(y)), max(1, CELLS // max(x.size, len(y)))
        for part in (slice(k, k + size) for k in range(0, len(weights), size)):
            variance = nodes.variance[part, None]
            shrinkage = 1 / (1 + variance / model._all_v)
            mean = y + shrinkage * (np.dot(nodes.coefficients[part], x) - y)
            leverage = np.einsum("kin,in->kn", np.dot(nodes.covariance[part], x), x)
            within = scale[part, None] * shrinkage * (variance + shrinkage * leverage)
            error += np.dot(weights[part], within + (mean - estimate) ** 2)
        return error * model._unit**2

    def draws(self, count: int, rng: np.random.Generator, units: Positions | None = None) -> Iterator[Floats]:
        model, chosen = self.model, slice(None) if units is None else units
        nodes, weights = self._nodes
        x, y, v = model._all_x[:, chosen], model._all_y[chosen], model._all_v[chosen]
        roots, size = np.linalg.cholesky(nodes.covariance), max(1, CELLS // len(y))
        for done in range(0, count, size):
            at = rng.choice(len(weights), min(size, count - done), p=weights)
            scale = np.ones(len(at))
            if model.df is not None:
                scale = (nodes.squares[at] + model.df) / rng.chisquare(
                    max(model._free + model.df - 1, 1), len(at)
                )
            noise = np.einsum("kij,kj->ki", roots[at], rng.standard_normal((len(at), len(x))))
            prior = np.dot(nodes.coefficients[at] + np.sqrt(scale)[:, None] * noise, x)
            variance = nodes.variance[at, None]
            shrinkage = 1 / (1 + variance / v)
            spread = np.sqrt(scale[:, None] * variance * shrinkage)
            draws = y + shrinkage * (prior - y) + spread * rng.standard_normal(prior.shape)
            yield model._centre[chosen] + model._unit * draws
