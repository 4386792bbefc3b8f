"""The linear mixed-model equations, solved at a batch of variance parameters, and their derivatives."""

from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats, dot, times, triangular_times
from shrinkage.engine.model.cholesky import log_determinant, whiten
from shrinkage.engine.model.point import Point
from shrinkage.engine.solve.elimination import SplitElimination
from shrinkage.engine.solve.reduction import Blocks, Split


class CriterionDerivatives(NamedTuple):
    """With V_i the derivative of V in parameter i, and w_i = V_i P y."""

    trace: Floats  # tr(P V_i), the derivative of the log determinant; for ML, tr(V^-1 V_i)
    signal: Floats  # y'P w_i / r2, minus the derivative of log r2
    information: Floats  # w_i'P w_j / r2


class Solution(SplitElimination):
    """Eliminates the fixed effects after the random ones.

    Attributes
    ----------
    scores : (B, c, effects), Z'V^-1 times the whitened columns.
    """

    inflation = 1.0  # the most that correlations multiply a residual's precision, and so its rounding

    def __init__(self, blocks: Blocks, columns: Split, point: Point) -> None:
        super().__init__(blocks, point)
        form, scores = self.project(columns)
        self._columns = whiten(form)
        self.scores = triangular_times(self._columns, scores)
        self.log_det_x = log_determinant(self._columns[:, :-1, :-1])
        self.r2 = self._columns[:, -1, -1] ** -2

    @property
    def columns(self) -> Floats:
        """(B, c, c), whitens [X, y]'V^-1 [X, y]. Its last row is [-b, 1] / sqrt(r2)."""
        return self._columns

    @property
    def coefficients(self) -> Floats:
        """The generalised least-squares estimate of b, (B, p)."""
        return -self.columns[:, -1, :-1] / self.columns[:, -1, -1:]

    @cached_property
    def column_effects(self) -> Floats:
        """The effects that each whitened column would get as a response, (B, c, effects)."""
        return self.effects_of(self.scores)

    @property
    def effects(self) -> Floats:
        """The BLUPs, (B, effects)."""
        return self.effects_of(self.scores[:, -1:])[:, 0] * np.sqrt(self.r2)[:, None]

    def duplicate(self) -> "Solution":
        """One that can be held without changing this. They share the factor and its inverse."""
        self.traces()
        other = copy(self)
        other._columns, other.scores = self._columns.copy(), self.scores.copy()
        return other

    def hold(self, contrasts: Floats, targets: Floats) -> None:
        """Fix a combination of each member's coefficients, before anything else is read. Not for REML.

        That moves one whitened column out of X, and adds a multiple of it to the residuals.
        """
        along = times(self.columns[:, :-1, :-1], contrasts)
        length = np.linalg.norm(along, axis=1)
        along /= length[:, None]
        distance = (targets - dot(contrasts, self.coefficients)) / length
        r2 = self.r2 + distance**2
        for whitened in (self._columns, self.scores):
            held = along[:, None] @ whitened[:, :-1]
            whitened[:, :-1] -= along[..., None] * held
            whitened[:, -1] *= np.sqrt(self.r2 / r2)[:, None]
            whitened[:, -1] -= (distance / np.sqrt(r2))[:, None] * held[:, 0]
        self.r2 = r2
        vars(self).pop("columns", None)  # a subclass may have cached them

    def slope_products(self) -> Floats:
        """w'V^-1 V_i V^-1 w between the whitened columns w, (B, parameters, c, c)."""
        return self.slopes.products(self.scores)

    def derivatives(self, reml: bool, curvature: bool = True) -> CriterionDerivatives:
        directions = self.directions(self.scores[:, -1])
        against = directions @ self.scores.mT
        information = -against[..., :-1] @ against[..., :-1].mT
        if curvature:
            information += self.inner_products(directions)
        return CriterionDerivatives(
            self.traces(self.scores[:, :-1] if reml else None), against[..., -1], information
        )
