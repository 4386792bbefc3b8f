"""The numbers that a fit yields."""

from dataclasses import dataclass, fields

import numpy as np

from shrinkage.core.arrays import Floats, Integers, Mask
from shrinkage.engine.model.parameters import Parameters
from shrinkage.engine.model.point import Point
from shrinkage.engine.model.quantities import Quantity


@dataclass(frozen=True)
class Fitted:
    """One fit per response. Effects and covariances are in the design's basis; the rest in the caller's."""

    point: Point
    converged: Mask
    singular: Mask  # (B, K): the axes of zero variance that were free to be otherwise
    steps: Integers
    criterion: Floats
    criterion_error: Floats  # its Monte Carlo standard error
    residual_variance: Floats  # of a row of weight one
    coefficients: Floats  # (B, p); zero for an aliased column
    covariance: Floats  # (B, K, K), absolute
    effects: Floats
    components: Floats  # what `value_of` reads

    @classmethod
    def join(cls, parts: "list[Fitted]") -> "Fitted":
        if len(parts) == 1:
            return parts[0]
        arrays = (np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)[1:])
        return cls(Point.join([part.point for part in parts]), *arrays)

    def value_of(self, quantity: Quantity) -> Floats:
        """One of the variance components, in each fit."""
        if quantity.owner == "residual":
            ratio = 1 if quantity.ratio is None else self.point.values[:, quantity.ratio]
            return np.sqrt(self.residual_variance * ratio)
        size = len(quantity.first)
        return quantity.of(self.components[:, :size, :size])


def vanished(parameters: Parameters, point: Point) -> Mask:
    zero = ((point.values == 0) & ~parameters.frozen)[:, parameters.terms]
    for place, own in enumerate(parameters.design.layout.with_correlation, parameters.shapes.start):
        zero[:, own.places.start] |= np.isin(point.values[:, place], [parameters.entries.floor[place], 1])
    return zero
