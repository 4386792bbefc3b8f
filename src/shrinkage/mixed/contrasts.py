"""Tests of linear combinations of the fixed coefficients."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from shrinkage.arguments import tail_area
from shrinkage.engine.arrays import Floats

if TYPE_CHECKING:
    from shrinkage.mixed.fit import MixedFit

NORMAL_DF = 1e12  # some SciPy versions have no t distribution with infinite df


def t_tests(
    fit: "MixedFit", contrasts: Floats, labels: pd.Index, level: float, offset: Floats | float = 0.0
) -> pd.DataFrame:
    """A test and an interval for each row of `contrasts`, which is over all fixed columns, aliased or not."""
    estimate = contrasts @ fit._estimates.coefficients[0] + offset
    se = np.sqrt(np.einsum("rp,rp->r", contrasts @ fit._covariance, contrasts))
    df = fit._degrees_of_freedom(contrasts) if len(contrasts) else se
    with np.errstate(divide="ignore", invalid="ignore"):  # a contrast may be zero by construction
        statistic, finite = estimate / se, np.minimum(df, NORMAL_DF)
    half = -stdtrit(finite, tail_area(level)) * se
    values = (
        estimate,
        se,
        df,
        statistic,
        2 * stdtr(finite, -np.abs(statistic)),
        estimate - half,
        estimate + half,
    )
    return pd.DataFrame(
        np.column_stack(values), labels, ["estimate", "se", "df", "statistic", "p_value", "lower", "upper"]
    )
