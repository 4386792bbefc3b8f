"""What a formula learned from a table, as plain values for a saved file, and the way back.

An expression is named by its text. The columns follow from the formula and these values, and are listed only
so that a change in how formulas are coded cannot pass unnoticed.
"""

from dataclasses import asdict
from typing import Any

import numpy as np

from shrinkage.formula.bases.transforms import Orthogonal, Powers, Spline, Standardised
from shrinkage.formula.coding.blocks import merge_effects
from shrinkage.formula.coding.contrasts import Contrast
from shrinkage.formula.coding.design import Grouping
from shrinkage.formula.coding.learning import Coding
from shrinkage.formula.coding.matrix import code_terms
from shrinkage.formula.coding.timelines import Timeline
from shrinkage.formula.expressions.data import Role
from shrinkage.formula.residual_terms import parse_residual
from shrinkage.formula.residuals import ResidualCoding
from shrinkage.formula.syntax import Node
from shrinkage.formula.terms import parse, variables_of
from shrinkage.tables.labels import Labels

# The names, and the fields of these classes, are part of the stored format.
TRANSFORMS: dict[str, type] = {
    "scale": Standardised,
    "powers": Powers,
    "orthogonal polynomials": Orthogonal,
    "spline": Spline,
}


def describe_coding(coding: Coding) -> dict[str, Any]:
    matrices = [coding._fixed, *(matrix for effects in coding._random for matrix in effects.matrices)]
    parts = [part for matrix in matrices for term in matrix.terms for part in term]
    return {
        "formula": coding.formula.text,
        "columns": list(coding.columns),
        "factors": {variable.code: levels for variable, levels in coding._levels.items()},
        "widths": {part.variable.code: part.width for part in parts if not part.factor},
        "contrasts": {
            part.variable.code: {"kind": part.contrast.kind, "baseline": part.contrast.baseline}
            for part in parts
            if part.contrast
        },
        "read_as": {name: role.value for name, role in coding._roles.items()},
        "transforms": _describe_transforms(coding._learned),
        "groupings": [
            {"name": own.name, "levels": own.levels, "columns": list(own.columns), "related": own.related}
            for own in coding.groupings
        ],
        "notes": list(coding.notes),
    }


def restore_coding(stored: dict[str, Any]) -> Coding:
    formula = parse(stored["formula"])
    variables = variables_of(formula.matrices())
    levels = {own: stored["factors"][own.code] for own in variables if own.code in stored["factors"]}
    values: dict[Node, Any] = {own: Labels(np.zeros(0, np.int32), levels[own]) for own in levels}
    for variable in (own for own in variables if own not in levels):
        width = stored["widths"][variable.code]
        values[variable] = np.zeros(0 if width == 1 else (width, 0))
    contrasts = {
        variable: Contrast(own["kind"], levels[variable], own["baseline"])
        for variable in levels
        if (own := stored["contrasts"].get(variable.code))
    }
    fixed = code_terms(formula.fixed, values, contrasts)
    random = tuple(merge_effects(terms, values) for terms in formula.random)
    listed = [stored["columns"], *(own["columns"] for own in stored["groupings"])]
    if listed != [list(fixed.names), *(list(effects.columns) for effects in random)]:
        raise ValueError("the formula does not make the stored columns")
    groupings = tuple(
        Grouping(
            terms.name,
            tuple(factor.label for factor in terms.factors),
            own["levels"],
            effects.columns,
            effects.blocks,
            effects.patterns,
            len(terms.weights),
            own["related"],
        )
        for terms, effects, own in zip(formula.random, random, stored["groupings"], strict=True)
    )
    return Coding(
        fixed.names,
        fixed.assign,
        groupings,
        formula,
        fixed,
        random,
        levels,
        {name: Role(role) for name, role in stored["read_as"].items()},
        _restore_transforms(stored["transforms"]),
        code_terms(formula.fixed, values).names,
        tuple(stored["notes"]),
    )


def describe_residual_coding(coding: ResidualCoding) -> dict[str, Any]:
    return {
        "formula": coding.formula.text,
        "visits": coding.levels,
        "subjects": coding.subject_levels,
        "timelines": [
            {"rule": line.rule, "guide": line.guide, "origin": line.origin, "step": line.step}
            for line in coding._timelines
        ],
        "transforms": _describe_transforms(coding._learned),
    }


def restore_residual_coding(stored: dict[str, Any]) -> ResidualCoding:
    lines = (Timeline(own["rule"], own["guide"], own["origin"], own["step"]) for own in stored["timelines"])
    return ResidualCoding(
        parse_residual(stored["formula"]),
        stored["visits"],
        stored["subjects"],
        tuple(lines),
        _restore_transforms(stored["transforms"]),
    )


def _describe_transforms(learned: dict[Node, Any]) -> dict[str, Any]:
    names = {kind: name for name, kind in TRANSFORMS.items()}
    return {call.code: {"kind": names[type(own)], "constants": asdict(own)} for call, own in learned.items()}


def _restore_transforms(stored: dict[str, Any]) -> dict[Node, Any]:
    """Nodes that are spelled alike are equal, so the text alone makes a key."""
    return {
        Node(code, code, "call"): TRANSFORMS[own["kind"]](**own["constants"]) for code, own in stored.items()
    }
