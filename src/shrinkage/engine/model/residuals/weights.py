"""Known weights, which are folded into the rows once."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.core.sparse import ModelColumns

AnyColumns = TypeVar("AnyColumns", Floats, ModelColumns)


@dataclass(frozen=True, eq=False)
class Independent:
    """Each row's variance is inversely proportional to its weight. Columns are (.., rows).

    `scale` is the variance that is reported, over s2.
    """

    root_weights: Floats | None = None
    log_determinant: float = 0.0
    scale: float = 1.0

    @classmethod
    def weighted(cls, weights: Floats | None) -> "Independent":
        """Weights are scaled to a mean of one, so that their units do not disturb the search."""
        if weights is None:
            return cls()
        mean = float(weights.mean())
        root = np.sqrt(weights / mean)
        return cls(root, -2 * float(np.log(root).sum()), mean)

    def whiten(self, columns: AnyColumns) -> AnyColumns:
        return columns if self.root_weights is None else columns * self.root_weights

    def colour(self, columns: Floats) -> Floats:
        return columns if self.root_weights is None else columns / self.root_weights
