"""Estimate and rank many things from little, uneven data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shrinkage.core.errors import ConvergenceWarning, ShrinkageError

if TYPE_CHECKING:
    from shrinkage import designs, league
    from shrinkage.empirical_bayes.consistency.estimates import consistency
    from shrinkage.empirical_bayes.means.estimates import means
    from shrinkage.empirical_bayes.means.stein import james_stein
    from shrinkage.empirical_bayes.nesting.experiments import experiments
    from shrinkage.empirical_bayes.rates.estimates import rates
    from shrinkage.empirical_bayes.splits.estimates import splits
    from shrinkage.encoding import Encoder
    from shrinkage.engine.model.priors import Fixed, InverseGamma
    from shrinkage.estimates.distributions import Beta, Gamma
    from shrinkage.estimates.result import Estimates
    from shrinkage.mixed import MixedFit, Refits, glmer, lmer, lrt
    from shrinkage.relationships import Pedigree, kinship
    from shrinkage.reports import report
    from shrinkage.storage import load, save
    from shrinkage.tables.files import example
    from shrinkage.trials.trial import trial

__version__ = "0.2.0"

__all__ = [
    "Beta",
    "ConvergenceWarning",
    "Encoder",
    "Estimates",
    "Fixed",
    "Gamma",
    "InverseGamma",
    "MixedFit",
    "Pedigree",
    "Refits",
    "ShrinkageError",
    "consistency",
    "designs",
    "example",
    "experiments",
    "glmer",
    "james_stein",
    "kinship",
    "league",
    "lmer",
    "load",
    "lrt",
    "means",
    "rates",
    "report",
    "save",
    "splits",
    "trial",
]

# Names load on first use, so that `shrinkage --help` does not wait for pandas and Numba.
_HOMES = {
    "trials.trial": ("trial",),
    "estimates.distributions": ("Beta", "Gamma"),
    "engine.model.priors": ("Fixed", "InverseGamma"),
    "empirical_bayes.consistency.estimates": ("consistency",),
    "empirical_bayes.nesting.experiments": ("experiments",),
    "empirical_bayes.means.estimates": ("means",),
    "empirical_bayes.rates.estimates": ("rates",),
    "empirical_bayes.splits.estimates": ("splits",),
    "empirical_bayes.means.stein": ("james_stein",),
    "estimates.result": ("Estimates",),
    "encoding": ("Encoder",),
    "tables.files": ("example",),
    "mixed": ("MixedFit", "Refits", "glmer", "lmer", "lrt"),
    "relationships": ("Pedigree", "kinship"),
    "reports": ("report",),
    "storage": ("load", "save"),
}


def __getattr__(name: str) -> Any:
    if name in ("designs", "league"):
        return import_module(f"{__name__}.{name}")
    for module, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(import_module(f"{__name__}.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
