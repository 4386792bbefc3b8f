"""How an offset moves a mean, a rate or a proportion."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkage.core.arrays import Floats

FURTHEST = 30.0  # offset on a log or logit scale


@dataclass(frozen=True)
class Shift:
    """It adds to a mean. If `curved` it adds to the log of a rate or, with `c` of one, to a logit."""

    curved: bool = False
    c: int = 0

    def moved(self, value: Any, offset: Any) -> Any:
        if not self.curved:
            return value + offset
        raised = value * np.exp(np.clip(offset, -FURTHEST, FURTHEST))
        return raised / (1 - self.c * value + self.c * raised)

    def slope(self, value: Any) -> Any:
        """Of `moved` in the offset. For counts it is also the variance of one trial."""
        return value * (1 - self.c * value) if self.curved else np.ones_like(value)

    def stretch(self, value: Any, offset: Any) -> Any:
        """Of `moved` in the value."""
        if not self.curved:
            return np.ones_like(offset)
        factor = np.exp(np.clip(offset, -FURTHEST, FURTHEST))
        return factor / (1 - self.c * value + self.c * value * factor) ** 2

    def removed(self, value: Floats, weight: Floats, offset: Floats, about: Any) -> tuple[Floats, Floats]:
        """Values and their weights as they would be with no offset, by the tangent at the value `about`."""
        if not self.curved:
            return value - offset, weight
        stretch = self.stretch(about, offset)
        return about + (value - self.moved(about, offset)) / stretch, weight * stretch

    def towards(self, value: float, target: float, share: float) -> float:
        """A share of the way, taken on the scale of the link so that it stays within the bounds."""
        return float(self.moved(value, np.clip(share * (target - value) / self.slope(value), -1, 1)))
