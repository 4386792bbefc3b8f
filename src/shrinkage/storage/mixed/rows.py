"""A fit's rows, as the formula coded them. From those the fit is set up again, at its stored optimum."""

from dataclasses import replace

import numpy as np

from shrinkage.core.sparse import SparseColumns
from shrinkage.engine.families.link import known_links
from shrinkage.engine.model.compression import Rows
from shrinkage.engine.objectives.escape import without_rows
from shrinkage.engine.objectives.generalised import GeneralisedFit, GeneralisedProblem
from shrinkage.engine.objectives.linear import LinearFit, LinearModel, LinearProblem
from shrinkage.formula import Design, ModelFrame, ResidualCoding, ResidualRows
from shrinkage.mixed.inference.allowance import allowance_of
from shrinkage.mixed.model.outcomes import OUTCOMES, Grades, Outcome
from shrinkage.mixed.model.structure import Structure
from shrinkage.mixed.record import FitRecord
from shrinkage.storage.checks import positions
from shrinkage.storage.mixed.model import (
    Document,
    restore_defaults,
    restore_fitted,
    restore_frame,
    restore_integration,
    restore_priors,
    restore_relationships,
)
from shrinkage.tables.labels import Labels


def describe_rows(record: FitRecord) -> Document:
    frame, merged, escape = record.structure.frame, record.structure.compressed, record.fit.escape
    labels, residual = frame.response_labels, frame.residual
    order = record.outcome.order if isinstance(record.outcome, Grades) else None
    return {
        "index": frame.index,
        "positions": frame.rows,
        "response": frame.response,
        "response_labels": labels and {"levels": labels.levels, "ordered": labels.ordered},
        "grades": None if order is None else np.atleast_1d(np.array(order, object)).tolist(),
        "weights": frame.weights,
        "mean": _describe_design(frame.design),
        "parts": {name: _describe_design(design) for name, (_, design) in frame.parts.items()},
        "residual": residual
        and {"subjects": residual.subjects, "times": residual.times, "visits": residual.visits},
        "merged": merged
        and {"constant": merged.dense[0], "counts": merged.counts, "log_weights": merged.log_weights},
        "infinite": escape and escape.sides,
        "few_groups": allowance_of(record) is not None,
    }


def _describe_design(design: Design) -> Document:
    x: object = design.x
    if isinstance(x, SparseColumns):
        entries = x.entries.tocoo()
        x = {"values": entries.data, "columns": entries.col, "rows": entries.row, "shape": list(x.shape)}
    groupings = [
        {"levels": codes, "columns": z, "shares": shares}
        for codes, z, shares in zip(design.codes, design.z, design.shares, strict=True)
    ]
    return {"columns": x, "offset": design.offset, "groupings": groupings}


def _restore_design(stored: Document) -> Design:
    if isinstance(x := stored["columns"], dict):
        x = SparseColumns.of(x["values"], x["columns"], x["rows"], tuple(x["shape"]))
    codes, z, shares = (
        tuple(own[key] for own in stored["groupings"]) for key in ("levels", "columns", "shares")
    )
    return Design(x, stored["offset"], codes, z, shares)


def restore_residual_rows(stored: Document, coding: ResidualCoding) -> ResidualRows:
    formula = coding.formula
    return ResidualRows(
        formula.kind,
        formula.homogeneous,
        formula.names,
        formula.subject.name if formula.subject else "",
        stored["subjects"],
        coding.subject_levels,
        stored["times"],
        stored["visits"],
        coding.levels,
    )


def _restore_frame(model: Document, rows: Document) -> ModelFrame:
    parts = {name: _restore_design(own) for name, own in rows["parts"].items()}
    response, labels = rows["response"], rows["response_labels"]
    frame = restore_frame(
        model, response, _restore_design(rows["mean"]), parts, rows["index"], rows["positions"]
    )
    for codes, grouping in zip(frame.design.codes, frame.coding.groupings, strict=True):
        positions(codes.ravel(), len(grouping.levels))
    return replace(
        frame,
        weights=rows["weights"],
        response_labels=labels and Labels(response.astype(np.int32), labels["levels"], labels["ordered"]),
        residual=restore_residual_rows(rows["residual"], coding)
        if (coding := frame.residual_coding)
        else None,
    )


def restore_with_rows(document: Document) -> FitRecord:
    model, estimates, rows = document["model"], document["estimates"], document["rows"]
    frame, kind, compressed = _restore_frame(model, rows), OUTCOMES.get(model["family"]), None
    if merged := rows["merged"]:
        columns = np.vstack([merged["constant"], rows["mean"]["columns"], rows["response"]])
        compressed = Rows(
            columns, frame.design.codes, frame.design.z, merged["counts"], merged["log_weights"]
        )
    structure = Structure(
        frame,
        "iterative" if estimates["approximate"] else "exact",
        linear=kind is None,
        compressed=compressed,
        weights=model["weights"],
        thresholds=kind is Grades,
        relationships=restore_relationships(model),
    )
    fitted, priors = restore_fitted(estimates, structure.design), restore_priors(model)
    remarks, defaults = tuple(model["remarks"]), restore_defaults(document)
    if kind is None:
        linear = LinearModel(structure.plan, model["reml"], priors)
        fit = LinearFit(LinearProblem(linear, structure.less_offset(structure.response[None])), fitted)
        return FitRecord(structure, Outcome(structure), fit, remarks, defaults)

    outcome = Grades(structure, rows["grades"]) if kind is Grades else kind(structure)
    plan, escape, offset = structure.plan, None, 0.0 if frame.design.offset is None else frame.design.offset
    if rows["infinite"] is not None:
        plan, escape = without_rows(plan, rows["infinite"])
        offset = escape.pinned(offset)
    family = outcome.family(known_links()[model["link"]])
    problem = GeneralisedProblem(plan, family, offset, priors, model["quadrature"])
    if escape:  # the basis that is left is not unique, so another machine may choose another
        found = np.linalg.lstsq(plan.design.x_basis.T, estimates["coefficients"])[0]
        fitted.point.values[0, problem.parameters.coefficients] = found
    method = estimates["integration"]
    integration = restore_integration(method, plan.design)
    generalised = GeneralisedFit(problem, fitted, integration, method["shortfall"], escape=escape)
    return FitRecord(structure, outcome, generalised, remarks, defaults)
