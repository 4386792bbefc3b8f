"""The slopes of S in the parameters behind it: its own entries, or a pattern's by the chain rule."""

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.engine.model.layout import Layout
from shrinkage.engine.model.point import Point, ShapedPoint


class EntrySlopes:
    """Everything is along the axes of S."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.entries = layout, layout.entries

    def times(self, score: Floats) -> Floats:
        """Each slope times a `score` (B, effects): (B, parameters, effects)."""
        entries, spans = self.entries, self.layout.spans
        directions = np.zeros((len(score), entries.count, self.layout.size))
        for entry, (i, j) in enumerate(zip(entries.rows.tolist(), entries.columns.tolist(), strict=True)):
            directions[:, entry, spans[i]] = score[:, spans[j]]
            directions[:, entry, spans[j]] = score[:, spans[i]]
        return directions

    def traces(self, matrices: Floats) -> Floats:
        """The trace of each slope times `matrices` (B, K, K)."""
        return matrices[:, self.entries.rows, self.entries.columns] * self.entries.multiplicity

    def forms(self, columns: Floats) -> Floats:
        """Each slope between each of `columns` (K, n) and itself, at one point: (parameters, n)."""
        return columns[self.entries.rows] * columns[self.entries.columns] * self.entries.multiplicity[:, None]

    def products(self, scores: Floats) -> Floats:
        """w'V_i w for each i, (B, parameters, c, c), from the scores Z'w (B, c, effects) of some columns."""
        entries, spans = self.entries, self.layout.spans
        pairs = zip(entries.rows, entries.columns, strict=True)
        halves = np.stack([scores[..., spans[i]] @ scores[..., spans[j]].mT for i, j in pairs], axis=1)
        return (halves + halves.mT) * (entries.multiplicity[:, None, None] / 2)


class ChainedSlopes(EntrySlopes):
    def __init__(self, layout: Layout, slopes: Floats) -> None:
        super().__init__(layout)
        self.slopes = slopes  # (B, parameters, K, K)

    def times(self, score: Floats) -> Floats:
        directions = np.empty((*self.slopes.shape[:2], self.layout.size))
        for term in self.layout.terms:
            own = self.slopes[..., term.columns, term.columns] @ term.unfold(score[:, None, term.effects])
            directions[..., term.effects] = own.reshape(*own.shape[:2], -1)
        return directions

    def traces(self, matrices: Floats) -> Floats:
        return np.einsum("bnij,bij->bn", self.slopes, matrices)

    def forms(self, columns: Floats) -> Floats:
        return np.array([np.einsum("in,in->n", slope @ columns, columns) for slope in self.slopes[0]])

    def products(self, scores: Floats) -> Floats:
        return np.stack([self.times(column) @ scores.mT for column in scores.swapaxes(0, 1)], axis=2)


def slopes_at(layout: Layout, point: Point) -> EntrySlopes:
    chained = point.slopes if isinstance(point, ShapedPoint) else None
    return EntrySlopes(layout) if chained is None else ChainedSlopes(layout, chained)
