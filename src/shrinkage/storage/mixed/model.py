"""What every saved fit holds, with or without its rows: the model, and its estimates."""

from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats, Integers
from shrinkage.engine.model.ancestry import Ancestry
from shrinkage.engine.model.design import ConditionedDesign
from shrinkage.engine.model.kinship import Kinship
from shrinkage.engine.model.point import Point
from shrinkage.engine.model.priors import Fixed, InverseGamma, Prior, VariancePriors
from shrinkage.engine.model.relationship import Relationship
from shrinkage.engine.objectives import GeneralisedFit
from shrinkage.engine.objectives.accuracy import Integration
from shrinkage.engine.objectives.fitted import Fitted
from shrinkage.engine.objectives.propagation import Propagation
from shrinkage.engine.objectives.sites import SiteRows
from shrinkage.formula import Design, ModelFrame
from shrinkage.formula.description import (
    describe_coding,
    describe_residual_coding,
    restore_coding,
    restore_residual_coding,
)
from shrinkage.formula.marginal.nests import Nest
from shrinkage.mixed.inference.components import MOST_SHOWN
from shrinkage.mixed.record import Defaults, FitRecord
from shrinkage.storage.checks import numbers, positions

Document = dict[str, Any]


def describe_model(record: FitRecord, rows: bool) -> Document:
    structure, frame, priors = record.structure, record.structure.frame, record.parameters.priors
    residual = frame.residual_coding and describe_residual_coding(frame.residual_coding)
    if residual and not rows:  # either may have a label for each row
        residual |= {"subjects": pd.Index([]), "timelines": []}
        if len(residual["visits"]) > MOST_SHOWN:
            residual["visits"] = pd.Index([])
    return {
        "family": record.family.name,
        "link": record.link.name,
        "reml": record.reml,
        "quadrature": record.quadrature,
        "mean": describe_coding(frame.coding),
        "parts": {name: describe_coding(coding) for name, (coding, _) in frame.parts.items()},
        "residual": residual,
        "weights": structure.weights_column,
        "relationships": {name: _describe_relationship(own) for name, own in structure.relationships.items()},
        "priors": [{"place": place, "prior": _describe_prior(own)} for place, own in priors.terms.items()],
        "residual_prior": priors.residual and _describe_prior(priors.residual),
        "typical_values": frame.typical,
        "nests": [
            {"inner": own.inner, "outer": own.outer, "cells": own.cells, "reused": own.reused}
            for own in frame.nests
        ],
        "left_out": frame.left_out,
        "remarks": list(record.remarks),
    }


def restore_frame(
    model: Document,
    response: Floats,
    design: Design,
    parts: dict[str, Design],
    index: pd.Index,
    rows: Integers,
) -> ModelFrame:
    """With no weights, labels of the response or places of the residuals."""
    return ModelFrame(
        response,
        None,
        design,
        restore_coding(model["mean"]),
        index,
        rows,
        model["left_out"],
        model["typical_values"],
        [Nest(own["inner"], own["outer"], own["cells"], own["reused"]) for own in model["nests"]],
        {name: (restore_coding(own), parts[name]) for name, own in model["parts"].items()},
        residual_coding=model["residual"] and restore_residual_coding(model["residual"]),
    )


def _describe_relationship(own: Relationship) -> Document:
    if isinstance(own, Ancestry):
        return {"parents": own.parents, "order": own.order, "inbreeding": own.inbreeding}
    assert isinstance(own, Kinship)
    return {"cholesky": np.tril(own.factor), "order": own.order, "variances": own.variances}


def restore_relationships(model: Document) -> dict[str, Relationship]:
    return {name: _restore_relationship(own) for name, own in model["relationships"].items()}


def _restore_relationship(stored: Document) -> Relationship:
    size = len(stored["order"])
    order = positions(stored["order"], size)
    if "parents" not in stored:
        return Kinship(np.asfortranarray(numbers(stored["cholesky"], size, size)), order, stored["variances"])
    positions(numbers(stored["parents"], size, 2).ravel(), size, -1)
    return Ancestry(stored["parents"], order, numbers(stored["inbreeding"], size))


def _describe_prior(prior: Prior) -> Document:
    if isinstance(prior, InverseGamma):
        return {"kind": "inverse gamma", "shape": prior.shape, "scale": prior.scale}
    return {"kind": "fixed", "variance": prior.variance} if isinstance(prior, Fixed) else {"kind": "weak"}


def _restore_prior(stored: Document) -> Any:
    if stored["kind"] == "inverse gamma":
        return InverseGamma(stored["shape"], stored["scale"])
    return "weak" if stored["kind"] == "weak" else Fixed(stored["variance"])


def restore_priors(model: Document) -> VariancePriors:
    terms = {own["place"]: _restore_prior(own["prior"]) for own in model["priors"]}
    return VariancePriors(terms, model["residual_prior"] and _restore_prior(model["residual_prior"]))


def describe_point(point: Point) -> Document:
    """Sets of parameters, each as the eigenvalues and eigenvectors of a block-diagonal matrix.

    First come the covariances of the groupings, by `place`. Then come any correlations and ratios of residual
    variances, the residual variance, the coefficients and the family's own, if those were searched for.
    """
    return {"values": point.values, "axes": point.axes}


def restore_point(stored: Document) -> Point:
    return Point(stored["values"], stored["axes"])


def restore_defaults(document: Document) -> Defaults:
    """Without rows, the allowance for few groups is stored whole or is absent."""
    estimates, few_groups = (
        document["estimates"],
        "rows" not in document or document["rows"].get("few_groups"),
    )
    return Defaults(
        bool(few_groups),
        estimates.get("shaped_predictions", False),
        estimates.get("revised_inference", False),
    )


def describe_estimates(record: FitRecord) -> Document:
    fit, fitted, design = record.fit, record.fitted, record.design
    groupings = []
    for place in design.place:
        span = design.layout.terms[place]
        groupings.append(
            {
                "place": place,
                "basis": design.terms[place].basis,
                "effects": span.unfold(fitted.effects[0, span.effects]),
                "covariance": fitted.covariance[0, span.columns, span.columns],
            }
        )
    return {
        "coefficients": fitted.coefficients[0],
        "groupings": groupings,
        "residual_variance": fitted.residual_variance[0],
        "components": fitted.components[0],
        "parameters": describe_point(fitted.point),
        "singular": fitted.singular[0],
        "criterion": fitted.criterion[0],
        "criterion_error": fitted.criterion_error[0],
        "converged": fitted.converged[0],
        "shaped_predictions": record.defaults.shaped_predictions,
        "revised_inference": record.defaults.revised_inference,
        "steps": fitted.steps[0],
        "approximate": record.structure.plan.approximate,
        "integration": _describe_integration(fit) if isinstance(fit, GeneralisedFit) else None,
    }


def restore_fitted(stored: Document, design: ConditionedDesign) -> Fitted:
    layout = design.layout
    effects, covariance = np.zeros((1, layout.size)), np.zeros((1, layout.entries.size, layout.entries.size))
    for own, place in zip(stored["groupings"], design.place, strict=True):
        span, basis = layout.terms[place], design.terms[place].basis
        if place != own["place"] or np.abs(basis - own["basis"]).max() > 1e-6 * np.abs(basis).max():
            raise ValueError("the estimates are not in this design's basis")
        effects[0, span.effects] = own["effects"].ravel()
        covariance[0, span.columns, span.columns] = own["covariance"]
    return Fitted(
        point=restore_point(stored["parameters"]),
        converged=np.array([stored["converged"]]),
        singular=stored["singular"][None],
        steps=np.array([stored["steps"]]),
        criterion=np.array([stored["criterion"]]),
        criterion_error=np.array([stored["criterion_error"]]),
        residual_variance=np.array([stored["residual_variance"]]),
        coefficients=stored["coefficients"][None],
        covariance=covariance,
        effects=effects,
        components=stored["components"][None],
    )


def _describe_integration(fit: GeneralisedFit) -> Document:
    if isinstance(own := fit.integration, Propagation):
        method = {"method": "propagation", "nodes": list(own.nodes), "centre": own.cells.centre}
        return method | {"shortfall": fit.shortfall}
    return {"method": "quadrature", "nodes": own, "shortfall": fit.shortfall}


def restore_integration(stored: Document, design: ConditionedDesign | None) -> Integration:
    """The design is one with rows, if there are any."""
    if stored["method"] == "quadrature":
        return int(stored["nodes"])
    none = np.zeros(0, np.int32)
    cells = SiteRows(none, none, np.zeros(0), None) if design is None else SiteRows.of(design)
    centre, cell = stored["nodes"]
    return Propagation(SiteRows(cells.codes, cells.examples, cells.sizes, stored["centre"]), (centre, cell))
