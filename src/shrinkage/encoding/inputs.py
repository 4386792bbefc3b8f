"""The columns as level codes, and the target as numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.errors import ShrinkageError, listing
from shrinkage.tables.columns import Columns
from shrinkage.tables.labels import Labels, factorize, kind_of, match


class NotLabels(ShrinkageError, TypeError):
    """scikit-learn's checks expect this type of error, and its first words."""


def read_labels(column: pd.Series) -> Labels:
    try:
        return factorize(column, column.name).trimmed()
    except ShrinkageError as refusal:
        raise NotLabels(f"The X argument must be labels, such as strings or numbers. {refusal}") from None


def with_missing_level(labels: Labels) -> Labels:
    """Missing is a level of its own, after the others. Only the levels' places are kept."""
    count = len(labels.levels)
    return Labels(labels.spread(np.arange(count, dtype=np.int32), count), pd.RangeIndex(count + 1))


def known_codes(column: pd.Series, known: pd.Index) -> Integers:
    """Each row's place among the known levels, with missing just after them, and -1 for an unseen level."""
    labels = read_labels(column)
    if known.empty or labels.levels.empty:
        return labels.spread(np.full(len(labels.levels), -1), len(known))
    return labels.spread(match(known, labels.levels, column.name), len(known))


def first_copies(columns: Sequence[Labels]) -> list[int]:
    """For each column, the first that groups the rows in the same way, as a code and its name do."""
    firsts: dict[bytes, int] = {}
    patterns = (pd.factorize(column.codes)[0].astype(np.int32).tobytes() for column in columns)
    return [firsts.setdefault(pattern, at) for at, pattern in enumerate(patterns)]


def read_target(y: NDArray[Any]) -> tuple[Floats, NDArray[Any] | None]:
    """The target and, if it is binary, its two classes. It is then 1 for the second and 0 for the first."""
    table = Columns({"y": y})
    labels = factorize(table["y"], "y")
    if (missing := labels.codes < 0).any():
        raise ShrinkageError(f"The target y is missing (NaN) in {table.rows(missing)}. Leave those rows out.")
    if kind_of(labels.levels) == "number":
        numbers = table.numbers("y")
        if len(labels.levels) != 2 or (numbers % 1).any():
            return numbers, None
    if len(labels.levels) > 2:
        raise ShrinkageError(
            f"The target y must hold numbers or two classes, but has {listing(labels.levels)}. "
            "Encode one class against the rest, as in y == label."
        )
    return labels.codes.astype(np.float64), labels.levels.to_numpy()
