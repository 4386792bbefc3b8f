"""James and Stein's estimator, and Lindley's form of it."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from shrinkage.core.arguments import true_or_false
from shrinkage.core.errors import ShrinkageError, listing
from shrinkage.empirical_bayes.means import arcsine
from shrinkage.empirical_bayes.means.estimates import fixed_target
from shrinkage.empirical_bayes.means.observations import Observed, check_errors
from shrinkage.empirical_bayes.means.priors import Shrunk
from shrinkage.empirical_bayes.means.result import parts
from shrinkage.empirical_bayes.predictors import PriorMean
from shrinkage.empirical_bayes.units.grouping import Units
from shrinkage.estimates.distributions import Normal
from shrinkage.estimates.result import Estimates
from shrinkage.populations.normal import NormalModel, NormalUncertainty

UNEQUAL = (
    "James-Stein shrinks every value by the same share, whatever its standard error. "
    "means(..., se=) shrinks the noisier ones more, which is usually more accurate."
)


def james_stein(
    values: Any,
    se: Any = None,
    toward: Literal["mean"] | float = "mean",
    df: float | None = None,
    positive_part: bool = True,
    *,
    transform: Literal["arcsine"] | None = None,
    trials: Any = None,
    level: float = 0.95,
) -> Estimates:
    """Shrink values towards their mean (Lindley) or towards a number (James and Stein).

    Each distance from the target is multiplied by 1 - k / S. S is the sum of the squared distances in
    standard errors, and k is the number of values less 3, or less 2 for a fixed target.

    Parameters
    ----------
    values : list, array, Series or dict
        The raw values, one for each unit.
    se : float, or one for each value
        A Series or dict is matched to labelled values by label.
    toward : "mean" or float
        The target: the values' own mean, or a number.
    df : float, optional
        The degrees of freedom of an estimated variance, which multiply k by df / (df + 2).
    positive_part : bool
        Stop at the target. False gives the estimator as first printed, which can overshoot.
    transform : "arcsine", optional
        For proportions, with `trials` (a number, or one for each value) in place of `se`.
    level : float
        The coverage of the intervals, which rest on a normal population.

    Examples
    --------
    >>> import shrinkage as sh
    >>> sh.james_stein([1, 2, 3, 4, 5], se=1).estimate.round(2).tolist()
    [1.4, 2.2, 3.0, 3.8, 4.6]
    """
    target, angular = fixed_target(toward), arcsine.wants_arcsine(transform, trials, se)
    if se is None and not angular:
        raise ShrinkageError("Give se, the values' standard error: one number, or one for each value.")
    if df is not None and (angular or isinstance(df, bool) or not isinstance(df, Real) or not float(df) > 0):
        raise ShrinkageError(f"df must be a number above zero, for an estimated se, not {df!r}.")
    positive_part = true_or_false(positive_part, "positive_part")
    name, df = "trials" if angular else "se", None if df == np.inf else df
    units = _read(values, name, trials if angular else se)
    raw, given = units.values["value"].copy(), units.values[name].copy()
    if angular:
        arcsine.check_proportions(units, raw, given)
        seen, y = Observed(raw, given**-0.5, given), arcsine.to_angle(raw)
        target = None if target is None else arcsine.to_angle(target)
    else:
        check_errors(units, given, name)
        seen, y = Observed(raw, given), raw

    spare = 3 if target is None else 2
    if len(y) <= spare:
        where = "their mean" if target is None else "a fixed value"
        raise ShrinkageError(f"Shrinking towards {where} needs at least {spare + 1} values, not {len(y)}.")
    model = NormalModel(y, seen.se, units.x if target is None else units.x[:0], df, target or 0.0)
    weights = (seen.se.min() / seen.se) ** 2
    centre = float(y[0] + np.average(y - y[0], weights=weights)) if target is None else float(target)
    squares = np.sum(((y - centre) / seen.se) ** 2)
    share = (len(y) - spare) * (1 if df is None else df / (df + 2)) / squares if squares else 1.0
    share = min(share, 1.0) if positive_part else share
    sd = float(seen.se.min() * np.sqrt(max(1 / share - 1, 0) / weights.mean()))
    uncertainty = NormalUncertainty(model, centre + (1 - share) * (y - centre))
    fit = Shrunk(uncertainty, Normal(centre, sd), PriorMean(centre), np.full(len(y), share))
    notes = [*units.notes, UNEQUAL] if weights.min() < 0.5 else units.notes
    return Estimates(
        **parts(units.matcher, units.x, seen, fit, angular, notes), title="James-Stein estimates", level=level
    )


def _read(values: Any, name: str, beside: Any) -> Units:
    """The values as units, with a number or a sequence of the given name beside them."""
    labelled = isinstance(values, pd.Series | Mapping)
    values = _series(values, "values")
    if not isinstance(beside, Real):
        by_label = labelled and isinstance(beside, pd.Series | Mapping)
        beside = _series(beside, name)
        if by_label and not beside.index.equals(values.index):
            if not beside.index.is_unique:
                raise ShrinkageError(f"{name} repeats a label. Give it the labels of the values.")
            if len(absent := values.index.difference(beside.index, sort=False)):
                raise ShrinkageError(f"{name} has nothing for {listing(absent, 3)}. Give it the same labels.")
            beside = beside.reindex(values.index)
        if len(beside) != len(values):
            raise ShrinkageError(
                f"There are {len(values):,} values, and {name} has {len(beside):,}. Give one for each value."
            )
        beside = beside.array
    units = Units(pd.DataFrame({"value": values.array, name: beside}, values.index), None, ["value", name])
    if labelled:  # the user's own labels are names, even if they are whole numbers
        units.matcher = replace(units.matcher, seen=None)
    return units


def _series(values: Any, name: str) -> pd.Series:
    if isinstance(values, pd.Series | Mapping):
        return pd.Series(values)
    array = values if isinstance(values, np.ndarray) else np.asarray(values, object)
    if array.ndim != 1:
        raise ShrinkageError(
            f"{name} must be a list, array, Series or dict of numbers. For a table, use means."
        )
    return pd.Series(array)
