"""The random terms on one grouping factor -> its columns, in blocks that each have a covariance."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.errors import ShrinkageError, listing
from shrinkage.formula.coding.design import BlockPattern
from shrinkage.formula.coding.matrix import MatrixColumns, code_terms
from shrinkage.formula.coding.timelines import ORDER_ADVICE, Timeline, declared_levels, natural_timeline
from shrinkage.formula.covariances import UNCORRELATED, NamedCovariance
from shrinkage.formula.expressions.data import ModelData
from shrinkage.formula.groupings import without_factor
from shrinkage.formula.syntax import Node
from shrinkage.formula.terms import RandomTerms, Terms
from shrinkage.tables.labels import Labels


@dataclass(frozen=True)
class MergedEffects:
    """The matrices on one grouping factor, their columns that are not repeats, and the blocks of those."""

    matrices: tuple[MatrixColumns, ...]
    kept: tuple[int, ...]
    columns: tuple[str, ...]
    blocks: tuple[int, ...]
    patterns: tuple[BlockPattern | None, ...]


def merge_effects(terms: RandomTerms, values: dict[Node, Any]) -> MergedEffects:
    matrices = [code_terms(effects, values) for effects, _ in terms.effects]
    names = [name for matrix in matrices for name in matrix.names]
    keys = [key for matrix in matrices for key in matrix.identities()]
    homes: dict[Any, tuple[frozenset[Any], BlockPattern | None]] = {}
    kept: list[int] = []
    sizes, patterns, start = [], [], 0
    for matrix, (_, covariance) in zip(matrices, terms.effects, strict=True):
        places = range(start, start + len(matrix.names))
        start = places.stop
        for block in [range(k, k + 1) for k in places] if covariance == UNCORRELATED else [places]:
            members, pattern = frozenset(keys[k] for k in block), _pattern(covariance, len(block))
            repeated = [k for k in block if keys[k] in homes]
            if not repeated:
                homes.update(dict.fromkeys(members, (members, pattern)))
                kept += block
                sizes.append(len(block))
                patterns.append(pattern)
            elif homes[keys[repeated[0]]] != (members, pattern):
                raise ShrinkageError(
                    f"{names[repeated[0]]!r} is in two random terms on {terms.name!r}. Keep it in one: "
                    "(1 + x | g) correlates the effects, and (1 | g) + (0 + x | g) does not."
                )
    columns = tuple(names[k] for k in kept)
    return MergedEffects(tuple(matrices), tuple(kept), columns, tuple(sizes), tuple(patterns))


def _pattern(covariance: NamedCovariance, size: int) -> BlockPattern | None:
    if (kind := covariance.kind) == "us" or size == 1:
        return None
    return BlockPattern(kind, covariance.homogeneous, tuple(range(size)))


def check_series(terms: RandomTerms, values: dict[Node, Any], table: ModelData) -> list[str]:
    """Refuse an ar1 term whose columns are not times in order. Uneven spacing gets a note."""
    notes = []
    for effects, covariance in terms.effects:
        if covariance.kind == "ar1" and (time := _time_factor(effects, values, terms.name)):
            levels = values[time].levels
            if len(levels) > 2 and not _evenly_spaced(time, levels, table):
                notes.append(_spacing_note(time, levels, terms.name))
    return notes


def _time_factor(effects: Terms, values: dict[Node, Any], group: str) -> Node | None:
    """The factor whose levels are the times. Several columns of numbers may stand for them instead."""
    first, *others = effects.variables
    if not others and isinstance(values[first], Labels):
        return first
    if not others and values[first].ndim == 1:
        raise ShrinkageError(
            f"ar1() needs an effect for each time, and {first.label!r} is one column of numbers. "
            f"Write ar1(0 + factor({first.code}) | {group})."
        )
    if any(isinstance(values[variable], Labels) for variable in effects.variables):
        names = listing(variable.label for variable in effects.variables)
        raise ShrinkageError(
            f"ar1() takes one factor, whose levels are the times, and has {names}. "
            "Give the others terms of their own, or put them after the bar, as in id:site."
        )
    return None


def _evenly_spaced(time: Node, levels: pd.Index, table: ModelData) -> bool:
    declared, line = declared_levels(time, table), natural_timeline(levels, whole=True)
    if declared is None and line is None:
        raise ShrinkageError(
            f"ar1() needs the order of {time.label!r}, which {listing(levels)} do not show. {ORDER_ADVICE}"
        )
    gaps = np.diff((line or Timeline("declared", declared)).places(levels))
    if declared is None and (gaps < 0).any():
        place = int(np.argmin(gaps))
        raise ShrinkageError(
            f"In {time.label!r}, the level {listing(levels[[place]])} comes before "
            f"{listing(levels[[place + 1]])}, so ar1() would take the times out of order. {ORDER_ADVICE}"
        )
    return bool(np.allclose(gaps, gaps[0], atol=0))


def _spacing_note(time: Node, levels: pd.Index, group: str) -> str:
    return (
        f"ar1() counts the levels of {time.label!r} ({listing(levels)}) as equally spaced. "
        "For a correlation that follows the distance between them, give "
        f'residual="car1({without_factor(time).code} | {group})".'
    )
