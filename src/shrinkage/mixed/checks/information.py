"""Refuse a structure whose variances no response could determine, by the information at its optimum.

The slopes of V are linearly dependent just where their products with the data are.
"""

import numpy as np

from shrinkage.core.errors import ShrinkageError
from shrinkage.engine.objectives.linear import LinearFit, solution_at_optimum

NO_INFORMATION = 1e-11  # about a combination of variances, as a share of that about each
ABSORBED = 1e-5  # the share of a term's trace that the fixed effects leave, if that is all but nothing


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
        if len(names) < 2 or involved.max() >= parameters.residual_shapes.start:
            names["the residual"] = None
        raise ShrinkageError(
            f"The variances of {' and '.join(names)} cannot be told apart, since any split between them "
            "fits alike. Remove a term that another part already holds, or use a simpler structure."
        )
