"""Refuse a model that the data cannot determine."""

from collections.abc import Callable

import numpy as np

from shrinkage.core.arrays import Floats, Mask
from shrinkage.core.errors import ShrinkageError, counted
from shrinkage.engine.objectives.linear import LinearFit, LinearModel, LinearProblem
from shrinkage.mixed.checks.identifiability import check_identified
from shrinkage.mixed.checks.information import check_every_level_varies, check_informative
from shrinkage.mixed.model.structure import Structure

ROUNDING = 1e-13


def check_design(structure: Structure, model: LinearModel) -> None:
    design, priors = structure.design, model.parameters.priors
    if design.observations <= len(design.x):
        rows, columns = counted(design.observations, "row"), counted(len(design.x), "fixed column")
        raise ShrinkageError(f"There are only {rows} for {columns}. Use fewer fixed terms.")
    for term, span in design.random_terms():
        pinned = priors.residual or priors.pins(int(design.layout.places[span.columns.start]))
        if term.grouped and term.levels == design.observations and not (pinned or design.residual_structure):
            raise ShrinkageError(
                f"{term.name!r} has one row per level, so its variance "
                "cannot be told from the residual's. Remove it, or give priors={'residual': Fixed(...)}."
            )
    check_identified(structure, priors, model)


def _constant(structure: Structure, responses: Floats) -> Mask:
    if structure.compressed is None:
        return (responses == responses[:, :1]).all(1)
    ones = structure.compressed.dense[0]
    left = responses - np.outer(responses @ ones / (ones @ ones), ones)
    return np.linalg.norm(left, axis=1) <= ROUNDING / 10 * np.linalg.norm(responses, axis=1)


def check_responses(
    structure: Structure, problem: LinearProblem, responses: Floats, name: Callable[[Mask], str]
) -> None:
    """`name` says which of the `responses` (B, rows) a mask picks."""
    largest = np.abs(responses).max(1)
    if (wrong := (largest > 1e100) | ((largest > 0) & (largest < 1e-100))).any():
        raise ShrinkageError(f"The response {name(wrong)} is too large or too small to square. Rescale it.")
    if problem.parameters.priors.residual:
        return
    if (wrong := _constant(structure, responses)).any() and not structure.formula.offsets:
        raise ShrinkageError(f"The response {name(wrong)} is constant, so there is no variation to model.")
    if (wrong := problem.spread <= ROUNDING / 10 * problem.size).any():
        raise ShrinkageError(
            f"The fixed effects fit the response {name(wrong)} exactly, so there is no variance left to "
            "estimate. Remove the column that determines it."
        )
    if not structure.design.idle and (wrong := problem.exact_within_levels(ROUNDING)).any():
        raise _exact_fit(repr(structure.design.terms[0].name), name(wrong))


def check_optima(
    structure: Structure, fit: LinearFit, responses: Floats, name: Callable[[Mask], str]
) -> None:
    """An exact fit by several factors together shows only as a residual variance that runs to zero."""
    problem, fitted, design = fit.problem, fit.fitted, fit.problem.plan.design
    left = fitted.residual_variance / design.residual.scale * design.observations
    if (design.general or design.shaped) and len(left) == 1 and np.isfinite(fitted.criterion[0]):
        # Beside a nugget, rounding can stall the search on its way there.
        stalled = problem.parameters.nuggets and not fitted.converged[0]
        if problem.parameters.weak and (stalled or left[0] < 1e-6 * problem.spread[0] ** 2):
            raise ShrinkageError(
                "The weak prior drives the residual variance to zero, since the random terms can fit every "
                "row. Leave it out, or give the variances InverseGamma priors."
            )
        if _perfectly_correlated(fit):
            raise ShrinkageError(
                f"The residuals of {name(np.ones(1, np.bool_))} are perfectly correlated, as when it is the "
                "same in all of a subject's rows. Keep one row for each subject, and leave out residual."
            )
        check_every_level_varies(
            structure, fit, structure.less_offset(responses)[0], name(np.ones(1, np.bool_))
        )
        with np.errstate(all="ignore"):
            check_informative(fit)
    wrong = ((left < 1e-9 * problem.spread**2) & ~fitted.converged) | ~np.isfinite(fitted.criterion)
    if wrong.any():
        raise _exact_fit("the grouping factors", name(wrong))


def _perfectly_correlated(fit: LinearFit) -> bool:
    """Beside a nugget, which gives each row noise of its own, a correlation of one is like any other."""
    parameters, values = fit.problem.parameters, fit.fitted.point.values[0]
    if values[parameters.nuggets].any() or fit.fitted.converged[0]:
        return False
    return bool((np.abs(values[parameters.residual_correlations]) > 1 - 1e-5).any())


def _exact_fit(what: str, response: str) -> ShrinkageError:
    return ShrinkageError(
        f"The effects of {what} fit the response {response} exactly, or too nearly to leave a residual "
        "variance. Remove repeated rows, or the term that determines it."
    )
