"""What `predict` gives a row: its unit's estimate, or else the prior's mean."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from shrinkage.core.arrays import Floats
from shrinkage.empirical_bayes.means.arcsine import to_proportion
from shrinkage.empirical_bayes.units.grouping import Matcher
from shrinkage.empirical_bayes.units.tallies import sizes_by_row
from shrinkage.tables.columns import Columns

FURTHEST = 100  # on a log or logit scale
FROM_SCALE: dict[str, Callable[[Floats], Floats]] = {
    "identity": np.asarray,
    "logit": lambda linear: expit(np.clip(linear, -FURTHEST, FURTHEST)),
    "log": lambda linear: np.exp(np.clip(linear, -FURTHEST, FURTHEST)),
    "arcsine": to_proportion,
}


@dataclass(frozen=True, eq=False)
class PriorMean:
    """On its `scale` it is the intercept, plus the slopes times the covariates if it has any.

    With a `trend`, the last slope is of the log of the trials, which are held within that range.
    """

    intercept: float
    slopes: Floats = field(default_factory=lambda: np.empty(0))
    scale: str = "identity"
    trend: tuple[float, float] | None = None

    def __call__(self, x: Floats, trials: Any = 0.0) -> Floats:
        """At covariates (columns, units)."""
        linear = np.full(x.shape[1], self.intercept)
        if self.trend is not None:
            x = np.vstack([x, np.broadcast_to(np.log(np.clip(trials, *self.trend)), len(linear))])
        if len(self.slopes):
            linear = linear + self.slopes @ x
        return FROM_SCALE[self.scale](linear)


@dataclass(frozen=True, eq=False)
class ByUnit:
    """An `unseen` unit gets a prior's mean, or its group's value. `trials` is the column for a trend."""

    matcher: Matcher
    estimate: Floats
    unseen: "PriorMean | ByUnit"
    trials: Hashable | None = None

    def __call__(self, new_data: Any) -> pd.Series:
        codes = self.matcher.codes(new_data)
        values = self.estimate[codes]
        if (codes < 0).any():  # so known units need no covariates
            values = np.where(codes < 0, self._otherwise(new_data), values)
        return pd.Series(values, Columns(new_data).index, name="estimate")

    def _otherwise(self, new_data: Any) -> Any:
        if isinstance(self.unseen, ByUnit):
            return self.unseen(new_data)
        trials = sizes_by_row(new_data, self.trials, self.matcher.names)
        return self.unseen(self.matcher.covariates(new_data), trials)
