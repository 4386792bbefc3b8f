"""Estimated marginal means, and their contrasts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arguments import one_of, true_or_false
from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError
from shrinkage.formula import Logarithm, Transformation, response_transformation
from shrinkage.mixed.inference.averaging import Averaged, averaged_gradient, averaged_tests, random_columns_of
from shrinkage.mixed.inference.comparisons import SCALED, GridEstimates, Names
from shrinkage.mixed.inference.extra_zeros import with_extra_zeros
from shrinkage.mixed.model.parts import ZERO
from shrinkage.mixed.record import FitRecord


class MarginalMeans(GridEstimates):
    """What `MixedFit.marginal_means` returns. What the data cannot estimate is NaN.

    Attributes
    ----------
    table : DataFrame
        A row per mean: estimate, se, df, lower and upper. These intervals are not adjusted.
    contrasts : DataFrame
        A row per pair, first less second: estimate, se, df, statistic, p_value, lower and upper. On the
        response scale, after `glmer` or log(y), first over second: a ratio of odds, rates or means.
    notes : list of str
        What was averaged over, held fixed or not estimable.
    title, contrast_caption, contrast_notes
        What `table` and `contrasts` hold, in words.
    """

    _noun = "mean"

    def __init__(
        self,
        record: FitRecord,
        factors: Names,
        by: Names | None,
        at: Mapping[str, Any] | None,
        level: float,
        adjust: str | None,
        scale: str,
        average: bool,
        versus: Any,
        method: str | None,
    ) -> None:
        super().__init__(record, factors, by, at, level, adjust, versus, method)
        one_of(scale, "scale", ("response", "link"))
        self._unlinked = scale == "response" and not record.linear
        self._averaged = true_or_false(average, "average") and not record.linear
        self._link = record.response_scale if self._averaged else record.link
        self._transformation = None
        if self._unlinked:
            self._ratios = Transformation("", [Logarithm()]) if self._link.ratio else None
        elif scale == "response":
            self._transformation = response_transformation(record.structure.frame.coding)
            self._ratios = self._transformation.of_differences() if self._transformation else None
        if average and self._transformation:
            raise ShrinkageError("A transformed response has no average over groups. Use glmer, with a link.")
        if self._averaged:
            averaged = Averaged(record, random_columns_of(record, self._x), len(self._x))
            fixed = self._x
            self._x, self._offset = averaged.contrasts(fixed, self._offset)
            if self._unlinked and ZERO in record.outcome.parts:
                self._x, self._offset = with_extra_zeros(record, fixed, self._x, self._offset)
                self._counts_zeros = True
        table = self._estimable_tests(self._x, self._offset).drop(columns=["statistic", "p_value"])
        if self._transformation:
            table[SCALED] = np.column_stack(self._transformation.undo(*table[SCALED].to_numpy().T))
        elif self._unlinked:
            table["se"] *= record.response_scale.slope(table["estimate"].to_numpy())
            for column in ("estimate", "lower", "upper"):
                table[column] = record.response_scale.mean(table[column].to_numpy())
        self.table = table.set_axis(self._labels)
        self.notes = self._notes(self._scale_notes())
        self.title, self.contrast_caption = self._title(), self._contrast_caption()

    def _tests(self, x: Floats, offset: Floats) -> pd.DataFrame:
        if self._averaged:
            return averaged_tests(self._record, x, pd.RangeIndex(len(x)), self._level, offset, self._errors)
        return super()._tests(x, offset)

    def _covariance(self, x: Floats) -> Floats:
        if self._averaged:
            gradient, covariance = averaged_gradient(self._record, x)
            return gradient @ covariance @ gradient.T
        return super()._covariance(x)

    def _title(self) -> str:
        response = self._record.structure.formula.response
        if self._transformation:
            response = self._transformation.original
        return f"Marginal means of {response}, with {100 * self._level:g}% intervals"

    def _contrast_caption(self) -> str:
        link = self._link
        if self._unlinked and link.ratio:
            return f"{(self._record.outcome.ratio or link.ratio).capitalize()} ratios, first over second"
        if self._unlinked:
            return f"Differences on the {link.name} scale, first less second"
        if self._ratios:
            return "Ratios, first over second"
        if self._transformation:
            return f"Differences in {self._record.structure.formula.response}, first less second"
        return "Differences, first less second"

    def _scale_notes(self) -> list[str]:
        record = self._record
        if self._transformation:
            return [f"The means are those of {record.structure.formula.response}, transformed back."]
        if self._unlinked and not record.structure.groupings:
            return [f"The means are {record.outcome.means}."]
        if self._averaged and self._unlinked:
            return [f"The means are {record.outcome.means}, averaged over all groups."]
        if self._unlinked:
            return [f"The means are {record.outcome.means} in a group whose effects are zero."]
        return [] if record.linear else ["The means are on the link scale."]
