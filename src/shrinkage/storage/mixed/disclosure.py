"""The fits whose sums would give single responses away, and so are saved without those sums."""

import numpy as np
import scipy.sparse as sp

from shrinkage.engine.model.design import ConditionedDesign
from shrinkage.mixed.model.parts import ZERO
from shrinkage.mixed.record import FitRecord

CANONICAL = {("binomial", "logit"), ("poisson", "log")}  # whose working weights are free of the response


def sums_show_responses(record: FitRecord) -> bool:
    return _has_lone_pairs(record) or _has_lone_visits(record.design)


def _has_lone_pairs(record: FitRecord) -> bool:
    """Where two levels meet in one row, their sum is that row's working weight."""
    if record.linear or (
        (record.family.name, record.link.name) in CANONICAL and ZERO not in record.outcome.parts
    ):
        return False
    design = record.design
    if not design.random_terms():
        return False
    parts = []
    for term, _ in design.random_terms():
        codes = np.atleast_2d(term.codes)
        member, row = np.nonzero(np.ones(codes.shape) if term.shares is None else term.shares)
        parts.append(sp.csr_array((np.ones(len(row)), (row, codes[member, row])), (design.rows, term.levels)))
    levels = sp.hstack(parts, "csr")
    met = (levels.T @ levels).tocoo()
    several = met.diagonal() > 1  # a level with one row shows it anyway
    lone = (met.data == 1) & (met.row > met.col) & several[met.row] & several[met.col]
    return bool(2 * np.count_nonzero(lone) > design.rows)


def _has_lone_visits(design: ConditionedDesign) -> bool:
    """Sums under several ratios of variances can be solved for the sum in each variance's own rows."""
    structure = design.residual_structure
    if not (structure and structure.ratios):
        return False
    groups = structure.groups[structure.cells].astype(np.int64)
    for term, _ in design.random_terms():
        _, counts = np.unique(groups * term.levels + term.members()[0][0], return_counts=True)
        if len(counts) > term.levels and 2 * np.count_nonzero(counts == 1) > design.rows:
            return True
    return False
