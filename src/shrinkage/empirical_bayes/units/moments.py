"""All that `means` needs of the rows, in a form that merges across partitions."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkage.core.arrays import Floats
from shrinkage.empirical_bayes.units.grouping import Units


class Moments(NamedTuple):
    counts: NDArray[np.intp]  # each unit's rows
    weight: Floats  # their total weight
    mean: Floats  # their weighted mean, or zero if there are none
    powers: Floats  # (3, units): the weighted sums of squares, cubes and fourth powers about it

    @classmethod
    def of(cls, units: Units, values: Floats, weights: Floats | None = None) -> "Moments":
        """With `weights`, which stand for known errors, the powers are left at zero."""
        if weights is not None:
            weight = units.sums(weights)
            mean = units.sums(weights / weight[units.codes] * values)
            return cls(units.counts, weight, mean, np.zeros((3, len(units))))
        mean = units.sums(values) / np.maximum(units.counts, 1)
        with np.errstate(over="ignore", invalid="ignore"):
            deviations = values - mean[units.codes]
            squares = deviations**2
            powers = [units.sums(squares), units.sums(squares * deviations), units.sums(squares**2)]
        return cls(units.counts, units.counts.astype(np.float64), mean, np.array(powers))

    def take(self, units: NDArray[np.intp]) -> "Moments":
        return Moments._make(part[..., units] for part in self)

    @classmethod
    def of_rows(cls, counts: Any, weight: Floats, mean: Floats, squares: Floats | float = 0.0) -> "Moments":
        """With each row as a unit."""
        powers = np.zeros((3, len(mean)))
        powers[0] = squares
        return cls(np.broadcast_to(counts, len(mean)).astype(np.intp), weight, mean, powers)

    @classmethod
    def merged(cls, parts: "list[Moments]") -> "Moments":
        """Of several sets of rows, each with a place for every unit."""
        size = len(parts[0].mean)
        together = cls._make(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
        return together.pooled(np.tile(np.arange(size), len(parts)), size)

    def pooled(self, codes: Any, size: int) -> "Moments":
        """Join those with the same code. By deviations, since sums of powers about zero would cancel."""
        add: Callable[[Any], Any] = partial(np.bincount, codes, minlength=size)
        counts, weights, means, (squares, cubes, fourths) = self
        weight, start, used = add(weights), np.zeros(size), weights > 0
        start[codes[used]] = means[used]  # so that equal means pool to exactly that mean
        mean = start + add(weights / np.where(weight > 0, weight, 1)[codes] * (means - start[codes]))
        with np.errstate(over="ignore", invalid="ignore"):
            gap = np.where(used, means - mean[codes], 0)
            about_joint = [
                squares + weights * gap**2,
                cubes + gap * (3 * squares + weights * gap**2),
                fourths + gap * (4 * cubes + gap * (6 * squares + weights * gap**2)),
            ]
            return Moments(add(counts).astype(np.intp), weight, mean, np.array([*map(add, about_joint)]))
