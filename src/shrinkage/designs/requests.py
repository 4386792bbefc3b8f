"""Checks of the counts and names that a plan is asked for."""

from collections.abc import Hashable, Iterable, Set
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.errors import ShrinkageError, listing


def whole(what: str, value: Any, least: int) -> int:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and least <= value < np.inf and value % 1 == 0):
        raise ShrinkageError(f"{what} must be a whole number from {least} up, not {listing([value])}.")
    return int(value)


def treatment_names(
    treatments: Any,
    least: int,
    most: int,
    past_most: str = "Split them among several trials.",
    noun: str = "treatment",
) -> pd.Index:
    if isinstance(treatments, str | bytes) or getattr(treatments, "ndim", 1) > 1:
        raise ShrinkageError(f"Give the {noun}s as a count or as one list of names, such as ['A', 'B'].")
    if isinstance(treatments, Set):  # A set's order changes between runs, and a seed's plan must not.
        treatments = sorted(treatments, key=str)
    if not np.iterable(treatments):
        treatments = range(1, whole("The number of treatments", treatments, least) + 1)
    given = list(islice(treatments, most + 1))
    if not least <= len(given) <= most:
        remedy = past_most if len(given) > most else "Name more of them."
        raise ShrinkageError(f"This design takes from {least} to {most:,} {noun}s. {remedy}")
    if not all(isinstance(name, Hashable) for name in given):
        raise ShrinkageError(f"Each {noun}'s name must be one word or number, not a list. Join its parts.")
    names = pd.Index(given, tupleize_cols=False)
    texts = spelled(given)
    if (blank := names.isna() | (texts == "")).any():
        raise ShrinkageError(
            f"{noun.capitalize()} {blank.argmax() + 1} has no name. Name it, or leave it out."
        )
    if (again := names.duplicated() | texts.duplicated()).any():
        raise ShrinkageError(f"The {noun}s repeat {listing(names[again].unique())}. Name each once.")
    return names


def spelled(names: Iterable[Hashable]) -> pd.Index:
    """Names that differ only by padding would be one treatment when the field book is read back."""
    return pd.Index([str(name).strip() for name in names], dtype=object)


def incomplete_size(block_size: int, treatments: int) -> int:
    size = whole("The block size", block_size, 2)
    if size >= treatments:
        raise ShrinkageError(
            f"Blocks of {size:,} can hold all {treatments:,} treatments. Use rcbd, or a smaller block size."
        )
    return size
