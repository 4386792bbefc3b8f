"""`Estimates` to a document and back."""

from typing import Any

from shrinkage.empirical_bayes.consistency.estimates import ConsistencyEstimates
from shrinkage.empirical_bayes.drift.result import DriftingEstimates
from shrinkage.empirical_bayes.means.result import MeanEstimates
from shrinkage.empirical_bayes.nesting.experiments import ExperimentEstimates
from shrinkage.empirical_bayes.nesting.result import NestedEstimates
from shrinkage.empirical_bayes.rates.estimates import RateEstimates
from shrinkage.empirical_bayes.recipes import recipe_of
from shrinkage.empirical_bayes.splits.estimates import SplitEstimates
from shrinkage.estimates.result import Estimates, workings
from shrinkage.mixed.inference.ranef import GroupEffects
from shrinkage.storage.estimates.predictions import describe_predictor
from shrinkage.storage.estimates.priors import describe_prior
from shrinkage.storage.estimates.recipes import describe_recipe
from shrinkage.storage.estimates.result import (
    ATTRIBUTES,
    PARTS,
    RefittedEstimates,
    SavedEstimates,
    UpdatableEstimates,
    refit_of,
    stored_in,
)
from shrinkage.storage.estimates.summaries import describe_summary
from shrinkage.storage.estimates.uncertainty import describe_uncertainty
from shrinkage.trials.result import Trial

COMMON = ("estimate", "prior", "level", "notes", "title", "best")
ESTIMATES_TYPES = (
    Estimates,
    MeanEstimates,
    RateEstimates,
    DriftingEstimates,
    NestedEstimates,
    ExperimentEstimates,
    ConsistencyEstimates,
    SplitEstimates,
    GroupEffects,
    Trial,
    SavedEstimates,
    RefittedEstimates,
    UpdatableEstimates,
)


def describe_estimates(result: Estimates, rows: bool) -> dict[str, Any]:
    if isinstance(result, SavedEstimates):
        stored = stored_in(result) | _captions(result)
        if stored["predict"]["by"] == "model":  # whose fit may have been loaded with its rows
            stored["predict"] = describe_predictor(workings(result)[1], result.table.index, rows)
        if type(result) is RefittedEstimates:  # a part, which leaves behind the totals of its whole
            stored["uncertainty"] = describe_uncertainty(refit_of(result))
        return stored
    if (recipe := recipe_of(result)) is None:
        return _described(result, rows, refitted=False)
    return _described(result, rows, refitted=True) | {"refit": describe_recipe(recipe, result.estimate.index)}


def restore_estimates(stored: dict[str, Any]) -> Estimates:
    return UpdatableEstimates(stored) if "refit" in stored else SavedEstimates(stored)


def _captions(result: Estimates) -> dict[str, Any]:
    return {"title": result.title, "notes": list(result.notes)}


def _described(result: Estimates, rows: bool, refitted: bool) -> dict[str, Any]:
    table, public = result.table, {name for name in dir(result) if not name.startswith("_")}
    return {
        "table": table,
        **_captions(result),
        "level": result.level,
        "best": result.best,
        "prior": describe_prior(result.prior),
        "prior shape": result.prior_shape,
        "summary": describe_summary(result),
        "predict": describe_predictor(workings(result)[1], table.index, rows),
        "uncertainty": {} if refitted else describe_uncertainty(result),
        "attributes": {name: getattr(result, name) for name in ATTRIBUTES if name in public},
        "parts": {
            name: _described(getattr(result, name), rows, refitted) for name in PARTS if name in public
        },
        "left out": sorted(public - {*dir(Estimates), *COMMON, *ATTRIBUTES, *PARTS}),
    }
