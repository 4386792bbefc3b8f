"""The fixed terms as effects: what each one multiplies, and its columns with no level left out."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.sparse import ModelColumns, dense
from shrinkage.formula.coding.learning import Coding
from shrinkage.formula.coding.matrix import INTERCEPT, CodedVariable
from shrinkage.formula.expressions.functions import LEARNED
from shrinkage.formula.syntax import Node

Column = frozenset[tuple[Node, int]]


class Effect(NamedTuple):
    label: str
    columns: Integers  # among the fixed columns
    variables: frozenset[Node]
    covariates: frozenset[Node]  # the variables that R calls numeric: neither factors nor bases


def fixed_effects(coding: Coding) -> list[Effect]:
    """Every fixed term but the intercept."""
    assign = np.array(coding.assign)
    labels = [label for label in dict.fromkeys(coding.assign) if label != INTERCEPT]
    return [
        Effect(
            label,
            np.flatnonzero(assign == label),
            frozenset(term),
            frozenset(v for v in term if v not in coding._levels and not v.is_call(*LEARNED)),
        )
        for label, term in zip(labels, coding.formula.fixed.terms, strict=True)
    ]


def indicator_columns(coding: Coding) -> Floats:
    """The columns that give each level of each term its own, as sums of the fixed columns: (fixed, these)."""
    terms = [
        tuple(CodedVariable(part.variable, part.width + part.skipped, 0) for part in term)
        for term in coding._fixed.terms
    ]
    return _in_fixed_columns(terms, coding)


def treatment_columns(coding: Coding, x: ModelColumns) -> tuple[tuple[str, ...], ModelColumns]:
    """The fixed columns `x` (p, rows) as if coded against each factor's first level, and their names."""
    if not coding.contrasts:
        return coding.columns, x
    terms = [tuple(replace(part, contrast=None) for part in term) for term in coding._fixed.terms]
    x = _in_fixed_columns(terms, coding).T @ dense(x)
    start = 0
    for term in terms:
        own = x[start : start + prod(part.width for part in term)]
        if all(part.variable in coding._levels for part in term):  # so that a dummy is exactly 0 or 1
            own.round(10, out=own)
        start += len(own)
    for column in x:  # likewise a covariate that is 0 or 1, and its products with dummies
        if (rounded := column.round(10)).any() and np.isin(rounded, (0, 1)).all():
            column[:] = rounded
    return coding._treatment_columns, x


def _in_fixed_columns(terms: list[tuple[CodedVariable, ...]], coding: Coding) -> Floats:
    sums, coded = (_without_baselines(each, coding) for each in (terms, coding._fixed.terms))
    places = {key: at for at, key in enumerate(dict.fromkeys(key for one in coded + sums for key in one))}

    def matrix(columns: list[dict[Column, float]]) -> Floats:
        out = np.zeros((len(places), len(columns)))
        for at, shares in enumerate(columns):
            out[[places[key] for key in shares], at] = list(shares.values())
        return out

    return np.asarray(np.linalg.lstsq(matrix(coded), matrix(sums))[0], np.float64)


def _without_baselines(
    terms: Iterable[tuple[CodedVariable, ...]], coding: Coding
) -> list[dict[Column, float]]:
    """Multiply each column out, with each first level written as one less the others."""

    def pieces(part: CodedVariable) -> list[list[tuple[tuple[Node, int] | None, float]]]:
        """For each of a variable's columns. None stands for the constant."""
        if part.variable not in coding._levels:
            return [[((part.variable, k), 1.0)] for k in range(part.width)]
        rows = part.contrast.matrix() if part.contrast else np.eye(part.width + part.skipped)[part.skipped :]
        rows[:, 1:] -= rows[:, :1]
        return [
            [((part.variable, k) if k else None, row[k]) for k in np.flatnonzero(row).tolist()]
            for row in rows
        ]

    return [
        {
            frozenset(piece for piece, _ in choice if piece): prod(share for _, share in choice)
            for choice in product(*column)
        }
        for term in terms
        for column in product(*map(pieces, reversed(term)))
    ]
