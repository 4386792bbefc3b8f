"""Each unit's true value under a flexible population."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from shrinkage.core.arguments import tail_area
from shrinkage.core.arrays import Floats
from shrinkage.core.threads import one_thread, parts_for, share
from shrinkage.estimates.uncertainty import Positions, Uncertainty
from shrinkage.populations.flexible.averaging import thinned
from shrinkage.populations.flexible.integration import NORMAL, integrate
from shrinkage.populations.flexible.likelihoods import Likelihoods, NormalLikelihoods
from shrinkage.populations.flexible.population import Classical, FlexiblePopulation, learn
from shrinkage.populations.normal import NormalModel

CELLS = 500_000  # draws at a time
POSTERIORS = 200_000  # that one call of `draws` may integrate
FEWEST_SHAPES = 25


class FlexiblePosterior(Uncertainty):
    """Posterior means, errors and intervals, which carry the uncertainty in the shape and in the slopes.

    Parameters
    ----------
    population
    units : the likelihoods of the units, fitted or new
    x : (slopes, units), optional
    level : the interval that will be wanted, which costs little along with the estimates
    inflation : of the posterior variances, where the standard errors share an estimated scale
    fitted : whether these are the units that the population was learned from

    Attributes
    ----------
    prior_mean : (units,), which is the estimate of a unit with no data
    """

    def __init__(
        self,
        population: FlexiblePopulation,
        units: Likelihoods,
        x: Floats | None,
        level: float = 0.95,
        inflation: float = 1.0,
        fitted: bool = True,
    ) -> None:
        self.population, self._inflation, self._fitted = population, inflation, fitted
        self._x = np.empty((0, len(units))) if x is None else x[: len(population.slopes)]
        offset, seen = population.offset(self._x), np.isfinite(units.noise)
        if units.kind == NORMAL and not seen.all():  # A count's centre is tied to its `a` and `b`.
            units = units.less(np.where(seen, 0, units.centre - offset))
        self._units = units
        self.prior_mean = units.natural(np.full(len(units), population.linear_mean(self._x)))
        self._scale = np.broadcast_to(population.scaling.at(units.noise), len(units))
        self._departures = units.less(offset).over(self._scale)
        self._rows, self._level = population.rows(self._departures), level
        self._moments, self._ends = self._integrate(self._tails(level))
        mean, spread = self._moments[2:]
        if units.kind == NORMAL:
            mean = units.centre + mean
        else:
            mean, spread = self._moments[2:] * units.natural(units.centre)
        super().__init__(np.where(seen, mean, self.prior_mean))
        self._spread, self._bias = spread, self.estimate - mean

    def scored(self, units: Likelihoods, x: Floats) -> "FlexiblePosterior":
        """Other units, under the same population."""
        return FlexiblePosterior(self.population, units, x, self._level, self._inflation, fitted=False)

    def _tails(self, level: float) -> Floats:
        return np.tile([tail_area(level), 1 - tail_area(level)], (len(self._units), 1))

    @one_thread()
    def _integrate(
        self,
        asked: Floats,
        inverse: bool = True,
        chosen: Positions | slice = slice(None),
        priors: tuple[Floats, Floats, Positions] | None = None,
    ) -> tuple[Floats, Floats]:
        units = self._departures
        curves = units.centre[chosen], units.noise[chosen], units.a[chosen], units.b[chosen]
        priors = priors or (*self.population.table, self._rows[chosen])
        moments, answers = np.empty((4, len(asked))), np.empty(asked.shape)
        parts = parts_for(500 * len(asked) + 30 * asked.size)
        scale = self._scale[chosen, None]
        share(
            integrate,
            parts,
            units.kind,
            curves,
            priors,
            asked if inverse else asked / scale,
            inverse,
            moments,
            answers,
        )
        if self.population.scaling.power:
            return moments * scale.T, answers * scale if inverse else answers
        return moments, answers

    @cached_property
    def _moved(self) -> Floats:
        """(slopes, units): how far a standard error in each slope moves each posterior."""
        follows = 1 - np.minimum(self._moments[1] / self._units.noise, 1) ** 2
        return self.population.slope_root.T @ (self._x - self.population.x_mean[:, None]) * follows

    @cached_property
    def _stretch(self) -> Floats:
        """The errors in the slopes and the scale widen each posterior about its mean, on the link's scale."""
        return np.sqrt(self._inflation + np.sum((self._moved / self._moments[1]) ** 2, 0))

    def mean_squared_error(self) -> Floats:
        return (self._spread * self._stretch) ** 2 + self._bias**2

    def interval(self, level: float) -> tuple[Floats, Floats]:
        ends = self._ends if level == self._level else self._integrate(self._tails(level))[1]
        mean = self._moments[0]
        lower, upper = self._units.natural(self._units.centre + (mean + self._stretch * (ends.T - mean)))
        # A small chance of being a star can put the mean outside the interval.
        lower, upper = np.minimum(lower, self.estimate), np.maximum(upper, self.estimate)
        return np.where(lower < upper, lower, np.nextafter(upper, -np.inf)), upper

    def above(self, threshold: float | Floats) -> Floats:
        mean = self._moments[0]
        distance = mean + (self._units.link(threshold) - self._units.centre - mean) / self._stretch
        return self._integrate(distance[:, None], inverse=False)[1][:, 0]

    def draws(self, count: int, rng: np.random.Generator, units: Positions | None = None) -> Iterator[Floats]:
        """Each batch shares a shape, unless the units are so many that it hardly varies."""
        chosen = np.arange(len(self._units)) if units is None else units
        shapes, batches = self.population.shapes, min(POSTERIORS // len(chosen), count, 400)
        if not self._fitted or batches < FEWEST_SHAPES:
            yield from self._drawn(count, rng, chosen, None)
            return
        kept, portion = thinned(shapes.probability, batches, rng.random())
        points, table = self.population.tabulated(shapes.priors[kept])
        sizes = np.diff(np.rint(count * np.cumsum(portion)), prepend=0).astype(int)
        for row, size in enumerate(sizes):
            yield from self._drawn(size, rng, chosen, (points, table, np.full(len(chosen), row)))

    def _drawn(
        self,
        count: int,
        rng: np.random.Generator,
        chosen: Positions,
        priors: tuple[Floats, Floats, Positions] | None,
    ) -> Iterator[Floats]:
        mean, moved, size = self._moments[0, chosen], self._moved[:, chosen], max(CELLS // len(chosen), 8)
        for done in range(0, count, size):
            drawn = self._integrate(rng.random((len(chosen), min(size, count - done))), True, chosen, priors)[
                1
            ].T
            drawn = mean + np.sqrt(self._inflation) * (drawn - mean)
            drawn += rng.standard_normal((len(drawn), len(moved))) @ moved
            yield self._units.natural(self._units.centre[chosen] + drawn)


def as_classical(model: NormalModel, x: Floats | None) -> tuple[Classical, Floats | None]:
    """A normal fit and its covariates, as `learn` takes them."""
    if not len(model.coefficients):
        return Classical(model.offset, model.sd, symmetric=True), None
    if x is None or (len(x) == 1 and np.ptp(x) == 0):
        # The median, since one wild value can take the mean far from every unit.
        return Classical(float(np.median(model.estimate)), model.sd), None
    return Classical(model.offset, model.sd, model.coefficients), x


def flexible_means(
    model: NormalModel,
    values: Floats,
    se: Floats,
    x: Floats | None = None,
    *,
    own_df: Floats | float = np.inf,
    scaled: bool = False,
    level: float = 0.95,
) -> FlexiblePosterior | None:
    """The posterior of values with normal errors, or None where `model`, their normal fit, serves.

    `values`, `se` and `x` are as given to `model`. `own_df` is for errors that each unit estimates alone.
    If `scaled`, the spread may follow the standard errors.
    """
    units, (classical, x) = NormalLikelihoods.of(values, se, own_df), as_classical(model, x)
    if (population := learn(units, classical, x, scaled)) is None:
        return None
    return FlexiblePosterior(population, units, x, level, inflation_for(model.df))


def inflation_for(df: float | None) -> float:
    """Of a variance whose scale is estimated on `df` degrees of freedom, or known.

    The square of Student's 97.5% point is 1 + (1.96² + 1) / (2 df) times the normal's, and a little more.
    """
    return 1.0 if df is None else 1 + 2.5 / df


def shrinkage_of(estimate: Floats, raw: Floats, prior_mean: Floats, usual: Floats | None = None) -> Floats:
    """How much of the way to the prior's mean each raw value went. It is 0 if a hump drew it away.

    The classical prior's, if given as `usual`, is kept wherever it accounts for the estimate.
    """
    gap = raw - prior_mean
    found = np.clip(np.divide(raw - estimate, gap, out=np.ones(len(raw)), where=np.abs(gap) > 0), 0, 1)
    if usual is None:
        return found
    return np.where(np.isclose(raw - usual * gap, estimate, rtol=1e-9, atol=0), usual, found)
