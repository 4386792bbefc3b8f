"""What `predict` needs: how a row finds its unit, and what it gets if it has none."""

from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.errors import ShrinkageError
from shrinkage.empirical_bayes.drift.clock import Clock
from shrinkage.empirical_bayes.drift.forecast import Calendar, DriftForecast
from shrinkage.empirical_bayes.drift.history import UnitTimes
from shrinkage.empirical_bayes.drift.links import Shift
from shrinkage.empirical_bayes.drift.result import DriftingEstimates, forecast_of
from shrinkage.empirical_bayes.drift.trend import LevelOutlook, SharedTrend
from shrinkage.empirical_bayes.predictors import ByUnit, PriorMean
from shrinkage.empirical_bayes.units.grouping import Matcher
from shrinkage.formula.description import describe_coding, restore_coding
from shrinkage.mixed.inference.ranef import ByLevel
from shrinkage.mixed.inference.row_estimates import ByModel
from shrinkage.storage.estimates.labels import describe_labels, restore_labels
from shrinkage.storage.mixed.fits import describe_record, restore_record

SHIFTS = {"identity": Shift(), "log": Shift(curved=True), "logit": Shift(curved=True, c=1)}


def describe_predictor(predictor: Any, labels: pd.Index, rows: bool = False) -> dict[str, Any]:
    """`rows` are kept only by a mixed fit that makes the predictions."""
    if isinstance(predictor, ByUnit):
        return {
            "by": "unit",
            "units": _describe_matcher(predictor.matcher, labels),
            "estimate": predictor.estimate,
            "unseen": describe_predictor(predictor.unseen, labels),
            "trials": predictor.trials,
        }
    if isinstance(predictor, PriorMean):
        return {
            "by": "prior mean",
            "intercept": predictor.intercept,
            "slopes": predictor.slopes,
            "scale": predictor.scale,
            "range of trials": predictor.trend,
        }
    if isinstance(predictor, ByLevel):
        return {
            "by": "level",
            "coding": describe_coding(predictor.coding),
            "grouping": predictor.group,
            "estimate": predictor.estimate,
        }
    if isinstance(owner := getattr(predictor, "__self__", None), DriftingEstimates):
        return _describe_forecast(forecast_of(owner), labels)
    if isinstance(predictor, ByModel):
        fit = describe_record(predictor.record, rows)
        return {"by": "model", "fit": fit, "groupings": predictor.included, "scale": predictor.scale}
    raise ShrinkageError(
        "Cannot save these estimates, whose way of predicting is not one of shrinkage's own."
    )


def restore_predictor(stored: dict[str, Any], labels: pd.Index) -> Any:
    match stored["by"]:
        case "unit":
            matcher, unseen = (
                _restore_matcher(stored["units"], labels),
                restore_predictor(stored["unseen"], labels),
            )
            return ByUnit(matcher, stored["estimate"], unseen, stored["trials"])
        case "prior mean":
            return PriorMean(
                stored["intercept"], stored["slopes"], stored["scale"], stored["range of trials"]
            )
        case "level":
            return ByLevel(restore_coding(stored["coding"]), stored["grouping"], stored["estimate"])
        case "period":
            return _restore_forecast(stored, labels)
        case "model":
            return ByModel(restore_record(stored["fit"]), stored["groupings"], stored["scale"])
    raise ValueError("an unknown way to predict")


def _describe_matcher(matcher: Matcher, labels: pd.Index) -> dict[str, Any]:
    coded = matcher.coded
    return {
        "labels": describe_labels(matcher.labels, labels),
        "columns": list(matcher.names),
        "covariates": coded and {"coding": describe_coding(coded[0]), "kept": coded[1]},
        # These tell whether a row number names the same unit.
        "values": dict(matcher.seen or {}) if matcher.numbered else {},
    }


def _restore_matcher(stored: dict[str, Any], labels: pd.Index) -> Matcher:
    covariates = stored["covariates"]
    coded = covariates and (restore_coding(covariates["coding"]), covariates["kept"])
    return Matcher(restore_labels(stored["labels"], labels), stored["columns"], coded, stored["values"])


def _describe_forecast(forecast: DriftForecast, labels: pd.Index) -> dict[str, Any]:
    calendar, trend = forecast.calendar, forecast.trend
    clock, cells = calendar.clock, calendar.cells
    return {
        "by": "period",
        "units": _describe_matcher(calendar.matcher, labels),
        "covariates used": calendar.covariates,
        "time": {
            "column": clock.name,
            "dated": clock.dated,
            "day first": clock.day_first,
            "weekly": clock.weekly,
            "latest": calendar.latest,
        },
        "cells": {"unit": cells.unit, "time": cells.time, "covariates": cells.x},
        "long run": forecast.long_run,
        "gain": forecast.gain,
        "form": forecast.form,
        "rate of fading": forecast.rate,
        "shared": {
            "scale": next(name for name, shift in SHIFTS.items() if shift == trend.shift),
            "centre": trend.centre,
            "covariate means": trend.x_mean,
            "covariate ranges": trend.x_range,
            "knots": trend.knots,
            "slopes and steps": trend.coefficients,
            "next level": trend.outlook.mean,
        },
    }


def _restore_forecast(stored: dict[str, Any], labels: pd.Index) -> DriftForecast:
    time, cells, shared = stored["time"], stored["cells"], stored["shared"]
    calendar = Calendar(
        _restore_matcher(stored["units"], labels),
        Clock(time["column"], time["dated"], time["day first"], time.get("weekly", False)),
        time["latest"],
        UnitTimes(cells["unit"], cells["time"], cells["covariates"]),
        stored["covariates used"],
    )
    # A forecast has no errors, so it reads none of the trend's variances.
    trend = SharedTrend(
        SHIFTS[shared["scale"]],
        shared["centre"],
        shared["covariate means"],
        shared["covariate ranges"],
        shared["knots"],
        shared["slopes and steps"],
        np.empty((0, 0)),
        LevelOutlook(shared["next level"], np.nan, np.nan),
    )
    return DriftForecast(
        calendar, trend, stored["rate of fading"], stored["long run"], stored["gain"], stored["form"]
    )
