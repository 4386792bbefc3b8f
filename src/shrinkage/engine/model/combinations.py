"""Linear combinations of a model's coefficients and effects: what is estimated, predicted or compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.sparse import ModelColumns, cross_products, dense
from shrinkage.engine.model.layout import Layout
from shrinkage.engine.model.levels import level_sums


class TermRows(NamedTuple):
    """One term's share of each combination."""

    term: int
    codes: Integers  # -1 is a new level, whose effect is drawn afresh
    z: Floats

    def of(self, effects: Floats, layout: Layout) -> Floats:
        """z'u in each row, (..., rows), for `effects` (..., effects). A new level gives zero."""
        span = layout.terms[self.term]
        chosen = span.unfold(effects[..., span.effects]).take(self.codes, axis=-1)
        return np.einsum("...kr,kr->...r", chosen, self.z * (self.codes >= 0))


@dataclass(frozen=True)
class Combinations:
    """Some linear combinations x'b + sum of z'u, one per row."""

    x: ModelColumns  # (p, rows)
    parts: Sequence[TermRows]

    def __len__(self) -> int:
        return self.x.shape[1]

    def __getitem__(self, rows: slice | Integers) -> "Combinations":
        parts = [TermRows(term, codes[rows], z[:, rows]) for term, codes, z in self.parts]
        return Combinations(self.x[:, rows], parts)

    def __sub__(self, other: "Combinations") -> "Combinations":
        negated = [part._replace(z=-part.z) for part in other.parts]
        return Combinations(dense(self.x) - dense(other.x), [*self.parts, *negated])

    def of(self, coefficients: Floats, effects: Floats, layout: Layout) -> Floats:
        """Their values, (..., rows), at `coefficients` (..., p) and `effects` (..., effects)."""
        values = coefficients @ self.x
        for part in self.parts:
            values += part.of(effects, layout)
        return values


class DenseCombinations(NamedTuple):
    """A few combinations that each involve many effects, such as a mean over all the levels."""

    x: Floats  # (c, p)
    z: Floats  # (c, effects)

    @classmethod
    def summing(cls, rows: Combinations, weights: Floats, layout: Layout) -> "DenseCombinations":
        """The `rows` with each of `weights` (c, rows). A new level gives zero."""
        z = np.zeros((len(weights), layout.size))
        for term, codes, own in rows.parts:
            span, seen = layout.terms[term], np.maximum(codes, 0).astype(np.int32)
            z[:, span.effects] += level_sums(seen, span.levels, weights, own * (codes >= 0)).reshape(
                len(z), -1
            )
        return cls(cross_products(weights, rows.x), z)

    def of(self, coefficients: Floats, effects: Floats) -> Floats:
        """Their values, (..., c), at `coefficients` (..., p) and `effects` (..., effects)."""
        return coefficients @ self.x.T + effects @ self.z.T
