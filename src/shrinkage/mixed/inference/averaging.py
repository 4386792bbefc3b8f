"""Means over all groups, which under a curved link are not the median group's."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError, listing
from shrinkage.core.records import remembered
from shrinkage.core.sparse import dense
from shrinkage.engine.inference.coefficients import entry_covariance
from shrinkage.engine.objectives import GeneralisedFit
from shrinkage.engine.solve.slopes import slopes_at
from shrinkage.formula import INTERCEPT, treatment_columns
from shrinkage.mixed.inference.contrasts import wald_table
from shrinkage.mixed.inference.small_sample import SmallSample
from shrinkage.mixed.record import FitRecord

LEAST_DEVIATION = 1e-4  # which lets the slope in a variance be found at zero


def normal_nodes(deviation: Floats) -> Iterator[tuple[float, float]]:
    """The trapezoid rule for a standard normal, fine enough for a link at these standard deviations."""
    largest = float(np.nanmax(deviation, initial=0))
    if not largest:
        return iter([(0.0, 1.0)])
    half = np.arange(0, 7 + largest, 1 / max(largest, 1.5))
    nodes = np.concatenate([-half[:0:-1], half])
    weights = np.exp(-(nodes**2) / 2)
    return zip(nodes.tolist(), (weights / weights.sum()).tolist(), strict=True)


class Averaged:
    """Rows with the effects of some grouping factors averaged out. `z` lists each such effect's columns.

    Attributes
    ----------
    variance : array
        Of those effects in each row.
    """

    def __init__(self, record: FitRecord, z: Iterable[tuple[int, Floats]], rows: int) -> None:
        self._record, design = record, record.design
        point = record.parameters.relative(record.fitted.point)
        self._slopes, self._along = slopes_at(design.layout, point), []
        self.variance = np.zeros(rows)
        for group, own in z:
            place, columns = design.place[group], np.zeros((design.layout.entries.size, rows))
            columns[design.layout.terms[place].columns] = design.terms[place].basis @ own
            self._along.append(point.axes[0].T @ columns)
            self.variance += point.values[0] @ self._along[-1] ** 2

    def linearised(self, predictor: Floats) -> tuple[Floats, Floats, Floats]:
        """The predictor that gives each average, and its slopes in `predictor` and in the terms' entries."""
        scale = self._record.response_scale
        deviation = np.maximum(np.sqrt(self.variance), LEAST_DEVIATION)
        finite = np.isfinite(predictor)
        mean, rise, spread = np.zeros((3, len(predictor)))
        for node, weight in normal_nodes(deviation):
            moved = np.where(finite, predictor, 0) + node * deviation
            slope = weight * scale.slope(moved)
            mean += weight * scale.mean(moved)
            rise += slope
            spread += slope * node / (2 * deviation)
        equivalent = scale.predictor(mean)
        slope = scale.slope(equivalent)
        products = np.zeros((self._record.parameters.in_v.stop, len(predictor)))
        for along in self._along:
            products += self._slopes.forms(along)
        return np.where(finite, equivalent, predictor), rise / slope, products * spread / slope

    def contrasts(self, x: Floats, offset: Floats | float) -> tuple[Floats, Floats]:
        """Rows of `x` and their offsets, as `averaged_tests` takes them. Their differences are valid too."""
        coefficients = self._record.fitted.coefficients[0]
        equivalent, rise, slopes = self.linearised(x @ coefficients + offset)
        x = x * rise[:, None]
        return np.hstack([x, slopes.T]), equivalent - x @ coefficients


def averaged_tests(
    record: FitRecord, contrasts: Floats, labels: pd.Index, level: float, offset: Floats, errors: SmallSample
) -> pd.DataFrame:
    """By the delta method, which carries the uncertainty in the variances."""
    x = contrasts[:, : len(record.design.x_kept)]
    gradient, covariance = averaged_gradient(record, contrasts)
    estimate = x @ record.fitted.coefficients[0] + offset + record.fit.limits(x.T)
    se = np.where(
        np.isfinite(estimate), np.sqrt(np.einsum("re,re->r", gradient @ covariance, gradient)), np.nan
    )
    return wald_table(estimate, se, errors.degrees_of_freedom(x), labels, level, errors.widening(x))


def averaged_gradient(record: FitRecord, contrasts: Floats) -> tuple[Floats, Floats]:
    """Each row's slopes in the parameters that it depends on, and the covariance of those."""
    assert isinstance(record.fit, GeneralisedFit)
    width = len(record.design.x_kept)
    x, terms, family = np.hsplit(contrasts, [width, width + record.parameters.in_v.stop])
    gradient = np.hstack([terms, x @ record.parameters.design.x_basis.T, family])
    return gradient, entry_covariance(record.fit)[: gradient.shape[1], : gradient.shape[1]]


@remembered
def mean_spread(record: FitRecord, group: int) -> float:
    """The variance of a typical row's effect, for a variance of one."""
    return float(np.mean(record.design.terms[record.design.place[group]].spreads()))


def random_columns_of(record: FitRecord, x: Floats) -> list[tuple[int, Floats]]:
    """Each grouping factor's columns, in rows for which only the fixed columns `x` (rows, p) are known."""
    names, columns = treatment_columns(record.structure.frame.coding, x.T)  # as random terms are coded
    fixed = {INTERCEPT: np.ones(len(x))} | dict(zip(names, dense(columns), strict=True))
    z = []
    for group, grouping in enumerate(record.structure.groupings):
        if absent := [name for name in grouping.columns if name not in fixed]:
            raise ShrinkageError(
                f"The slope {listing(absent, 3)} by {grouping.name!r} is not among the fixed columns, so "
                "these means give it no value to average at. Use predict(average=True) on rows of your own."
            )
        spread = mean_spread(record, group) ** 0.5
        z.append((group, spread * np.array([fixed[name] for name in grouping.columns])))
    return z
