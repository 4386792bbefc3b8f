"""A model's columns in the engine's own order and basis, and the way back to the caller's."""

from collections.abc import Sequence
from copy import copy

import numpy as np

from shrinkage.core.arrays import Floats, Mask
from shrinkage.core.sparse import (
    ModelColumns,
    SparseColumns,
    combined,
    cross_products,
    dense_columns,
    dense_rows,
)
from shrinkage.engine.model.cholesky import whiten
from shrinkage.engine.model.combinations import Combinations, TermRows
from shrinkage.engine.model.compression import Rows
from shrinkage.engine.model.conditioning import orthonormalised
from shrinkage.engine.model.layout import Layout, TermSpan
from shrinkage.engine.model.residuals.structure import ResidualStructure
from shrinkage.engine.model.residuals.weights import Independent
from shrinkage.engine.model.terms import ConditionedTerm, RandomTerm


class ConditionedDesign:
    """Whitened, orthonormal columns without aliased ones, and the terms from the largest down.

    The caller numbers its terms as it gave them, and `place` says where each one is here. The first
    term is eliminated. If the model is `general` none can be, and then, as when it has no terms, an idle one
    comes first, whose variance is held at zero.
    """

    def __init__(
        self,
        x: ModelColumns,
        terms: Sequence[RandomTerm],
        residual: Independent,
        compressed: Rows | None = None,
        residual_structure: ResidualStructure | None = None,
    ) -> None:
        """`compressed` is where the columns came from, if they are not the data's own rows."""
        self.residual, self.residual_structure, self.rows = residual, residual_structure, x.shape[1]
        self.observations = self.rows if compressed is None else int(compressed.counts.sum())
        constant = (
            residual.whiten(np.broadcast_to(1.0, self.rows)) if compressed is None else compressed.dense[0]
        )
        x = residual.whiten(x)
        self.x_basis, self.x_kept, self.x = orthonormalised(x, constant)
        aliased = x[~self.x_kept]
        self.aliases = cross_products(aliased, self.x) @ self.x_basis  # each as a sum of the other columns
        self.alias_sizes = np.zeros((len(aliased), 1))
        for some, columns in dense_columns(aliased):
            self.alias_sizes[some, 0] = np.abs(columns).max(1)
        self.log_det_x = -2 * float(np.log(self.x_basis[:, self.x_kept].diagonal()).sum())

        order = sorted(range(len(terms)), key=lambda t: -terms[t].levels * len(terms[t].z))
        self.terms = [
            ConditionedTerm.of(terms[t], residual.whiten(terms[t].z), constant, self.observations)
            for t in order
        ]
        self.general = residual_structure is not None or not all(term.grouped for term in self.terms)
        self.idle = self.general or not terms
        self.place = [self.idle + order.index(t) for t in range(len(terms))]
        if self.idle:
            self.terms.insert(0, ConditionedTerm.idle(self.rows))
        self.layout = Layout([term.shape for term in self.terms])

    @property
    def shaped(self) -> bool:
        """Whether V has parameters other than the entries of S."""
        return bool(self.layout.patterned or self.residual_structure)

    def reweighted(self, root_weights: Floats) -> "ConditionedDesign":
        """An unweighted design with these weights, and with the same basis for the random terms."""
        design, x = copy(self), self.x * root_weights
        basis = whiten(cross_products(x, x)[None])[0]
        design.residual = Independent(root_weights)
        design.terms = [term.weighted(root_weights) for term in self.terms]
        design.x, design.x_basis = combined(basis, x), basis @ self.x_basis
        return design

    def without(self, rows: Floats) -> "ConditionedDesign":
        """The design with some combinations of the caller's fixed coefficients held at zero."""
        return self.spanning(np.linalg.qr(self.x_basis @ rows.T, mode="complete")[0].T[len(rows) :])

    def spanning(self, combinations: Floats) -> "ConditionedDesign":
        """The design whose fixed columns are these combinations of its own."""
        design = copy(self)
        design.x, design.x_basis = combined(combinations, self.x), combinations @ self.x_basis
        return design

    def random_terms(self) -> list[tuple[ConditionedTerm, TermSpan]]:
        """The caller's terms, each with where it lies, from the largest down."""
        return list(zip(self.terms, self.layout.terms, strict=True))[self.idle :]

    def estimable(self, x: ModelColumns) -> Mask:
        """Which columns of `x` (p, rows) relate the aliased columns to the others as the data do."""
        out = np.ones(x.shape[1], np.bool_)
        for rows, part in dense_rows(x) if len(self.aliases) else ():
            gap = np.abs(part[~self.x_kept] - self.aliases @ part)
            out[rows] = (gap <= 1e-6 * (np.abs(self.aliases) @ np.abs(part) + self.alias_sizes)).all(0)
        return out

    def times_z(self, effects: Floats) -> Floats:
        """Z times each of `effects` (c, effects): (c, rows)."""
        out = np.zeros((len(effects), self.rows))
        for term, span in zip(self.terms, self.layout.terms, strict=True):
            term.add_to(out, span.unfold(effects[:, span.effects]))
        return out

    def totals(self, columns: ModelColumns) -> Floats:
        """Z' times each of `columns` (c, rows): (c, effects)."""
        parts = [
            term_totals(term, columns).reshape(len(columns), len(term.z) * term.levels) for term in self.terms
        ]
        return np.concatenate(parts, axis=1)

    def owner(self, place: int) -> ConditionedTerm:
        """The term that one of the variances belongs to."""
        places = self.layout.places
        return next(term for term, span in self.random_terms() if place <= places[span.columns.stop - 1])

    def variance_of(self, term: int, column: int) -> tuple[int, float]:
        """Which variance an uncorrelated column of the caller's has, and its ratio to the caller's."""
        own, span = self.terms[self.place[term]], self.layout.terms[self.place[term]]
        row = list(own.columns.values()).index(column)
        return int(self.layout.places[span.columns.start + row]), float(own.basis[row, column]) ** -2

    def covariance(self, matrices: Floats, term: int) -> Floats:
        """A term's part of `matrices` (B, K, K), in the caller's columns."""
        basis, columns = self.terms[self.place[term]].basis, self.layout.terms[self.place[term]].columns
        return basis.T @ matrices[:, columns, columns] @ basis

    def effects(self, effects: Floats, term: int) -> Floats:
        """A term's part of `effects` (B, effects), in the caller's columns: (B, k, levels)."""
        span = self.layout.terms[self.place[term]]
        return self.terms[self.place[term]].basis.T @ span.unfold(effects[:, span.effects])

    def translate(self, wanted: Combinations) -> Combinations:
        """Combinations of the caller's columns, as combinations of these."""
        parts = [
            TermRows(self.place[term], codes, self.terms[self.place[term]].basis @ z)
            for term, codes, z in wanted.parts
        ]
        return Combinations(combined(self.x_basis, wanted.x), parts)


def term_totals(term: ConditionedTerm, columns: ModelColumns) -> Floats:
    """Z' times `columns` (c, rows): (c, k, q)."""
    if isinstance(columns, SparseColumns):
        return columns.products(sparse_term(term)).reshape(len(columns), len(term.z), term.levels)
    return term.totals(columns)


def sparse_term(term: ConditionedTerm) -> SparseColumns:
    """Its columns of Z."""
    (width, rows), members = term.z.shape, term.members()
    values = np.ravel([term.z if shares is None else term.z * shares for _, shares in members])
    effects = np.ravel([codes + term.levels * np.arange(width)[:, None] for codes, _ in members])
    places = np.tile(np.arange(rows), width * len(members))
    return SparseColumns.of(values, effects, places, (width * term.levels, rows))
