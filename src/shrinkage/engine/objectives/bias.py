"""Whether Laplace's method has biased a fit with several terms, for a small part of that fit's cost.

Each term is integrated by a short rule of quadrature, with the others held at their modes. That moves the
gradient, and a Newton step says how far the estimates would follow.
"""

from copy import copy

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.engine.model.layout import Layout
from shrinkage.engine.model.parameters import Parameters
from shrinkage.engine.model.point import Point
from shrinkage.engine.model.priors import VariancePriors
from shrinkage.engine.objectives.laplace import LaplaceObjective
from shrinkage.engine.objectives.mode import Mode, Working
from shrinkage.engine.objectives.quadrature import MOST_EFFECTS, QuadratureObjective
from shrinkage.engine.search.quadratic import Optimum
from shrinkage.engine.solve.plan import Plan

HARMLESS = 0.015  # a bias, as a share of a standard deviation, or of a coefficient plus its standard error
NODES = 4  # the fewest whose error is of a higher order than Laplace's


def is_biased(objective: LaplaceObjective, found: Optimum) -> bool:
    parameters, design = objective.parameters, objective.plan.design
    entries, terms = parameters.entries, parameters.terms
    # Laplace's method is exact at a variance of zero, but its interval reaches further.
    point = found.point[np.zeros(1, np.intp)]
    point.values[0, terms] = np.maximum(point.values, found.errors * ~parameters.frozen)[0, terms]
    if not (found.converged[0] and objective.start):
        return True
    weights, variances = (
        np.abs(objective.start.expansion.weight),
        parameters.relative(point).matrices()[0].diagonal(),
    )
    doubtful = [
        place
        for place, (term, span) in enumerate(design.random_terms(), design.idle)
        if _rough_bias(term.weighted(np.sqrt(weights)).sizes(), variances[span.columns]) > HARMLESS
    ]
    if not doubtful:
        return False
    apart = all(
        design.terms[place].grouped and len(design.terms[place].z) <= MOST_EFFECTS for place in doubtful
    )
    if design.layout.patterned or not apart:
        return True
    mode = objective.mode(point)
    change = sum(_gradient_change(objective, point, mode, place) for place in doubtful)
    free = ~parameters.frozen[entries.rows]
    covariance = np.zeros((entries.count, entries.count))
    covariance[np.ix_(free, free)] = 2 * np.linalg.pinv(
        objective.hessian(point, mode)[np.ix_(free, free)], 0, True
    )
    shift, fixed = -covariance @ change / 2, parameters.entries_in(parameters.coefficients)

    moved = entries.move(point, shift[None]).matrices()[0].diagonal()
    errors = np.sqrt(np.einsum("ai,ab,bi->i", design.x_basis, covariance[fixed, fixed], design.x_basis))
    sizes = np.abs(point.values[0, parameters.coefficients] @ design.x_basis) + errors
    close_variances = np.abs(moved[terms] - variances) <= 2 * HARMLESS * variances
    return not (close_variances.all() and (np.abs(shift[fixed] @ design.x_basis) <= HARMLESS * sizes).all())


def _rough_bias(sizes: Floats, variances: Floats) -> float:
    """Of a term's standard deviations, if a level's fourth cumulant is as large as its information.

    With r a level's reliability and v its posterior variance, Laplace's gradient in the log of the variance
    then misses up to r (1 - r) v, against an information of r^2.
    """
    ratios = sizes.reshape(len(variances), -1) * variances[:, None]
    reliability, posterior = ratios / (1 + ratios), variances[:, None] / (1 + ratios)
    missed = (reliability * (1 - reliability) * posterior.sum(0)).sum(1)
    return float(np.max(missed / np.maximum((reliability**2).sum(1), 1e-300))) / 2


def _gradient_change(objective: LaplaceObjective, point: Point, mode: Mode, place: int) -> Floats:
    """What quadrature on one term adds to Laplace's gradient."""
    whole, parameters, family = objective.plan.design, objective.parameters, mode.working.family
    span, design = whole.layout.terms[place], copy(whole)
    design.terms, design.layout = [whole.terms[place]], Layout([whole.layout.shapes[place]])
    design.general = design.idle = False
    plan = Plan(design, None, objective.plan.cost, 1)
    effects = mode.effects
    effects[:, span.effects] = 0
    own = Parameters(design, VariancePriors(), linear=False, family=family.scalars)
    model = plan, own, family, objective.offset + whole.times_z(effects)[0]
    kept = np.r_[span.columns, parameters.terms.stop : parameters.entries.size]
    at = Point(point.values[:, kept], point.axes[:, kept[:, None], kept])
    laplace = LaplaceObjective(*model, Working(plan, family, mode.working.predictor, mode.working.expansion))
    before = laplace.likelihood(at, curvature=False).gradient[0]
    after = QuadratureObjective(*model, laplace.start, NODES).likelihood(at, curvature=False).gradient[0]
    change = np.zeros(parameters.entries.count)
    change[np.isin(parameters.entries.rows, kept)] = after - before
    return change
