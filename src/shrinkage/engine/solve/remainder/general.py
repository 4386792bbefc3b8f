"""The solver for any Z, related levels and correlated residuals. No term is eliminated beforehand.

With A the columns of Z along the axes of S, and Q the residuals' precision, it factors

    G = K^-1 + A'QA,    so that    H = L'GL

is never formed. A field's missing plots are further unknowns with no precision of their own, so they are
integrated out.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from shrinkage.core import memory
from shrinkage.core.arrays import Floats, Integers, Mask
from shrinkage.engine.model.design import ConditionedDesign
from shrinkage.engine.model.layout import Root
from shrinkage.engine.model.residuals.covariance import ResidualCovariance
from shrinkage.engine.solve.remainder import pairs
from shrinkage.engine.solve.remainder.coupling import columns_of
from shrinkage.engine.solve.remainder.factorisation import Factorisation
from shrinkage.engine.solve.remainder.pattern import Ordering, Pattern
from shrinkage.engine.solve.remainder.precision import LevelPrecision
from shrinkage.engine.solve.remainder.protocol import Factors, Inverse, Uncoupled

# Rough nanoseconds: per evaluation, and per product of two of a row's entries.
OVERHEAD, PRODUCT_COST = 4e5, 3
SAMPLED_ROWS = 20  # for each effect, which show whether G is dense


class GeneralSolver:
    batch, approximate = 1, False

    def __init__(
        self, design: ConditionedDesign, other_memory: float, linked: tuple[Integers, Integers] | None = None
    ) -> None:
        """`linked` lists the entries of the rows' precision, if no structure does and it is not diagonal."""
        self.layout, self.terms, self.structure = design.layout, design.terms[1:], design.residual_structure
        self.hidden = len(self.structure.missing) if self.structure else 0
        self.size = self.layout.remaining + self.hidden
        rows: Integers = np.arange(design.rows, dtype=np.int32)
        self.first, self.second = self.structure.entries if self.structure else linked or (rows, rows)
        self._paired = bool(self.structure or linked)
        self.precisions = [LevelPrecision(term) for term in self.layout.rest]
        parts = [
            columns_of(span, codes)
            for term, span in zip(self.terms, self.layout.rest, strict=True)
            for codes, _ in term.members()
        ]
        columns = self._over_cells(parts, self.layout.remaining + np.arange(self.hidden, dtype=np.int32))
        ordering = self._ordering(columns)
        memory.reserve(other_memory + 2 * ordering.memory)
        self.pattern = Pattern(ordering)
        self.columns = self.pattern.position.astype(np.int32).take(columns) if ordering.head else columns
        # Unsigned, so that the loops need not allow for a negative index.
        self.columns, self.first, self.second = (
            own.view(np.uint32) for own in (self.columns, self.first, self.second)
        )
        for precision in self.precisions:
            precision.place(self.pattern)
        assembly = PRODUCT_COST * len(self.first) * len(columns) ** 2 / 2
        # Summing once and scaling the sums pays where the rows far outnumber them. Axes do not only scale.
        self.sums_once = assembly > 20 * self.pattern.entries and not self.layout.entries.correlated
        self.cost = OVERHEAD + ordering.cost + (0 if self.sums_once and not self.structure else assembly)
        self.rounding = sum(term.width * term.relationship.rounding for term in self.layout.related)

    def _over_cells(self, parts: Sequence[Any], missing: Any) -> Any:
        """Stack some arrays (k, rows), and give the missing cells these values."""
        if not self.structure:
            return np.concatenate(parts)
        out = np.zeros((max(sum(map(len, parts)), 1), self.structure.size), missing.dtype)
        if parts:
            out[:, self.structure.cells] = np.concatenate(parts)
        out[:, self.structure.missing] = missing
        return out

    def _ordering(self, columns: Integers) -> Ordering:
        last: Mask = np.zeros(self.size, np.bool_)
        for precision in self.precisions:
            last[precision.term.remainder] = precision.dense is not None

        def ordered(step: int) -> Ordering:
            sets = columns[:, self.first[::step]]
            if self._paired:
                sets = np.concatenate([sets, columns[:, self.second[::step]]])
            if self.structure and not self.terms:  # only pairs of missing cells meet
                gone = np.isin(np.array(self.structure.entries)[:, ::step], self.structure.missing)
                sets = np.column_stack([sets[:, gone.all(0)], np.tile(np.arange(self.size), (2, 1))])
            parts = [sets, *(precision.cliques() for precision in self.precisions)]
            return Ordering(sp.vstack([_incidence(part, self.size) for part in parts], "csr"), last=last)

        step = len(self.first) // (SAMPLED_ROWS * self.size)
        if step > 2 and not (sampled := ordered(step)).head:  # further rows cannot make it sparse
            return sampled
        return ordered(1)

    def values(self, z: Sequence[Floats]) -> Floats:
        """A's entries, from each remaining term's columns."""
        parts = [
            own if shares is None else own * shares
            for term, own in zip(self.terms, z, strict=True)
            for _, shares in term.members()
        ]
        ones = np.zeros((len(self.columns), self.hidden))
        ones[0] = 1
        return self._over_cells(parts, ones)

    def reduce(self, factors: Factors) -> "GeneralRemainder":
        """For independent residuals. Others are reduced anew at each point, `under` their covariance."""
        weights = np.ones(factors.right[0].shape[1]) if factors.weights is None else factors.weights
        if not self.structure:
            return GeneralRemainder(self, factors.right[1:], weights, None)
        # The pattern is the structure's, so `level_information` gets independence as a special case of it.
        level = np.zeros(self.structure.ratios + len(self.structure.correlations))
        level[: self.structure.ratios] = 1
        return self.under(ResidualCovariance(self.structure, level))

    def under(self, residual: ResidualCovariance) -> "GeneralRemainder":
        return GeneralRemainder(self, [term.z for term in self.terms], residual.values, residual)


def _incidence(sets: Integers, size: int) -> Any:
    """A row for each column of `sets`, which lists its members."""
    width, count = sets.shape
    pointer = np.arange(count + 1, dtype=np.int32) * width
    matrix = sp.csr_array(
        (np.ones(sets.size, np.bool_), sets.T.ravel().astype(np.int32), pointer), (count, size)
    )
    matrix.sum_duplicates()
    return matrix


class GeneralRemainder:
    def __init__(
        self, solver: GeneralSolver, z: Sequence[Floats], weights: Floats, residual: ResidualCovariance | None
    ) -> None:
        self.solver, self.z, self.weights, self.residual = solver, z, weights, residual

    def products(self, values: Floats) -> Floats:
        """A'QA."""
        solver, pattern = self.solver, self.solver.pattern
        out, rows = pattern.empty(), (solver.columns, values, solver.first, solver.second)
        pairs.add_products(pattern.head, pattern.triangle, *rows, self.weights, out)
        return out

    @cached_property
    def unscaled(self) -> Floats:
        return self.products(self.solver.values(self.z))

    def factor(self, whitener: Floats, root: Root) -> "GeneralFactor":
        return GeneralFactor(self, root)


class GeneralFactor(Uncoupled):
    def __init__(self, remainder: GeneralRemainder, root: Root) -> None:
        self.remainder, self.root, self.layout = remainder, root, root.layout
        self.solver = solver = remainder.solver
        self.pattern, self.hidden = solver.pattern, solver.hidden
        if solver.sums_once:
            scale = np.append(root.remainder_scale[0, 0], np.ones(self.hidden))
            self.data = self.pattern.scaled(remainder.unscaled, scale)
        else:
            self.data = remainder.products(self._values)
        values = self.data.copy()
        for precision in solver.precisions:
            precision.add_to(values)
        self.factorisation = Factorisation(self.pattern, values)
        related = sum(term.width * term.relationship.log_determinant for term in self.layout.related)
        self.log_determinant = self.factorisation.log_determinant + related

    @cached_property
    def _values(self) -> Floats:
        roots = (self.root.block(term)[0] for term in self.layout.rest)
        turned = (
            root.T @ z if len(z) > 1 else root * z for root, z in zip(roots, self.remainder.z, strict=True)
        )
        return self.solver.values(list(turned))

    def _whole(self, vectors: Floats) -> Floats:
        return np.pad(vectors[0], ((0, 0), (0, self.hidden))) if self.hidden else vectors[0]

    def _kept(self, vectors: Floats) -> Floats:
        return vectors[None, :, : self.layout.remaining]

    def solve(self, vectors: Floats) -> Floats:
        right = self._whole(self.layout.whiten(vectors, transposed=True))
        return self.layout.whiten(self._kept(self.factorisation.solve(right)))

    def data_times(self, vectors: Floats) -> Floats:
        whole = self._whole(self.layout.colour(vectors))
        out = self.pattern.times(self.data, whole)
        if self.hidden:
            assert self.remainder.residual
            missing = slice(self.layout.remaining, None)
            whole[:, missing] = -self.remainder.residual.among_missing.solve(out[:, missing].T).T
            out = self.pattern.times(self.data, whole)
        return self.layout.colour(self._kept(out), transposed=True)

    def colour(self, noise: Floats) -> Floats:
        return self.layout.whiten(self._kept(self.factorisation.colour(noise[0])))

    def inverse(self) -> Inverse:
        inverse, precisions = self.factorisation.inverse, self.solver.precisions
        return Inverse(
            np.zeros((1, 1, 1, 1)),
            [inverse[precision.level_slots][None] for precision in precisions],
            self.pattern.row_products(self.data, inverse)[None, : self.layout.remaining],
            [precision.overlaps(inverse)[None] for precision in precisions],
        )

    def row_covariances(self) -> Floats:
        """A G^-1 A' on Q's entries: with independent residuals, the variance of each row's effects."""
        solver, pattern = self.solver, self.pattern
        out, rows = np.empty(len(solver.first)), (solver.columns, self._values, solver.first, solver.second)
        pairs.read_products(pattern.head, pattern.triangle, *rows, self.factorisation.inverse, out)
        return out
