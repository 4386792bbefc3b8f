"""When a generalised model's response is predicted perfectly, so that an estimate is infinite."""

from itertools import combinations

import numpy as np

from shrinkage.core.arrays import Floats, Integers, Mask
from shrinkage.core.errors import ShrinkageError, counted, listing, named_rows
from shrinkage.core.sparse import ModelColumns, dense, indicators
from shrinkage.engine.model.conditioning import orthonormalised
from shrinkage.engine.objectives.escape import LIMIT
from shrinkage.engine.objectives.generalised import GeneralisedFit, GeneralisedProblem
from shrinkage.engine.objectives.glm import regress
from shrinkage.formula import INTERCEPT, treatment_columns
from shrinkage.mixed.model.cells import any_of, cell_name, fixed_factors
from shrinkage.mixed.model.parts import DISPERSION
from shrinkage.mixed.model.structure import Structure

RUNAWAY_VARIANCE = 50.0
RUNAWAY_PREDICTOR = 15.0
MOST_TERMS_TRIED = 10
ROUGH_VARIANCE = 9.0
NO_NOISE = 1e-12
WIDEST_OFFSET = 50.0


class Separation(ShrinkageError):
    """Something predicts the response perfectly."""


def extreme_cells(structure: Structure, problem: GeneralisedProblem) -> Floats | None:
    """The sign of each row's infinite predictor, if cells of the factors hold only zeros or successes."""
    if problem.regression.escape is None:
        return None
    _, x = treatment_columns(structure.frame.coding, structure.frame.design.x)
    extreme = problem.family.extreme()
    cells, sides = x[indicators(x)], np.zeros(len(extreme))
    while len(cells) and not sides.all():
        moved = _escape(problem, cells * np.where(sides == 0, 1.0, 0.0), LIMIT * sides)
        if moved is None:
            return sides if sides.any() else None
        sides = np.where(np.abs(moved) > 1e-4 * np.abs(moved).max(), np.sign(moved), sides)
    return None


def escape_notes(structure: Structure, fit: GeneralisedFit) -> list[str]:
    if not fit.escape:
        return []
    names, notes = np.array(structure.frame.coding.columns), []
    for side, value in ((-1, "at its lowest"), (1, "at its highest")):
        if (rows := fit.escape.sides == side).any():
            notes.append(f"{structure.formula.response!r} is {value} in all of {_cells(structure, rows)}.")
    infinite = names[fit.escape.limits(np.eye(len(names))) != 0].tolist()
    return [
        f"Separation: {' '.join(notes)} So there is no finite estimate of {listing(infinite)}. Every other "
        "estimate and test is from the other rows."
    ]


def check_problem(structure: Structure, problem: GeneralisedProblem) -> None:
    extreme, name, design = problem.family.extreme(), structure.formula.response, structure.design
    if extreme[0] and (extreme == extreme[0]).all():
        value = "a success" if extreme[0] > 0 else "zero"
        raise Separation(f"The response {name!r} is {value} in every row, so there is nothing to model.")
    if (escape := problem.regression.escape) is not None:
        raise Separation(_by_fixed_effects(structure, problem, escape))
    for term, span in design.random_terms():
        pinned = problem.parameters.priors.pins(int(design.layout.places[span.columns.start]))
        free = term.grouped and INTERCEPT in term.columns and not pinned
        if not (free and _unvarying(term.codes, extreme).all()):
            continue
        if term.levels == design.rows:
            raise Separation(
                f"{term.name!r} has one row per level, and a single success or failure says nothing of its "
                "variance. Remove it, or give it a Fixed prior."
            )
        raise Separation(
            f"Separation: {name!r} never varies within a level of {term.name!r}, so that factor's variance "
            "has no finite estimate. Remove it, or give it a Fixed prior."
        )


def check_fit(structure: Structure, fit: GeneralisedFit) -> None:
    """Group effects can separate the outcomes together, which shows only as the estimates run off."""
    problem, fitted = fit.problem, fit.fitted
    if not (fitted.converged[0] or fit.escape) and np.ptp(problem.offset) > WIDEST_OFFSET:
        raise Separation(
            f"The offset spans {np.ptp(problem.offset):,.0f} on the {problem.family.link.name} scale, too "
            "much to fit. For an exposure t, write offset(log(t))."
        )
    _check_noise(structure, fit)
    terms = problem.parameters.terms
    variances = np.where(problem.parameters.frozen[terms], 0, fitted.components[0].diagonal()[terms])
    if not variances.max() > RUNAWAY_VARIANCE:
        return
    # Only rows at a limit count: a large predictor is sound for a huge count or a tiny rate.
    fixed, extreme = (
        fitted.coefficients[0] @ structure.frame.design.x + problem.offset,
        problem.family.extreme(),
    )
    if (extreme * fit.predictor() >= 0).all() and np.abs(fixed * extreme).mean() > RUNAWAY_PREDICTOR:
        raise Separation(
            f"Separation: the effects of {structure.design.owner(int(variances.argmax())).name!r} predict "
            f"{structure.formula.response!r} all but perfectly, so the estimates run off. Remove that "
            "factor, or give it a Fixed prior."
        )


def rough_notes(fit: GeneralisedFit) -> list[str]:
    """Short of separation: a level that never varies has a lopsided likelihood, which a normal fits badly."""
    if fit.integration != 1:
        return []
    notes, parameters, design = [], fit.problem.parameters, fit.problem.plan.design
    for term, span in design.random_terms():
        first = span.columns.start
        free = term.grouped and not parameters.frozen[design.layout.places[first]]
        if free and fit.fitted.covariance[0, first, first] > ROUGH_VARIANCE:
            unvarying = int(_unvarying(term.codes, fit.problem.family.extreme()).sum())
            if 2 * unvarying > term.levels:
                notes.append(
                    f"The response never varies in {unvarying:,} of the {term.levels:,} levels of "
                    f"{term.name!r}, so the Laplace approximation may overstate that variance and the "
                    "coefficients. Fit it with quadrature='auto'."
                )
    return notes


def _check_noise(structure: Structure, fit: GeneralisedFit) -> None:
    """A density grows without limit as its dispersion vanishes."""
    saturated = structure.design.observations <= len(structure.design.x)  # which may converge on rounding
    if fit.fitted.converged[0] and not saturated:
        return
    for submodel in fit.family.submodels:
        if submodel.name != DISPERSION or submodel.may_vanish:
            continue
        if (exact := np.broadcast_to(submodel.per_row() < NO_NOISE, structure.design.rows)).any():
            where = "every row" if exact.all() else named_rows(structure.frame.index[exact])
            raise Separation(
                f"The model fits {structure.formula.response!r} exactly in {where}, which leaves no "
                "dispersion to estimate. Use fewer terms."
            )


def _unvarying(codes: Integers, extreme: Floats) -> Mask:
    """The levels whose rows are all zeros, or all successes."""
    return np.abs(np.bincount(codes, extreme)) == np.bincount(codes)


def _by_fixed_effects(structure: Structure, problem: GeneralisedProblem, escape: Floats) -> str:
    x, assign = dense(structure.frame.design.x), np.array(structure.frame.coding.assign)
    moved = escape @ problem.plan.design.x
    shares = np.abs(escape @ problem.plan.design.x_basis) * np.abs(x).max(1)
    terms = list(dict.fromkeys(assign[(shares > 1e-4 * shares.max()) & (assign != INTERCEPT)].tolist()))
    # Where one term separates, others can ride along in the direction that was found.
    for term in terms[::-1] if len(terms) <= MOST_TERMS_TRIED else []:
        others = [other for other in terms if other != term]
        if others and (found := _escape(problem, x[np.isin(assign, [INTERCEPT, *others])])) is not None:
            terms, moved = others, found
    rows = np.abs(moved) > 1e-4 * np.abs(moved).max()
    where = "every row" if rows.all() else _cells(structure, rows)
    return (
        f"Separation: {listing(terms or [INTERCEPT])} can predict {structure.formula.response!r} perfectly "
        f"in {where}, so an estimate is infinite. Drop the term, merge its levels, or make it a grouping "
        "factor."
    )


def _escape(problem: GeneralisedProblem, x: ModelColumns, offset: Floats | float = 0.0) -> Floats | None:
    """How each row's predictor moves, if these columns separate the outcomes by themselves."""
    ones = np.ones(x.shape[1])
    with np.errstate(all="ignore"):
        basis = orthonormalised(x, ones)[2] * (ones * np.sqrt(len(ones)))
        if not len(basis):
            return None
        escape = regress(problem.family, basis, offset).escape
    return None if escape is None else escape @ basis


def _cells(structure: Structure, rows: Mask) -> str:
    """Some rows, by the cells of the fewest fixed factors that they fill. Failing that, by their labels."""
    factors = list(fixed_factors(structure.frame).values())[:MOST_TERMS_TRIED]
    cells, left = [], rows.copy()
    for crossed in (c for size in (1, 2, 3) for c in combinations(factors, size)):
        for codes in np.unique([factor.codes[left] for factor in crossed], axis=1).T:
            cell = np.all([factor.codes == code for factor, code in zip(crossed, codes, strict=True)], axis=0)
            if rows[cell].all():
                cells.append(cell_name(crossed, codes))
                left &= ~cell
    if left.any():
        return named_rows(structure.frame.index[rows])
    return f"the {counted(int(rows.sum()), 'row')} with {any_of(cells)}"
