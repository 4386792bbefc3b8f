"""The prior precision of a term's levels, within the general solver's matrix G."""

from itertools import combinations

import numpy as np
import scipy.sparse as sp

from shrinkage.core.arrays import Floats, Integers
from shrinkage.engine.model.layout import TermSpan
from shrinkage.engine.solve.remainder.coupling import columns_of
from shrinkage.engine.solve.remainder.pattern import Pattern


class LevelPrecision:
    """A term's K^-1, and where it lies in G."""

    def __init__(self, term: TermSpan) -> None:
        self.term, self.dense = term, None
        levels = np.arange(term.levels, dtype=np.int32)
        self.first, self.second, self.values = levels, levels, np.ones(term.levels)
        if term.relationship and sp.issparse(precision := term.relationship.precision):
            lower = sp.tril(precision, format="coo")
            self.first, self.second, self.values = lower.row, lower.col, lower.data
        elif term.relationship:
            self.dense = precision

    def cliques(self) -> Integers:
        """The effects that each entry joins, (2 k, entries)."""
        return np.concatenate([columns_of(self.term, self.first), columns_of(self.term, self.second)])

    def place(self, pattern: Pattern) -> None:
        term, self.pattern = self.term, pattern
        own = columns_of(term, np.arange(term.levels))
        self.level_slots = pattern.slots(*np.broadcast_arrays(own[:, None], own))
        sides = columns_of(term, self.first)[:, None], columns_of(term, self.second)
        self.slots = pattern.slots(*np.broadcast_arrays(*sides))
        self.starts = (pattern.position[own[:, 0]] - pattern.head).tolist()  # in the tail, if dense

    def add_to(self, values: Floats) -> None:
        for column in range(self.term.width):
            if self.dense is None:
                values[self.slots[column, column]] += self.values
            else:
                self._square(values, column, column)[:] += self.dense.T

    def overlaps(self, inverse: Floats) -> Floats:
        """tr(K^-1 G^-1) between every two of the term's columns. The diagonal is not needed."""
        if self.dense is None:
            sums = inverse[self.slots] @ np.where(self.first == self.second, self.values / 2, self.values)
            return sums + sums.T
        sums = np.zeros((self.term.width,) * 2)
        for j, i in combinations(range(self.term.width), 2):
            sums[i, j] = sums[j, i] = np.sum(self._square(inverse, i, j) * self.dense)
        return sums

    def _square(self, values: Floats, i: int, j: int) -> Floats:
        down, across = (slice(self.starts[at], self.starts[at] + self.term.levels) for at in (i, j))
        return self.pattern.tail_of(values)[down, across]
