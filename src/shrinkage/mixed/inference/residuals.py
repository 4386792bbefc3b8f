"""Fitted values, residuals and the plots of them."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from shrinkage.core.arguments import Seed, generator, one_of
from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError
from shrinkage.core.progress import progress
from shrinkage.display.diagnostics import qq_plot, residual_plot
from shrinkage.mixed.record import FitRecord, linear_predictor

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def fitted(record: FitRecord) -> pd.Series:
    record.structure.require_rows("fitted()", "Call predict() on each part of the data.")
    means = record.family.mean(linear_predictor(record))
    return pd.Series(means, record.structure.frame.index, name="fitted", copy=True)


def residuals(record: FitRecord, kind: str | None) -> pd.Series:
    one_of(kind, "kind", ("response", "pearson", "deviance"), optional=True)
    record.structure.require_rows("residuals()", "Subtract predict() from each part of the data.")
    family, predictor = record.family, linear_predictor(record)
    kind = kind or ("response" if record.linear else "deviance")
    values = family.observed - family.mean(predictor)
    if kind == "pearson":
        values *= np.sqrt(family.weights / np.maximum(family.variance(predictor), 1e-300))
    elif kind == "deviance":
        values = np.sign(values) * np.sqrt(np.maximum(family.deviance(predictor), 0))
    return pd.Series(values, record.structure.frame.index, name="residual")


def plot_residuals(record: FitRecord, ax: "Axes | None", rng: Seed) -> "Axes":
    along, values, label, name = against_fitted(record, rng)
    return residual_plot(along, values, ax, label, name)


def against_fitted(record: FitRecord, rng: Seed) -> tuple[Floats, Floats, str, str]:
    """Fitted values and scaled residuals, and the name of each."""
    values, name = _normal_residuals(record, rng)
    along, label = record.outcome.axis(record.family, linear_predictor(record))
    return along, values, label, name


def plot_qq(record: FitRecord, group: str | None, term: str | None, ax: "Axes | None", rng: Seed) -> "Axes":
    if group is None and term is None:
        values, name = _normal_residuals(record, rng)
        return qq_plot(values, ax, name)
    effects, name = varying_effects(record, group, term)
    return qq_plot(effects, ax, name)


def varying_effects(record: FitRecord, group: str | None, term: str | None) -> tuple[Floats, str]:
    position = record.structure.find_group(group)
    term, column = record.structure.find_column(position, term)
    group = record.structure.groupings[position].name
    effects = record.design.effects(record.fitted.effects, position)[0, column]
    if not effects.any():
        raise ShrinkageError(
            f"The variance of {term!r} by {group!r} is zero, so there are no effects to plot."
        )
    return effects, f"Effect of {group}: {term}"


@progress("Residuals")
def _normal_residuals(record: FitRecord, rng: Seed) -> tuple[Floats, str]:
    record.structure.require_rows("A plot of the residuals", "Fit a sample of the groups in memory.")
    values = record.family.normal_residuals(linear_predictor(record), generator(rng))
    return values, "Scaled residual" if record.linear else "Quantile residual"
