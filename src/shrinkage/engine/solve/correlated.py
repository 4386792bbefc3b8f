"""The linear equations where the residuals have a structure, so that the rows are reduced at every step."""

from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from shrinkage.core.arrays import Floats
from shrinkage.core.sparse import ModelColumns, SparseColumns, dense, require_dense
from shrinkage.engine.model.cholesky import log_determinant
from shrinkage.engine.model.levels import pair_products
from shrinkage.engine.model.point import ShapedPoint
from shrinkage.engine.model.residuals.covariance import ResidualCovariance
from shrinkage.engine.solve.conditional import MOST_CELLS
from shrinkage.engine.solve.plan import Plan
from shrinkage.engine.solve.reduction import Blocks, Split
from shrinkage.engine.solve.remainder.general import GeneralFactor, GeneralSolver
from shrinkage.engine.solve.solution import CriterionDerivatives, Solution


class CorrelatedSolution(Solution):
    """At one point, for one response. The residual's parameters follow the terms' in a gradient.

    Sparse columns are whitened as they are stored, which a triangular basis would not change.
    """

    def __init__(self, plan: Plan, response: Floats, point: ShapedPoint) -> None:
        self.design, x = plan.design, plan.design.x
        self._given: ModelColumns
        if isinstance(x, SparseColumns) and len(x) == x.entries.shape[1]:
            require_dense(x)
            self._given, self._basis = x.stored_with(response), x.basis
        else:
            self._given, self._basis = np.vstack([dense(x), response]), None
        assert self.design.residual_structure
        self.residual = residual = ResidualCovariance(self.design.residual_structure, point.residual[0])
        remainder = plan.solver.under(residual) if isinstance(plan.solver, GeneralSolver) else None
        super().__init__(
            Blocks(self.design.layout, np.zeros((1, 1, 1)), remainder), self.split(self._given), point
        )
        self.log_det_v = self.log_det_v + residual.log_determinant
        self.inflation = max(float(inverse.max()) for inverse in residual.inverses)
        # Where the effects explain the rows, r2 is a difference of two sums of that size.
        cells = residual.scale[residual.structure.cells] * response
        self.inflation *= max(1, float(cells @ cells / self.r2[0])) if self.layout.rest else 1
        if self._basis is not None:
            self.log_det_x = self.log_det_x - log_determinant(self._basis[None])

    @cached_property
    def columns(self) -> Floats:
        if self._basis is None:
            return self._columns
        columns = self._columns.copy()
        fixed = columns[0, :, :-1].T
        fixed[:] = solve_triangular(self._basis, fixed, "T", lower=True, check_finite=False)
        return columns

    def split(self, columns: ModelColumns) -> Split:
        """Sparse ones must have no basis."""
        if isinstance(columns, SparseColumns):
            weighted = self.residual.times(self.residual.in_cells(columns.entries.toarray().T))
            return self._split(columns @ weighted.take(self.residual.structure.cells, 0), weighted)
        cells = self.residual.in_cells(columns)
        weighted = self.residual.times(cells)
        return self._split(cells.T @ weighted, weighted)

    def _split(self, form: Floats, weighted: Floats) -> Split:
        """`weighted` is the rows' precision times the columns, and `form` the columns times that."""
        totals = np.empty((len(form), 0))
        if self.design.layout.rest:
            totals = self.design.totals(self.residual.in_rows(weighted))[:, self.design.layout.eliminated :]
        return Split(np.zeros((1, len(totals), 1, 1)), form[None], totals[None])

    @cached_property
    def left(self) -> Floats:
        """What the effects leave of each whitened column, (cells, c). Q times it is V^-1 times the column."""
        given, whitener = self._given, self._columns[0]
        left = given.by_row(whitener).T if isinstance(given, SparseColumns) else whitener @ given
        if self.layout.rest:
            left -= self.design.times_z(self.column_effects[0])
        return self.residual.in_cells(left)

    def _residual_directions(self, column: int) -> Floats:
        """Q V_i V^-1 times a whitened column, for each of the residual's parameters i."""
        return self.residual.directions(np.ascontiguousarray(self.left[:, column]))

    def derivatives(self, reml: bool, curvature: bool = True) -> CriterionDerivatives:
        terms, residual, left = super().derivatives(reml, curvature), self.residual, self.left
        moments = np.zeros(len(residual.values))
        if isinstance(self.factor, GeneralFactor):
            moments += self.factor.row_covariances()
        if reml:
            fixed = left.T[:-1, None]
            moments += pair_products(residual.first, residual.second, fixed, fixed)[0, 0]
        weighted = self._residual_directions(-1)
        against = weighted.T @ left
        count = terms.trace.shape[1]
        information = np.pad(terms.information[0], (0, len(against)))
        if curvature and len(against):
            filled = residual.without_missing(weighted)
            form, scores = self.project(self._split(residual.factor.solve(weighted).T @ filled, filled))
            directions = self.directions(self.scores[:, -1])[0]
            fixed = np.concatenate([directions @ self.scores[0, :-1].T, against[:, :-1]])
            information[count:] = np.hstack([scores[0] @ directions.T, form[0]]) - fixed[count:] @ fixed.T
            information[:count, count:] = information[count:, :count].T
        return CriterionDerivatives(
            np.append(terms.trace, residual.traces(moments))[None],
            np.append(terms.signal, against[:, -1])[None],
            information[None],
        )

    def slope_products(self) -> Floats:
        (cells, count), terms = self.left.shape, super().slope_products()
        own = np.empty((self.residual.structure.ratios + len(self.residual.correlations), count, count))
        step = max(1, MOST_CELLS // (cells * max(len(own), 1)))
        for start in range(0, count, step):
            some = range(count)[start : start + step]
            directions = np.stack([self._residual_directions(column).T for column in some], axis=1)
            own[:, start : start + step] = np.tensordot(directions, self.left, 1)
        return np.concatenate([terms, own[None]], axis=1)

    def residual_variates(self, column: int) -> Floats:
        """V_i V^-1 times a whitened column, (the residual's parameters, rows)."""
        return self.residual.in_rows(self.residual.factor.solve(self._residual_directions(column)))
