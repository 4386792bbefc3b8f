"""One test of several combinations of the fixed coefficients."""

import numpy as np
from scipy.special import chdtrc, fdtrc

from shrinkage.core.arrays import Floats
from shrinkage.mixed.inference.contrasts import NORMAL_DF
from shrinkage.mixed.inference.few_groups import likelihood_ratio_p_value
from shrinkage.mixed.inference.small_sample import SmallSample
from shrinkage.mixed.record import FitRecord


def joint_columns(record: FitRecord) -> list[str]:
    """The names of what `joint_test` returns."""
    if record.linear:
        return ["df", "den_df", "statistic", "p_value"]
    return ["df", "statistic", "p_value", "p_chi_squared"]


def joint_test(
    record: FitRecord, hypothesis: Floats, errors: SmallSample, rhs: Floats | None = None
) -> tuple[float, float, float, float]:
    """That independent rows give `rhs`, or zero: by F for a linear model, and otherwise by chi-squared."""
    from scipy.linalg import solve_triangular

    if not (rank := len(hypothesis)):
        return 0, np.nan, np.nan, np.nan
    gaps = hypothesis @ record.fitted.coefficients[0] - (0 if rhs is None else rhs)
    triangle = np.asarray(np.linalg.qr(errors.root @ hypothesis.T, mode="r"))
    scores = solve_triangular(triangle, gaps, trans="T")
    wald = float(scores @ scores)
    if not record.linear:
        plain = chdtrc(rank, wald)
        calibrated = None if errors.asymptotic else likelihood_ratio_p_value(record, hypothesis, rhs)
        return rank, wald, plain if calibrated is None else calibrated, plain
    if errors.adjustment:
        df, factor = errors.adjustment.f_distribution(hypothesis)
        wald *= factor
    else:
        df = _pooled(errors.degrees_of_freedom(np.linalg.svd(triangle)[2] @ hypothesis))
    return rank, df, wald / rank, fdtrc(rank, df, wald / rank) if df < NORMAL_DF else chdtrc(rank, wald)


def _pooled(df: Floats) -> float:
    """The denominator that gives F the mean of these independent squared t statistics."""
    if np.allclose(df, df[0], rtol=1e-4):
        return float(df.mean())
    return 2.0 if df.min() <= 2 else float(2 + 1 / np.mean(1 / (df - 2)))
