"""Refuse a model that the data cannot determine."""

import warnings
from collections.abc import Callable
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from shrinkage.engine.arrays import Floats, Mask
from shrinkage.engine.fitted import Fitted
from shrinkage.engine.levels import level_sums
from shrinkage.engine.linear import LinearModel, LinearProblem
from shrinkage.engine.penalty import WEAK_POWER, Penalty
from shrinkage.errors import ConvergenceWarning, ShrinkageError, counted
from shrinkage.mixed.structure import Structure

if TYPE_CHECKING:
    from shrinkage.mixed.fit import MixedFit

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
    check_identified(structure, penalty, model.reml)


def _check_saturated(name: str, levels: int, z: np.ndarray, codes: np.ndarray, rows: int) -> None:
    """Levels that all have the same k rows leave nothing over for the residual variance."""
    own = level_sums(codes, levels, z, z)
    if levels * len(z) == rows and np.allclose(own, own[..., :1]):
        raise ShrinkageError(
            f"{name!r} has as many effects as there are rows ({rows:,}), so their variances cannot be told "
            "from the residual's. Use fewer slopes, or || in place of |."
        )


def check_identified(structure: Structure, penalty: Penalty, reml: bool) -> None:
    """Each free variance must have something to itself, beyond the fixed effects and the other factors."""
    design, terms = structure.design, structure.design.layout.terms
    pinned = {*penalty.fixed, *penalty.inverse_gamma}
    for term, codes, z in zip(terms, design.codes, design.z, strict=True):
        if term.columns.start in penalty.weak and term.levels - reml <= WEAK_POWER * term.width:
            raise ShrinkageError(
                f"{structure.name_variance(term.columns.start)!r} has too few levels for the weak prior, "
                "which would make its variance infinite. Make it a fixed factor, or use InverseGamma."
            )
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


def check_responses(
    structure: Structure, problem: LinearProblem, responses: Floats, name: Callable[[Mask], str]
) -> None:
    """`name` says which of the `responses` (B, rows) a mask picks."""
    if (wrong := responses.any(1) & ~((problem.size > 1e-100) & (problem.size < 1e100))).any() and (
        structure.frame.design.offset is None or problem.size[wrong].any()
    ):
        raise ShrinkageError(f"The response {name(wrong)} is too large or too small to square. Rescale it.")
    if -1 in problem.penalty.fixed or -1 in problem.penalty.inverse_gamma:
        return
    if (wrong := (responses == responses[:, :1]).all(1)).any() and structure.frame.design.offset is None:
        raise ShrinkageError(f"The response {name(wrong)} is constant, so there is no variation to model.")
    if (wrong := problem.spread <= ROUNDING / 10 * problem.size).any():
        raise ShrinkageError(
            f"The fixed effects fit the response {name(wrong)} exactly, so there is no variance left to "
            "estimate. Remove the column that determines it."
        )
    if (wrong := problem.exact_within_levels(ROUNDING)).any():
        raise _exact_fit(repr(structure.name_variance(0)), name(wrong))


def check_optimum(structure: Structure, problem: LinearProblem, fitted: Fitted) -> None:
    """An exact fit by several factors together shows only as a residual variance that runs to zero."""
    residual = fitted.residual_variance[0] / problem.design.mean_weight
    vanishing = residual * problem.design.rows < 1e-9 * problem.spread[0] ** 2 and not fitted.converged[0]
    if vanishing or not np.isfinite(fitted.criterion[0]):
        raise _exact_fit("the grouping factors", repr(structure.formula.response))


def _exact_fit(what: str, response: str) -> ShrinkageError:
    return ShrinkageError(
        f"The effects of {what} fit the response {response} exactly, or too nearly to leave a residual "
        "variance. Remove repeated rows, or the term that determines it."
    )


def announced(fit: "MixedFit") -> "MixedFit":
    """Warn the caller of `lmer` or `glmer` about a search that stopped short."""
    if not fit.converged:
        warnings.warn(NOT_CONVERGED, ConvergenceWarning, stacklevel=4)
    return fit
