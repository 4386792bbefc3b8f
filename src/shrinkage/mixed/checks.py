"""Refuse a model that the data cannot determine."""

from itertools import combinations

import numpy as np

from shrinkage.engine.levels import level_sums
from shrinkage.engine.linear import LinearEstimates, LinearModel, LinearProblem
from shrinkage.engine.penalty import WEAK_POWER, Penalty
from shrinkage.errors import ShrinkageError, counted
from shrinkage.mixed.structure import Structure

NOT_CONVERGED = (
    "The search for the variances stopped before it reached an optimum, so the estimates may be off. "
    "Try fewer random terms, or priors='weak'."
)
ROUNDING = 1e-13


def check_design(structure: Structure, model: LinearModel) -> None:
    design, penalty = model.design, model.penalty
    if design.rows <= len(design.x):
        raise ShrinkageError(
            f"There are only {counted(design.rows, 'row')} for {counted(len(design.x), 'fixed column')}. "
            "Use fewer fixed terms."
        )
    pinned = {*penalty.fixed, *penalty.inverse_gamma}
    for term, z in zip(design.layout.terms, design.z, strict=True):
        name, free = structure.name_variance(term.columns.start), term.columns.start not in pinned
        if term.levels == design.rows and free and -1 not in pinned:
            raise ShrinkageError(
                f"{name!r} has one row per level, so its variance cannot be told from the residual's. Remove "
                "it, or give the residual variance with priors={'residual': Fixed(...)}."
            )
        if (
            term.width > 1
            and term.correlated
            and term.levels * term.width >= design.rows
            and -1 not in pinned
        ):
            _check_saturated(name, term.levels, z, design.codes[design.layout.terms.index(term)], design.rows)
        if term.columns.start in penalty.weak and term.levels - model.reml <= WEAK_POWER * term.width:
            raise ShrinkageError(
                f"{name!r} has too few levels for the weak prior, which would make its variance infinite. "
                "Make it a fixed factor, or give it an InverseGamma prior."
            )
    check_identified(structure, penalty)


def _check_saturated(name: str, levels: int, z: np.ndarray, codes: np.ndarray, rows: int) -> None:
    """Levels that all have the same k rows leave nothing over for the residual variance."""
    own = level_sums(codes, levels, z, z)
    if levels * len(z) == rows and np.allclose(own, own[..., :1]):
        raise ShrinkageError(
            f"{name!r} has as many effects as there are rows ({rows:,}), so their variances cannot be told "
            "from the residual's. Use fewer slopes, or || in place of |."
        )


def check_identified(structure: Structure, penalty: Penalty) -> None:
    """Each free variance must have something to itself, beyond the fixed effects and the other factors."""
    design, terms = structure.design, structure.design.layout.terms
    pinned = {*penalty.fixed, *penalty.inverse_gamma}
    for term, codes, z in zip(terms, design.codes, design.z, strict=True):
        if term.levels > len(design.x):
            continue
        explained = level_sums(codes, term.levels, z, design.x).reshape(term.width, -1)
        left = (z @ z.T - explained @ explained.T) / design.rows
        for block in design.layout.entries.blocks:
            if term.columns.start <= block.start < term.columns.stop and block.start not in pinned:
                own = slice(block.start - term.columns.start, block.stop - term.columns.start)
                if np.linalg.eigvalsh(left[own, own])[0] < 1e-9:
                    name = structure.name_variance(block.start)
                    raise ShrinkageError(
                        f"The fixed effects already give each level of {name!r} its own value, so its "
                        "variance cannot be estimated. Keep it as one or the other."
                    )
    for a, b in combinations(range(len(terms)), 2):
        columns = terms[a].columns.start, terms[b].columns.start
        if terms[a].levels == terms[b].levels and not pinned.intersection(columns):
            partner = np.empty(terms[a].levels, np.int32)
            partner[design.codes[a]] = design.codes[b]
            shared = set(structure.groupings[design.order[a]].columns).intersection(
                structure.groupings[design.order[b]].columns
            )
            if shared and np.array_equal(partner[design.codes[a]], design.codes[b]):
                one, other = map(structure.name_variance, columns)
                raise ShrinkageError(
                    f"{one!r} and {other!r} group the rows in the same way, so their variances cannot be "
                    "told apart. Keep one of them."
                )


def check_response(structure: Structure, problem: LinearProblem) -> None:
    penalty, name = problem.model.penalty, structure.formula.response
    if not 1e-100 < problem.size[0] + (not structure.response.any()) < 1e100:
        raise ShrinkageError(f"The response {name!r} is too large or too small to square. Rescale it.")
    if -1 in penalty.fixed or -1 in penalty.inverse_gamma:
        return
    if np.ptp(structure.response) == 0 and structure.frame.design.offset is None:
        raise ShrinkageError(f"The response {name!r} is constant, so there is no variation to model.")
    if problem.spread[0] <= ROUNDING / 10 * problem.size[0]:
        raise ShrinkageError(
            f"The fixed effects fit {name!r} exactly, so there is no variance left to estimate. "
            "Remove the column that determines it."
        )
    if problem.exact_within_levels(ROUNDING)[0]:
        raise _exact_fit(structure, repr(structure.name_variance(0)))


def check_optimum(structure: Structure, problem: LinearProblem, estimates: LinearEstimates) -> None:
    """An exact fit by several factors together shows only as a residual variance that runs to zero."""
    share = estimates.residual_variance[0] / problem.model.design.mean_weight / problem.spread[0] ** 2
    vanishing = share * problem.model.design.rows < 1e-9 and not estimates.converged[0]
    if vanishing or not np.isfinite(estimates.criterion[0]):
        raise _exact_fit(structure, "the grouping factors")


def _exact_fit(structure: Structure, what: str) -> ShrinkageError:
    return ShrinkageError(
        f"The effects of {what} fit {structure.formula.response!r} exactly, or too nearly to leave a "
        "residual variance. Remove repeated rows, or the term that determines the response."
    )
