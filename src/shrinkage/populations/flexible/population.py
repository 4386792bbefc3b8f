"""Learn the population's shape, with the regression that it lies around."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats
from shrinkage.core.threads import one_thread
from shrinkage.engine.model.conditioning import independent_columns
from shrinkage.estimates.uncertainty import Positions
from shrinkage.populations.flexible.averaging import Average, average
from shrinkage.populations.flexible.grid import Bins, Grid
from shrinkage.populations.flexible.importance import Evidence
from shrinkage.populations.flexible.integration import BINOMIAL, NORMAL, POISSON
from shrinkage.populations.flexible.likelihoods import Likelihoods
from shrinkage.populations.flexible.regression import Regression
from shrinkage.populations.flexible.scaling import Scaling
from shrinkage.populations.flexible.shapes import Conjugate
from shrinkage.populations.flexible.wording import describe

FEWEST_UNITS = 10  # beyond the coefficients
UNITS_A_COEFFICIENT = 10  # with fewer, a refitted regression could pull its residuals into a false spike
MOST_REFITS = 5
SETTLED = 1.0  # standard errors, by which the slopes may move without changing the shape
CLEAR_SCALING = 3.5  # a score that chance gives once in two thousand fits
INFLUENTIAL = 0.003  # the variance of a unit's log likelihood over the priors
SAMPLE = 2_000
DECIMALS = 10  # of a logit
WILD = 10  # times the range of the rest of the population, from its median
MOST_WILD = 3  # units on each side. More are a part of the population.


class Classical(NamedTuple):
    """The classical fit on the link's scale: the prior's mode is `origin + slopes @ x`."""

    origin: float
    sd: float
    slopes: Floats = np.empty(0)
    symmetric: bool = False  # the prior's one mode is known to be there
    separated: bool = False  # the likelihood alone would drive some slope without end
    clear: float = 2.0  # the odds against it at which it is given up


@dataclass(frozen=True, eq=False)
class FlexiblePopulation:
    """True values are `origin + slopes @ x` plus a departure, which has the averaged shape.

    A unit has helped to choose that shape, so its own prior is the average that the other units would give.
    That matters for the `influential` units alone, and `own` has a row of weights for each.
    """

    description: str
    kind: int
    grid: Grid
    shapes: Average
    units: int
    origin: float
    centre: float  # the departure that gives the mean, without wild units
    slopes: Floats
    x_mean: Floats
    slope_root: Floats  # times a standard normal, the error in the slopes
    scaling: Scaling
    influential: pd.Index
    own: Floats

    def offset(self, x: Floats) -> Floats | float:
        return self.origin + self.slopes @ x if len(self.slopes) else self.origin

    def linear_mean(self, x: Floats | None) -> Floats:
        """The prior's mean on the link's scale, for each column of `x` or for all."""
        return np.asarray(self.centre + (self.origin if x is None else self.offset(x)))

    def below(self, linear: Floats, x: Floats | None, scale: Floats | float = 1.0) -> Floats:
        """The distribution function on the link's scale, averaged over these units."""
        from scipy.interpolate import PchipInterpolator

        edges = self.grid.points + self.grid.widths / 2
        smooth = PchipInterpolator(edges, np.cumsum(self.shapes.weights))
        departures = linear - np.reshape(self.origin if x is None else self.offset(x), (-1, 1))
        departures = departures / np.reshape(scale, (-1, 1))
        return smooth(np.clip(departures, edges[0], edges[-1])).mean(0)

    def rows(self, departures: Likelihoods) -> Positions:
        """Each unit's row of the `table`. Equal data get equal priors, whether fitted or new."""
        return self.influential.get_indexer(_keys(departures.over(self.grid.scale))) + 1

    @cached_property
    def table(self) -> tuple[Floats, Floats]:
        return self.tabulated(np.vstack([self.shapes.weights, self.own]))

    def tabulated(self, weights: Floats) -> tuple[Floats, Floats]:
        """Points and rows of log densities, with thin tails for a unit unlike any that was seen."""
        points, widths, scale = self.grid.points, self.grid.widths, self.grid.scale
        stranger = (1 + ((points - self.grid.centre) / (2 * scale)) ** 2) ** -2
        logs = np.log(weights / widths + stranger * 0.02 / (self.units * (stranger @ widths)))
        if self.kind == NORMAL:
            beyond = (points[-1] - points[0]) * 0.05 * 2.0 ** np.arange(40)
            fall = 4 * np.log1p(beyond / (10 * beyond[0]))
        else:
            beyond = 0.3 * 2.0 ** np.arange(9)
            fall = 3 * beyond  # which keeps a rate's variance finite
        points = np.concatenate([points[0] - beyond[::-1], points, points[-1] + beyond])
        return points, np.hstack([logs[:, :1] - fall[::-1], logs, logs[:, -1:] - fall])


@one_thread()
def learn(
    units: Likelihoods,
    classical: Classical,
    x: Floats | None = None,
    scaled: bool = False,
    sure: bool = False,
) -> FlexiblePopulation | None:
    """The population, or None where the classical prior fits.

    `x` is (slopes, units). If `scaled`, the spread may follow the standard errors. If `sure`, the classical
    prior is only one of the shapes averaged, however well it fits.
    """
    x = np.empty((0, len(units))) if x is None else x
    if not (seen := np.isfinite(units.noise)).all():
        units, x = units.take(seen), x[:, seen]
    if len(units) < FEWEST_UNITS + len(x):
        return None
    if len(x) and not _has_intercept(x):  # A shape that was free to move would supply one.
        classical = classical._replace(symmetric=True)
    # The search for a shape can magnify a rounding error, so data and their mirror image get the same one.
    if units.kind == BINOMIAL:  # whose classical fits differ in their last digits
        origin, sd, slopes = (np.round(part, DECIMALS) for part in classical[:3])
        classical = classical._replace(origin=float(origin), sd=float(sd), slopes=slopes)
    regression = Regression(units, x, classical.origin, classical.slopes, classical.sd, classical.symmetric)
    if mirror := units.kind != POISSON and _leans_left(units.centre):
        regression = regression.mirrored()
    if (
        len(regression.usable) < FEWEST_UNITS
        or (fit := _shape(regression, classical, Scaling() if sure else None)) is None
    ):
        return None
    if 0 < len(x) <= len(units) / UNITS_A_COEFFICIENT and not classical.separated:
        fit = _with_refitted_slopes(fit, classical)
    if scaled:
        fit = _with_scaling(fit, classical)
    if mirror:
        fit = fit.mirrored()
    regression, scaling = fit.regression, fit.scaling
    words = describe(fit.shapes, fit.conjugate, fit.evidence)
    return FlexiblePopulation(
        f"{words}, and {scaling}" if scaling.power else words,
        units.kind,
        fit.conjugate.grid,
        fit.shapes,
        len(units),
        regression.origin,
        0.0 if classical.symmetric and units.kind == NORMAL else _centre(fit),
        regression.slopes,
        regression.x_mean,
        regression.root,
        scaling,
        *_own_priors(fit),
    )


def _has_intercept(x: Floats) -> bool:
    return not independent_columns(np.vstack([x, np.ones(x.shape[1])]))[1][-1]


def _leans_left(values: Floats) -> bool:
    """True of just one of `values` and their negatives, unless all are zero."""
    gaps = values - np.median(values)
    signs = np.concatenate([[gaps.sum()], gaps, values])
    return bool(signs[np.argmax(signs != 0)] < 0)


def _keys(departures: Likelihoods) -> np.ndarray:
    # Single precision, lest the rounding of a regression tell a unit from itself.
    with np.errstate(over="ignore"):
        pairs = np.column_stack([departures.centre, departures.noise]).astype(np.float32)
    return pairs.view(np.int64)[:, 0]


class Fit(NamedTuple):
    regression: Regression
    scaling: Scaling
    conjugate: Conjugate
    bins: Bins
    evidence: Evidence
    shapes: Average

    def mirrored(self) -> "Fit":
        regression, scaling, conjugate, bins, evidence, shapes = self
        grid, typical = conjugate.grid, bins.typical.mirrored()
        grid = Grid(-grid.points[::-1], -grid.centre, grid.scale)
        return Fit(
            regression.mirrored(),
            scaling,
            Conjugate(grid, conjugate.symmetric, typical, -conjugate.origin),
            bins._replace(typical=typical),
            evidence._replace(matrix=np.fliplr(evidence.matrix).copy()),
            shapes._replace(priors=np.fliplr(shapes.priors).copy()),
        )


def _shape(regression: Regression, classical: Classical, scaling: Scaling | None = None) -> Fit | None:
    """The first fit has no `scaling`, and is the only one that may find the classical prior enough."""
    first, scaling, units = scaling is None, scaling or Scaling(), regression.standardised()
    units = units.over(scaling.at(units.noise))
    grid = Grid.around(units, classical.sd, classical.symmetric)
    bins = grid.bins(units)
    evidence = Evidence(grid.likelihoods(bins.typical, bins.scatter), bins.counts)
    offset = np.broadcast_to(regression.offset, len(regression.units))[regression.usable]
    conjugate = Conjugate(grid, classical.symmetric, bins.typical, float(offset.mean()))
    varies = first and units.kind == BINOMIAL and len(classical.slopes)
    credit = _credit(conjugate, units, offset, classical.sd) if varies else 0.0
    shapes = average(conjugate, evidence, classical.sd, credit, sure=not first, clear=classical.clear)
    return None if shapes is None else Fit(regression, scaling, conjugate, bins, evidence, shapes)


def _with_refitted_slopes(fit: Fit, classical: Classical) -> Fit:
    for _ in range(MOST_REFITS):
        regression = fit.regression.refitted(fit.conjugate.grid, fit.shapes.weights)
        if len(regression.usable) < FEWEST_UNITS:
            break
        if regression.distance(fit.regression) < SETTLED and np.array_equal(
            regression.usable, fit.regression.usable
        ):
            return fit._replace(regression=regression)
        fit = _shape(regression, classical, fit.scaling) or fit
    return fit


def _with_scaling(fit: Fit, classical: Classical) -> Fit:
    noise = fit.regression.units.noise[fit.regression.usable]
    scaling, needed = Scaling.over(noise), CLEAR_SCALING
    for _ in range(MOST_REFITS):
        before = scaling.power
        scaling, statistic = scaling.stepped(noise, fit.conjugate.grid, fit.bins, fit.shapes.weights)
        if statistic < needed or abs(scaling.power - before) < 0.05:
            break
        fit, needed = _shape(fit.regression, classical, scaling) or fit, 1.0
    return fit


def _centre(fit: Fit) -> float:
    """One wild unit, as from a typing error, would take the plain mean far from every other."""
    grid, weights, units = fit.conjugate.grid, fit.shapes.weights, fit.regression.units
    # Departures of means need no origin, and a large one would cost them digits.
    origin = 0.0 if units.kind == NORMAL else fit.conjugate.origin
    tail = min(MOST_WILD / len(units), 0.25)
    low, median, high = grid.quantiles(weights, [tail, 0.5, 1 - tail])
    values, middle = units.natural(origin + grid.points), units.natural(origin + median)
    width = np.ptp(units.natural(origin + np.array([low, max(high, low + grid.scale)])))
    mean = np.average(values, weights=weights * (np.abs(values - middle) <= WILD * width))
    return float(units.link(mean) - origin)


def _own_priors(fit: Fit) -> tuple[pd.Index, Floats]:
    """The keys of the influential units, and for each the prior that the other units would give."""
    priors, probability, _ = fit.shapes
    logs = np.log(priors @ fit.evidence.matrix.T)
    influence = probability @ (logs - probability @ logs) ** 2
    chosen = fit.regression.departures.take(fit.regression.usable[influence[fit.bins.codes] > INFLUENTIAL])
    chosen = chosen.over(fit.scaling.at(chosen.noise))
    keys, first = np.unique(_keys(chosen.over(fit.conjugate.grid.scale)), return_index=True)
    without = probability / (fit.conjugate.grid.likelihoods(chosen.take(first)) @ priors.T)
    return pd.Index(keys), without / without.sum(1, keepdims=True) @ priors


def _credit(conjugate: Conjugate, units: Likelihoods, offset: Floats, sd: float) -> float:
    """A Beta's shape changes with its mean. This is the log likelihood that the change gains."""
    some = np.argsort(offset + units.centre / np.pi)[:: 1 + len(units) // SAMPLE]
    origins = np.append(offset[some], conjugate.origin)[:, None]
    spreads = sd * np.cosh(origins / 2) / np.cosh(conjugate.origin / 2)
    priors = conjugate.at(conjugate.grid.points, np.zeros(1), spreads, origins)
    matrix = conjugate.grid.likelihoods(units.take(some))
    return len(units) * float(np.mean(np.log(np.sum(matrix * priors[:-1], 1) / (matrix @ priors[-1]))))
