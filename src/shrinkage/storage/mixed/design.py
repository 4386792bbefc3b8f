"""A design's bases and shape, without its rows."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.engine.model.design import ConditionedDesign
from shrinkage.engine.model.layout import Layout
from shrinkage.engine.model.relationship import Relationship
from shrinkage.engine.model.residuals.structure import Correlation, ResidualStructure, independent
from shrinkage.engine.model.residuals.weights import Independent
from shrinkage.engine.model.terms import ConditionedTerm
from shrinkage.engine.solve.plan import Plan
from shrinkage.formula import Grouping
from shrinkage.mixed.model.covariances import covariance_patterns
from shrinkage.storage.mixed.model import Document


def describe_design(design: ConditionedDesign) -> Document:
    residual, structure = design.residual, design.residual_structure
    return {
        "observations": design.observations,
        "basis": design.x_basis,
        "kept": design.x_kept,
        "aliases": design.aliases,
        "alias_sizes": design.alias_sizes,
        "log_determinant": design.log_det_x,
        "mean_weight": residual.scale,
        "groupings": [
            {"columns": design.terms[place].columns, "blocks": list(design.terms[place].blocks)}
            for place in design.place
        ],
        "residual": structure
        and {
            "variances": list(structure.group_names),
            "reference": structure.reference,
            "spreads": structure.spreads,
            "correlation_names": list(structure.correlation_names),
            "correlations": [
                {"visits": list(own.visits), "floor": own.floor, "power": own.power}
                for own in structure.correlations
            ],
        },
    }


def restore_term(
    grouping: Grouping, shape: Document, basis: Floats, relationship: Relationship | None
) -> ConditionedTerm:
    """A block whose columns were all aliased is gone, and so is its pattern."""
    starts = np.cumsum([0, *grouping.blocks])
    blocks = np.unique(np.searchsorted(starts, list(shape["columns"].values()), "right") - 1)
    patterns = covariance_patterns(grouping)
    members = (grouping.members, 0) if grouping.members else (0,)
    return ConditionedTerm(
        np.zeros(members, np.int32),
        len(grouping.levels),
        np.zeros((len(basis), 0)),
        tuple(shape["blocks"]),
        grouping.name,
        shape["columns"],
        basis,
        np.zeros(members) if grouping.members else None,
        relationship,
        tuple(patterns[block] for block in blocks),
    )


class RowlessDesign(ConditionedDesign):
    """Its columns are empty. `terms` are by their places, and `place` says where each grouping's is."""

    def __init__(self, stored: Document, terms: dict[int, ConditionedTerm]) -> None:
        self.rows = self.observations = stored["observations"]
        self.x_basis, self.x_kept, self.x = (
            stored["basis"],
            stored["kept"],
            np.zeros((len(stored["basis"]), 0)),
        )
        self.aliases, self.alias_sizes = stored["aliases"], stored["alias_sizes"]
        self.log_det_x, self.residual = stored["log_determinant"], Independent(scale=stored["mean_weight"])
        self.residual_structure = stored["residual"] and _restore_structure(stored["residual"])
        self.general = bool(stored["residual"]) or not all(term.grouped for term in terms.values())
        self.idle, self.place = self.general or not terms, list(terms)
        self.terms = [ConditionedTerm.idle(0)] if self.idle else []
        self.terms += [terms[place] for place in sorted(terms)]
        self.layout = Layout([term.shape for term in self.terms])


@dataclass(frozen=True, eq=False)
class RowlessPlan(Plan):
    """It has no solver, since one is set up from the stored sums only when it is needed."""

    iterative: bool = False

    @property
    def approximate(self) -> bool:
        return self.iterative


def _restore_structure(stored: Document) -> ResidualStructure:
    """One lone row stands for each variance."""
    names = stored["variances"]
    return replace(
        independent(len(names)).with_variances(np.arange(len(names)), names, stored["reference"]),
        correlations=[
            Correlation(tuple(own["visits"]), own["floor"], own["power"]) for own in stored["correlations"]
        ],
        correlation_names=stored["correlation_names"],
        spreads=stored["spreads"],
    )
