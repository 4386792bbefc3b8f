"""A level's intercept and slopes are learned from the same rows, so the shape of one bears on the others."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from shrinkage.core.arguments import tail_area
from shrinkage.core.arrays import Floats
from shrinkage.estimates.uncertainty import Positions, Uncertainty
from shrinkage.mixed.inference.axes import axes
from shrinkage.mixed.inference.normal_errors import LevelUncertainty
from shrinkage.mixed.inference.shaped_rows import RowErrors, clear_shape, shaped_errors
from shrinkage.mixed.inference.shapes import ShapedEffects, shaped_effects

USUAL_LEVEL = 0.95


class LinkedEffects(Uncertainty):
    """One column's effects, as combinations of all their term's axes.

    A shape that is learned from them `alone` may be their own, or only an echo of the others'. The data
    hardly tell which, so the intervals hold both accounts.
    """

    def __init__(self, normal: LevelUncertainty, alone: ShapedEffects | None, errors: RowErrors) -> None:
        self._normal, self._alone, self.shape = normal, alone, alone.shape if alone else None
        self._errors = self._with_alone(errors, USUAL_LEVEL)
        super().__init__(normal.estimate + self._errors.shift)

    def _with_alone(self, errors: RowErrors, level: float) -> RowErrors:
        if (alone := self._alone) is None:
            return errors
        z, blups = -float(ndtri(tail_area(level))), self._normal.estimate
        own, (lower, upper) = alone.estimate - blups, np.array(alone.interval(level)) - blups
        shift, se = (errors.shift + own) / 2, np.sqrt((errors.se**2 + alone.se**2 + own**2) / 2)
        lower, upper = np.minimum(lower, errors.at(-z)), np.maximum(upper, errors.at(z))
        return RowErrors(shift, (shift - lower) / z, (upper - shift) / z, se)

    def mean_squared_error(self) -> Floats:
        return self._errors.se**2 - self._errors.shift**2

    def interval(self, level: float) -> tuple[Floats, Floats]:
        normal, z = self._normal, float(ndtri(tail_area(level)))
        errors = self._errors
        if level != USUAL_LEVEL and (found := shaped_errors(normal.record, normal.wanted, normal.se, level)):
            errors = self._with_alone(found, level)
        return normal.estimate + errors.at(z), normal.estimate + errors.at(-z)

    def above(self, threshold: float) -> Floats:
        return self._errors.chance_above(threshold - self._normal.estimate)

    def draws(self, count: int, rng: np.random.Generator, units: Positions | None = None) -> Iterator[Floats]:
        chosen, normal = slice(None) if units is None else units, self._normal
        for drawn in normal.draws(count, rng, units):
            z = (drawn - normal.estimate[chosen]) / normal.se[chosen]
            yield normal.estimate[chosen] + self._errors.at(z, chosen)


def shaped_column(normal: LevelUncertainty, only_clear: bool) -> Uncertainty | None:
    """None if these effects, and all that they are linked to, pass for normal."""
    record, own = normal.record, normal.axis
    others = axes(record, own.group)
    axis = others.pop(own.column)
    unchanged = np.array_equal(axis.weights(record), own.weights(record))
    alone = shaped_effects(record, axis if unchanged else own, normal, only_clear)
    # A generalised fit may be saved without the sums that the combinations need.
    if not (record.linear and record.defaults.revised_inference):
        return alone
    if unchanged and not any(clear_shape(record, other) for other in others.values()):
        return alone
    errors = shaped_errors(record, normal.wanted, normal.se, USUAL_LEVEL)
    return LinkedEffects(normal, alone, errors) if errors else alone
