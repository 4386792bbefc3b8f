"""Refuse variances that no response could determine: any value would fit as well as any other."""

from itertools import combinations

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError
from shrinkage.engine.model.design import ConditionedDesign, term_totals
from shrinkage.engine.model.layout import TermSpan
from shrinkage.engine.model.levels import partners
from shrinkage.engine.model.priors import WEAK_POWER, VariancePriors
from shrinkage.engine.model.terms import ConditionedTerm
from shrinkage.engine.objectives.linear import LinearModel
from shrinkage.mixed.model.structure import Structure


def check_identified(structure: Structure, priors: VariancePriors, linear: LinearModel | None = None) -> None:
    design = structure.design
    for term, span in design.random_terms():
        place = design.layout.places[span.columns.start]
        df = term.levels - 1 if linear and linear.reml else term.levels
        if priors.terms.get(place) == "weak" and df <= WEAK_POWER * span.width:
            raise ShrinkageError(
                f"{term.name!r} has too few levels for the weak prior, which would make its variance "
                "infinite. Make it a fixed factor, or give it an InverseGamma prior."
            )
        if term.shares is not None or any(term.patterns):  # left to `check_informative`
            continue
        if (term.levels if term.grouped else len(np.unique(term.codes))) <= len(design.x):
            _check_beyond_fixed(design, priors, term, span)
        if span.width > 1 and term.grouped:
            _check_distinct(design, priors, term, span, linear)
    _check_partitions(design, priors)


def _check_beyond_fixed(
    design: ConditionedDesign, priors: VariancePriors, term: ConditionedTerm, span: TermSpan
) -> None:
    explained = term_totals(term, design.x).swapaxes(0, 1).reshape(span.width, -1)
    left = (term.z @ term.z.T - explained @ explained.T) / design.observations
    for block in design.layout.entries.blocks:
        if span.columns.start <= block.start < span.columns.stop and not _pinned(design, priors, block.start):
            own = slice(block.start - span.columns.start, block.stop - span.columns.start)
            if np.linalg.eigvalsh(left[own, own])[0] < 1e-9:
                raise ShrinkageError(
                    f"The fixed effects already give each level of {term.name!r} its own "
                    "value, so its variance cannot be estimated. Keep it as one or the other."
                )


def _check_distinct(
    design: ConditionedDesign,
    priors: VariancePriors,
    term: ConditionedTerm,
    span: TermSpan,
    linear: LinearModel | None,
) -> None:
    """The matrices that a term's variances and covariances add to V must be linearly independent."""
    entries, k, start = design.layout.entries, span.width, span.columns.start
    mine = np.isin(
        entries.rows, [column for column in range(start, start + k) if not _pinned(design, priors, column)]
    )
    i, j = entries.rows[mine] - start, entries.columns[mine] - start
    if not len(i):
        return
    if linear and span is design.layout.first:  # already summed, which saves a pass over the rows
        own = linear.reduction.blocks.own
        sums = np.einsum("iaq,jaq->ijq", own, own)
    else:
        sums = term.totals(term.z)
    flat = sums.reshape(k * k, -1)
    products = (flat @ flat.T).reshape(k, k, k, k)
    gram = (products[i[:, None], i, j[:, None], j] + products[i[:, None], j, j[:, None], i]) / 2
    if _dependent(gram):
        raise ShrinkageError(
            f"The effects of {term.name!r} cannot be told apart, as when a slope's column is the same in "
            "all of a level's rows. Give slopes only to columns that vary within the levels."
        )
    traces, rows = sums.sum(2)[i, j], design.observations
    rivals_residual = linear and not priors.residual and term.levels * k >= rows
    if rivals_residual and _dependent(np.block([[gram, traces[:, None]], [traces, rows]])):
        raise ShrinkageError(
            f"{term.name!r} has as many effects as there are rows ({rows:,}), so their variances cannot be "
            "told from the residual's. Use fewer slopes, or || in place of |. For a free covariance among "
            f"visits, as in mmrm, give residual='us(visit | {term.name})' in place of the term."
        )


def _pinned(design: ConditionedDesign, priors: VariancePriors, column: int) -> bool:
    return priors.pins(int(design.layout.places[column]))


def _dependent(gram: Floats) -> bool:
    scale = np.sqrt(gram.diagonal())
    return not scale.all() or bool(np.linalg.eigvalsh(gram / scale / scale[:, None])[0] < 1e-13)


def _check_partitions(design: ConditionedDesign, priors: VariancePriors) -> None:
    spans = design.random_terms()
    free = [term for term, span in spans if term.grouped and not _pinned(design, priors, span.columns.start)]
    for one, other in combinations(free, 2):
        alike = one.levels == other.levels and set(one.columns) & set(other.columns)
        if alike and partners(one.codes, other.codes, one.levels) is not None:
            raise ShrinkageError(
                f"{one.name!r} and {other.name!r} group the rows in the same way, so their variances "
                "cannot be told apart. Keep one of them."
            )
