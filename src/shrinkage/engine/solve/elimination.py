"""V^-1 at a batch of variance parameters: the first term eliminated level by level, then the remainder."""

from functools import cached_property

import numpy as np

from shrinkage.core.arrays import Floats, gram
from shrinkage.engine.model.cholesky import log_determinant, whiten_levels
from shrinkage.engine.model.layout import Layout, Root
from shrinkage.engine.model.point import Point
from shrinkage.engine.solve.reduction import Blocks, Split
from shrinkage.engine.solve.remainder.protocol import Factor, Inverse
from shrinkage.engine.solve.slopes import EntrySlopes, slopes_at


class Elimination:
    """Vectors over the effects are along the axes of S here, unless a name says otherwise.

    Attributes
    ----------
    own_whitener : (B, k, k, q), whitens the precision of each first-term level's spherical effects.
    loadings : (B, k, k, q), that term's columns along its axes, as the coupling C sees them.
    duals : times the loadings, they give Z'V^-1 Z in each level, if V held that term alone.
    """

    point: Point
    layout: Layout
    root: Root
    own_whitener: Floats
    loadings: Floats
    duals: Floats
    factor: Factor | None
    log_det_v: Floats

    @property
    def error(self) -> float:
        """The Monte Carlo standard error of `log_det_v`."""
        return self.factor.error if self.factor else 0.0

    @cached_property
    def inverse(self) -> Inverse | None:
        return self.factor.inverse() if self.factor else None

    @property
    def slopes(self) -> EntrySlopes:
        return slopes_at(self.layout, self.point)

    def directions(self, score: Floats) -> Floats:
        """The slope of S in each parameter, times a `score` (B, effects): (B, parameters, effects)."""
        return self.slopes.times(score)

    def traces(self, less: Floats | None = None) -> Floats:
        """tr(V^-1 V_i) for each parameter i, less w'V_i w for any columns w whose scores Z'w are given."""
        layout, entries = self.layout, self.layout.entries
        out = np.zeros((len(self.point), entries.size, entries.size))
        kept = self.duals
        if inverse := self.inverse:
            kept = kept - per_level(inverse.coupled, self.loadings)
            sums = inverse.sums or [blocks.sum(3) for blocks in inverse.blocks]
            for term, total in zip(layout.rest, sums, strict=True):
                out[:, term.columns, term.columns] = -total
            columns = np.arange(layout.first.width, entries.size)
            out[:, columns, columns] = np.add.reduceat(
                inverse.gain, layout.starts[columns] - layout.eliminated, 1
            )
            out /= self.root.deviations[:, None] * self.root.deviations[..., None]
        out[:, layout.first.columns, layout.first.columns] = np.einsum("biaq,bjaq->bij", self.loadings, kept)
        if less is not None:
            for term in layout.terms:
                scores = term.unfold(less[..., term.effects])
                out[:, term.columns, term.columns] -= np.einsum("bciq,bcjq->bij", scores, scores)
        return self.slopes.traces(out)

    def inner_products(self, directions: Floats) -> Floats:
        """w'V^-1 w for w = Z @ directions, (B, parameters, parameters)."""
        layout = self.layout
        own = layout.variances.entries.diagonal[layout.places[layout.first.width - 1]] + 1
        if not layout.patterned:
            return self._inner_products(directions, own)
        # The correlations come last, so the first term's must be brought up to its variances.
        in_first = np.asarray(directions[..., layout.first.effects].any((0, 2)))
        in_first[:own] = True
        order = np.argsort(~in_first, kind="stable")
        back = np.argsort(order)
        return self._inner_products(directions[:, order], int(in_first.sum()))[:, back[:, None], back]

    def _inner_products(self, directions: Floats, own: int) -> Floats:
        """Where the first `own` directions lie in the first term, and the others in the remainder."""
        layout, (batch, count, _) = self.layout, directions.shape
        first = layout.first.unfold(directions[:, :own, layout.first.effects])
        whitened = np.einsum("bjaq,bcjq->bcaq", self.loadings, first)
        dual = whitened if self.duals is self.loadings else np.einsum("bjaq,bcjq->bcaq", self.duals, first)
        out = np.zeros((batch, count, count))
        out[:, :own, :own] = whitened.reshape(batch, own, -1) @ dual.reshape(batch, own, -1).mT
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

    def effects_of(self, scores: Floats) -> Floats:
        """S times `scores` (B, c, effects), in the design's basis. A zero axis gives exact zeros."""
        return self.root.times(scores * np.sqrt(self.point.values).repeat(self.layout.levels, 1)[:, None])


class SplitElimination(Elimination):
    """On the first term's orthonormal basis Q, which keeps every digit however large its variance."""

    def __init__(self, blocks: Blocks, point: Point) -> None:
        self.point, self.layout = point, blocks.layout
        self.root = root = Root(self.layout, point)
        first, own = self.layout.first, blocks.own[None]
        if first.correlated:
            own = np.einsum("bij,iaq->bjaq", point.axes[:, first.columns, first.columns], blocks.own)
        self._scaled = own * root.deviations[:, first.columns, None, None]
        levels = np.einsum("bjaq,bjcq->bacq", self._scaled, self._scaled)
        levels += np.eye(first.width)[..., None]
        self.whitener = whiten_levels(levels)  # of V in each level, in the basis Q
        self.loadings = self.duals = per_level(self.whitener, own)
        self.factor = blocks.remainder.factor(self.whitener, root) if blocks.remainder else None
        self.log_det_v = log_determinant(self.whitener) + (self.factor.log_determinant if self.factor else 0)

    @cached_property
    def own_whitener(self) -> Floats:  # type: ignore[override]
        data = np.einsum("biaq,bjaq->bijq", self._scaled, self._scaled)
        return whiten_levels(data + np.eye(self.layout.first.width)[..., None])

    def project(self, columns: Split) -> tuple[Floats, Floats]:
        """C'V^-1 C, (B, c, c), and the scores Z'V^-1 C, (B, c, effects), of some columns C."""
        between = per_level(self.whitener, columns.between)
        flat = between.reshape(*between.shape[:2], -1)
        form = columns.within + gram(flat)
        scores = np.empty((*flat.shape[:2], self.layout.size))
        if self.factor:
            right = self.root.transposed_times(columns.within_z) + self.factor.gather(between)
            spherical = self.factor.solve(right)
            form -= spherical @ right.mT
            between -= self.factor.spread(spherical)
            scores[..., self.layout.eliminated :] = spherical / self.root.remainder_scale
        scores[..., self.layout.first.effects] = per_level(self.loadings, between).reshape(flat.shape)
        return form, scores


def per_level(blocks: Floats, columns: Floats) -> Floats:
    """Each level's block (B, i, j, q) times its part of each column (B, c, j, q)."""
    return np.einsum("bijq,bcjq->bciq", blocks, columns)
