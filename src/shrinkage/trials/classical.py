"""The figures of a classical analysis, with the treatments fixed, and the plots that stand out."""

import numpy as np
import pandas as pd
from scipy.special import fdtrc, stdtr, stdtrit

from shrinkage.core.arguments import tail_area
from shrinkage.core.arrays import Floats, Integers
from shrinkage.mixed import MixedFit
from shrinkage.mixed.combinations import Residuals
from shrinkage.trials.least_squares import error_line
from shrinkage.trials.means import FixedMeans
from shrinkage.trials.plots import first_rows, pairs_of

FALSE_ALARM = 0.01  # the chance that a trial with normal errors has an outlier
BORROWED = 20  # degrees of freedom that an environment's scale takes from the whole series
FLOOR = 0.01  # of the residual variance: the least that the other rows are taken to leave


def error_df(means: FixedMeans, borrowed: int) -> int:
    """Of the stratum in which treatments are compared: the plots, or an interaction with environments."""
    models, layout = means.models, means.models.layout
    if models.series:
        found = []
        for roles in {layout.environment_roles, *((role,) for role in layout.environment_roles)}:
            place = layout.cells(roles)[0]
            cells = first_rows(pairs_of(layout.treatment, place))
            found.append(error_line(np.zeros(len(cells)), [layout.treatment[cells], place[cells]]).df)
        return min((df for df in found if df > 0), default=0)
    if not models.shares_variances:
        return max(models.plot_df, 0)
    return max(layout.size - len(layout.labels) - len(means.fit.coefficients) - borrowed, 0)


def analysis(means: FixedMeans, random: MixedFit, level: float) -> pd.Series:
    """Wald's F, for the hypothesis that all the treatments have one mean.

    Each ratio or correlation that is borrowed from the `random` model was fitted to these same plots. Like a
    covariate's slope, it adds about one part in that model's degrees of freedom to a contrast's variance
    (Kackar and Harville), and takes as much from the estimate of that variance (Prasad and Rao).
    """
    models, y, layout = means.models, means.y, means.models.layout
    count = len(layout.labels)
    borrowed = random.n_parameters - len(random.coefficients) - 1 if models.shares_variances else 0
    inflation = 1 + 2 * borrowed / (layout.size - len(random.coefficients))
    df, den_df = count - 1, error_df(means, borrowed)
    statistic = max(means.effects.wald_statistic(), 0) / df / inflation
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
        "lsd": -stdtrit(den_df or np.nan, tail_area(level)) * np.sqrt(inflation * means.difference_variance),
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
