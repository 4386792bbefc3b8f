"""A generalised fit's family and its parts, without the response."""

from typing import Any

import numpy as np

from shrinkage.engine.families.beta import BetaFamily
from shrinkage.engine.families.beta_binomial import BetaBinomial
from shrinkage.engine.families.binomial import Binomial, Trials
from shrinkage.engine.families.gamma import GammaFamily
from shrinkage.engine.families.link import known_links
from shrinkage.engine.families.negative_binomial import NegativeBinomial
from shrinkage.engine.families.ordinal import Ordinal
from shrinkage.engine.families.poisson import Poisson
from shrinkage.engine.families.protocol import GeneralisedFamily
from shrinkage.engine.families.submodel import Submodel
from shrinkage.engine.families.zero_inflated import ZeroInflated
from shrinkage.engine.objectives.escape import Escape
from shrinkage.mixed.model.outcomes import Grades, Outcome
from shrinkage.mixed.model.parts import DISPERSION, ZERO
from shrinkage.mixed.record import FitRecord
from shrinkage.storage.mixed.model import Document

FAMILIES: dict[str, Any] = {
    "binomial": Binomial,
    "poisson": Poisson,
    "negative-binomial": NegativeBinomial,
    "gamma": GammaFamily,
    "beta": BetaFamily,
    "beta-binomial": BetaBinomial,
}


def describe_grades(record: FitRecord) -> Document | None:
    """The thresholds are `centring` times the gaps between them, which are the family's parameters."""
    if not isinstance(family := record.family, Ordinal):
        return None
    assert isinstance(record.outcome, Grades)
    return {"names": record.outcome.names, "numbers": family.grades, "centring": family.centring}


def restore_family(model: Document, grades: Document | None, outcome: Outcome) -> GeneralisedFamily:
    """A fit's point gives its parameters their values."""
    link: Any = known_links()[model["link"]]
    none, parts = np.zeros(0), outcome.parts
    if grades:
        gaps = tuple(Submodel("gap", np.ones(1), may_vanish=False) for _ in grades["centring"].T)
        return Ordinal(link, none, none, grades["numbers"], grades["centring"], submodels=gaps)
    kind = FAMILIES[model["family"]]
    rows = (none, none, none) if issubclass(kind, Trials) else (none, none)
    dispersion = (parts[DISPERSION].submodel(bool(outcome.narrower)),) if DISPERSION in parts else ()
    family = kind(link, *rows, submodels=dispersion)
    return ZeroInflated.of(family, parts[ZERO].submodel()) if ZERO in parts else family


def describe_escape(escape: Escape | None) -> Document | None:
    """The directions that the data leave open, and the one in which the coefficients run off to infinity."""
    return None if escape is None else {"directions": escape.directions, "heading": escape.heading}


def restore_escape(stored: Document | None) -> Escape | None:
    return None if stored is None else Escape(np.zeros(0), stored["directions"], stored["heading"])
