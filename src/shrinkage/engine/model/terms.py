"""A random term: its columns Z, and what the rest of the engine does with them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats, Integers, Mask, dot
from shrinkage.engine.model.conditioning import orthonormal_basis
from shrinkage.engine.model.layout import TermShape
from shrinkage.engine.model.levels import level_sums, partners, subtract_effects
from shrinkage.engine.model.patterns import CovariancePattern
from shrinkage.engine.model.relationship import Relationship


class RandomTerm(NamedTuple):
    """As the caller gives it."""

    codes: Integers  # each row's level, as int32; with `shares`, each of its members', (members, rows)
    levels: int
    z: Floats  # (k, rows)
    blocks: tuple[int, ...]  # runs of correlated columns
    name: str
    column_names: Sequence[str]
    shares: Floats | None = None  # what multiplies each member's effect
    relationship: Relationship | None = None
    patterns: tuple[CovariancePattern | None, ...] = ()  # of each block, if any has one

    @property
    def parameter_count(self) -> int:
        free = [k * (k + 1) // 2 for k in self.blocks]
        for block, pattern in enumerate(self.patterns):
            if pattern:
                free[block] = (1 if pattern.homogeneous else pattern.width) + (pattern.lags is not None)
        return sum(free)


@dataclass(frozen=True, eq=False)
class ConditionedTerm:
    """The same term, whitened and conditioned.

    Any change of basis within a block of correlated columns leaves the model as it is, so each block is
    made orthogonal, with a mean square of one. Uncorrelated columns, and a pattern's, can only be scaled.
    """

    codes: Integers
    levels: int
    z: Floats
    blocks: tuple[int, ...]
    name: str
    columns: dict[str, int]  # the place of each of the caller's columns that is not aliased
    basis: Floats  # makes these columns of the caller's
    shares: Floats | None = None
    relationship: Relationship | None = None
    patterns: tuple[CovariancePattern | None, ...] = ()

    @classmethod
    def of(cls, term: RandomTerm, z: Floats, constant: Floats | None, rows: int) -> "ConditionedTerm":
        """`z` and `constant` are what whitening made of the term's columns and of a column of ones."""
        bases, patterns, start = [], [], 0
        kept: Mask = np.ones(len(z), np.bool_)
        # A typical row's variance for a unit of the term's.
        spread = 1.0 if term.relationship is None else float(term.relationship.variances.mean())
        if term.shares is not None:
            spread *= float(np.vdot(term.shares, term.shares)) / rows
        for width, pattern in zip(term.blocks, term.patterns or (None,) * len(term.blocks), strict=True):
            block = slice(start, start := start + width)
            if pattern:
                squares = dot(z[block], z[block])
                own = np.diag(np.where(pattern.homogeneous | (squares == 0), squares.mean(), squares) ** -0.5)
            else:
                own, kept[block] = orthonormal_basis(z[block], constant)
            if len(own):
                bases.append(np.zeros((len(own), len(z))))
                bases[-1][:, block] = own * np.sqrt(rows / spread)
                patterns.append(pattern)
        basis, blocks = np.concatenate(bases), tuple(map(len, bases))
        columns = {name: at for at, name in enumerate(term.column_names) if kept[at]}
        z = basis @ z if len(z) > 1 else basis * z
        more = term.shares, term.relationship, tuple(patterns)
        return cls(term.codes, term.levels, z, blocks, term.name, columns, basis, *more)

    @classmethod
    def idle(cls, rows: int) -> "ConditionedTerm":
        """One level that no row has, to be eliminated where no other term can be."""
        return cls(np.zeros(rows, np.int32), 1, np.zeros((1, rows)), (1,), "", {}, np.ones((1, 1)))

    @property
    def grouped(self) -> bool:
        """Whether each row has one level, and the levels are independent."""
        return self.shares is None and self.relationship is None

    @property
    def shape(self) -> TermShape:
        return TermShape(self.levels, self.blocks, self.patterns, self.relationship)

    def members(self) -> list[tuple[Integers, Floats | None]]:
        """Each member's levels and shares."""
        return (
            [(self.codes, None)] if self.shares is None else list(zip(self.codes, self.shares, strict=True))
        )

    def spreads(self) -> Floats | float:
        """The variance of each row's effect, for a variance of one. Its members count as unrelated."""
        variances = np.ones(self.levels) if self.relationship is None else self.relationship.variances
        if self.shares is not None:
            return np.einsum("mr,mr,mr->r", self.shares, self.shares, variances[self.codes])
        return 1.0 if self.grouped else variances[self.codes]

    def _parts(self) -> Iterator[tuple[Integers, Floats]]:
        """Z is the sum of these, each with one level a row."""
        return ((codes, self.z if shares is None else self.z * shares) for codes, shares in self.members())

    def weighted(self, root_weights: Floats) -> "ConditionedTerm":
        return replace(self, z=self.z * root_weights)

    def add_to(self, columns: Floats, effects: Floats) -> None:
        """Add Z times `effects` (c, k, q) to `columns` (c, rows)."""
        for codes, z in self._parts():
            subtract_effects(columns, codes, -effects, z)

    def totals(self, columns: Floats) -> Floats:
        """Z' times `columns` (c, rows): (c, k, q)."""
        return reduce(np.add, (level_sums(codes, self.levels, columns, z) for codes, z in self._parts()))

    def sizes(self) -> Floats:
        """The diagonal of Z'Z."""
        parts = (
            np.concatenate([level_sums(codes, self.levels, column, column).ravel() for column in z[:, None]])
            for codes, z in self._parts()
        )
        return reduce(np.add, parts)

    def lies_within(self, outer: "ConditionedTerm") -> bool:
        """Whether each level lies in a single level of another term."""
        if not (self.grouped and outer.grouped):
            return False
        used = self.z.any(0)
        return partners(self.codes[used], outer.codes[used], self.levels) is not None
