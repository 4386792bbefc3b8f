"""The effects that remain once the largest term is eliminated, and the choice of their solver."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from shrinkage import memory
from shrinkage.engine.arrays import Integers
from shrinkage.engine.layout import Layout
from shrinkage.engine.remainder.dense import DenseSolver
from shrinkage.engine.remainder.protocol import Solver

Method = Literal["auto", "exact", "iterative"]

SPARSE_OVERHEAD = 1e6  # nanoseconds per evaluation
TOO_SLOW = 6e9  # a dense factor of about 7,500 columns


def choose_solver(layout: Layout, codes: Sequence[Integers], method: Method = "auto") -> Solver:
    """The quicker exact solver, by rough counts of nanoseconds, unless neither is quick or small enough."""
    if method != "iterative" and _dense_is_quicker(dense := DenseSolver(layout, codes)):
        return dense
    from shrinkage.engine.remainder.coupling import Meetings
    from shrinkage.engine.remainder.iterative import IterativeSolver
    from shrinkage.engine.remainder.pattern import Ordering
    from shrinkage.engine.remainder.sparse import SparseSolver, scatter_cost

    model = f"This model, with {layout.remaining:,} group effects beside those of its largest factor,"
    remedy = "Drop a grouping factor or a slope, or merge rare levels."
    meetings = Meetings(layout, codes)
    if method != "iterative":
        ordering = Ordering(meetings.cliques())
        size = ordering.memory + (40 + 32 * layout.first.width) * meetings.entries.nnz
        quick = ordering.cost + scatter_cost(meetings) < TOO_SLOW
        if method == "exact" or ((quick or ordering.sparse) and memory.fits(size)):
            memory.require(size, model, remedy)
            return SparseSolver(meetings, ordering)
    memory.require(
        3e3 * layout.remaining + 6e2 * layout.eliminated + 60.0 * meetings.entries.nnz, model, remedy
    )
    return IterativeSolver(meetings)


def _dense_is_quicker(dense: DenseSolver) -> bool:
    layout = dense.layout
    if dense.cost < SPARSE_OVERHEAD or layout.remaining > 600:
        return dense.cost < SPARSE_OVERHEAD
    reach = np.minimum(
        np.bincount(dense.codes[0]) * sum(term.width for term in layout.rest), layout.remaining
    )
    return bool(dense.cost < SPARSE_OVERHEAD + layout.first.width * (reach * (10 + 0.4 * reach)).sum())
