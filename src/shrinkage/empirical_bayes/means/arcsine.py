"""Proportions on the scale arcsin(2p - 1), where their variance is one over the number of trials."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError
from shrinkage.empirical_bayes.units.grouping import Units
from shrinkage.estimates.uncertainty import Positions, Uncertainty

ON_THE_SCALE = "The prior and the shrinkage are on the scale arcsin(2p - 1); the rest are proportions."


def wants_arcsine(transform: str | None, trials: Any, se: Any) -> bool:
    if transform not in (None, "arcsine"):
        raise ShrinkageError(f"transform must be 'arcsine' or None, not {transform!r}.")
    if transform is None and trials is not None:
        raise ShrinkageError("trials is for transform='arcsine'. Add that, or use rates for counts.")
    if transform and (trials is None or se is not None):
        raise ShrinkageError("The arcsine's standard errors come from the trials. Give trials, and no se.")
    return transform is not None


def check_proportions(units: Units, proportions: Floats, trials: Floats) -> None:
    if (wrong := (proportions < 0) | (proportions > 1)).any():
        raise ShrinkageError(
            f"The arcsine needs proportions from 0 to 1, unlike those in {units.name_rows(wrong)}. "
            "Divide counts by their trials, and percentages by 100."
        )
    if (wrong := trials <= 0).any():
        raise ShrinkageError(f"The trials must be above zero, unlike those in {units.name_rows(wrong)}.")


def to_angle(proportion: Any) -> Any:
    if np.ndim(proportion) == 0 and not 0 <= proportion <= 1:
        raise ShrinkageError(f"With the arcsine, toward is a proportion from 0 to 1, not {proportion!r}.")
    return np.arcsin(2 * proportion - 1)


def to_proportion(angle: Any) -> Any:
    return (1 + np.sin(np.clip(angle, -np.pi / 2, np.pi / 2))) / 2


class ArcsineUncertainty(Uncertainty):
    """Estimates of angles, reported as proportions."""

    def __init__(self, angles: Uncertainty) -> None:
        super().__init__(to_proportion(angles.estimate))
        self.angles = angles

    def mean_squared_error(self) -> Floats:
        points, weights = np.polynomial.hermite_e.hermegauss(16)
        errors = (to_proportion(self.angles.estimate + z * self.angles.se) - self.estimate for z in points)
        return sum(w * error**2 for w, error in zip(weights, errors, strict=True)) / weights.sum()

    def interval(self, level: float) -> tuple[Floats, Floats]:
        lower, upper = self.angles.interval(level)
        return to_proportion(lower), to_proportion(upper)

    def above(self, threshold: float) -> Floats:
        if not 0 <= threshold < 1:
            return np.full(len(self.estimate), float(threshold < 0))
        return self.angles.above(to_angle(threshold))

    def draws(self, count: int, rng: np.random.Generator, units: Positions | None = None) -> Iterator[Floats]:
        return map(to_proportion, self.angles.draws(count, rng, units))
