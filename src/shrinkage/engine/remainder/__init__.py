"""The effects that remain once the largest term is eliminated, and the choice of their solver."""

from collections.abc import Sequence

import numpy as np

from shrinkage.engine.arrays import Integers
from shrinkage.engine.layout import Layout
from shrinkage.engine.remainder.dense import DenseSolver
from shrinkage.engine.remainder.protocol import Solver


def choose_solver(layout: Layout, codes: Sequence[Integers]) -> Solver:
    """The quicker solver for this design, by rough counts of nanoseconds per evaluation."""
    dense = DenseSolver(layout, codes)
    if dense.cost < 4e5:
        return dense
    reach = np.minimum(np.bincount(codes[0]) * sum(term.width for term in layout.rest), layout.remaining)
    if dense.cost < 4e5 + layout.first.width * (reach * (10 + 0.5 * reach)).sum() and layout.remaining < 600:
        return dense
    from shrinkage.engine.remainder.sparse import SparseSolver

    return SparseSolver(layout, codes)
