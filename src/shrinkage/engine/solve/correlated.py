"""The linear equations where the residuals have a structure, so that the rows are reduced at every step."""

from functools import cached_property

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.engine.model.levels import pair_products
from shrinkage.engine.model.point import ShapedPoint
from shrinkage.engine.model.residuals.covariance import ResidualCovariance
from shrinkage.engine.solve.plan import Plan
from shrinkage.engine.solve.reduction import Blocks, Split
from shrinkage.engine.solve.remainder.general import GeneralFactor, GeneralSolver
from shrinkage.engine.solve.solution import CriterionDerivatives, Solution


class CorrelatedSolution(Solution):
    """At one point, for `columns` (c, rows). The residual's parameters follow the terms' in a gradient."""

    def __init__(self, plan: Plan, columns: Floats, point: ShapedPoint) -> None:
        self.design, self._given = plan.design, columns
        assert self.design.residual_structure
        self.residual = residual = ResidualCovariance(self.design.residual_structure, point.residual[0])
        remainder = plan.solver.under(residual) if isinstance(plan.solver, GeneralSolver) else None
        super().__init__(
            Blocks(self.design.layout, np.zeros((1, 1, 1)), remainder), self.split(columns), point
        )
        self.log_det_v = self.log_det_v + residual.log_determinant

    def split(self, columns: Floats) -> Split:
        cells = self.residual.in_cells(columns)
        return self._split(cells, self.residual.times(cells))

    def _split(self, cells: Floats, weighted: Floats) -> Split:
        """`weighted` is the rows' precision times the columns."""
        totals = np.empty((cells.shape[1], 0))
        if self.design.layout.rest:
            totals = self.design.totals(self.residual.in_rows(weighted))[:, self.design.layout.eliminated :]
        return Split(np.zeros((1, len(totals), 1, 1)), (cells.T @ weighted)[None], totals[None])

    @cached_property
    def left(self) -> Floats:
        """What the effects leave of each whitened column, (cells, c). Q times it is V^-1 times the column."""
        left = self.columns[0] @ self._given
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
            split = self._split(residual.factor.solve(weighted), residual.without_missing(weighted))
            form, scores = self.project(split)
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
        own = [self._residual_directions(column).T @ self.left for column in range(self.left.shape[1])]
        return np.concatenate([super().slope_products(), np.stack(own, axis=1)[None]], axis=1)

    def residual_variates(self, column: int) -> Floats:
        """V_i V^-1 times a whitened column, (the residual's parameters, rows)."""
        return self.residual.in_rows(self.residual.factor.solve(self._residual_directions(column)))
