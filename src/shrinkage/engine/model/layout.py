"""Where each term's effects and variance parameters lie in the engine's vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats, Integers
from shrinkage.engine.model.patterns import CovariancePattern
from shrinkage.engine.model.point import Point, entries_of
from shrinkage.engine.model.relationship import Relationship

# Dividing by a standard deviation recovers the gradient without cancellation, however small it is.
# So a zero is evaluated as this, which no result can tell from zero.
NEARLY_ZERO = 1e-20


class TermShape(NamedTuple):
    levels: int
    blocks: tuple[int, ...]  # runs of correlated columns
    patterns: tuple[CovariancePattern | None, ...] = ()  # of each block, if any has one
    relationship: Relationship | None = None


class PatternSpan(NamedTuple):
    """Where a block that follows a pattern lies."""

    pattern: CovariancePattern
    columns: slice
    places: slice  # of its variances


@dataclass(frozen=True, slots=True)
class TermSpan:
    """Where one term lies."""

    levels: int
    width: int
    correlated: bool
    columns: slice  # among the columns of all terms
    effects: slice  # among all effects
    remainder: slice  # among the remainder's effects
    relationship: Any = None

    def unfold(self, vectors: Floats) -> Floats:
        """This term's effects (..., k q) as (..., k, q)."""
        return vectors.reshape(*vectors.shape[:-1], self.width, self.levels)

    def positions(self, levels: Integers) -> Integers:
        """Where some levels' effects lie among this term's."""
        return (np.arange(self.width)[:, None] * self.levels + levels).ravel()


class Layout:
    """The terms of a model.

    Attributes
    ----------
    places : array
        The place in a point of each column's variance. Only a pattern makes columns share one.
    """

    def __init__(self, shapes: Sequence[TermShape]) -> None:
        self.shapes = shapes
        self.terms: list[TermSpan] = []
        self.eliminated = shapes[0][0] * sum(shapes[0][1])
        column = effect = 0
        for levels, blocks, _, relationship in shapes:
            width = sum(blocks)
            stop = effect + width * levels
            remainder = slice(effect - self.eliminated, stop - self.eliminated)
            spans = slice(column, column + width), slice(effect, stop), remainder
            self.terms.append(TermSpan(levels, width, max(blocks) > 1, *spans, relationship))
            column, effect = column + width, stop
        self.first, *self.rest = self.terms
        self.size, self.remaining = effect, effect - self.eliminated
        self.blocks = tuple(block for shape in shapes for block in shape.blocks)
        self.entries = entries_of(self.blocks)
        self.levels = np.array([term.levels for term in self.terms for _ in range(term.width)])  # per column
        self.starts = np.cumsum(self.levels) - self.levels
        self.spans = [
            slice(start, start + q)
            for start, q in zip(self.starts.tolist(), self.levels.tolist(), strict=True)
        ]
        self.related = [term for term in self.terms if term.relationship]
        self.patterned: list[PatternSpan] = []
        self.places: Integers = np.arange(column)
        self._variances = self._without_patterns() if any(any(shape.patterns) for shape in shapes) else None
        self.with_correlation = [own for own in self.patterned if own.pattern.lags is not None]

    @property
    def variances(self) -> "Layout":
        """The layout whose columns are a point's places: this one, with no pattern's correlation."""
        return self._variances or self

    def _without_patterns(self) -> "Layout":
        shapes, places, column = [], list[int](), 0
        for levels, blocks, patterns, _ in self.shapes:
            for width, pattern in zip(blocks, patterns or (None,) * len(blocks), strict=True):
                start = places[-1] + 1 if places else 0
                if pattern and pattern.homogeneous:
                    shapes.append(TermShape(levels * width, (1,)))
                    places += [start] * width
                else:
                    shapes.append(TermShape(levels, (1,) * width if pattern else (width,)))
                    places += range(start, start + width)
                if pattern:
                    own = slice(column, column + width), slice(start, places[-1] + 1)
                    self.patterned.append(PatternSpan(pattern, *own))
                column += width
        self.places = np.array(places)
        return Layout(shapes)

    def colour(self, vectors: Floats, transposed: bool = False) -> Floats:
        """Each relationship's L, or L', times vectors over all effects or over the remainder's."""
        return self._over_levels(vectors, "colour", transposed)

    def whiten(self, vectors: Floats, transposed: bool = False) -> Floats:
        """The inverse of `colour`."""
        return self._over_levels(vectors, "whiten", transposed)

    def _over_levels(self, vectors: Floats, operation: str, transposed: bool) -> Floats:
        if not self.related or not vectors.size:
            return vectors
        out = vectors.copy()
        for term in self.related:
            span = term.effects if vectors.shape[-1] == self.size else term.remainder
            own = np.ascontiguousarray(vectors[..., span]).reshape(-1, term.levels)
            applied = getattr(term.relationship, operation)(own, transposed)
            out[..., span] = applied.reshape(*out.shape[:-1], -1)
        return out

    def narrowed(self, levels: int) -> "Layout":
        """With only this many of the first term's levels."""
        return Layout([self.shapes[0]._replace(levels=levels), *self.shapes[1:]])


class Root:
    """The square root T of the covariance of the effects, applied to vectors (B, c, effects)."""

    def __init__(self, layout: Layout, point: Point) -> None:
        self.layout, self.axes = layout, point.axes
        self.deviations = np.maximum(np.sqrt(point.values), NEARLY_ZERO)
        self.scale = self.deviations.repeat(layout.levels, 1)[:, None]
        self.remainder_scale = self.scale[..., layout.eliminated :]

    def block(self, term: TermSpan) -> Floats:
        """One term's k x k root."""
        return self.axes[:, term.columns, term.columns] * self.deviations[:, None, term.columns]

    def times(self, vectors: Floats) -> Floats:
        """T v, for vectors over all effects or over the remainder's."""
        return self._apply(vectors, transposed=False)

    def transposed_times(self, vectors: Floats) -> Floats:
        return self._apply(vectors, transposed=True)

    def _apply(self, vectors: Floats, transposed: bool) -> Floats:
        whole = vectors.shape[-1] == self.layout.size
        out = vectors * (self.scale if whole else self.remainder_scale)
        for term in self.layout.terms if whole else self.layout.rest:
            if term.correlated:
                span, block = term.effects if whole else term.remainder, self.block(term)[:, None]
                turned = (block.mT if transposed else block) @ term.unfold(vectors[..., span])
                out[..., span] = turned.reshape(*out.shape[:2], -1)
        return self.layout.colour(out, transposed)
