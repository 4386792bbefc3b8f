"""Refuse a structure whose variances no response could determine, by the information at its optimum.

The slopes of V are linearly dependent just where their products with the data are.
"""

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError, listing
from shrinkage.core.sparse import dense
from shrinkage.engine.model.residuals.covariance import ResidualCovariance
from shrinkage.engine.objectives.linear import LinearFit, solution_at_optimum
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
    parameters, design, solution = fit.problem.parameters, fit.problem.plan.design, solution_at_optimum(fit)
    trace, signal, information = (part[0] for part in solution.derivatives(reml=True))
    places = parameters.entries.rows[: len(signal)]
    free = np.array([not (parameters.frozen[at] or parameters.priors.pins(at)) for at in places.tolist()])
    whole = solution.traces()[0]
    for place, entry in enumerate(parameters.layout.entries.diagonal):
        if free[entry] and abs(trace[entry]) < ABSORBED * abs(whole[entry]):
            raise ShrinkageError(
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
        return
    values, axes = np.linalg.eigh(gram)
    if values[0] < NO_INFORMATION:
        involved = places[free][np.abs(axes[:, 0]) > 0.01]
        names = dict.fromkeys(
            repr(design.owner(at).name) for at in involved[involved < parameters.terms.stop]
        )
        if not names:
            raise ShrinkageError(
                "The data cannot determine this residual covariance, as when there are few subjects for its "
                "visits, or one visit follows from the others. Use a simpler one, such as ar1()."
            )
        if len(names) < 2 or involved.max() >= parameters.residual_shapes.start:
            names["the residual"] = None
        raise ShrinkageError(
            f"The variances of {' and '.join(names)} cannot be told apart, since any split between them "
            "fits alike. Remove a term that another part already holds, or use a simpler structure."
        )
