"""Reduce the rows to cross-products, so that the search never touches them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shrinkage.engine.arrays import Floats, Integers
from shrinkage.engine.layout import Layout
from shrinkage.engine.levels import level_sums, subtract_effects
from shrinkage.engine.remainder.protocol import Remainder, Solver


@dataclass(frozen=True)
class CrossProducts:
    """A design with a batch of responses. The columns c are X's, then y.

    Each column is split into the part that the first term spans within each level, in that level's
    orthonormal basis Q, and the part left over. Adding the parts' cross-products back up cancels
    nothing, however large the term's variance.
    """

    layout: Layout
    rows: int
    own: Floats  # the first term's columns in the basis Q, (k, k, q)
    remainder: Remainder | None
    between: Floats  # Q'[X, y], (B, c, k, q)
    within: Floats  # cross-products of the parts left over, (B, c, c)
    within_z: Floats  # the same, with the remainder's columns, (B, c, m)

    def __getitem__(self, members: Integers) -> "CrossProducts":
        """Some of the responses. A single response broadcasts against any batch of parameters."""
        if len(self.within) == 1:
            return self
        return replace(
            self, between=self.between[members], within=self.within[members], within_z=self.within_z[members]
        )


class Reduction:
    """The design's share of the cross-products, ready to take responses. All columns are (.., rows)."""

    def __init__(
        self, layout: Layout, solver: Solver | None, codes: Sequence[Integers], z: Sequence[Floats], x: Floats
    ) -> None:
        self.layout, self.codes, self.z = layout, codes, z
        self.basis, self.own = _level_basis(codes[0], layout.first.levels, z[0])
        self.rank = int(np.count_nonzero(self.own.diagonal()))
        self.remainder = solver.reduce(self.basis, z[1:]) if solver else None
        self.x_left = x.copy()
        self.x_between, self.x_within_z = self._split(self.x_left)
        self.x_within = self.x_left @ self.x_left.T

    def _split(self, columns: Floats) -> tuple[Floats, Floats]:
        """Leave in `columns` what the first term does not span; return `between` and `within_z`."""
        between = level_sums(self.codes[0], self.layout.first.levels, columns, self.basis)
        subtract_effects(columns, self.codes[0], between, self.basis)
        within_z = np.empty((len(columns), self.layout.remaining))
        for term, codes, z in zip(self.layout.rest, self.codes[1:], self.z[1:], strict=True):
            sums = level_sums(codes, term.levels, columns, z)
            within_z[:, term.remainder] = sums.reshape(len(columns), term.width * term.levels)
        return between, within_z

    def products(self, responses: Floats) -> CrossProducts:
        """The cross-products with `responses` (B, rows)."""
        left, p = responses.copy(), len(self.x_left)
        y_between, y_within_z = self._split(left)
        within = np.empty((len(left), p + 1, p + 1))
        within[:, :p, :p] = self.x_within
        within[:, p, :p] = within[:, :p, p] = left @ self.x_left.T
        within[:, p, p] = np.einsum("bn,bn->b", left, left)
        between, within_z = _stack(self.x_between, y_between), _stack(self.x_within_z, y_within_z)
        return CrossProducts(self.layout, left.shape[1], self.own, self.remainder, between, within, within_z)


def _stack(x: Floats, y: Floats) -> Floats:
    out = np.empty((len(y), len(x) + 1, *y.shape[1:]))
    out[:, :-1], out[:, -1] = x, y
    return out


def _level_basis(codes: Integers, levels: int, z: Floats) -> tuple[Floats, Floats]:
    """Modified Gram-Schmidt within every level at once: Q (k, rows), and z in that basis (k, k, q)."""
    basis, own = z.copy(), np.zeros((len(z), len(z), levels))
    for j in range(len(z)):
        column, later = basis[j : j + 1], basis[j + 1 :]
        sums = level_sums(codes, levels, basis[j:], column)[:, 0]
        # A level with too few distinct rows has nothing but rounding left in this column.
        present = sums[0] > 1e-20 * (own[j] ** 2).sum(0)
        scale = present / np.sqrt(np.where(present, sums[0], 1))
        own[j:, j] = sums * scale
        column *= scale.take(codes)
        if len(later):
            subtract_effects(later, codes, own[j + 1 :, j : j + 1].copy(), column)
    return basis, own
