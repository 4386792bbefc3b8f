"""A formula and a table -> everything that a fit needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.errors import ShrinkageError, listing
from shrinkage.formula.coding.contrasts import Contrasts, requested_contrasts
from shrinkage.formula.coding.design import Design
from shrinkage.formula.coding.learning import Coding, learn
from shrinkage.formula.coding.members import drop_unweighted
from shrinkage.formula.coding.related import check_given_levels
from shrinkage.formula.expressions.data import ModelData, Role
from shrinkage.formula.expressions.evaluate import Evaluator
from shrinkage.formula.expressions.functions import FACTORS, reads
from shrinkage.formula.marginal.nests import Nest
from shrinkage.formula.marginal.typical import Typical, typical_values
from shrinkage.formula.residual_terms import ResidualFormula
from shrinkage.formula.residuals import ResidualCoding, ResidualRows, learn_residual
from shrinkage.formula.syntax import Node
from shrinkage.formula.terms import Formula
from shrinkage.tables.column_types import parsed_numbers
from shrinkage.tables.labels import Labels, recast


@dataclass(frozen=True, eq=False)
class ModelFrame:
    """The usable rows of a table, as arrays of their own."""

    response: Floats | None  # (rows,), or (2, rows) for cbind; None if one-sided
    weights: Floats | None
    design: Design
    coding: Coding
    index: pd.Index  # the labels of the rows used
    rows: Integers  # their positions in the data
    left_out: dict[str, int]  # reason -> rows, each row counted once
    typical: Typical | None = None  # where marginal means hold each column
    nests: Sequence[Nest] = ()  # among the fixed factors
    parts: Mapping[str, tuple[Coding, Design]] = field(default_factory=dict)
    response_labels: Labels | None = None  # if the response numbers them
    residual: ResidualRows | None = None
    residual_coding: ResidualCoding | None = None


def model_frame(
    formula: Formula,
    data: Any,
    weights: str | None = None,
    text_response: bool = False,
    parts: Mapping[str, Formula] | None = None,
    graded: bool = False,
    contrasts: Contrasts = None,
    levels: Mapping[str, pd.Index] | None = None,
    residual: ResidualFormula | None = None,
) -> ModelFrame:
    """Evaluate a formula on the rows that have no missing value and a positive weight.

    Parameters
    ----------
    formula : Formula
        From `parse`.
    data : table
        A pandas or polars frame, an Arrow table or a dict of columns.
    weights : str, optional
        The name of a column of weights.
    text_response : bool
        Accept a response with two labels, and code the later level as 1.
    parts : dict, optional
        Right sides by name, which are coded on the same rows.
    graded : bool
        With `text_response`, accept any number of labels.
    contrasts : str or dict, optional
        As `lmer` takes them. They hold in `parts` too.
    levels : dict, optional
        All the levels of each related grouping, in order, by the grouping's name.
    residual : ResidualFormula, optional
        From `parse_residual`.
    """
    check_given_levels(formula, levels or {})
    wanted = requested_contrasts(contrasts, [formula, *(parts or {}).values()])
    table = ModelData(data)
    role = _response_role(formula.outcomes, table) if text_response else Role.NUMBERS
    drop_unusable(formula, table, weights, role)
    for part in (parts or {}).values():
        table.drop_missing(part.right_reads)
    if residual is not None:
        table.drop_missing(residual.reads)
    table.require_rows()
    evaluator = Evaluator(table)
    labels = evaluator.variable(formula.outcomes[0], role) if role is Role.LABELS else None
    if labels is not None and not (graded and labels.ordered):  # a grade counts by its declared place
        labels = labels.trimmed()
    if labels is not None and len(labels.levels) != 2 and not graded:
        raise ShrinkageError(
            f"The response {formula.response!r} must have two labels, and has {listing(labels.levels)}. "
            "Compare it with the label that counts as a success, as in (y == 'won') ~ x, or for ordered "
            "grades use family='ordinal'."
        )
    response = _numbers(formula.outcomes, evaluator) if labels is None else labels.codes.astype(np.float64)
    if response is not None and response.ndim > 1:
        tried = response.any(0)
        if tried.any() and not tried.all():
            empty = np.zeros(len(table.columns), np.bool_)
            empty[table.rows[~tried]] = True
            table.drop(empty, "no trials")
            response, evaluator = response[:, tried], Evaluator(table)
    coding, design = learn(formula, evaluator, wanted, levels)
    residual_coding, residual_rows = learn_residual(residual, Evaluator(table)) if residual else (None, None)
    kept_weights = None if weights is None else np.array(table.kept(weights, Role.NUMBERS))
    typical, nests = typical_values(formula, table)
    coded = {name: learn(part, Evaluator(table), wanted) for name, part in (parts or {}).items()}
    return ModelFrame(
        response,
        kept_weights,
        design,
        coding,
        table.index,
        table.rows,
        table.left_out,
        typical,
        nests,
        coded,
        labels,
        residual_rows,
        residual_coding,
    )


def drop_unusable(formula: Formula, table: ModelData, weights: str | None, role: Role = Role.NUMBERS) -> None:
    """Leave out the rows with a missing value or no weight. `role` is the response's."""
    table.drop_missing(read for outcome in formula.outcomes for read in reads(outcome, role))
    table.drop_missing(formula.right_reads)
    for terms in formula.random:
        drop_unweighted(terms, table)
    if weights is not None:
        _drop_weightless(table, weights)


def _drop_weightless(table: ModelData, name: str) -> None:
    table.columns[name]  # refuses an array given in place of a name
    weights = table.whole(name, Role.NUMBERS)
    if (negative := weights < 0).any():
        raise ShrinkageError(
            f"The weights {name!r} are negative in {table.columns.rows(negative)}. Make them zero or more."
        )
    table.drop_missing([(name, Role.NUMBERS)])
    table.drop(weights == 0, "zero weight")


def _response_role(outcomes: tuple[Node, ...], table: ModelData) -> Role:
    if len(outcomes) != 1:
        return Role.NUMBERS
    if outcomes[0].kind != "name" or table.columns[outcomes[0].value].dtype.kind in "fiub":
        return Role.LABELS if outcomes[0].is_call(*FACTORS) else Role.NUMBERS
    levels = table.whole(outcomes[0].value, Role.LABELS).trimmed().levels
    if len(levels) > 2 and recast(levels, "number").notna().any():
        return Role.NUMBERS  # so that a stray word is refused by row
    return Role.NUMBERS if parsed_numbers(levels).notna().all() else Role.LABELS


def _numbers(outcomes: tuple[Node, ...], evaluator: Evaluator) -> Floats | None:
    values = [evaluator.variable(outcome, Role.NUMBERS) for outcome in outcomes]
    if not values:
        return None
    return np.array(values[0] if len(values) == 1 else values)
