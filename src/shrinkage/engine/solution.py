"""The mixed-model equations, solved at a batch of variance parameters, and their derivatives."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from shrinkage.engine.arrays import Floats
from shrinkage.engine.cholesky import log_determinant, whiten, whiten_levels
from shrinkage.engine.covariance import Covariances
from shrinkage.engine.layout import Root
from shrinkage.engine.reduction import CrossProducts
from shrinkage.engine.remainder.protocol import Factor, Inverse


class Derivatives(NamedTuple):
    """With V_i the derivative of V in entry i, and w_i = V_i P y."""

    trace: Floats  # tr(P V_i), the derivative of the log determinant; for ML, tr(V^-1 V_i)
    signal: Floats  # y'P w_i / r2, minus the derivative of log r2
    information: Floats  # w_i'P w_j / r2


class Solution:
    """Eliminates the first term level by level, then the remainder, then the fixed effects.

    Attributes
    ----------
    whitener : (B, k, k, q), whitens each of the first term's levels, in its basis Q.
    loadings : (B, k, k, q), that term's columns along its axes, whitened.
    columns : (B, c, c), whitens [X, y]'V^-1 [X, y]. Its last row is [-b, 1] / sqrt(r2).
    scores : (B, c, effects), Z'V^-1 times the whitened columns, along the axes.
    """

    def __init__(self, products: CrossProducts, point: Covariances) -> None:
        self.point, self.layout = point, products.layout
        self.root = root = Root(self.layout, point)
        first, batch = self.layout.first, len(point)
        own = products.own[None]
        if first.correlated:
            own = np.einsum("bij,iaq->bjaq", point.axes[:, first.columns, first.columns], products.own)
        self.scaled_own = own * root.deviations[:, first.columns, None, None]
        blocks = np.einsum("bjaq,bjcq->bacq", self.scaled_own, self.scaled_own)
        blocks += np.eye(first.width)[..., None]
        self.whitener = whiten_levels(blocks)
        self.loadings = per_level(self.whitener, own)
        self.log_det_v = log_determinant(self.whitener)

        between = per_level(self.whitener, products.between)
        flat = between.reshape(batch, between.shape[1], -1)
        form = products.within + flat @ flat.mT
        scores = np.empty((*flat.shape[:2], self.layout.size))
        self.factor: Factor | None = None
        if products.remainder:
            self.factor = factor = products.remainder.factor(self.whitener, root)
            self.log_det_v += factor.log_determinant
            right = root.transposed_times(products.within_z) + factor.gather(between)
            spherical = factor.solve(right)
            form -= spherical @ right.mT
            between -= factor.spread(spherical)
            scores[..., self.layout.eliminated :] = spherical / root.remainder_scale
        scores[..., first.effects] = per_level(self.loadings, between).reshape(flat.shape)

        self.columns = whiten(form)
        self.scores = self.columns @ scores
        self.log_det_x = log_determinant(self.columns[:, :-1, :-1])
        self.r2 = self.columns[:, -1, -1] ** -2

    @cached_property
    def inverse(self) -> Inverse | None:
        return self.factor.inverse() if self.factor else None

    @property
    def coefficients(self) -> Floats:
        """The generalised least-squares estimate of b, (B, p)."""
        return -self.columns[:, -1, :-1] / self.columns[:, -1, -1:]

    @cached_property
    def column_effects(self) -> Floats:
        """The effects that each whitened column would get as a response, (B, c, effects)."""
        return self.root.times(self.scores * self.root.scale)

    @property
    def effects(self) -> Floats:
        """The BLUPs, (B, effects). Those along an axis of zero variance are exactly zero."""
        spherical = self.scores[:, -1:] * np.sqrt(self.point.variances).repeat(self.layout.levels, 1)[:, None]
        return self.root.times(spherical)[:, 0] * np.sqrt(self.r2)[:, None]

    def derivatives(self, reml: bool) -> Derivatives:
        entries, starts, levels = self.layout.entries, self.layout.starts, self.layout.levels
        directions = np.zeros((len(self.point), entries.count, self.layout.size))
        for entry, (i, j) in enumerate(zip(entries.rows.tolist(), entries.columns.tolist(), strict=True)):
            one, other = slice(starts[i], starts[i] + levels[i]), slice(starts[j], starts[j] + levels[j])
            directions[:, entry, one] = self.scores[:, -1, other]
            directions[:, entry, other] = self.scores[:, -1, one]
        against = directions @ self.scores.mT
        information = self._inner_products(directions) - against[..., :-1] @ against[..., :-1].mT
        trace = self.traces(reml)[:, entries.rows, entries.columns] * entries.multiplicity
        return Derivatives(trace, against[..., -1], information)

    def traces(self, reml: bool) -> Floats:
        """Each term's diagonal blocks of Z'PZ, or of Z'V^-1 Z, summed over its levels: (B, K, K)."""
        layout, batch = self.layout, len(self.point)
        out = np.zeros((batch, layout.entries.size, layout.entries.size))
        kept = self.loadings
        if inverse := self.inverse:
            kept = kept - per_level(inverse.coupled, kept)
            for term, blocks in zip(layout.rest, inverse.blocks, strict=True):
                out[:, term.columns, term.columns] = -blocks.sum(3)
            columns = np.arange(layout.first.width, layout.entries.size)
            out[:, columns, columns] = np.add.reduceat(
                inverse.gain, layout.starts[columns] - layout.eliminated, 1
            )
            out /= self.root.deviations[:, None] * self.root.deviations[..., None]
        out[:, layout.first.columns, layout.first.columns] = np.einsum("biaq,bjaq->bij", self.loadings, kept)
        if reml:
            for term in layout.terms:
                fixed = term.unfold(self.scores[:, :-1, term.effects])
                out[:, term.columns, term.columns] -= np.einsum("bciq,bcjq->bij", fixed, fixed)
        return out

    def _inner_products(self, directions: Floats) -> Floats:
        """w'V^-1 w for w = Z @ directions, where each direction lies in one term."""
        layout, (batch, count, _) = self.layout, directions.shape
        own = layout.entries.diagonal[layout.first.width - 1] + 1
        first = layout.first.unfold(directions[:, :own, layout.first.effects])
        whitened = np.einsum("bjaq,bcjq->bcaq", self.loadings, first)
        flat = whitened.reshape(batch, own, -1)
        out = np.empty((batch, count, count))
        out[:, :own, :own] = flat @ flat.mT
        if self.factor:
            gathered = self.factor.gather(whitened)
            spherical = directions[:, own:, layout.eliminated :] / self.root.remainder_scale
            solved = self.factor.solve(np.concatenate([gathered, spherical], axis=1))
            out[:, :own, :own] -= solved[:, :own] @ gathered.mT
            out[:, own:] = (
                solved[:, own:] @ np.concatenate([gathered, self.factor.data_times(spherical)], 1).mT
            )
            out[:, :own, own:] = out[:, own:, :own].mT
        return out


def per_level(blocks: Floats, columns: Floats) -> Floats:
    """Each level's block (B, i, j, q) times its part of each column (B, c, j, q)."""
    return np.einsum("bijq,bcjq->bciq", blocks, columns)
