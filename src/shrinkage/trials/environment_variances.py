"""Whether the environments of a series differ in their residual variances."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from shrinkage.core.arrays import Floats, Mask
from shrinkage.core.errors import listing
from shrinkage.mixed.combinations import Residuals
from shrinkage.trials.least_squares import error_line
from shrinkage.trials.models import Models
from shrinkage.trials.plots import Plots, nested, tally

CLEAR = 0.001  # the p-value of Bartlett's test
WIDE = 3  # the largest residual variance over the smallest, below which pooling them does little harm
FEWEST_DF = 4  # with fewer, the weight that an estimated variance gives has no finite variance


def separate_analyses(models: Models, y: Floats) -> pd.DataFrame:
    """Each environment's size, and its own error mean square with every effect fixed."""
    layout, rows = models.layout, models.layout.first_rows
    environment, treatment, y = layout.environment[rows], layout.treatment[rows], layout.plot_means(y)
    within = (term for term in models.terms.values() if not nested(layout.environment, term.codes))
    factors = [treatment, *(term.codes[rows] for term in within if not term.has_treatment)]
    x = layout.covariate_means(models.covariates.values())
    errors = [
        error_line(y[here], [codes[here] for codes in factors], x[here])
        for here in pd.Series(environment).groupby(environment).indices.values()
    ]
    found = {
        "treatments": np.diff(tally(environment, treatment).indptr),
        "plots": np.bincount(environment),
        "residual_variance": [error.mean_square for error in errors],
        "df": [error.df for error in errors],
    }
    return pd.DataFrame(found, layout.environment_labels)


def from_residuals(layout: Plots, y: Floats, residuals: Residuals) -> pd.DataFrame:
    """The same variances and df from a fit to the whole series, which needs no repeats in an environment."""
    df = np.bincount(layout.environment, residuals.left)
    variance = np.bincount(layout.environment, residuals.values**2) / np.maximum(df, 1)
    # Where all plots are alike, the residuals are only the treatments' effects elsewhere.
    variance[_all_alike(layout, y)] = 0
    return pd.DataFrame({"residual_variance": variance, "df": df}, layout.environment_labels)


def _all_alike(layout: Plots, y: Floats) -> Mask:
    """The environments with several rows and one value."""
    values = pd.Series(y).groupby(layout.environment)
    return np.asarray((values.nunique() == 1) & (values.size() > 1))


def failure_notes(layout: Plots, y: Floats) -> list[str]:
    failed = [_joined(label) for label in layout.environment_labels[_all_alike(layout, y)]]
    if not failed:
        return []
    return [
        f"All plots have the same value at {listing(failed)}, which counts as evidence that the treatments "
        "are alike. If the trial failed there, leave those rows out."
    ]


def informative(table: pd.DataFrame) -> pd.Series:
    """The environments that show a variance. One whose plots are all alike, as after a failure, does not."""
    variance = table["residual_variance"]
    return (table["df"] >= FEWEST_DF) & (variance > 1e-12 * variance.max())


def clearly_differ(table: pd.DataFrame) -> bool:
    table = table[informative(table)]
    if len(table) < 2:
        return False
    variance, df = table["residual_variance"], table["df"]
    statistic = df @ np.log(np.average(variance, weights=df) / variance)
    correction = 1 + ((1 / df).sum() - 1 / df.sum()) / (3 * (len(table) - 1))
    return bool(
        chdtrc(len(table) - 1, statistic / correction) < CLEAR and variance.max() >= WIDE * variance.min()
    )


def variance_groups(table: pd.DataFrame) -> pd.Index:
    """A label for each environment. Those that show no variance share that of the median one."""
    known, names = informative(table).to_numpy(), pd.Index([str(_joined(label)) for label in table.index])
    ranked = np.flatnonzero(known)[np.argsort(table["residual_variance"].to_numpy()[known], kind="stable")]
    median = ranked[len(ranked) // 2]
    shared = ~known | (np.arange(len(table)) == median)
    return names if known.all() else names.where(~shared, f"{names[median]} and others")


def extremes(variances: pd.Series) -> str:
    low, high = (
        f"{_plain(variances[at])} at {listing([_joined(at)])}"
        for at in (variances.idxmin(), variances.idxmax())
    )
    return f"from {low} to {high}"


def _plain(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"


def _joined(label: Any) -> Any:
    return ":".join(map(str, label)) if isinstance(label, tuple) else label
