"""Posterior nodes where a term can fit every row, as a kinship does with one row for each line.

The residual variance may then be zero, so the ratios to it have no upper bound. Each term's share of a
row's variance has, and V is linear in those shares. The prior is flat on them and on the correlations. The
proposal is the likelihood's normal approximation, cut off at the bounds.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from shrinkage.core.arrays import Floats, Integers, Mask
from shrinkage.engine.inference.nodes import MOST_NODES, MOST_SHAPES, WELL_KNOWN, Nodes, lattice, node_count
from shrinkage.engine.model.parameters import Parameters
from shrinkage.engine.model.point import Point
from shrinkage.engine.solve.reduction import NO_DATA
from shrinkage.engine.solve.solution import Solution

CROWDED = 2 / 3  # effects for each row, beyond which too few rows repeat to settle the residual variance
LEAST_SHARE = 0.02  # of the residual, at which the derivatives in the ratios keep their digits
SPREAD = 0.6  # the proposal's share of the information, since a wider one is safer
FARTHEST = 2.0  # standard errors beyond a bound, at which a proposal may be centred


def goes_by_share(parameters: Parameters, sizes: Floats) -> bool:
    """`sizes` is the diagonal of Z'Z."""
    design, entries = parameters.design, parameters.entries
    plain = entries.size == parameters.terms.stop + len(entries.capped) and not entries.correlated
    if not (parameters.profiled and plain and (design.general or design.shaped)):
        return False
    effects = [np.count_nonzero(sizes[span.effects] >= 2 * NO_DATA) for _, span in design.random_terms()]
    crowded = int(max(effects, default=0)) > CROWDED * design.observations
    return crowded and len(entries.capped) <= MOST_SHAPES


def nodes_by_share(
    point: Point,
    parameters: Parameters,
    solve: Callable[[Point], Solution],
    criterion: Callable[[Point], Floats],
    cost: float,
) -> Nodes:
    """`point` is the estimate, and `criterion` the profiled restricted one."""
    design, free, count = parameters.design, np.flatnonzero(~parameters.frozen), node_count(cost)
    places = free[free < parameters.terms.stop]
    terms, columns = len(places), np.bincount(design.layout.places)[places]  # that share each variance
    floor = parameters.entries.floor[free]

    inside = point[np.zeros(1, np.intp)]
    inside.values[0, places] /= max(LEAST_SHARE * point.values[0, places] @ columns, 1)
    ratios = inside.values[0, places] * columns
    start = np.append(ratios / (1 + ratios.sum()), inside.values[0, free[terms:]])
    jacobian = np.eye(parameters.entries.size)[:, free]
    jacobian[places, :terms] = (np.eye(terms) + ratios[:, None]) * (1 + ratios.sum()) / columns[:, None]
    # The search's own Hessian has a floor, which would pass for information about the shares.
    trace, signal, information = (part[0] for part in solve(inside).derivatives(reml=True))
    df = design.observations - len(design.x)
    precision = jacobian.T @ (information - np.outer(signal, signal)) @ jacobian * df / 2
    flat = np.diag(4 / (1 - floor) ** 2)  # so that what has no information is spread over its range
    errors = np.sqrt(np.linalg.inv(precision + flat).diagonal()[:terms])
    if count < MOST_NODES and (errors < WELL_KNOWN * np.minimum(start[:terms], 1 / (1 + ratios.sum()))).all():
        return Nodes(point, np.ones(1))

    pull = flat @ ((1 + floor) / 2 - start) - (trace - df * signal) @ jacobian / 2
    centre = start + np.linalg.solve(precision + flat, pull)
    root = np.linalg.cholesky(np.linalg.inv(SPREAD * precision + flat))
    values, log_weights = _Proposal(start, centre, root, floor, _owners(parameters, places)).values(count)
    values[:terms] /= (1 - values[:terms].sum(0)) * columns[:, None]
    points = point[np.zeros(count, np.intp)]
    points.values[:, free] = values.T
    return Nodes.weighted(points, log_weights - criterion(points) / 2).possible()


def _owners(parameters: Parameters, places: Integers) -> Mask:
    """For each correlation, the shares that it is a correlation of. The residual's has none."""
    owners = np.zeros((len(parameters.entries.capped), len(places)), np.bool_)
    for row, own in zip(owners, parameters.design.layout.with_correlation, strict=False):
        row[:] = (own.places.start <= places) & (places < own.places.stop)
    return owners


class _Proposal(NamedTuple):
    """A normal law of the shares and then the correlations, each cut off at its bounds given those before."""

    start: Floats  # where the information was read
    centre: Floats
    root: Floats  # of the covariance, lower triangular
    floor: Floats
    owners: Mask

    def values(self, count: int) -> tuple[Floats, Floats]:
        """(dimensions, count), and minus the log density of each."""
        values, normals = np.zeros((2, len(self.centre), count))
        log_weights, terms = np.zeros(count), self.owners.shape[1]
        for j, uniforms in enumerate(lattice(count, len(self.centre))):
            floor, ceiling = self.floor[j], 1 - values[:j].sum(0) if j < terms else 1
            expected = self.centre[j] + self.root[j] @ normals
            error = self.root[j, j] * (1 if j < terms else self._widening(j - terms, values[:terms]))
            mean = np.clip(expected, floor - FARTHEST * error, ceiling + FARTHEST * error)
            low, high = ndtr((floor - mean) / error), ndtr((ceiling - mean) / error)
            normal = ndtri(low + uniforms * (high - low))
            values[j] = mean + error * normal
            normals[j] = (values[j] - expected) / error
            log_weights += normal**2 / 2 + np.log(error * (high - low))
        return values, log_weights

    def _widening(self, correlation: int, shares: Floats) -> Floats:
        """A correlation's error grows as its owner's share falls."""
        own, start = self.owners[correlation], self.start[: len(shares)]
        fall = start[own].sum() / shares[own].sum(0) if own.any() else (1 - start.sum()) / (1 - shares.sum(0))
        return np.maximum(fall, 1)
