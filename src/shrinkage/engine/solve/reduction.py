"""Reduce the rows to cross-products, so that the search never touches them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats, Integers, gram
from shrinkage.core.jit import light_kernel
from shrinkage.core.sparse import SparseColumns, cross_products, dense_columns
from shrinkage.engine.model.design import sparse_term
from shrinkage.engine.model.layout import Layout
from shrinkage.engine.model.levels import level_basis, level_sums, subtract_effects
from shrinkage.engine.solve.plan import Plan
from shrinkage.engine.solve.remainder.protocol import Factors, Remainder

NO_DATA = 1e-20  # the size of an effect whose column is zero
NEARLY_SPANNED = 1e-3  # the share of a column that the first term leaves


class Blocks(NamedTuple):
    """Z'Z, as the elimination wants it."""

    layout: Layout
    own: Floats  # the first term's columns in each level's orthonormal basis Q, (k, k, q)
    remainder: Remainder | None

    @property
    def rank(self) -> int:
        """Of the first term's columns."""
        return int(np.count_nonzero(self.own.diagonal()))


class Split(NamedTuple):
    """Columns, as the part that the first term spans within each level and the part left over.

    Adding the two parts' cross-products back up cancels nothing, however large the term's variance.
    """

    between: Floats  # Q' times the columns, (B, c, k, q)
    within: Floats  # cross-products of the parts left over, (B, c, c)
    within_z: Floats  # the same, with the remainder's columns, (B, c, m)


class ResponseSums(NamedTuple):
    """Each of a batch of responses, split in the same way."""

    between: Floats  # (B, k, q)
    within: Floats  # with what is left of X's columns, and then with itself, (B, p + 1)
    within_z: Floats  # (B, m)


class CrossProducts(NamedTuple):
    """A design with a batch of responses."""

    rows: int
    blocks: Blocks
    x: Split
    y: ResponseSums
    responses: Floats | None = None  # themselves, if a residual structure must reduce them again

    def columns(self, responses: Integers) -> Split:
        """X's columns and then y, for some responses. A lone one broadcasts against any batch of points."""
        y = self.y if len(self.y.within) == 1 else ResponseSums._make(part[responses] for part in self.y)
        batch, count = y.within.shape
        within = np.empty((batch, count, count))
        within[:, :-1, :-1] = self.x.within
        within[:, -1] = within[..., -1] = y.within
        return Split(_stack(self.x.between[0], y.between), within, _stack(self.x.within_z[0], y.within_z))


class Reduction:
    """Sums over the rows of weighted random terms. All columns are (.., rows)."""

    def __init__(self, plan: Plan) -> None:
        self.design, self.layout = plan.design, plan.design.layout
        self.first, *self.rest = plan.design.terms
        self.basis, own = level_basis(self.first.codes, self.first.levels, self.first.z)
        columns = [self.basis, *(term.z for term in self.rest)]
        remainder = plan.solver.reduce(Factors(columns, columns, orthonormal=True)) if plan.solver else None
        self.blocks = Blocks(self.layout, own, remainder)

    def split(self, columns: Floats, shared: int = 0) -> Split:
        """One set of columns. The first `shared` are the first term's own, at unit length."""
        count, left = len(columns), columns[shared:].copy()
        between = np.empty((count, *self.blocks.own.shape[1:]))
        within, within_z = np.zeros((count, count)), np.zeros((count, self.layout.remaining))
        between[:shared] = self.blocks.own[:shared] / np.sqrt(self.design.observations)
        between[shared:], within_z[shared:] = self._project(left)
        within[shared:, shared:] = gram(left)
        return Split(between[None], within[None], within_z[None])

    def split_x(self) -> Split:
        """The fixed columns, which are orthonormal."""
        x = self.design.x
        if not isinstance(x, SparseColumns):
            return self.split(x, self._shared(x))
        basis = sparse_term(replace(self.first, z=self.basis))
        between = x.products(basis)
        within = -(between @ between.T)
        within[np.diag_indices(len(x))] += 1
        within_z = np.empty((len(x), self.layout.remaining))
        for term, span in zip(self.rest, self.layout.rest, strict=True):
            z = sparse_term(term)
            within_z[:, span.remainder] = x.products(z) - between @ (basis.entries.T @ z.entries)
        # Those differences leave only rounding of a column that the first term spans, such as the intercept.
        spanned = np.flatnonzero(within.diagonal() < NEARLY_SPANNED)
        for some, left in dense_columns(x[spanned]):
            within_z[spanned[some]] = self._project(left)[1]
            within[spanned[some]] = self._with_x(left)
            within[:, spanned[some]] = within[spanned[some]].T
        return Split(between.reshape(1, len(x), len(self.basis), -1), within[None], within_z[None])

    def _shared(self, x: Floats) -> int:
        """How many of the leading fixed columns are the first term's too, as the intercept usually is."""
        root, most = np.sqrt(self.design.observations), min(len(x), len(self.first.z))
        return next((j for j in range(most) if not _multiple(self.first.z[j], root, x[j])), most)

    def sums(self, responses: Floats) -> ResponseSums:
        """Of `responses` (B, rows)."""
        left = responses.copy()
        between, within_z = self._project(left)
        own = np.einsum("bn,bn->b", left, left) + 1e-280  # with priors, y may be all zeros
        nearly_spanned = (own < NEARLY_SPANNED * np.einsum("bkq,bkq->b", between, between)).any()
        with_x = self._with_x(left) if nearly_spanned else cross_products(left, self.design.x)
        return ResponseSums(between, np.concatenate([with_x, own[:, None]], axis=1), within_z)

    def _project(self, columns: Floats) -> tuple[Floats, Floats]:
        return self._remove_first(columns), self._remainder_totals(columns)

    def _remove_first(self, columns: Floats) -> Floats:
        between = level_sums(self.first.codes, self.first.levels, columns, self.basis)
        subtract_effects(columns, self.first.codes, between, self.basis)
        return between

    def _with_x(self, left: Floats) -> Floats:
        """What the first term left of some columns, times X. A second pass removes the first's rounding."""
        self._remove_first(left)
        return cross_products(left, self.design.x)

    def _remainder_totals(self, columns: Floats) -> Floats:
        totals = np.empty((len(columns), self.layout.remaining))
        for term, span in zip(self.rest, self.layout.rest, strict=True):
            totals[:, span.remainder] = term.totals(columns).reshape(len(columns), span.width * span.levels)
        return totals

    def totals(self, columns: Floats, between: Floats) -> Floats:
        """Z' times `columns` (c, rows), whose `between` (c, k, q) is known."""
        first = np.einsum("jaq,caq->cjq", self.blocks.own, between).reshape(len(columns), -1)
        return np.concatenate([first, self._remainder_totals(columns)], axis=1)

    def sizes(self) -> Floats:
        """The diagonal of Z'Z, kept above zero: how much data each effect has."""
        first = np.einsum("jaq,jaq->jq", self.blocks.own, self.blocks.own).ravel()
        return np.concatenate([first, *(term.sizes() for term in self.rest)]) + NO_DATA


@light_kernel(lambda column, *_: 0.5 * len(column))
def _multiple(column: Floats, factor: float, other: Floats) -> bool:
    """To within rounding, for a column whose mean square is one."""
    for row in range(len(column)):  # noqa: SIM110  (Numba compiles no generator)
        if abs(column[row] - factor * other[row]) > 1e-14:
            return False
    return True


def _stack(x: Floats, y: Floats) -> Floats:
    out = np.empty((len(y), len(x) + 1, *y.shape[1:]))
    out[:, :-1], out[:, -1] = x, y
    return out
