"""The cells of the fixed factors: which one each row is in, and how to name one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Integers
from shrinkage.core.errors import listing
from shrinkage.core.sparse import dense, indicators
from shrinkage.formula import INTERCEPT, ModelFrame, treatment_columns

MOST_NAMED = 5


class FixedFactor(NamedTuple):
    name: str
    codes: Integers
    levels: pd.Index


def fixed_factors(frame: ModelFrame) -> dict[str, FixedFactor]:
    """Those with a term of their own, and the covariates that are 0 or 1."""
    coding = frame.coding
    _, x = treatment_columns(coding, frame.design.x)
    factors, assign, binary = {}, np.array(coding.assign), indicators(x)
    for name, levels in coding.factor_levels.items():
        own = assign == name
        if own.any() and binary[own].all():
            # The baseline has no column, unless there is no intercept.
            codes = np.arange(len(levels) - own.sum(), len(levels), dtype=np.float64) @ x[own]
            factors[name] = FixedFactor(name, codes.astype(np.intp), levels)
    for at, name in enumerate(coding.columns):
        if name in coding.assign and name != INTERCEPT and ":" not in name and binary[at]:
            factors[name] = FixedFactor(name, dense(x[at : at + 1])[0].astype(np.intp), pd.Index([0, 1]))
    return factors


def cell_name(factors: Sequence[FixedFactor], codes: Integers) -> str:
    return " and ".join(
        f"{factor.name!r} at {listing([factor.levels[code]])}"
        for factor, code in zip(factors, codes, strict=True)
    )


def any_of(cells: Sequence[str]) -> str:
    more = f"; and {len(cells) - MOST_NAMED} more" if len(cells) > MOST_NAMED else ""
    return "; or ".join(cells[:MOST_NAMED]) + more


def empty_cells(frame: ModelFrame, terms: Sequence[str]) -> list[str]:
    """The names of those with no rows, in the interactions among these terms."""
    interactions = [term.split(":") for term in dict.fromkeys(terms) if ":" in term]
    factors = fixed_factors(frame) if interactions else {}
    cells = []
    for names in interactions:
        if set(names) <= factors.keys():
            crossed = [factors[name] for name in names]
            empty = np.ones([len(factor.levels) for factor in crossed], bool)
            empty[tuple(factor.codes for factor in crossed)] = False
            cells += [cell_name(crossed, codes) for codes in np.argwhere(empty)]
    return cells
