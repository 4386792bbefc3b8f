"""The errors of predictions that rest on group effects whose population is clearly not normal.

Another prior for an effect changes that effect's posterior, and nothing about the rest given the effect. So a
prediction's error is its regression on the effect, which follows the learned shape, plus a normal remainder.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from shrinkage.core.arguments import tail_area
from shrinkage.core.arrays import Floats
from shrinkage.core.records import remembered
from shrinkage.engine.inference.posterior import posterior
from shrinkage.engine.model.combinations import Combinations, TermRows
from shrinkage.estimates.uncertainty import Positions
from shrinkage.mixed.inference.axes import Axis, axes
from shrinkage.mixed.inference.normal_errors import LevelUncertainty, level_errors
from shrinkage.mixed.inference.shapes import ShapedEffects, shaped_effects
from shrinkage.mixed.record import FitRecord


class RowErrors(NamedTuple):
    """The truth less the prediction: a normal about `shift`, with a deviation of its own on each side."""

    shift: Floats
    below: Floats
    above: Floats
    se: Floats  # the root of the mean square

    def at(self, z: Floats | float, rows: Positions | slice = slice(None)) -> Floats:
        """What stands for each standard normal value."""
        return self.shift[rows] + z * np.where(np.less(z, 0), self.below[rows], self.above[rows])

    def limits(self, level: float) -> tuple[Floats, Floats]:
        """They reach to the prediction itself, as those of a BLUP do."""
        z = float(ndtri(tail_area(level)))
        return np.minimum(self.at(z), 0), np.maximum(self.at(-z), 0)

    def chance_above(self, error: Floats) -> Floats:
        return ndtr((self.shift - error) / np.where(error < self.shift, self.below, self.above))


@remembered
def clear_shape(record: FitRecord, axis: Axis) -> ShapedEffects | None:
    return shaped_effects(record, axis, LevelUncertainty(record, axis), only_clear=True)


@remembered
def _share(record: FitRecord, axis: Axis) -> Floats:
    """For each level, from one down to a half where another shaped effect's error is the same as this one's.

    Each shape is learned alone, so an intercept and a slope that go together would count one finding twice.
    """
    effects, variance = axis.effects(record), level_errors(record, axis)
    overlap = np.ones(len(variance))
    for other in axes(record, axis.group).values():
        if other != axis and clear_shape(record, other):
            theirs = level_errors(record, other)
            covariance = _covariance(record, effects, variance, 0, other)
            overlap += np.minimum(_ratio(covariance**2, variance * theirs), 1)
    return 1 / overlap


def _covariance(
    record: FitRecord,
    wanted: Combinations,
    variance: Floats,
    place: int,
    axis: Axis,
    noise: Floats | float = 0.0,
) -> Floats:
    """Of each row's error, which has this `variance`, with that of an effect in the part at `place`."""
    parts = list(wanted.parts)
    group, codes, z = parts[place]
    # A second part for the term would cost a solve for each level.
    parts[place] = TermRows(group, codes, z - np.outer(axis.weights(record), codes >= 0))
    own = level_errors(record, axis)[codes] * (codes >= 0)
    return (
        variance + own - posterior(record.fit).mean_squared_error(Combinations(wanted.x, parts), noise)
    ) / 2


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.divide(above, below, out=np.zeros(len(below)), where=below > 0)


def shaped_errors(
    record: FitRecord, wanted: Combinations, se: Floats, level: float, noise: Floats | float = 0.0
) -> RowErrors | None:
    """None if all the effects pass for normal. `se` is then the error, with this much residual `noise`."""
    if not record.defaults.shaped_predictions:
        return None
    z, rest, found = -ndtri(tail_area(level)), se**2, False
    shift, below, above, spread = np.zeros((4, len(wanted)))
    for place, (group, codes, _) in enumerate(wanted.parts):
        for axis in axes(record, group).values() if (codes >= 0).any() else ():
            if (shaped := clear_shape(record, axis)) is None:
                continue
            share, found = _share(record, axis)[codes], True
            covariance = _covariance(record, wanted, se**2, place, axis, noise)
            slope = _ratio(covariance, level_errors(record, axis)[codes] * (codes >= 0))
            blups = record.value_of(axis.effects(record))
            ends = slope * (np.array(shaped.interval(level)) - shaped.estimate)[:, codes] / z
            rest = rest - share * slope * covariance
            shift += share * slope * (shaped.estimate - blups)[codes]
            below += share * ends.min(0) ** 2
            above += share * ends.max(0) ** 2
            spread += share * (slope * shaped.se[codes]) ** 2
    if not found:
        return None
    return RowErrors(shift, *np.sqrt(np.maximum(rest, 0) + np.array([below, above, spread + shift**2])))
