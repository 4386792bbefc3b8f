"""The totals and settings that later rows are added to."""

from typing import Any

import numpy as np
import pandas as pd

from shrinkage.empirical_bayes.means.observations import MeanColumns
from shrinkage.empirical_bayes.means.priors import MeanOptions
from shrinkage.empirical_bayes.rates.priors import RateOptions
from shrinkage.empirical_bayes.recipes import FitRecipe
from shrinkage.empirical_bayes.units.tallies import CountColumns
from shrinkage.empirical_bayes.units.totals import Sums, Totals
from shrinkage.storage.estimates.labels import describe_labels, restore_labels
from shrinkage.storage.estimates.priors import describe_prior, restore_prior

# The names stand in files, so they never change. Each list is in the order of its class's fields.
MEAN_COLUMNS = ("value", "se", "trials", "weights", "count", "sd", "least_se")
COUNT_COLUMNS = ("successes", "trials", "exposure", "weights", "by_row")
MEAN_SUMS = ("rows", "weight", "mean", "central powers 2 to 4")
COUNT_SUMS = ("k", "n", "rows", "n^2", "1/n", "k^2/n")  # the first two, unless `by_row`


def describe_recipe(recipe: FitRecipe, labels: pd.Index) -> dict[str, Any]:
    options, of_means = recipe.options, isinstance(recipe.columns, MeanColumns)
    stored = {
        "of": "means" if of_means else "rates",
        "method": recipe.method,
        "columns": {
            name: getattr(recipe.columns, name) for name in (MEAN_COLUMNS if of_means else COUNT_COLUMNS)
        },
        "totals": _describe_totals(recipe.totals, MEAN_SUMS if of_means else COUNT_SUMS, labels),
        "covariates": options.covariates,
        "prior": describe_prior(options.prior),
        "level": options.level,
        "half_life": recipe.half_life,
        "group columns": recipe.depth,
        "control": recipe.control,
        "best": recipe.best,
    }
    if of_means:
        return stored | {"toward": options.target}
    return stored | {"trend": options.trend, "min_trials": options.min_trials}


def restore_recipe(stored: dict[str, Any], labels: pd.Index) -> FitRecipe:
    covariates, prior, level = stored["covariates"], restore_prior(stored["prior"]), stored["level"]
    columns: Any
    options: Any
    if stored["of"] == "means":
        columns = MeanColumns(*(stored["columns"][name] for name in MEAN_COLUMNS))
        options = MeanOptions(covariates, stored["toward"], prior, level)
        sums = tuple(stored["totals"]["sums"][name] for name in MEAN_SUMS)
    else:
        columns = CountColumns(*(stored["columns"][name] for name in COUNT_COLUMNS))
        options = RateOptions(covariates, stored["trend"], prior, stored["min_trials"], level)
        sums = tuple(stored["totals"]["sums"][name] for name in COUNT_SUMS[: None if columns.by_row else 2])
    return FitRecipe(
        stored["method"],
        _restore_totals(stored["totals"], sums, labels),
        columns,
        options,
        stored["half_life"],
        stored["group columns"],
        stored["control"],
        stored["best"],
    )


def _describe_totals(totals: Totals, names: tuple[str, ...], labels: pd.Index) -> dict[str, Any]:
    return {
        "by": list(totals.by),
        "labels": describe_labels(totals.labels, labels),
        "traits": {name: pd.Series(values, dtype=values.dtype) for name, values in totals.traits.items()},
        "categories": {
            name: {"levels": kind.categories, "ordered": bool(kind.ordered)}
            for name, kind in totals.categories.items()
        },
        "rows": totals.rows,
        "sums": dict(zip(names, map(np.asarray, totals.sums), strict=False)),
        "left out": dict(totals.left_out),
    }


def _restore_totals(stored: dict[str, Any], sums: Sums, labels: pd.Index) -> Totals:
    return Totals(
        stored["by"],
        restore_labels(stored["labels"], labels),
        {name: values.array for name, values in stored["traits"].items()},
        {
            name: pd.CategoricalDtype(kind["levels"], kind["ordered"])
            for name, kind in stored["categories"].items()
        },
        stored["rows"],
        sums,
        stored["left out"],
    )
