"""Weighted values of the variances that stand for their posterior distribution.

The prior is flat on the standard deviation along each axis and on the partial correlations between
axes, or the user's inverse gamma, and flat on any shapes. Each variance is proposed from the shifted inverse
chi-squared law that is exact in balanced data, and importance weights correct for the rest.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from shrinkage.core.arrays import Floats, Integers, Mask
from shrinkage.engine.model.parameters import Parameters
from shrinkage.engine.model.point import Entries, Point
from shrinkage.engine.model.priors import inverse_gamma_penalty
from shrinkage.engine.search.quadratic import Quadratic

MOST_NODES, FEWEST_NODES = 256, 8
MOST_SHAPES = 6
GRID = 1001  # points on which a variance's law is tabulated
BUDGET = 3e7  # nanoseconds for one pass over the nodes
WELL_KNOWN = 0.1  # a variance with a smaller relative error moves standard errors by under 1%
# With under five levels a flat prior gives infinite variances. So it fades out, as a half normal, at
# this many times the response's total standard deviation.
FADE = 5.0


class Nodes(NamedTuple):
    points: Point
    weights: Floats

    @classmethod
    def weighted(cls, points: Point, log_weights: Floats) -> "Nodes":
        return cls(points, _normalised(log_weights))

    def possible(self) -> "Nodes":
        """Without those whose correlations do not fit together."""
        return Nodes(self.points[self.weights > 0], self.weights[self.weights > 0])

    def thinned(self, count: int) -> "Nodes":
        """At most `count` of them, by systematic resampling."""
        if count >= len(self.weights):
            return self
        chosen, times = np.unique(self.resample(count), return_counts=True)
        return Nodes(self.points[chosen], times / count)

    def resample(self, count: int) -> Integers:
        return np.searchsorted(np.cumsum(self.weights)[:-1], (np.arange(count) + 0.5) / count)


class Neighbourhood(NamedTuple):
    """What is known of the restricted likelihood at the estimate, which is one point."""

    point: Point
    quadratic: Quadratic
    trace: Floats  # the trace part of the gradient, for each variance
    levels: Integers  # behind each variance
    signs: Floats  # orient the axes by the data, so that the order of the columns changes nothing


def posterior_nodes(
    near: Neighbourhood,
    parameters: Parameters,
    criterion: Callable[[Point], Floats],
    cost: float,
    with_noise: bool = False,
) -> Nodes:
    """`with_noise` makes the prior flat on the standard deviation of an effect plus its level's noise.

    That differs only where the noise is the larger, as in a few 0/1 rows, and there it keeps up the coverage.
    """
    entries = parameters.entries
    variances, gradient = near.point.values[0], near.quadratic.gradient[0, entries.diagonal]
    count, varied = node_count(cost), ~parameters.frozen
    information, marginal = _information(near, entries, varied)
    if count < MOST_NODES:
        varied &= np.sqrt(2 / marginal[entries.diagonal]) > WELL_KNOWN * variances
    # Many shapes leave importance weights no nodes to spare, and hardly move the effects.
    shapes = np.arange(entries.size)[parameters.shapes][: MOST_SHAPES + 1]
    shapes, varied[parameters.shapes] = shapes if len(shapes) <= MOST_SHAPES else shapes[:0], False
    if not varied.any():
        return Nodes(near.point, np.ones(1))

    order = np.lexsort((gradient / near.trace, variances))[::-1]
    rank = np.argsort(order)
    pairs = [e for e in entries.off_diagonal if varied[entries.rows[e]] or varied[entries.columns[e]]]
    pairs.sort(key=lambda e: (rank[entries.columns[e]], rank[entries.rows[e]]))
    cube, log_weights = lattice(count, int(varied.sum()) + len(pairs) + len(shapes)), np.zeros(count)
    if parameters.shaped:
        own = np.r_[: varied.sum(), len(cube) - len(shapes) : len(cube)]
        tied = entries.diagonal[np.append(order[varied[order]], shapes)]
        hessian = near.quadratic.hessian[0][np.ix_(tied, tied)]
        cube[own], log_weights = _tied(cube[own], hessian, information[tied])
    uniforms = iter(cube)
    total = variances[parameters.terms].sum() + variances[parameters.residual].sum() + parameters.profiled
    spread = 1.0 if count < 64 else 0.8  # a wider proposal is safer, where there are nodes to spare

    deviations = np.sqrt(np.abs(variances))[None].repeat(count, 0)
    for j in order[varied[order]]:
        at = entries.diagonal[j]
        df = min(near.trace[j] ** 2 / information[at], near.levels[j])
        # In balanced data a variance plus its shift is `width` times chi-squared(df) / df, with that error.
        width = np.sqrt(df / marginal[at])
        peak = max(width - gradient[j] / marginal[at], 0.02 * width)
        shift = max(width - variances[j], 1e-3 * width)
        law = _VarianceLaw(df, shift, peak, _log_prior(parameters, j, total, shift if with_noise else 0.0))
        deviations[:, j], log_ratio = law.quantiles(next(uniforms), variances[j], spread)
        log_weights += log_ratio

    partial = np.zeros((count, entries.size, entries.size))
    for at in pairs:
        i, j = entries.rows[at], entries.columns[at]
        error = np.sqrt(2 / (spread * marginal[at])) / (deviations[:, i] * deviations[:, j])
        tail = ndtr(-1 / error)
        normal = ndtri(tail + next(uniforms) * (1 - 2 * tail))
        partial[:, i, j] = np.clip(normal * error, -1, 1) * near.signs[i] * near.signs[j]
        log_weights += normal**2 / 2 + np.log(error * (1 - 2 * tail))
    left = np.sqrt(np.cumprod(1 - partial**2, axis=2))
    roots = (partial + np.eye(entries.size)) * np.concatenate(
        [np.ones_like(left[..., :1]), left[..., :-1]], axis=2
    )
    roots *= deviations[..., None]
    points = entries.decompose(roots @ roots.mT)
    points.axes[:] = near.point.axes @ points.axes
    points.values[:, parameters.shapes] = variances[parameters.shapes]
    for j in shapes.tolist():
        error = np.sqrt(2 / (spread * marginal[entries.diagonal[j]]))
        centre = variances[j] - np.clip(gradient[j] * error**2 / 2, -3 * error, 3 * error)
        ends = ndtr((np.array([entries.floor[j], 1 if j in entries.capped else np.inf]) - centre) / error)
        normal = ndtri(ends[0] + next(uniforms) * (ends[1] - ends[0]))
        points.values[:, j] = centre + normal * error
        log_weights += normal**2 / 2
    nodes = Nodes.weighted(points, log_weights - criterion(points) / 2)
    return nodes.possible() if len(shapes) else nodes


def node_count(cost: float) -> int:
    return int(np.clip(BUDGET / cost, FEWEST_NODES, MOST_NODES))


def _tied(uniforms: Floats, hessian: Floats, information: Floats) -> tuple[Floats, Floats]:
    """Give the proposals the errors' correlations, by a normal copula, with its share of the log weights.

    A correlation trades against the variances so closely that independent proposals would mostly miss.
    """
    precision = hessian / np.sqrt(np.outer(information, information))
    np.fill_diagonal(precision, 1.01)
    covariance = np.linalg.inv(precision)
    deviations, independent = np.sqrt(covariance.diagonal()), ndtri(uniforms)
    tied = np.linalg.cholesky(covariance) @ independent / deviations[:, None]
    return ndtr(tied), (independent**2 - tied**2).sum(0) / 2


def _information(near: Neighbourhood, entries: Entries, free: Mask) -> tuple[Floats, Floats]:
    """Each entry's information with the others known, and with them unknown."""
    least = near.trace[entries.rows] * near.trace[entries.columns] / near.levels[entries.rows]
    own = near.quadratic.hessian[0].diagonal()
    least[np.isin(entries.rows, entries.capped)] = 1  # a correlation's range is two
    information = np.maximum(own, least * entries.multiplicity * 0.9)
    scale = free[entries.rows] / np.sqrt(information)
    correlation = near.quadratic.hessian[0] * scale[:, None] * scale
    np.fill_diagonal(correlation, 1.01)
    return information, information / (1.01 * np.linalg.inv(correlation).diagonal())


def _log_prior(parameters: Parameters, place: int, total: float, noise: float) -> Callable[[Floats], Floats]:
    """The log prior density of a standard deviation."""
    if prior := parameters.inverse_gamma.get(place):
        return lambda sd: np.log(sd) - inverse_gamma_penalty(prior, sd**2) / 2
    if place == parameters.residual.start:
        return lambda sd: -np.log(sd)
    return lambda sd: -(sd**2) / (2 * FADE**2 * total) - np.log1p(noise / np.maximum(sd**2, 1e-200)) / 2


class _VarianceLaw(NamedTuple):
    """A variance x whose likelihood is that of `peak` ~ (x + `shift`) chi-squared(df) / df."""

    df: float
    shift: float
    peak: float
    log_prior: Callable[[Floats], Floats]

    def quantiles(self, uniforms: Floats, estimate: float, spread: float) -> tuple[Floats, Floats]:
        """Standard deviations, and the log of the prior over the proposal's density at each."""
        # Seven standard deviations of the log, and more for the long tail that few degrees of freedom give.
        reach = 7 * np.sqrt(2 / self.df) + 12 / self.df
        ends = np.log([self.peak, estimate + self.shift])
        low = max(ends.min() - reach, np.log(self.shift))
        variances = np.exp(np.linspace(low, ends.max() + min(reach, 25), GRID)) - self.shift
        edges = np.sqrt(np.maximum(variances, 0))
        middle = (edges[1:] + edges[:-1]) / 2
        shifted = middle**2 + self.shift
        log_density = self.log_prior(middle) - spread * self.df / 2 * (np.log(shifted) + self.peak / shifted)
        log_density -= log_density.max()
        cumulative = np.append(0, np.cumsum(np.exp(log_density) * np.diff(edges)))
        deviations = np.interp(uniforms * cumulative[-1], cumulative, edges)
        cell = np.clip(np.searchsorted(edges, deviations) - 1, 0, len(middle) - 1)
        return deviations, self.log_prior(deviations) - log_density[cell]


def lattice(count: int, dimensions: int) -> Floats:
    """Evenly spread points in the unit cube, (dimensions, count), ascending along the first axis."""
    primes = [n for n in range(2, 12 * dimensions + 12) if all(n % d for d in range(2, int(n**0.5) + 1))]
    steps = np.append(0.5 / count, np.sqrt(primes[: dimensions - 1]))
    ranks = (np.outer(steps, np.arange(count) + 0.5) % 1).argsort(1).argsort(1)
    return (ranks + 0.5) / count


def _normalised(log_weights: Floats) -> Floats:
    """Weights that add to one, flattened where a few nodes would otherwise carry them all."""
    log_weights = np.nan_to_num(log_weights, nan=-np.inf, neginf=-np.inf)
    weights = np.exp(log_weights - log_weights.max())
    for _ in range(30):
        if weights.sum() ** 2 >= min(len(weights) * 0.6, 40) * (weights**2).sum():
            break
        weights **= 0.8
    return weights / weights.sum()
