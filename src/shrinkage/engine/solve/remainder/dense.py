"""A small or a full remainder: dense matrices throughout, so that a whole batch is a few matrix products."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkage.core.arrays import Floats, Integers
from shrinkage.engine.model.cholesky import log_determinant, times_triangular, whiten
from shrinkage.engine.model.layout import Layout, Root
from shrinkage.engine.model.levels import level_sums
from shrinkage.engine.solve.remainder.protocol import Crossing, Factors, Inverse


class DenseSolver:
    approximate = False

    def __init__(self, layout: Layout, codes: Sequence[Integers]) -> None:
        self.layout, self.codes = layout, codes
        cells = (layout.eliminated + layout.remaining) * layout.remaining
        self.cost = cells * (5 + 0.06 * layout.remaining)
        self.memory = 64.0 * cells  # bytes
        self.batch = max(1, 80_000 // cells)  # so that a batch stays in cache

    @cached_property
    def cells(self) -> dict[tuple[int, int], Integers]:
        """For every two terms, each row's place in the table of their levels."""
        terms, count = self.layout.terms, len(self.codes)
        pairs = [(a, b) for b in range(1, count) for a in range(b + 1)]
        return {(a, b): self.codes[a] * terms[b].levels + self.codes[b] for a, b in pairs}

    def reduce(self, factors: Factors) -> "DenseRemainder":
        layout = self.layout
        coupling, own = np.empty((layout.eliminated, layout.remaining)), np.empty((layout.remaining,) * 2)
        for (a, b), cells in self.cells.items():
            one, other = layout.terms[a], layout.terms[b]
            sums = level_sums(cells, one.levels * other.levels, factors.left[a], factors.right[b])
            block = (
                sums.reshape(one.width, other.width, one.levels, -1)
                .swapaxes(1, 2)
                .reshape(one.width * one.levels, -1)
            )
            if a:
                own[one.remainder, other.remainder], own[other.remainder, one.remainder] = block, block.T
            else:
                coupling[:, other.remainder] = block
        if factors.orthonormal:
            return DenseRemainder(self, coupling, own - coupling.T @ coupling, 1.0)
        return DenseRemainder(self, coupling, own, -1.0)


@dataclass(frozen=True)
class DenseRemainder:
    solver: DenseSolver
    coupling: Floats  # Q'Z, (k q, m)
    within: Floats  # Z'(I - QQ')Z or Z'Z, (m, m)
    sign: float  # of C'C in H

    def factor(self, whitener: Floats, root: Root) -> "DenseFactor":
        return DenseFactor(self, whitener, root)


class DenseFactor:
    error, hidden = 0.0, 0

    def __init__(self, remainder: DenseRemainder, whitener: Floats, root: Root) -> None:
        self.layout, self.solver = root.layout, remainder.solver
        batch, width, _, levels = whitener.shape
        scaled = root.transposed_times(remainder.coupling[None]).reshape(batch, width, levels, -1)
        self.coupling = np.einsum("bijq,bjqm->biqm", whitener, scaled).reshape(batch, width * levels, -1)
        self.data = root.transposed_times(root.transposed_times(remainder.within[None]).mT)
        self.data += remainder.sign * (self.coupling.mT @ self.coupling)
        self.whitener = whiten(self.data + np.eye(self.layout.remaining))
        self.log_determinant = log_determinant(self.whitener)

    def solve(self, vectors: Floats) -> Floats:
        return vectors @ self.whitener.mT @ self.whitener

    def data_times(self, vectors: Floats) -> Floats:
        return vectors @ self.data

    def colour(self, noise: Floats) -> Floats:
        return noise @ self.whitener

    def gather(self, levels: Floats, among: Integers | None = None) -> Floats:
        return levels.reshape(*levels.shape[:2], -1) @ self._coupling(among)

    def spread(self, vectors: Floats, among: Integers | None = None) -> Floats:
        levels = vectors @ self._coupling(among).mT
        return levels.reshape(*levels.shape[:2], self.layout.first.width, -1)

    def _coupling(self, among: Integers | None) -> Floats:
        return self.coupling if among is None else self.coupling.take(self.layout.first.positions(among), 1)

    @cached_property
    def _whitened_coupling(self) -> Floats:
        return times_triangular(self.coupling, self.whitener, transposed=True)

    @cached_property
    def _full_inverse(self) -> Floats:
        return self.whitener.mT @ self.whitener

    def inverse(self) -> Inverse:
        first, batch, full = self.layout.first, len(self.data), self._full_inverse
        half = self._whitened_coupling.reshape(batch, first.width, first.levels, -1)
        blocks = [
            full[:, t.remainder, t.remainder].reshape(batch, t.width, t.levels, t.width, -1).diagonal(0, 2, 4)
            for t in self.layout.rest
        ]
        return Inverse(
            np.einsum("biqm,bjqm->bijq", half, half), blocks, np.einsum("bij,bij->bi", full, self.data)
        )

    def crossings(self) -> list[Crossing]:
        full, terms, crossings = self._full_inverse[0], self.layout.terms, []
        coupled = times_triangular(self._whitened_coupling[:1], self.whitener[:1])[0]
        for (a, b), cells in self.solver.cells.items():
            if a != b:
                one, other = terms[a], terms[b]
                block = (full[one.remainder] if a else coupled)[:, other.remainder]
                blocks = block.reshape(one.width, one.levels, other.width, -1).swapaxes(1, 2)
                levels = np.arange(one.levels).repeat(other.levels)
                crossings.append(Crossing((a, b), cells, levels, blocks.reshape(one.width, other.width, -1)))
        return crossings
