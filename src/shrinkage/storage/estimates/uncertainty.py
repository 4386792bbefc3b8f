"""As much of a result's uncertainty as is small and exact, where no totals can give it again."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError
from shrinkage.empirical_bayes.means.arcsine import ArcsineUncertainty
from shrinkage.empirical_bayes.splits.estimates import SplitEstimates, SplitUncertainty
from shrinkage.estimates.ranking import MANY_UNITS
from shrinkage.estimates.result import Estimates, workings
from shrinkage.estimates.uncertainty import Difference, Positions, Uncertainty, normal_above, normal_interval
from shrinkage.populations.normal import NormalModel, NormalUncertainty
from shrinkage.trials.result import Trial, comparison_df

MOST_PAIRED = 200  # units, for every pair of which the error of the difference is kept
REMEDY = "Call it before saving, or save the fit that this result came from."


def describe_uncertainty(result: Estimates) -> dict[str, Any]:
    """A normal population's own model; or else the default ranks, and whichever errors are normal."""
    uncertainty = workings(result)[0]
    inner = uncertainty.angles if isinstance(uncertainty, ArcsineUncertainty) else uncertainty
    if type(result) in (Estimates, SplitEstimates) and isinstance(inner, NormalUncertainty):
        values, se, x = inner.model.given
        model = {
            "values": values,
            "se": se,
            "covariates": x,
            "df": inner.model.df,
            "offset": inner.model.offset,
            "estimate": inner.estimate,
            "shared variance": inner.shared_variance if isinstance(inner, SplitUncertainty) else None,
            "scale": "identity" if inner is uncertainty else "arcsine",
        }
        return {"normal model": model}
    ranks = result.ranks() if len(result) <= MANY_UNITS else None
    pairs = (
        uncertainty.difference_errors(*np.tril_indices(len(result), -1))
        if 1 < len(result) <= MOST_PAIRED
        else None
    )
    return {
        "ranks": ranks,
        "normal errors": _has_normal_errors(uncertainty),
        "errors of differences": pairs,  # the lower triangle, row by row
        "df of differences": comparison_df(result) if isinstance(result, Trial) else None,
    }


def _has_normal_errors(uncertainty: Uncertainty) -> bool:
    estimate, se = uncertainty.estimate, uncertainty.se
    return all(
        np.array_equal(uncertainty.above(float(x)), normal_above(estimate, se, x))
        for x in np.quantile(estimate, [0.1, 0.9]) + np.median(se)
    )


class SavedUncertainty(Uncertainty):
    """The errors and intervals of a saved `table`, and whatever else was `stored`."""

    def __init__(self, table: pd.DataFrame, level: float, stored: dict[str, Any]) -> None:
        super().__init__(table["estimate"].to_numpy())
        self._stored, self.se = stored, table["se"].to_numpy()
        self._intervals[level] = table["lower"].to_numpy(), table["upper"].to_numpy()

    def mean_squared_error(self) -> Floats:
        return self.se**2

    def interval(self, level: float) -> tuple[Floats, Floats]:
        return self._model.interval(level)

    def above(self, threshold: float) -> Floats:
        if self._stored.get("normal errors"):
            return super().above(threshold)
        if "normal model" not in self._stored:
            raise ShrinkageError(f"prob_above needs the shape of these errors, which was not saved. {REMEDY}")
        return self._model.above(threshold)

    def draws(self, count: int, rng: np.random.Generator, units: Positions | None = None) -> Iterator[Floats]:
        return self._model.draws(count, rng, units)

    def difference(self, first: int, second: int, level: float, rng: np.random.Generator) -> Difference:
        if (errors := self._stored.get("errors of differences")) is None:
            return self._model.difference(first, second, level, rng)
        row, column = max(first, second), min(first, second)
        gap, se = self.estimate[first] - self.estimate[second], errors[row * (row - 1) // 2 + column]
        return Difference(se, *normal_interval(gap, se, level), float(normal_above(gap, se, 0)))

    @cached_property
    def _model(self) -> Uncertainty:
        if (stored := self._stored.get("normal model")) is None:
            kept = (
                ""
                if self._stored.get("ranks") is None
                else " Of the ranks, only those with no arguments were."
            )
            raise ShrinkageError(
                f"This needs the units' joint uncertainty, which was not saved.{kept} {REMEDY}"
            )
        model = NormalModel(
            stored["values"], stored["se"], stored["covariates"], stored["df"], stored["offset"]
        )
        if stored["shared variance"] is not None:
            return SplitUncertainty(model, stored["shared variance"])
        normal = NormalUncertainty(model, stored["estimate"])
        return ArcsineUncertainty(normal) if stored["scale"] == "arcsine" else normal
