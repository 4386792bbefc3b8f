"""The `relationships` argument -> each grouping factor's levels, and how the engine relates them."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from shrinkage.core.errors import ShrinkageError
from shrinkage.engine.model.relationship import Relationship
from shrinkage.formula import Formula, as_named
from shrinkage.relationships import related_levels

Relationships = Mapping[str, Any] | None


def read_relationships(
    given: Relationships, formula: Formula
) -> tuple[dict[str, pd.Index], dict[str, Relationship]]:
    if not isinstance(given, Mapping | None):
        raise ShrinkageError(
            f"relationships must be a dict such as {{'line': kinship}}, not a {type(given).__name__}."
        )
    names = [terms.name for terms in formula.random]
    found = {as_named(name, names): related_levels(own, name) for name, own in (given or {}).items()}
    if len(found) < len(given or {}):
        raise ShrinkageError("relationships names one grouping factor twice. Keep one.")
    return {name: own[0] for name, own in found.items()}, {name: own[1] for name, own in found.items()}
