"""Find the games that rows come in, where the caller has named none."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from shrinkage.core.arrays import Integers
from shrinkage.core.errors import ShrinkageError
from shrinkage.empirical_bayes.splits.differences import Differences
from shrinkage.tables.columns import Columns
from shrinkage.tables.labels import factorize

# By name, because rows are alike also within any column that follows from the outcome, such as points.
OCCASION = re.compile(
    r"(game|match|fixture|session|visit|date|day)[ _.-]?(id|pk|no|number|date)?", re.IGNORECASE
)
LEAST_EFFECT = 1.1  # on the variance, under which the rows pass for independent
CLEAR = 2.0  # standard errors


def occasions(names: Iterable[Any]) -> list[str]:
    return [name for name in names if isinstance(name, str) and OCCASION.fullmatch(name)]


def hidden_clusters(
    columns: Columns, outcome: str, rows: Integers, differences: Callable[[Integers], Differences]
) -> tuple[str, Differences] | None:
    """The column whose clusters add most to the noise, if any matters, and the differences under it."""
    found = []
    for name in occasions(name for name in columns.names if name != outcome):
        with suppress(ShrinkageError):  # such as a unit's games being too few to measure
            codes = factorize(columns[name], name).codes[rows]
            alone = codes.max() + np.cumsum(codes < 0)  # A row with no label is a cluster of its own.
            found.append((name, differences(np.where(codes < 0, alone, codes))))
    found = [pair for pair in found if _matter(pair[1])]
    return max(found, key=lambda pair: pair[1].design_effect, default=None)


def _matter(clustered: Differences) -> bool:
    return clustered.design_effect >= max(LEAST_EFFECT, 1 + CLEAR * (2 / clustered.df) ** 0.5)
