"""Tests of linear combinations of the fixed coefficients."""

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from shrinkage.core.arguments import tail_area
from shrinkage.core.arrays import Floats
from shrinkage.engine.inference.coefficients import times_root
from shrinkage.engine.objectives import Fit
from shrinkage.mixed.inference.parts import MEAN, FittedPart
from shrinkage.mixed.inference.small_sample import SmallSample
from shrinkage.mixed.model.structure import Structure
from shrinkage.mixed.record import FitRecord

NORMAL_DF = 1e12  # some SciPy versions have no t distribution with infinite df
BLOCK_CELLS = 500_000  # of the contrasts that are worked on at once


def p_values(statistic: Floats, df: Floats) -> Floats:
    """Of two-sided t tests."""
    return 2 * stdtr(np.minimum(df, NORMAL_DF), -np.abs(statistic))


def t_tests(
    record: FitRecord,
    contrasts: Floats,
    labels: pd.Index,
    level: float,
    offset: Floats | float = 0.0,
    noise: Floats | float = 0.0,
    errors: SmallSample | None = None,
) -> pd.DataFrame:
    """A test and an interval for each row of `contrasts`, which is over all fixed columns, aliased or not.

    `noise` is how much of the residual variance each also carries.
    """
    errors = errors or SmallSample(record)
    estimate = contrasts @ record.fitted.coefficients[0] + offset + record.fit.limits(contrasts.T)
    se, df, widening = np.empty((3, len(contrasts)))
    size = 1 + BLOCK_CELLS // max(contrasts.shape[1], 1)
    for start in range(0, len(contrasts), size):
        rows = slice(start, start + size)
        se[rows] = np.linalg.norm(times_root(contrasts[rows], errors.root), axis=1)
        df[rows], widening[rows] = (
            errors.degrees_of_freedom(contrasts[rows]),
            errors.widening(contrasts[rows]),
        )
    se = np.where(np.isfinite(estimate), np.sqrt(se**2 + noise * record.fitted.residual_variance[0]), np.nan)
    return wald_table(estimate, se, df, labels, level, widening)


def wald_table(
    estimate: Floats, se: Floats, df: Floats, labels: pd.Index, level: float, widening: Floats | float = 1.0
) -> pd.DataFrame:
    """The p-values and intervals are those of errors `widening` times as large."""
    with np.errstate(divide="ignore", invalid="ignore"):  # a contrast may be zero by construction
        statistic = estimate / se
    half = np.where(se == 0, 0, -stdtrit(np.minimum(df, NORMAL_DF), tail_area(level)) * se * widening)
    values = (
        estimate,
        se,
        df,
        statistic,
        p_values(statistic / widening, df),
        estimate - half,
        estimate + half,
    )
    return pd.DataFrame(
        np.column_stack(values), labels, ["estimate", "se", "df", "statistic", "p_value", "lower", "upper"]
    )


def reported_coefficients(structure: Structure, fit: Fit) -> Floats:
    """Those that are not aliased, for every response. Some may be infinite."""
    kept = structure.reported
    return (fit.fitted.coefficients + fit.limits(np.eye(len(kept))))[:, kept]


def coefficients(record: FitRecord) -> pd.Series:
    return pd.Series(reported_coefficients(record.structure, record.fit)[0], _names(record), name="estimate")


def fixef(record: FitRecord, level: float, part: str = MEAN, method: str | None = None) -> pd.DataFrame:
    errors = SmallSample(record, method)
    if part != MEAN:
        own = FittedPart(record.outcome, record.fit, part)
        se = np.linalg.norm(own.root(), axis=0)
        return wald_table(own.coefficients(), se, np.full(len(se), np.inf), own.names, level)
    kept = record.structure.reported
    return t_tests(record, np.eye(len(kept))[kept], _names(record), level, errors=errors)


def vcov(record: FitRecord, part: str = MEAN, method: str | None = None) -> pd.DataFrame:
    errors = SmallSample(record, method)
    if part != MEAN:
        own = FittedPart(record.outcome, record.fit, part)
        root = own.root()
        return pd.DataFrame(root.T @ root, own.names, own.names)
    root = errors.root[:, record.structure.reported]
    root = np.where(np.isfinite(reported_coefficients(record.structure, record.fit)), root, np.nan)
    return pd.DataFrame(root.T @ root, _names(record), _names(record))


def _names(record: FitRecord) -> pd.Index:
    return pd.Index(record.structure.fixed_columns, name="term")
