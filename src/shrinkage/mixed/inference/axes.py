"""The effects whose shapes are learned: a term's own, or with the first made independent of the others.

An intercept that is correlated with a slope is partly that slope again, and shows a blend of their shapes. So
such a term is `turned`: the intercept is taken less its regression on the slopes. That is the effect where
the levels differ least, wherever the covariates' zeros lie.
"""

from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.core.records import remembered
from shrinkage.engine.model.combinations import Combinations
from shrinkage.formula import INTERCEPT
from shrinkage.mixed.record import FitRecord

SINGULAR = 1e-10  # an eigenvalue of the slopes' correlations


class Axis(NamedTuple):
    """One effect of each level."""

    group: int
    column: int
    turned: bool = False

    def weights(self, record: FitRecord) -> Floats:
        """What it takes of each of the caller's effects."""
        return self._turn(record)[self.column]

    def mix(self, record: FitRecord) -> Floats:
        """Its column, as a combination of the conditioned ones."""
        term = record.design.terms[record.design.place[self.group]]
        return np.linalg.inv(self._turn(record))[:, self.column] @ np.linalg.pinv(term.basis)

    def effects(self, record: FitRecord) -> Combinations:
        own = record.structure.level_effects(self.group, self.column)
        z = self.weights(record)[:, None].repeat(len(own), 1)
        return Combinations(own.x, [own.parts[0]._replace(z=z)])

    def _turn(self, record: FitRecord) -> Floats:
        turn = _decorrelating(record, self.group)
        return turn if self.turned else np.eye(len(turn))


@remembered
def _decorrelating(record: FitRecord, group: int) -> Floats:
    """The identity, but for the intercept's row."""
    covariance = record.design.covariance(record.fitted.covariance, group)[0]
    turn, varying = np.eye(len(covariance)), covariance.diagonal() > 0
    intercept = record.structure.random_columns(group).get(INTERCEPT)
    if intercept is None:
        return turn
    varying[intercept] = False
    sd = np.sqrt(covariance.diagonal()[varying])
    correlations = covariance[np.ix_(varying, varying)] / np.outer(sd, sd)
    inverse = np.linalg.pinv(correlations, SINGULAR, hermitian=True)
    turn[intercept, varying] = -inverse @ (covariance[intercept, varying] / sd) / sd
    return turn


def axes(record: FitRecord, group: int) -> dict[int, Axis]:
    """For each of a grouping's columns that is not aliased."""
    turn = _decorrelating(record, group)
    turned = record.defaults.revised_inference and int(np.count_nonzero(turn)) > len(turn)
    return {column: Axis(group, column, turned) for column in record.structure.random_columns(group).values()}
