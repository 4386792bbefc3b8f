"""A small remainder: dense matrices throughout, so that a whole batch is a few matrix products."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shrinkage.engine.arrays import Floats, Integers
from shrinkage.engine.cholesky import log_determinant, whiten
from shrinkage.engine.layout import Layout, Root, Term
from shrinkage.engine.levels import level_sums
from shrinkage.engine.remainder.protocol import Inverse


class DenseSolver:
    def __init__(self, layout: Layout, codes: Sequence[Integers]) -> None:
        self.layout, self.codes = layout, codes
        cells = (layout.eliminated + layout.remaining) * layout.remaining
        self.cost = cells * (5 + 0.06 * layout.remaining)
        self.batch = max(1, 200_000 // cells)

    def reduce(self, basis: Floats, z: Sequence[Floats]) -> "DenseRemainder":
        layout = self.layout
        first, *rest = zip(layout.terms, self.codes, [basis, *z], strict=True)
        coupling = np.concatenate([_cross_product(*first, *other) for other in rest], axis=1)
        within = -(coupling.T @ coupling)
        for i, one in enumerate(rest):
            for other in rest[: i + 1]:
                within[one[0].remainder, other[0].remainder] += _cross_product(*one, *other)
                within[other[0].remainder, one[0].remainder] = within[one[0].remainder, other[0].remainder].T
        return DenseRemainder(coupling, within)


def _cross_product(a: Term, codes_a: Integers, za: Floats, b: Term, codes_b: Integers, zb: Floats) -> Floats:
    sums = level_sums(codes_a * b.levels + codes_b, a.levels * b.levels, za, zb)
    return sums.reshape(a.width, b.width, a.levels, b.levels).swapaxes(1, 2).reshape(a.width * a.levels, -1)


@dataclass(frozen=True)
class DenseRemainder:
    coupling: Floats  # Q'Z, (k q, m)
    within: Floats  # Z'(I - QQ')Z, (m, m)

    def factor(self, whitener: Floats, root: Root) -> "DenseFactor":
        return DenseFactor(self, whitener, root)


class DenseFactor:
    def __init__(self, remainder: DenseRemainder, whitener: Floats, root: Root) -> None:
        self.layout = root.layout
        batch, width, _, levels = whitener.shape
        scaled = root.transposed_times(remainder.coupling[None]).reshape(batch, width, levels, -1)
        self.coupling = np.einsum("bijq,bjqm->biqm", whitener, scaled).reshape(batch, width * levels, -1)
        self.data = root.transposed_times(root.transposed_times(remainder.within[None]).mT)
        self.data += self.coupling.mT @ self.coupling
        self.whitener = whiten(self.data + np.eye(self.layout.remaining))
        self.log_determinant = log_determinant(self.whitener)

    def solve(self, vectors: Floats) -> Floats:
        return vectors @ self.whitener.mT @ self.whitener

    def data_times(self, vectors: Floats) -> Floats:
        return vectors @ self.data

    def colour(self, noise: Floats) -> Floats:
        return noise @ self.whitener

    def gather(self, levels: Floats) -> Floats:
        return levels.reshape(*levels.shape[:2], -1) @ self.coupling

    def spread(self, vectors: Floats) -> Floats:
        return self.layout.first.unfold(vectors @ self.coupling.mT)

    def inverse(self) -> Inverse:
        first, batch = self.layout.first, len(self.data)
        half = (self.coupling @ self.whitener.mT).reshape(batch, first.width, first.levels, -1)
        full = self.whitener.mT @ self.whitener
        blocks = [
            full[:, t.remainder, t.remainder].reshape(batch, t.width, t.levels, t.width, -1).diagonal(0, 2, 4)
            for t in self.layout.rest
        ]
        return Inverse(
            np.einsum("biqm,bjqm->bijq", half, half), blocks, np.einsum("bij,bij->bi", full, self.data)
        )
