"""The exact solver for a large remainder: a Cholesky factor with a sparse head and a dense tail."""

from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.core.threads import parts_for, share
from shrinkage.engine.model.layout import Root
from shrinkage.engine.solve.remainder import loops
from shrinkage.engine.solve.remainder.coupling import (
    CrossTabulation,
    SparseOperator,
    SparseProducts,
    in_order,
)
from shrinkage.engine.solve.remainder.factorisation import Factorisation
from shrinkage.engine.solve.remainder.pattern import Ordering, Pattern, Transpose, transposed
from shrinkage.engine.solve.remainder.protocol import Crossing, Factors, Inverse

# Rough nanoseconds: per evaluation, per entry of the coupling, and per product of two entries.
OVERHEAD, ENTRY_COST, PRODUCT_COST = 4e5, 20, 0.5
CACHED_ENTRIES = 200_000
ENTRIES_A_MISS = 16  # of the factor, which are passed over in the time of one miss of the cache
TINY_GAIN = 1e-6  # below this, subtracting a diagonal entry of H^-1 from one loses too many digits


def sparse_cost(crosstab: CrossTabulation) -> float:
    """Rough nanoseconds per evaluation, beside those of the factor, which its ordering gives."""
    entries = crosstab.layout.first.width * crosstab.incidence.nnz
    return float(OVERHEAD + 2 * _scatter_cost(crosstab) + ENTRY_COST * entries)


def _scatter_cost(crosstab: CrossTabulation) -> float:
    """Rough nanoseconds to assemble H."""
    reach = np.diff(crosstab.incidence.indptr).astype(np.float64)
    return float(PRODUCT_COST * crosstab.layout.first.width * reach @ reach)


class SparseSolver:
    batch, approximate = 1, False

    def __init__(self, crosstab: CrossTabulation, ordering: Ordering) -> None:
        self.crosstab, self.pattern, layout = crosstab, Pattern(ordering), crosstab.layout
        self.incidence = crosstab.incidence
        if ordering.head:
            self.incidence = self.incidence[:, ordering.order].sorted_indices()
        self.columns = self.incidence.indices.astype(np.uint32)
        self.transpose = self._in_blocks()
        self.owner = np.arange(layout.first.levels).repeat(np.diff(self.incidence.indptr))
        self.slots = [self.pattern.slots(*pair) for pair in crosstab.pairs]
        self.parts = parts_for(_scatter_cost(crosstab))
        self.cost = sparse_cost(crosstab) + ordering.cost

    def _in_blocks(self) -> Transpose:
        """Blocks that fit the cache, unless passing over the factor once for each would cost more."""
        entries, size = len(self.columns), self.pattern.size
        length = max(CACHED_ENTRIES, self.pattern.entries // ENTRIES_A_MISS)
        stacked = self.columns + np.arange(entries, dtype=np.uint32) // length * size
        return transposed(self.incidence.indptr, stacked, size * (1 + entries // length))

    def reduce(self, factors: Factors) -> "SparseRemainder":
        return SparseRemainder(self, SparseProducts.of(self.crosstab, factors))


class SparseRemainder(NamedTuple):
    solver: SparseSolver
    products: SparseProducts

    def factor(self, whitener: Floats, root: Root) -> "SparseFactor":
        return SparseFactor(self, whitener, root)


class SparseFactor(SparseOperator):
    error = 0.0

    def __init__(self, remainder: SparseRemainder, whitener: Floats, root: Root) -> None:
        super().__init__(remainder.products, whitener, root)
        self.solver = solver = remainder.solver
        self.pattern = pattern = solver.pattern
        self.structure = pattern.triangle, solver.transpose, solver.columns
        self.scaled = in_order(self.scaled_couplings(), solver.incidence)
        values = self._assemble()
        values[pattern.triangle.value_start] += 1
        self.factorisation = Factorisation(pattern, values)
        self.log_determinant = self.factorisation.log_determinant

    def _assemble(self) -> Floats:
        """H - I."""
        solver, values = self.solver, self.pattern.empty()
        share(loops.assemble, solver.parts, *self.structure, self.scaled, self.loss, values)
        for slots, sums in zip(solver.slots, self.scaled_others(), strict=True):
            values[slots] += sums
        return values

    def solve(self, vectors: Floats) -> Floats:
        return self.factorisation.solve(vectors[0])[None]

    def colour(self, noise: Floats) -> Floats:
        return self.factorisation.colour(noise[0])[None]

    def crossings(self) -> list[Crossing]:
        solver, crosstab = self.solver, self.solver.crosstab
        shares = np.zeros((solver.parts, *self.scaled.shape))
        share(loops.multiply, solver.parts, *self.structure, self.scaled, self.factorisation.inverse, shares)
        joined = np.empty(self.scaled.shape)
        joined[:, solver.incidence.data] = np.einsum(
            "ije,je->ie", self.whitener.take(solver.owner, 2), shares.sum(0)
        )
        parts = np.split(joined, np.cumsum([sums[0].size for sums in self.products.couplings])[:-1], axis=1)
        blocks = [part.reshape(sums.shape) for part, sums in zip(parts, self.products.couplings, strict=True)]
        blocks += [self.factorisation.inverse[slots] for slots in solver.slots]
        pairs = zip([*crosstab.couplings, *crosstab.others], blocks, strict=True)
        return [
            Crossing(table.terms, table.codes, table.first, block) for table, block in pairs if not table.own
        ]

    def inverse(self) -> Inverse:
        solver, pattern, inverse = self.solver, self.pattern, self.factorisation.inverse
        shares = np.zeros((solver.parts, *self.whitener.shape))
        share(loops.sandwich, solver.parts, *self.structure, self.scaled, inverse, shares)
        half = np.einsum("iaq,abq->ibq", self.whitener, shares.sum(0))
        half = np.einsum("ibq,jbq->ijq", half, self.whitener)
        own = [
            inverse[slots][None]
            for slots, table in zip(solver.slots, solver.crosstab.others, strict=True)
            if table.own
        ]
        gain = 1 - inverse[pattern.triangle.value_start[pattern.position]]
        if any(term.unfold(gain[term.remainder]).mean(1).min() < TINY_GAIN for term in self.layout.rest):
            gain = pattern.row_products(self._assemble(), inverse)
        return Inverse((half + half.swapaxes(0, 1))[None], own, gain[None])
