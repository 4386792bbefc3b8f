"""The figures of a classical analysis, with the treatments fixed, and the plots that stand out."""

import numpy as np
import pandas as pd
from scipy.special import fdtrc, stdtr, stdtrit

from shrinkage.core.arguments import tail_area
from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.errors import ShrinkageError
from shrinkage.mixed.combinations import Residuals
from shrinkage.trials.least_squares import error_line
from shrinkage.trials.means import FixedMeans
from shrinkage.trials.models import Models
from shrinkage.trials.plots import pairs_of

FALSE_ALARM = 0.01  # the chance that a trial with normal errors has an outlier
BORROWED = 20  # degrees of freedom that an environment's scale takes from the whole series
FLOOR = 0.01  # of the residual variance: the least that the other rows are taken to leave


def error_df(models: Models, y: Floats) -> int:
    """Of the stratum in which treatments are compared: the plots, or an interaction with environments."""
    layout, rows = models.layout, models.layout.first_rows
    treatment, y, found = layout.treatment[rows], layout.plot_means(y), []
    if models.series:
        for roles in {layout.environment_roles, *((role,) for role in layout.environment_roles)}:
            place = layout.cells(roles)[0]
            cells = np.unique(pairs_of(layout.treatment, place), return_index=True)[1]
            found.append(error_line(np.zeros(len(cells)), [layout.treatment[cells], place[cells]]).df)
        return min((df for df in found if df > 0), default=0)
    factors = [term.codes[rows] for term in models.terms.values() if not term.has_treatment]
    spent = len(models.covariates) + (len(models.sides) + int(models.nugget) if models.spatial else 0)
    return error_line(y, [treatment, layout.replicate[rows], *factors]).df - spent


def check_lines_leave_error(models: Models, y: Floats) -> None:
    """With few repeated plots, fixed treatments and the rows and columns can fit every plot exactly."""
    if not models.series and (models.lines or models.spatial) and error_df(models, y) < 1:
        raise ShrinkageError(
            f"There is no GLS estimate, F test or LSD, because {models.treatment!r} and the rows and columns "
            "leave no degrees of freedom for error."
        )


def analysis(means: FixedMeans, level: float) -> pd.Series:
    """Wald's F, for the hypothesis that all the treatments have one mean."""
    models, y, layout = means.models, means.y, means.models.layout
    count = len(layout.labels)
    df, den_df = count - 1, max(error_df(models, y), 0)
    statistic = max(means.effects.wald_statistic(), 0) / df
    plot = np.mean(layout.plot_means(means.error_variances) / np.bincount(layout.plot))
    if layout.subsamples:
        plot += sum(
            means.variances[name] for name, term in models.terms.items() if term.roles == layout.plot_roles
        )
    found = {
        "statistic": statistic,
        "df": df,
        "den_df": den_df,
        "p_value": fdtrc(df, den_df or np.nan, statistic),
        "lsd": -stdtrit(den_df or np.nan, tail_area(level)) * np.sqrt(means.difference_variance),
        "cv": 100 * np.sqrt(plot) / y.mean() if y.min() >= 0 else np.nan,
    }
    return pd.Series(found, name="classical", dtype=float)


def studentised(residuals: Residuals, y: Floats, environment: Integers, own_variances: bool) -> pd.DataFrame:
    """Each residual over its standard error, from the other rows of its environment, mostly."""
    residual, variances, left = residuals
    df = np.maximum(np.bincount(environment, left)[environment] - 1, 1)
    squares = np.bincount(environment, residual**2 / variances)[environment]
    # A row that its own effects fit exactly, such as a check's only plot, has no residual to judge.
    scaled = residual / np.sqrt(np.where(left > 1e-8, left * variances, np.nan))
    if own_variances:  # which a wild row has inflated, so only the other rows' residuals give the scale
        squares = np.maximum(squares - residual**2 / variances, FLOOR)
    else:  # a small environment says little of its own scale, and less where effects span environments
        total = max(left.sum() - 1, 1)
        pooled = np.maximum(np.sum(residual**2 / variances) - scaled**2, 0) / total
        borrowed = np.clip(total - df, 0, BORROWED)
        squares, df = np.maximum(squares - scaled**2, FLOOR) + borrowed * pooled, df + borrowed
    statistic = scaled / np.sqrt(squares / df)
    p_value = np.minimum(2 * len(y) * stdtr(df, -np.abs(statistic)), 1)
    return pd.DataFrame({"value": y, "residual": residual, "studentised": statistic, "p_value": p_value})
