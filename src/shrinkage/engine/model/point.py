"""Values of a model's parameters: positive semidefinite blocks, held by their eigenvectors, then scalars."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

import numpy as np

from shrinkage.core.arrays import Floats, Integers, Mask


@dataclass(slots=True, eq=False)
class Point:
    """A batch of block-diagonal matrices U diag(values) U', in which a scalar is a block of its own.

    `Parameters` says what each place holds. A block's values are its variances d, and a zero is exact.
    """

    values: Floats  # (B, size)
    axes: Floats  # U, (B, size, size)

    @classmethod
    def diagonal(cls, values: Floats) -> "Point":
        batch, size = values.shape
        return cls(values, np.eye(size)[None].repeat(batch, 0))

    @classmethod
    def join(cls, parts: "list[Point]") -> "Point":
        return cls(np.concatenate([p.values for p in parts]), np.concatenate([p.axes for p in parts]))

    def same_as(self, other: "Point") -> bool:
        return np.array_equal(self.values, other.values) and np.array_equal(self.axes, other.axes)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, members: slice | Integers | Mask) -> "Point":
        return Point(self.values[members], self.axes[members])

    def __setitem__(self, members: Integers | Mask, other: "Point") -> None:
        self.values[members], self.axes[members] = other.values, other.axes

    def leading(self, size: int) -> "Point":
        """A copy of the first `size` places."""
        return Point(self.values[:, :size].copy(), self.axes[:, :size, :size].copy())

    def extended(self, more: Floats) -> "Point":
        """With `more` (B, count) scalars at the end."""
        size = self.values.shape[1]
        point = Point.diagonal(np.concatenate([self.values, more], axis=1))
        point.axes[:, :size, :size] = self.axes
        return point

    def matrices(self) -> Floats:
        return (self.axes * self.values[:, None]) @ self.axes.mT


@dataclass(slots=True, eq=False)
class ShapedPoint(Point):
    """The terms' S, in a model that also has correlations or several residual variances."""

    shapes: Floats  # the values of those, (B, count)
    residual: Floats  # the last of them, which are the residual structure's
    slopes: Floats | None  # of S along its axes, (B, parameters, K, K), if any block follows a pattern

    def same_as(self, other: Point) -> bool:
        alike = isinstance(other, ShapedPoint) and np.array_equal(self.shapes, other.shapes)
        return alike and Point.same_as(self, other)


class Entries:
    """The free entries (row >= column) of a block-diagonal symmetric matrix.

    Derivatives and steps are vectors over the entries of U'SU, where S is diagonal. After the blocks
    comes a scalar for each of `floors`, its lower bound. The places `capped` cannot exceed one.
    """

    def __init__(
        self, blocks: tuple[int, ...], floors: tuple[float, ...] = (), capped: tuple[int, ...] = ()
    ) -> None:
        self.capped = list(capped)
        self.floor = np.array([0.0] * sum(blocks) + list(floors))
        blocks += (1,) * len(floors)
        self.size = sum(blocks)
        self.blocks = [slice(stop - k, stop) for k, stop in zip(blocks, accumulate(blocks), strict=True)]
        self.correlated = [block for block in self.blocks if block.stop - block.start > 1]
        pairs = [(i, j) for b in self.blocks for i in range(b.start, b.stop) for j in range(b.start, i + 1)]
        self.rows, self.columns = np.array(pairs).T.copy()
        self.count = len(pairs)
        self.diagonal = np.flatnonzero(self.rows == self.columns)
        self.off_diagonal = np.flatnonzero(self.rows != self.columns)
        self.multiplicity = np.where(self.rows == self.columns, 1.0, 2.0)

    def matrix(self, values: Floats) -> Floats:
        """The symmetric matrices with these entries."""
        out = np.zeros((len(values), self.size, self.size))
        out[:, self.rows, self.columns] = out[:, self.columns, self.rows] = values
        return out

    def decompose(self, matrices: Floats) -> Point:
        """The nearest positive semidefinite matrices, by their eigenvectors."""
        point = Point.diagonal(matrices.diagonal(0, 1, 2).copy())
        for block in self.correlated:
            values, vectors = np.linalg.eigh(matrices[:, block, block])
            point.values[:, block] = values * (values > 1e-14 * np.abs(values[:, -1:]))
            point.axes[:, block, block] = vectors
        point.values = self._bounded(point.values)
        return point

    def _bounded(self, values: Floats) -> Floats:
        values = np.maximum(values, self.floor)
        if self.capped:
            values[:, self.capped] = np.minimum(values[:, self.capped], 1)
        return values

    def move(self, point: Point, step: Floats) -> Point:
        """Add a step to the entries. A variance that it would take below zero becomes exactly zero."""
        entries = step.copy()
        entries[:, self.diagonal] += point.values
        if not self.correlated:
            return Point(self._bounded(entries), point.axes.copy())
        moved = self.decompose(self.matrix(entries))
        return Point(moved.values, point.axes @ moved.axes)

    def jacobian(self, turn: Floats) -> Floats:
        """J, such that a gradient g becomes J g when the axes U become U @ `turn`."""
        a, b = self.rows[:, None], self.columns[:, None]
        i, j = self.rows, self.columns
        return (turn[:, i, a] * turn[:, j, b] + turn[:, i, b] * turn[:, j, a]) * (
            self.multiplicity[:, None] / 2
        )


entries_of = lru_cache(maxsize=64)(Entries)
