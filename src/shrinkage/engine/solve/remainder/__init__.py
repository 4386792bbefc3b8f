"""The effects that remain once the largest term is eliminated, and the choice of their solver."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from shrinkage.core import memory
from shrinkage.core.arrays import Integers
from shrinkage.engine.model.layout import Layout
from shrinkage.engine.solve.remainder.dense import DenseSolver
from shrinkage.engine.solve.remainder.protocol import Solver

Method = Literal["auto", "exact", "iterative"]

SPARSE_OVERHEAD = 1e6  # nanoseconds per evaluation
SAMPLED_LEVELS = 32
# Exact results are worth a wait. In real time these are about two seconds, and three times as long.
BRIEF, WORTH_IT = 1e9, 1.2


class Work(NamedTuple):
    """What a fit and its printed summary will ask of the solver."""

    evaluations: int
    columns: float  # the fixed columns that an evaluation solves for, on average
    memory: float  # bytes that the rest of the fit will take
    linear: bool = False  # so that the rows' weights never change


def choose_solver(layout: Layout, codes: Sequence[Integers], method: Method, work: Work) -> Solver:
    """By rough counts of nanoseconds: the quicker exact solver, unless it is slow and iterating is not."""
    dense = DenseSolver(layout, codes)
    if method != "iterative" and _small_and_dense(dense):
        return dense
    from shrinkage.engine.solve.remainder.coupling import CrossTabulation
    from shrinkage.engine.solve.remainder.iterative import IterativeSolver, iterative_cost
    from shrinkage.engine.solve.remainder.pattern import LARGEST_COST, Ordering, allowance
    from shrinkage.engine.solve.remainder.sparse import SparseSolver, sparse_cost

    crosstab = CrossTabulation(layout, codes)
    shared = work.memory + (40 + 32 * layout.first.width) * crosstab.incidence.nnz
    if method != "iterative":
        brief, rival = BRIEF / work.evaluations, WORTH_IT * iterative_cost(crosstab, work.columns)
        ordering = Ordering(crosstab.cliques(), LARGEST_COST if method == "exact" else max(brief, rival))
        rival *= allowance(ordering.size, ordering.size - ordering.head)
        cost = ordering.cost + sparse_cost(crosstab)
        limit = np.inf if method == "exact" else max(brief, rival)
        # Where most of the levels meet, BLAS multiplies the whole table sooner than a loop its entries.
        if dense.cost < min(cost, limit) and memory.fits(work.memory + dense.memory):
            return dense
        if method == "exact" or (cost < limit and memory.fits(shared + ordering.memory)):
            memory.reserve(shared + ordering.memory)
            return SparseSolver(crosstab, ordering)
    memory.reserve(shared + 3e3 * layout.remaining + 6e2 * layout.eliminated)
    return IterativeSolver(crosstab)


def _small_and_dense(dense: DenseSolver) -> bool:
    """Whether the dense solver is plainly the quickest, so that no sparse table need be made."""
    layout = dense.layout
    if dense.cost < SPARSE_OVERHEAD or layout.remaining > 600:
        return dense.cost < SPARSE_OVERHEAD
    # How many of the remainder's effects a level of the first term meets, from the rows of a few levels.
    step = max(1, layout.first.levels // SAMPLED_LEVELS)
    rows = np.flatnonzero((np.arange(layout.first.levels) % step == 0).take(dense.codes[0]))
    own, reach = dense.codes[0][rows].astype(np.int64) // step, np.zeros(layout.first.levels // step + 1)
    for term, codes in zip(layout.rest, dense.codes[1:], strict=True):
        met = np.unique(own * term.levels + codes[rows]) // term.levels
        reach += term.width * np.bincount(met, minlength=len(reach))
    return bool(dense.cost < SPARSE_OVERHEAD + layout.first.width * step * (reach * (40 + reach)).sum())
