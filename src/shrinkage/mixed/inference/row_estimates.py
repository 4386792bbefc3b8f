"""A fit's predictions for some rows as `Estimates`, so that they can be ranked and compared."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arguments import one_of
from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError, left_out_notes, listing
from shrinkage.engine.families.link import Link, known_links
from shrinkage.estimates.result import Estimates
from shrinkage.estimates.uncertainty import Positions, Uncertainty, normal_above, normal_interval
from shrinkage.mixed.inference.extra_zeros import ExtraZeros
from shrinkage.mixed.inference.normal_errors import CombinationUncertainty
from shrinkage.mixed.inference.prediction import chosen_groups, predict
from shrinkage.mixed.inference.shaped_rows import RowErrors, shaped_errors
from shrinkage.mixed.model.parts import ZERO
from shrinkage.mixed.record import FitRecord
from shrinkage.tables.columns import Columns
from shrinkage.tables.groups import find_groups
from shrinkage.tables.labels import factorize


class RowUncertainty(Uncertainty):
    """Normal about `linear`, with the errors of the `combinations` or else a `spread`, on some `scale`.

    The combinations' errors follow the effects' shape, where that is clearly not normal.
    """

    def __init__(
        self, combinations: CombinationUncertainty, linear: Floats, scale: Link, spread: Floats | None
    ) -> None:
        super().__init__(scale.mean(linear))
        self._combinations, self._linear, self._scale, self._given = combinations, linear, scale, spread
        self._by_level: dict[float, RowErrors | None] = {}

    @property
    def _spread(self) -> Floats:
        spread = self._combinations.se if self._given is None else self._given
        return np.where(np.isfinite(self._linear), spread, np.nan)

    def _shaped(self, level: float = 0.95) -> RowErrors | None:
        if level not in self._by_level:
            own, plain = self._combinations, self._given is None
            self._by_level[level] = (
                shaped_errors(own.record, own.wanted, self._spread, level) if plain else None
            )
        return self._by_level[level]

    def mean_squared_error(self) -> Floats:
        spread = errors.se if (errors := self._shaped()) else self._spread
        return (spread * self._scale.slope(self._linear)) ** 2

    def interval(self, level: float) -> tuple[Floats, Floats]:
        lower, upper = normal_interval(self._linear, self._spread, level)
        if errors := self._shaped(level):
            lower, upper = self._linear + errors.limits(level)
        return self._scale.mean(lower), self._scale.mean(upper)

    def above(self, threshold: float) -> Floats:
        least, most = self._scale.mean(np.array([-np.inf, np.inf]))
        if not least < threshold < most:
            return np.full(len(self.estimate), float(threshold <= least))
        linear = self._scale.predictor(np.array([threshold]))
        if errors := self._shaped():
            return errors.chance_above(linear - self._linear)
        return normal_above(self._linear, self._spread, linear)

    def draws(self, count: int, rng: np.random.Generator, units: Positions | None = None) -> Iterator[Floats]:
        chosen, inner = slice(None) if units is None else units, self._combinations
        stretch = 1.0 if self._given is None else np.nan_to_num(self._given[chosen] / inner.se[chosen])
        for drawn in inner.draws(count, rng, units):
            error = stretch * (drawn - inner.estimate[chosen])
            if errors := self._shaped():
                error = np.nan_to_num(errors.at(error / inner.se[chosen], chosen))
            yield self._scale.mean(self._linear[chosen] + error)


def row_estimates(
    record: FitRecord,
    new_data: Any,
    unit: Hashable | Sequence[Hashable] | None,
    groups: bool | str | Sequence[str],
    level: float,
    scale: str,
) -> Estimates:
    one_of(scale, "scale", ("response", "link"))
    structure, columns = record.structure, Columns(new_data)
    # This also refuses what cannot be predicted.
    linear = predict(record, columns, groups, None, level, "link", False).to_numpy()
    names = [] if unit is None else list(unit) if isinstance(unit, list | tuple) else [unit]
    included = chosen_groups(structure, groups)
    design, complete = structure.frame.coding.apply(columns, included, [])
    wanted, spread = structure.combinations(design, included), None
    if scale == "response" and ZERO in record.outcome.parts:
        errors = np.full(len(columns), np.nan)
        errors[complete] = CombinationUncertainty(record, wanted).se
        linear, spread = ExtraZeros(record, columns).thinned(linear, errors, wanted, complete)
    rows, labels, left_out = _units(columns, names, linear)
    uncertainty = RowUncertainty(
        CombinationUncertainty(record, wanted[(np.cumsum(complete) - 1)[rows]]),
        linear[rows],
        record.response_scale if scale == "response" else known_links()["identity"],
        None if spread is None else spread[rows],
    )
    return Estimates(
        labels,
        uncertainty,
        prior=structure.formula.text,
        title="Predictions" if scale == "response" else "Predictions on the link's scale",
        predictor=ByModel(record, included, scale),
        level=level,
        notes=left_out_notes({"a missing value": left_out} if left_out else {}),
    )


def _units(columns: Columns, names: list[Any], linear: Floats) -> tuple[Positions, pd.Index, int]:
    """A row for each unit, the units' labels, and the number of rows that lack something."""
    parts = [factorize(columns[name], name) for name in names]
    usable = np.flatnonzero(np.all([~np.isnan(linear), *(part.codes >= 0 for part in parts)], 0))
    if not len(usable):
        raise ShrinkageError("No row has all that a prediction needs. Fill in the missing values.")
    if not names:
        return usable, columns.index[usable], len(columns) - len(usable)
    codes, labels = find_groups([part.take(usable) for part in parts], names)
    rows = np.empty(len(labels), np.intp)
    rows[codes] = usable
    if (differs := ~np.isclose(linear[usable], linear[rows[codes]], rtol=1e-9, atol=0)).any():
        raise ShrinkageError(
            f"The rows of {listing(labels[codes[differs][:1]])} have different predictions. Give each unit "
            "one row, with the covariates at which to compare them, or add those columns to unit."
        )
    return rows, labels, len(columns) - len(usable)


@dataclass(frozen=True, eq=False)
class ByModel:
    """A fit's predictions, with the effects of the groupings in these places."""

    record: FitRecord
    included: list[int]
    scale: str

    def __call__(self, new_data: Any) -> Any:
        groups = [self.record.structure.groupings[place].name for place in self.included]
        return predict(self.record, new_data, groups, None, 0.95, self.scale, False).rename("estimate")
