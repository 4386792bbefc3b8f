"""Grouping factors: their levels, and the code of each row in the fit and in new data."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Integers
from shrinkage.core.errors import ShrinkageError
from shrinkage.tables.conversion import EXACT_FLOATS
from shrinkage.tables.labels import Labels, cross, factorize, kind_of, match, recast

CLOSE_STEPS = 16  # between two floats, in units of their last place


def find_groups(parts: Sequence[Labels], names: Sequence[str]) -> tuple[Integers, pd.Index]:
    """Each row's code, and the levels that occur. Several factors give a MultiIndex."""
    parts = [part.trimmed() for part in parts]
    for part, name in zip(parts, names, strict=True):
        _refuse_rounded(part.levels, name)
    if len(parts) == 1:
        levels = parts[0].levels
        return parts[0].codes, levels if levels.name == names[0] else levels.rename(names[0])
    codes, count = cross([part.codes for part in parts], [len(part.levels) for part in parts])
    example = np.empty(count, np.intp)
    example[codes] = np.arange(len(codes))
    levels = pd.MultiIndex(
        [part.levels for part in parts],
        [part.codes[example] for part in parts],
        names=names,
        verify_integrity=False,
    )
    return codes, levels


def _refuse_rounded(levels: pd.Index, name: str) -> None:
    """Long identifiers that arrive as floats have run together, if some are as close as floats can be."""
    if levels.dtype.kind != "f":
        return
    sizes = np.abs(levels.to_numpy(np.float64))
    long = np.unique(sizes[(sizes >= EXACT_FLOATS) & np.isfinite(sizes)])
    if (np.diff(long) <= CLOSE_STEPS * np.spacing(long[:-1])).any():
        raise _rounded(name, long[0])


def _refuse_lost_by_rounding(known: pd.Index, given: pd.Index, name: str) -> None:
    """A long identifier that is a float on one side would pass for a new group, or for another."""
    if (known.dtype.kind == "f") != (given.dtype.kind == "f") and len(given):
        old, new = (recast(levels, "number").to_numpy(np.float64) for levels in (known, given))
        if len(both := np.intersect1d(old, new[np.abs(new) >= EXACT_FLOATS])):
            raise _rounded(name, both[0])


def _rounded(name: str, label: float) -> ShrinkageError:
    return ShrinkageError(
        f"{name!r} holds labels such as {label:.0f} as floats, which keep too few digits to tell them "
        "apart. Read the column from its source as text, or as integers that may be missing (Int64)."
    )


def match_groups(parts: Sequence[Labels], levels: pd.Index) -> Integers:
    """Each new row's place among the fit's levels, or -1."""
    if len(parts) == 1:
        return recode(parts[0], levels, levels.name)
    # Number the old and new combinations together, with 0 for a label that is unseen or missing.
    stacked = [
        np.concatenate([old, recode(part, known, name)]) + 1
        for part, known, old, name in zip(parts, levels.levels, levels.codes, levels.names, strict=True)
    ]
    codes, count = cross(stacked, [len(known) + 1 for known in levels.levels])
    places = np.full(count, -1, np.int32)
    places[codes[: len(levels)]] = np.arange(len(levels))
    return places[codes[len(levels) :]]


def spelled_like(known: pd.Series, new: pd.Series, name: str) -> pd.Series:
    """A column in the type of an earlier one where it can be, so that 308 and "308" stack as one label."""
    if known.dtype == new.dtype and known.dtype != object:
        return new
    levels, given = factorize(known, name).trimmed().levels, factorize(new, name).trimmed()
    places, kind = recode(Labels(np.arange(len(given.levels)), given.levels), levels, name), kind_of(levels)
    if kind == kind_of(given.levels) == "text":
        return new
    values, labels = given.levels.tolist(), levels.tolist()
    cast = recast(given.levels, kind).tolist() if kind in ("number", "date", "text") else values
    for code, place in enumerate(places):
        if place >= 0:
            values[code] = labels[place]
        elif not pd.isna(cast[code]):
            values[code] = cast[code]
    return pd.Series(pd.Series(values).array.take(given.codes, allow_fill=True), new.index)


def recode(labels: Labels, known: pd.Index, name: str, missing: int = -1) -> Integers:
    labels = labels.trimmed()
    places = match(known, labels.levels, name)
    _refuse_lost_by_rounding(known, labels.levels, name)
    return labels.spread(places, missing)
