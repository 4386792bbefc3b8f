"""The effects whose shapes are learned: a term's own, or those of its orthogonal columns.

Beside a slope in an uncentred covariate, an intercept is mostly that slope again, and neither shows the shape
of the levels' means. Such a term is `turned`: each column is taken less its regression on the earlier ones.
The intercept is then the effect at the covariates' means, wherever their zeros lie.
"""

from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.engine.model.combinations import Combinations
from shrinkage.mixed.inference.edition import is_revised
from shrinkage.mixed.record import FitRecord

NEARLY_ORTHOGONAL = 0.1  # a cosine between two columns, up to which they are left as they are


class Axis(NamedTuple):
    """One effect of each level."""

    group: int
    column: int
    turned: bool = False

    def weights(self, record: FitRecord) -> Floats:
        """What it takes of each of the caller's effects."""
        mixes, row = self._mixes(record)
        return mixes[:, row] / mixes[self.column, row] if self.turned else np.eye(len(mixes))[self.column]

    def mix(self, record: FitRecord) -> Floats:
        """Its column, as a combination of the conditioned ones."""
        mixes, row = self._mixes(record)
        own = mixes[self.column]
        return np.where(np.arange(len(own)) == row, own, 0) if self.turned else own

    def effects(self, record: FitRecord) -> Combinations:
        own = record.structure.level_effects(self.group, self.column)
        z = self.weights(record)[:, None].repeat(len(own), 1)
        return Combinations(own.x, [own.parts[0]._replace(z=z)])

    def lean(self, record: FitRecord) -> float:
        """The largest cosine of its turned column with a later one. At zero, the effect is the same."""
        mixes, row = self._mixes(record)
        later = mixes[list(record.structure.random_columns(self.group).values())[row + 1 :]]
        return float(np.max(np.abs(later[:, row]) / np.linalg.norm(later, axis=1), initial=0))

    def _mixes(self, record: FitRecord) -> tuple[Floats, int]:
        term = record.design.terms[record.design.place[self.group]]
        return np.asarray(np.linalg.pinv(term.basis), float), list(term.columns.values()).index(self.column)


def axes(record: FitRecord, group: int) -> dict[int, Axis]:
    """For each of a grouping's columns that is not aliased."""
    own = [Axis(group, column) for column in record.structure.random_columns(group).values()]
    turned = is_revised(record.fit) and any(axis.lean(record) > NEARLY_ORTHOGONAL for axis in own)
    return {axis.column: axis._replace(turned=turned) for axis in own}
