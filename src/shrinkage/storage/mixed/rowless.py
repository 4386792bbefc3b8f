"""A fit without its rows: a record whose arrays over the rows are empty, which refuses what needs them."""

from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from shrinkage.core.errors import ShrinkageError
from shrinkage.core.records import remember
from shrinkage.core.sparse import SparseColumns
from shrinkage.engine.families.gaussian import Gaussian
from shrinkage.engine.families.link import known_links
from shrinkage.engine.families.protocol import Family, GeneralisedFamily
from shrinkage.engine.inference.posterior import Posterior, posterior
from shrinkage.engine.model.conditioning import cross_product_root
from shrinkage.engine.model.parameters import Parameters
from shrinkage.engine.objectives import Fit
from shrinkage.engine.objectives.accuracy import Quadrature
from shrinkage.engine.objectives.generalised import GeneralisedFit, GeneralisedProblem
from shrinkage.engine.objectives.linear import LinearFit, LinearProblem
from shrinkage.engine.solve.plan import Plan
from shrinkage.formula import INTERCEPT, Design, ModelFrame, ResidualRows
from shrinkage.mixed.inference.components import MOST_SHOWN, sigmas
from shrinkage.mixed.model.outcomes import OUTCOMES, Outcome
from shrinkage.mixed.model.structure import Structure
from shrinkage.mixed.record import FitRecord
from shrinkage.storage.mixed.design import RowlessDesign, RowlessPlan, describe_design, restore_term
from shrinkage.storage.mixed.disclosure import sums_show_responses
from shrinkage.storage.mixed.families import describe_escape, describe_grades, restore_escape, restore_family
from shrinkage.storage.mixed.findings import describe_findings, restore_findings
from shrinkage.storage.mixed.model import (
    Document,
    restore_defaults,
    restore_fitted,
    restore_frame,
    restore_integration,
    restore_priors,
    restore_relationships,
)
from shrinkage.storage.mixed.rows import restore_residual_rows
from shrinkage.storage.mixed.sums import StoredPosterior, describe_posterior
from shrinkage.tables.labels import Labels


def describe_without_rows(record: FitRecord) -> Document:
    withheld = sums_show_responses(record)
    structure, x, escape = record.structure, record.structure.frame.design.x, record.fit.escape
    return {
        "posterior": describe_posterior(posterior(record.fit), withheld),
        "design": describe_design(record.design),
        "sparse": isinstance(x, SparseColumns),
        # R, such that R'R is X'X with no weights, for tests of type II.
        "cross_product_root": cross_product_root(x) if record.linear and len(x) else np.zeros((0, len(x))),
        "root_is_weighted": structure.weighted_away,
        "parts": {
            name: {
                "design": None if part.constant else describe_design(part.conditioned),
                "has_offset": part.design.offset is not None,
            }
            for name, part in record.outcome.parts.items()
        },
        "grades": describe_grades(record),
        "visit_times": _visit_times(structure.frame.residual),
        "infinite": describe_escape(escape),
        "finite_basis": escape and record.parameters.design.x_basis,
        "findings": describe_findings(record, with_errors=withheld),
    }


def _visit_times(rows: ResidualRows | None) -> Any:
    """Where the list of visits is short enough for a table of their covariances."""
    if rows is None or rows.kind == "field" or not rows.names or len(rows.levels) > MOST_SHOWN:
        return None
    times = np.zeros(len(rows.levels))
    times[rows.visits] = rows.times[0]
    return times


class RowlessStructure(Structure):
    def __init__(self, document: Document) -> None:
        model, estimates, stored = document["model"], document["estimates"], document["without_rows"]
        self.frame = _restore_frame(model, stored)
        self.formula, self.groupings = self.frame.coding.formula, self.frame.coding.groupings
        self.compressed, self.weights_column = None, model["weights"]
        self.relationships, self._weighted = restore_relationships(model), stored["root_is_weighted"]
        assert self.frame.response is not None
        self.response = self.frame.response
        groupings = zip(self.groupings, stored["design"]["groupings"], estimates["groupings"], strict=True)
        terms = {
            own["place"]: restore_term(grouping, shape, own["basis"], self.relationships.get(grouping.name))
            for grouping, shape, own in groupings
        }
        self.design = RowlessDesign(stored["design"], terms)
        self.plan = RowlessPlan(self.design, None, 0.0, 1, iterative=estimates["approximate"])
        self.reported = self.design.x_kept.copy()
        if stored["grades"]:
            self.reported &= np.array(self.frame.coding.columns) != INTERCEPT

    @property
    def weighted_away(self) -> bool:
        return bool(self._weighted)

    def require_data(self, what: str) -> None:
        raise ShrinkageError(
            f"{what} needs the rows, and this fit was saved without them. Save the original with rows=True."
        )

    def require_rows(self, what: str, remedy: str) -> None:
        self.require_data(what)


def _restore_frame(model: Document, stored: Document) -> ModelFrame:
    root, none = stored["cross_product_root"], np.zeros(0, np.intp)
    design = Design(SparseColumns(sp.csr_array(root)) if stored["sparse"] else root.T, None, (), ())
    parts = {}
    for name, own in stored["parts"].items():
        x = np.zeros((len(model["parts"][name]["columns"]), 0))
        parts[name] = Design(x, np.zeros(0) if own["has_offset"] else None, (), ())
    frame = restore_frame(model, np.zeros(0), design, parts, pd.RangeIndex(0), none)
    if grades := stored["grades"]:  # each occurs once, in order
        codes = np.arange(len(grades["names"]))
        return replace(
            frame, response=codes.astype(np.float64), response_labels=Labels(codes, grades["names"], True)
        )
    if not frame.residual_coding:
        return frame
    times = stored["visit_times"]
    places = {"subjects": none, "times": np.zeros((0, 0)), "visits": none}
    if times is not None:  # each visit occurs once
        places |= {"times": times[None], "visits": np.arange(len(times))}
    rows = restore_residual_rows(places, frame.residual_coding)
    return replace(frame, residual=replace(rows, names=()) if times is None else rows)


class RowlessLinearProblem(LinearProblem):
    def __init__(self, plan: Plan, parameters: Parameters, reml: bool) -> None:
        self.plan, self.parameters, self.reml = plan, parameters, reml


class RowlessGeneralisedProblem(GeneralisedProblem):
    def __init__(
        self, plan: Plan, parameters: Parameters, family: GeneralisedFamily, quadrature: Quadrature
    ) -> None:
        self.plan, self.parameters, self.family, self.quadrature = plan, parameters, family, quadrature


@dataclass(frozen=True, eq=False)
class RowlessRecord(FitRecord):
    """It keeps its document, from which it is saved again or pickled."""

    document: Document = field(kw_only=True, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return restore_without_rows, (self.document,)

    @property
    def family(self) -> Family:
        if isinstance(self.fit, GeneralisedFit):
            return self.fit.family
        return Gaussian(known_links()["identity"], np.zeros(0), np.zeros(0), float(sigmas(self.fit)[0]))


def restore_without_rows(document: Document) -> RowlessRecord:
    model, estimates, stored = document["model"], document["estimates"], document["without_rows"]
    structure, priors = RowlessStructure(document), restore_priors(model)
    design, linear = structure.design, model["family"] not in OUTCOMES
    fitted = restore_fitted(estimates, design)
    outcome = Outcome(structure) if linear else OUTCOMES[model["family"]](structure)
    fit: Fit
    if linear:
        parameters = Parameters(design, priors, linear=True)
        fit = LinearFit(RowlessLinearProblem(structure.plan, parameters, model["reml"]), fitted)
    else:
        for name, part in outcome.parts.items():
            if own := stored["parts"][name]["design"]:
                vars(part)["conditioned"] = RowlessDesign(own, {})
        family, finite = restore_family(model, stored["grades"], outcome), copy(design)
        if escape := restore_escape(stored["infinite"]):
            finite.x_basis, finite.x = stored["finite_basis"], np.zeros((len(stored["finite_basis"]), 0))
        parameters = Parameters(finite, priors, linear=False, family=family.scalars)
        plan, method = replace(structure.plan, design=finite), estimates["integration"]
        problem = RowlessGeneralisedProblem(plan, parameters, family, model["quadrature"])
        integration = restore_integration(method, None)
        fit = GeneralisedFit(problem, fitted, integration, method["shortfall"], escape=escape)
    remarks, defaults = tuple(model["remarks"]), restore_defaults(document)
    record = RowlessRecord(structure, outcome, fit, remarks, defaults, document=document)
    around: Posterior = StoredPosterior(stored["posterior"], design, priors, linear)
    remember(posterior, fit, around)
    restore_findings(stored["findings"], record)
    return record
