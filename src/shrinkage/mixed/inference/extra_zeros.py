"""What the chance of an extra zero does to a prediction."""

import numpy as np

from shrinkage.core.arrays import Floats, Mask
from shrinkage.core.errors import ShrinkageError, listing, named_rows
from shrinkage.core.records import remembered
from shrinkage.core.sparse import cross_products, dense
from shrinkage.engine.inference import submodels
from shrinkage.engine.model.combinations import Combinations
from shrinkage.formula import Design
from shrinkage.mixed.inference.parts import FittedPart
from shrinkage.mixed.model.parts import ZERO
from shrinkage.mixed.record import FitRecord
from shrinkage.tables.columns import Columns


class ExtraZeros:
    """In each of some new rows or, with no columns, of the fit's.

    Attributes
    ----------
    ordinary : array
        The chance that a row is no extra zero. It is missing where a column of that formula is.
    """

    def __init__(self, record: FitRecord, columns: Columns | None) -> None:
        self._record, self._fitted = record, FittedPart(record.outcome, record.fit, ZERO)
        part = self._fitted.part
        design, complete = part.design, np.ones(record.design.rows, np.bool_)
        if columns is not None:
            design, complete = part.coding.apply(columns)
            if not (estimable := part.estimable(design.x)).all():
                raise ShrinkageError(
                    f"The fit saw nothing like {named_rows(columns.index[complete][~estimable])}: zero would "
                    f"need the dropped {listing(part.dropped, 3)}. Leave such rows out."
                )
        self._x, self.ordinary = np.zeros((len(part.basis), len(complete))), np.full(len(complete), np.nan)
        self._x[:, complete] = part.basis @ design.x
        self.ordinary[complete] = 1 / (1 + part.submodel(design=design).at(self._fitted.values).per_row())

    def thinned(
        self, predictor: Floats, se: Floats, wanted: Combinations, rows: Mask
    ) -> tuple[Floats, Floats]:
        """The link of the whole mean, and its error by the delta method. `wanted` holds only the `rows`."""
        record, link, fitted = self._record, self._record.link, self._fitted
        variance = ((submodels.log_root(fitted.fit, fitted.position) @ self._x) ** 2).sum(0)
        covariance = np.zeros(len(predictor))
        shifts = submodels.covariances_with(fitted.fit, fitted.position)
        for x, coefficients, effects in zip(self._x, *shifts, strict=True):
            covariance[rows] += x[rows] * record.value_of(wanted, coefficients[None], effects[None])
        mean = link.mean(predictor) * self.ordinary
        rise, fall = link.slope(predictor) * self.ordinary, mean * (1 - self.ordinary)
        spread = (rise * se) ** 2 + fall**2 * variance - 2 * rise * fall * covariance
        with np.errstate(divide="ignore", invalid="ignore"):  # a mean may be zero
            whole = link.predictor(mean)
            return whole, np.sqrt(np.maximum(spread, 0)) / link.slope(whole)


def with_extra_zeros(
    record: FitRecord, x: Floats, contrasts: Floats, offset: Floats
) -> tuple[Floats, Floats]:
    """The averaged `contrasts` and offsets of the marginal means at `x`, for the whole response."""
    fitted, link, width = FittedPart(record.outcome, record.fit, ZERO), record.link, x.shape[1]
    part, family = fitted.part, fitted.fit.family
    design = _zero_columns(record, x)
    ordinary = 1 / (1 + part.submodel(design=design).at(fitted.values).per_row())
    predictor = contrasts[:, :width] @ record.fitted.coefficients[0] + offset
    mean = link.mean(predictor) * ordinary
    whole = link.predictor(mean)
    slopes = np.zeros((len(x), len(family.values)))
    in_log_odds = -mean * (1 - ordinary) / link.slope(whole)
    own = (part.basis @ design.x * in_log_odds).T * submodels.log_slope(fitted.fit, fitted.position)
    slopes[:, submodels.places(fitted.fit, fitted.position)] = own
    contrasts = contrasts * (link.slope(predictor) * ordinary / link.slope(whole))[:, None]
    return np.hstack([contrasts, slopes]), whole - contrasts[:, :width] @ record.fitted.coefficients[0]


def _zero_columns(record: FitRecord, x: Floats) -> Design:
    slopes, constants, offset = typical_zero_columns(record)
    return Design(slopes @ x.T + constants, None if offset is None else np.full(len(x), offset), (), ())


@remembered
def typical_zero_columns(record: FitRecord) -> tuple[Floats, Floats, float | None]:
    """Their slopes in the fixed columns, their constants, and the mean of any offset.

    A column that the fixed ones determine follows them. Any other is held at its mean.
    """
    design, zero = record.design, record.outcome.parts[ZERO].design
    weights = cross_products(own := dense(zero.x), design.x)
    spanned = np.isclose((weights**2).sum(1), (own**2).sum(1), 1e-8)[:, None]
    return (
        np.where(spanned, weights @ design.x_basis, 0),
        np.where(spanned, 0, own.mean(1, keepdims=True)),
        None if zero.offset is None else float(zero.offset.mean()),
    )
