"""For predicting from a file of rows: the columns that loaded `Estimates` read, and each row's interval."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shrinkage.empirical_bayes.drift.forecast import DriftForecast
from shrinkage.empirical_bayes.predictors import ByUnit
from shrinkage.empirical_bayes.units.grouping import Matcher
from shrinkage.estimates.result import Estimates, workings
from shrinkage.formula import Coding
from shrinkage.mixed.inference.ranef import ByLevel

LIMITS = ["se", "lower", "upper"]


class PredictorInputs(NamedTuple):
    """The known labels of each column of `units`, the `codings` of covariates, and the `others` to read."""

    units: dict[Any, pd.Index]
    codings: list[Coding]
    others: list[Any]


def inputs_of(result: Estimates) -> PredictorInputs:
    predictor, inputs = workings(result)[1], PredictorInputs({}, [], [])
    if isinstance(predictor, ByLevel):
        inputs.codings.append(predictor.coding)
    if isinstance(predictor, DriftForecast):
        _add(inputs, predictor.calendar.matcher)
        inputs.others.append(predictor.calendar.clock.name)
    while isinstance(predictor, ByUnit):
        _add(inputs, predictor.matcher)
        if predictor.trials is not None:
            inputs.others.append(predictor.trials)
        predictor = predictor.unseen
    return inputs


def _add(inputs: PredictorInputs, matcher: Matcher) -> None:
    if matcher.numbered:
        inputs.others.extend(matcher.seen or ())
    for at, name in enumerate(matcher.names or matcher.labels.names):
        if name is not None:
            inputs.units.setdefault(name, matcher.labels.unique(at))
    if matcher.coded:
        inputs.codings.append(matcher.coded[0])


def limits_of(result: Any, new: pd.DataFrame, predicted: pd.Series) -> pd.DataFrame:
    """Each row's error and interval, which a new unit lacks. With no columns if no row can have them."""
    predictor, none = workings(result)[1], pd.DataFrame(index=new.index)
    if isinstance(predictor, DriftForecast) and hasattr(result, "project") and predicted.notna().any():
        return result.project(new).table[LIMITS].set_axis(new.index[predicted.notna()]).reindex(new.index)
    if isinstance(predictor, ByUnit):
        codes = predictor.matcher.codes(new)
    elif isinstance(predictor, ByLevel):
        codes = predictor.coding.group_codes(new, predictor.group)
    else:
        return none
    # A sum of members' effects, or a prediction of something else, has not the table's interval.
    if codes.ndim > 1 or not np.array_equal(predictor.estimate, result.estimate, equal_nan=True):
        return none
    return result.table[LIMITS].reset_index(drop=True).reindex(codes).set_axis(new.index)
