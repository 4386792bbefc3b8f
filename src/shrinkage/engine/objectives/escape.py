"""Rows whose likelihood rises for ever along some direction of the coefficients, as in a cell of zeros.

At the maximum those rows are fitted perfectly, and say nothing more. So the rest is a fit to the other rows.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats, Mask
from shrinkage.core.sparse import ModelColumns, cross_products, dense_rows
from shrinkage.engine.solve.plan import Plan

LIMIT = 30.0  # a predictor at which no link can be told from its limit


class Escape(NamedTuple):
    sides: Floats  # for each row, the sign of its infinite predictor, or 0
    directions: Floats  # that move only those rows, over the caller's columns, (d, p)
    heading: Floats  # the one among them that the estimates run off in, (p,)

    @property
    def rows(self) -> Mask:
        return self.sides != 0

    def limits(self, x: ModelColumns) -> Floats:
        """What to add to each combination, a column of `x`: zero if it is finite, or its limit, or NaN."""
        out = np.empty(x.shape[1])
        for rows, part in dense_rows(x):
            out[rows] = self._limits(part)
        return out

    def _limits(self, x: Floats) -> Floats:
        size = np.abs(self.directions).sum(0) @ np.abs(x)
        infinite = np.abs(self.directions @ x).sum(0) > 1e-7 * size
        along = self.heading @ x
        limit = np.where(
            np.abs(along) > 1e-7 * (np.abs(self.heading) @ np.abs(x)), np.copysign(np.inf, along), np.nan
        )
        return np.where(infinite, limit, 0.0)

    def finite_part(self, hypothesis: Floats) -> Floats:
        """The combinations of a hypothesis's rows that have finite estimates."""
        hypothesis = np.where(np.abs(hypothesis) > 1e-9, hypothesis, 0)  # its own coefficients weigh one
        moved = (hypothesis @ self.directions.T) * (self.limits(hypothesis.T) != 0)[:, None]
        if not moved.any():
            return hypothesis
        axes, sizes, _ = np.linalg.svd(moved)
        return axes[:, int((sizes > 1e-7 * sizes[0]).sum()) :].T @ hypothesis

    def pinned(self, predictor: Floats | float) -> Floats:
        """A predictor, or an offset, with those rows at their limits."""
        return np.where(self.rows, LIMIT * self.sides, predictor)


def without_rows(plan: Plan, sides: Floats) -> tuple[Plan, Escape]:
    """The plan whose fixed columns leave those rows alone, and span only what the others determine."""
    design, rows = plan.design, sides != 0
    # The columns are orthonormal, so a direction that lies wholly in those rows has a share of one there.
    shares, axes = np.linalg.eigh(cross_products(design.x[:, rows], design.x[:, rows]))
    lost = shares > 1 - 1e-9
    kept = axes[:, ~lost].T / np.sqrt(1 - shares[~lost])[:, None]
    reduced = design.spanning(kept)
    reduced.x = reduced.x * np.where(rows, 0.0, 1.0)
    directions = axes[:, lost].T @ design.x_basis
    # Rounding must not make a finite coefficient look as if it took part.
    reach = np.linalg.norm(design.x_basis, axis=0)
    directions[:, np.linalg.norm(directions, axis=0) < 1e-7 * reach] = 0
    heading = (axes[:, lost].T @ (design.x @ sides)) @ directions
    heading[np.abs(heading) < 1e-7 * reach] = 0
    return replace(plan, design=reduced), Escape(sides, directions, heading)
