"""Refuse a structure whose variances no response could determine, by the information at its optimum.

The slopes of V are linearly dependent just where their products with the data are.
"""

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError, listing
from shrinkage.core.sparse import dense
from shrinkage.engine.model.parameters import Parameters
from shrinkage.engine.model.point import Point
from shrinkage.engine.model.residuals.covariance import ResidualCovariance
from shrinkage.engine.objectives.linear import LinearFit, solution_at_optimum
from shrinkage.engine.solve.solution import Solution
from shrinkage.mixed.model.structure import Structure

NO_INFORMATION = 1e-11  # about a combination of variances, as a share of that about each
ABSORBED = 1e-5  # the share of a term's trace that the fixed effects leave, if that is all but nothing
VANISHING = 1e-4  # a residual variance, as a share of the largest, that is worth a look at its rows


def check_every_level_varies(structure: Structure, fit: LinearFit, responses: Floats, name: str) -> None:
    """Where the fixed effects fit a level's rows exactly, the likelihood has no maximum."""
    rows, shape = structure.frame.residual, fit.problem.plan.design.residual_structure
    if rows is None or shape is None or not shape.ratios:
        return
    values = fit.fitted.point.values[0, fit.problem.parameters.residual_shapes]
    variances = ResidualCovariance(shape, values).variances
    for level in np.flatnonzero(variances < VANISHING * variances.max()):
        own = np.flatnonzero(rows.visits == level)
        x, y = dense(structure.frame.design.take(own).x), responses[own]
        x = x[x.any(1)].T
        x /= np.linalg.norm(x, axis=0)
        coefficients, _, rank, _ = np.linalg.lstsq(x, y)
        if rank < len(own) and np.linalg.norm(y - x @ coefficients) <= 1e-10 * np.linalg.norm(y):
            raise ShrinkageError(
                f"The fixed effects fit the response {name} exactly where {rows.names[0]!r} is "
                f"{listing(rows.levels[[level]])}, as they do a change from baseline at the baseline, so it "
                "has no variance there. Leave those rows out."
            )


def check_informative(fit: LinearFit) -> None:
    parameters, design = fit.problem.parameters, fit.problem.plan.design
    if (fault := _fault(parameters, solution_at_optimum(fit))) is None:
        return
    # An optimum may lie where a sound model has no information, as at a correlation or a residual of zero.
    # Only a free covariance that runs off to a singular one is the data's own fault.
    structure = design.residual_structure
    free = structure is not None and any(own.visits for own in structure.correlations)
    if design.place and (fit.fitted.converged[0] or not free):
        fault = _fault(parameters, fit.problem.objective().solve(_ordinary_point(fit), np.arange(1)))
    if fault:
        raise ShrinkageError(fault)


def _ordinary_point(fit: LinearFit) -> Point:
    """One that is far from every bound, with no two values alike."""
    parameters, values = fit.problem.parameters, fit.fitted.point.values.copy()
    shares = np.linspace(0.7, 0.4, values.shape[1])
    values[:, parameters.terms] = shares[parameters.terms] * ~parameters.frozen[parameters.terms]
    values[:, parameters.residual] = 1
    values[:, parameters.shapes] = shares[parameters.shapes]
    if structure := parameters.design.residual_structure:
        values[:, parameters.residual_shapes] = structure.ordinary()
    return Point.diagonal(values)


def _fault(parameters: Parameters, solution: Solution) -> str | None:
    """Why the information at a solution's point is singular, if it is."""
    design = parameters.design
    trace, signal, information = (part[0] for part in solution.derivatives(reml=True))
    places = parameters.entries.rows[: len(signal)]
    free = np.array([not (parameters.frozen[at] or parameters.priors.pins(at)) for at in places.tolist()])
    whole = solution.traces()[0]
    for place, entry in enumerate(parameters.layout.entries.diagonal):
        if free[entry] and abs(trace[entry]) < ABSORBED * abs(whole[entry]):
            return (
                f"The fixed effects already give each level of {design.owner(place).name!r} its own value, "
                "so its variance cannot be estimated. Keep it as one or the other."
            )
    # A correlation has no information where its variance is zero, which is no fault of the model.
    sizes = np.sqrt(np.abs(information.diagonal()))
    free &= sizes > 0
    if not parameters.priors.residual:
        information = information - np.outer(signal, signal)
    gram = (information / np.outer(sizes, sizes))[np.ix_(free, free)]
    if not (len(gram) and np.isfinite(gram).all()):
        return None
    values, axes = np.linalg.eigh(gram)
    if values[0] < NO_INFORMATION:
        involved = places[free][np.abs(axes[:, 0]) > 0.01]
        names = dict.fromkeys(
            repr(design.owner(at).name) for at in involved[involved < parameters.terms.stop]
        )
        if not names:
            return (
                "The data cannot determine this residual covariance, as when there are few subjects for its "
                "visits, or one visit follows from the others. Use a simpler one, such as ar1()."
            )
        if len(names) < 2 or involved.max() >= parameters.residual_shapes.start:
            names["the residual"] = None
        return (
            f"The variances of {' and '.join(names)} cannot be told apart, since any split between them "
            "fits alike. Remove a term that another part already holds, or use a simpler structure."
        )
    return None
