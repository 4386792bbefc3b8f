"""A result's `prior`, as the name of its family and its parameters."""

from typing import Any

from shrinkage.core.errors import ShrinkageError
from shrinkage.empirical_bayes.consistency.proportions import RhoPrior
from shrinkage.empirical_bayes.means.priors import NormalRegression
from shrinkage.empirical_bayes.nesting.experiments import LiftPrior
from shrinkage.empirical_bayes.nesting.result import NestedPrior
from shrinkage.empirical_bayes.noise.standard_deviations import SpreadPrior
from shrinkage.empirical_bayes.rates.priors import RateRegression
from shrinkage.empirical_bayes.splits.estimates import SplitEffects
from shrinkage.estimates.distributions import Beta, Gamma, Normal
from shrinkage.populations.npmle.posterior import Discrete

# The names stand in files, so they never change.
FAMILIES: dict[str, tuple[type, tuple[str, ...]]] = {
    "normal": (Normal, ("mean", "sd")),
    "beta": (Beta, ("alpha", "beta")),
    "gamma": (Gamma, ("shape", "rate")),
    "points": (Discrete, ("support", "weights")),
    "normal regression": (NormalRegression, ("coefficients", "sd")),
    "rate regression": (RateRegression, ("family", "coefficients", "concentration")),
    "nested": (NestedPrior, ("mean", "between_sd", "within_sd", "scale")),
    "lifts": (LiftPrior, ("mean", "sd", "correlation")),
    "spreads": (SpreadPrior, ("sd", "df", "trend_means", "trend_sds")),
    "rho": (RhoPrior, ("mean", "sd")),
    "splits": (SplitEffects, ("mean", "sd", "mean_se", "mean_lower", "mean_upper", "sd_lower", "sd_upper")),
}


def describe_prior(prior: Any) -> Any:
    """Text, such as "auto" or a model's formula, stays as it is."""
    if isinstance(prior, str):
        return prior
    for name, (family, parameters) in FAMILIES.items():
        if type(prior) is family:
            return {"name": name, "parameters": {each: getattr(prior, each) for each in parameters}}
    raise ShrinkageError(f"Cannot save a prior of type {type(prior).__name__}.")


def restore_prior(stored: Any) -> Any:
    if isinstance(stored, str):
        return stored
    family, parameters = FAMILIES[stored["name"]]
    return family(*(stored["parameters"][each] for each in parameters))
