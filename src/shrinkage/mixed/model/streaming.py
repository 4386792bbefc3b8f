"""Partitions -> a few rows with the cross-products of them all, for `lmer`."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from shrinkage.core import memory
from shrinkage.core.errors import ShrinkageError
from shrinkage.core.sparse import dense
from shrinkage.core.threads import one_thread
from shrinkage.engine.model.compression import Rows
from shrinkage.engine.solve.remainder import Method
from shrinkage.formula import (
    CHANGED,
    Coding,
    Contrasts,
    Design,
    Formula,
    ModelFrame,
    Reading,
    Role,
    drop_unusable,
    learn,
    requested_contrasts,
    survey,
)
from shrinkage.formula.marginal.nests import find_nests
from shrinkage.formula.marginal.typical import known_levels
from shrinkage.mixed.model.structure import Structure
from shrinkage.tables.groups import recode
from shrinkage.tables.partitions import Partitions, fold

CELLS_AT_ONCE = 10_000_000  # of a partition's design
COPIES = 5  # of the rows, while they are merged


def streamed_structure(
    formula: Formula, parts: Partitions, weights: str | None, solver: Method, contrasts: Contrasts = None
) -> Structure:
    wanted = requested_contrasts(contrasts, [formula])
    if len(formula.outcomes) != 1:
        raise ShrinkageError("lmer needs one column of numbers before the ~, as in y ~ x + (1 | group).")
    columns = parts.known([*formula.columns, *([] if weights is None else [weights])])
    reading = Reading(formula, columns, partial(drop_unusable, formula, weights=weights))
    examples = survey(parts, reading)
    coding, _ = learn(formula, examples, wanted)
    rows = parts.reduce(columns, partial(_compressed, reading, coding, weights), _merged, _size)
    if rows is None or any(
        not np.bincount(codes, minlength=len(grouping.levels)).all()
        for codes, grouping in zip(rows.codes, coding.groupings, strict=True)
    ):
        raise ShrinkageError(CHANGED)
    structure = _structure(coding, rows, examples.table.left_out, solver, weights)
    factors = {name: levels for name, levels in known_levels(coding).items() if len(levels)}
    if len(factors) > 1 and not structure.design.x_kept.all():  # as nesting would make it, so worth a pass
        cells = parts.reduce(columns, partial(_cells, reading, factors), _distinct, len)
        nests = find_nests(formula, {name: cells[name].to_numpy() for name in factors})
        structure.frame = replace(structure.frame, nests=nests)
    return structure


def _cells(reading: Reading, factors: dict[str, pd.Index], part: pd.DataFrame) -> pd.DataFrame:
    """The combinations of the fixed factors' levels that occur."""
    table = reading(part).table
    codes = {name: recode(table.kept(name, Role.LABELS), levels, name) for name, levels in factors.items()}
    return pd.DataFrame(codes).drop_duplicates()


def _distinct(cells: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(cells).drop_duplicates()


def _structure(
    coding: Coding, rows: Rows, left_out: dict[str, int], solver: Method, weights: str | None = None
) -> Structure:
    codes = tuple(part.astype(np.int32, copy=False) for part in rows.codes)
    design, places = Design(rows.dense[1:-1], None, codes, rows.z), np.arange(len(rows.counts))
    frame = ModelFrame(rows.dense[-1], None, design, coding, pd.RangeIndex(len(places)), places, left_out)
    return Structure(frame, solver, compressed=rows, weights=weights)


@one_thread()
def _compressed(reading: Reading, coding: Coding, weights: str | None, part: pd.DataFrame) -> Rows | None:
    width = len(coding.columns) + sum(len(grouping.columns) for grouping in coding.groupings) + 2
    step = max(CELLS_AT_ONCE // width, 2 * width)
    pieces = (part.iloc[start : start + step] for start in range(0, len(part) or 1, step))
    return fold((_piece(reading, coding, weights, piece) for piece in pieces), _merged, _size)


def _piece(reading: Reading, coding: Coding, weights: str | None, piece: pd.DataFrame) -> Rows | None:
    evaluator = reading(piece)
    if not len(evaluator.table):
        return None
    response = evaluator.variable(reading.formula.outcomes[0], Role.NUMBERS)
    design = coding.code(evaluator)
    if any(codes.min() < 0 for codes in design.codes):
        raise ShrinkageError(CHANGED)
    if design.offset is not None:
        response = response - design.offset
    given = None if weights is None else evaluator.table.kept(weights, Role.NUMBERS)
    return Rows.of(dense(design.x), response, design.codes, design.z, given).compressed()


@one_thread()
def _merged(parts: list[Rows | None]) -> Rows | None:
    found = [rows for rows in parts if rows is not None]
    if len(found) < 2:
        return found[0] if found else None
    memory.require(
        COPIES * sum(rows.dense.nbytes + sum(z.nbytes for z in rows.z) for rows in found),
        "Keeping a row for each combination of the grouping factors' levels",
        "Use fewer crossed factors, or fewer rows.",
    )
    return Rows.join(found).compressed()


def _size(rows: Rows | None) -> int:
    return 0 if rows is None else len(rows.counts)
