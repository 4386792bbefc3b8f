"""Shrunk means, from raw rows or from values with standard errors."""

from numbers import Real
from typing import Any, Literal

import numpy as np

from shrinkage.core.arguments import one_of
from shrinkage.core.errors import ShrinkageError
from shrinkage.core.progress import progress
from shrinkage.core.threads import one_thread
from shrinkage.empirical_bayes.drift.clock import HalfLife
from shrinkage.empirical_bayes.drift.kinds import DriftingMeans
from shrinkage.empirical_bayes.drift.result import DriftingEstimates, drifting
from shrinkage.empirical_bayes.means import arcsine
from shrinkage.empirical_bayes.means.observations import MeanColumns
from shrinkage.empirical_bayes.means.priors import MeanOptions
from shrinkage.empirical_bayes.means.result import MeanEstimates, fitted_means
from shrinkage.empirical_bayes.nesting.result import NestedEstimates, nested
from shrinkage.empirical_bayes.units.grouping import Unit
from shrinkage.empirical_bayes.units.totals import covariate_columns, total, unit_rows


@one_thread()
@progress("Fitting")
def means(
    data: Any,
    value: str,
    unit: Unit = None,
    se: str | None = None,
    *,
    within: Unit = None,
    count: str | None = None,
    sd: str | None = None,
    weights: str | None = None,
    covariates: str | None = None,
    toward: Literal["mean"] | float = "mean",
    prior: Literal["auto", "normal", "npmle"] = "auto",
    transform: Literal["arcsine"] | None = None,
    trials: str | None = None,
    time: str | None = None,
    half_life: HalfLife = None,
    level: float = 0.95,
) -> MeanEstimates | NestedEstimates | DriftingEstimates:
    """Shrink each unit's mean towards the population's, by as much as the data call for.

    Parameters
    ----------
    data : table
        Raw rows, or a row per unit with `se` or `count`. A Dask DataFrame or a Parquet path is read a part
        at a time.
    value : str
        The column to average.
    unit : str or list of str, optional
        What to estimate. By default each row is a unit, and keeps the table's index.
    se : str, optional
        A column of known standard errors. Rows of one unit are combined by their precision. Without it,
        prior="auto" learns how the units differ in their noise. With any other prior they share one
        variance, and "normal" gives `lmer`'s EBLUPs.
    within : column or list of columns, optional
        Shrink each unit to its own group, and the groups to the whole. Units are labelled by both.
    count, sd : str, optional
        For rows that are means already: the number of values behind each, and their standard deviation.
        Without `sd`, the noise is learned from how much more the means of few values scatter.
    weights : str, optional
        As in `lmer`, a row's variance is the common one over its weight.
    covariates : str, optional
        A formula's right side, constant within each unit, on which the prior's mean depends.
    toward : "mean" or float
        A number fixes the prior's mean.
    prior : {"auto", "normal", "npmle"}
        "auto" is normal where that fits, and takes on tails, skew or humps as far as the data show them.
        "npmle" is the mixture of points with the greatest likelihood.
    transform : "arcsine", optional
        For proportions, with a column of `trials` in place of `se`.
    time : str, optional
        Years, periods or dates. True values then drift, estimates are for the latest period, and covariates
        may change from one period to the next.
    half_life : float or timedelta, optional
        The age, in the units of `time` or in days, at which a result counts half. By default it is learned.
    level : float
        The coverage of the intervals.

    Examples
    --------
    >>> import shrinkage as sh
    >>> len(sh.means(sh.example().query("season == 2016"), value="home_goals", unit="home"))
    20
    """
    target, angular = fixed_target(toward), arcsine.wants_arcsine(transform, trials, se)
    _check_options(prior, covariates, target)
    columns = MeanColumns(value, se, trials, weights, count, sd)
    _check_columns(columns, unit)
    if within is not None:
        others = {"covariates": covariates, "toward": target, "transform": transform}
        return nested(
            data, unit, within, columns, prior, level, others | {"time": time, "half_life": half_life}
        )
    if angular and target is not None:
        target = arcsine.to_angle(target)
    options = MeanOptions(covariates, target, prior, level)
    if time is not None or half_life is not None:
        if angular:
            raise ShrinkageError("The arcsine does not take time. Give the counts to rates, which does.")
        return drifting(data, unit, time, half_life, DriftingMeans(columns, options))
    rows = unit_rows(data, unit, columns, covariates)
    columns = columns.suited_to(rows.units)
    return fitted_means(rows.units, total(rows, columns, covariate_columns(covariates)), columns, options)


def fixed_target(toward: Any) -> float | None:
    """The prior's mean, or None if it is to be estimated."""
    if isinstance(toward, str) and toward == "mean":
        return None
    if isinstance(toward, bool) or not isinstance(toward, Real) or not np.isfinite(float(toward)):
        raise ShrinkageError(f"toward must be 'mean' or a number, such as 0, not {toward!r}.")
    return float(toward)


def _check_options(prior: Any, covariates: str | None, target: float | None) -> None:
    one_of(prior, "prior", ("auto", "normal", "npmle"))
    if covariates is not None and target is not None:
        raise ShrinkageError("covariates and toward both set the prior's mean. Give one of them.")
    if prior == "npmle" and (covariates is not None or target is not None):
        raise ShrinkageError("prior='npmle' learns the whole population. Leave out covariates and toward.")


def _check_columns(columns: MeanColumns, unit: Unit) -> None:
    sizes = [name for name in ("se", "trials", "weights", "count") if getattr(columns, name) is not None]
    if len(sizes) > 1:
        raise ShrinkageError(f"{sizes[0]} and {sizes[1]} both say how precise a row is. Give one of them.")
    if columns.sd is not None and columns.count is None:
        raise ShrinkageError("sd needs count, the number of values behind each mean. Add that, or give se.")
    if unit is None and sizes in ([], ["weights"]):
        raise ShrinkageError("Give unit, the column that groups the rows, or se, their standard errors.")
