"""A pedigree's three columns of labels, as one set of levels and the positions of each level's parents."""

import re
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Integers
from shrinkage.core.errors import ShrinkageError, listing
from shrinkage.tables.columns import Columns
from shrinkage.tables.conversion import may_be_rounded
from shrinkage.tables.labels import Labels, factorize, kind_of, match, recast
from shrinkage.tables.spelling import MISSING

UNKNOWN = {*MISSING, "*", "unknown", "unk"}
NO_NUMBER = re.compile(r"0+(\.0*)?|-\d+(\.0*)?")
SAVED_AS_FLOAT = re.compile(r"^(\d+)\.0$")


def parentage(table: Columns, names: list[Any]) -> tuple[pd.Index, Integers]:
    """Every animal and parent, sorted, and their sires and dams (levels, 2), with -1 where unknown."""
    animals, *both = (_labels(table, name) for name in names)
    known, rows = animals.levels, np.empty((len(table), 2), np.int64)
    if known.empty:
        raise ShrinkageError("The pedigree has no animals. It needs a row for each, with its sire and dam.")
    _refuse_row_as_header(names, [animals, *both])
    for side, parents in enumerate(both):
        known, places = _with_founders(known, parents.levels, names[side + 1])
        rows[:, side] = parents.spread(places, -1)
    named = animals.codes >= 0
    if (orphaned := ~named & (rows >= 0).any(axis=1)).any():
        raise ShrinkageError(
            f"The pedigree has parents but no {names[0]!r} in {table.rows(orphaned)}. Name the animal."
        )
    found = np.full((len(known), 2), -1)
    found[animals.codes[named]] = rows[named]
    if (differs := named & (found[animals.codes] != rows).any(axis=1)).any():
        animal = animals.codes[differs][0]
        raise ShrinkageError(
            f"The pedigree gives {listing([known[animal]])} different parents in "
            f"{table.rows(animals.codes == animal)}. Keep one row for each animal."
        )
    ranked = factorize(pd.Series(known), names[0])
    return ranked.levels, Labels(found, known).spread(ranked.codes, -1)[np.argsort(ranked.codes)]


def _labels(table: Columns, name: Any) -> Labels:
    """A column's labels as whole numbers where they are that, or else as text without padding."""
    labels = factorize(table[name], name).trimmed()
    levels = labels.levels
    if may_be_rounded(pd.Series(levels)):
        raise ShrinkageError(
            f"The pedigree's {name!r} holds numbers so long that they have lost digits. Read it as text."
        )
    if kind_of(levels) == "number":
        return Labels(labels.codes, _whole(levels))
    text = factorize(pd.Series([label.strip() or None for label in recast(levels, "text")]), name)
    return Labels(labels.spread(text.codes, -1), text.levels)


def _whole(numbers: pd.Index) -> pd.Index:
    """Gaps turn a column of whole numbers into floats."""
    if numbers.dtype.kind == "i":
        return numbers.astype(np.int64)
    return pd.Index([int(number) if number % 1 == 0 else number for number in numbers.tolist()])


def _with_founders(known: pd.Index, parents: pd.Index, name: Any) -> tuple[pd.Index, Integers]:
    """Add the parents that have no row, and place them all. A mark such as 0 is unknown if it has none."""
    places = match(known, parents, name).astype(np.int64)
    absent = np.flatnonzero(places < 0)
    spelled = pd.Index([SAVED_AS_FLOAT.sub(r"\1", label) for label in recast(parents[absent], "text")])
    real = np.array([label.lower() not in UNKNOWN and not NO_NUMBER.fullmatch(label) for label in spelled])
    if not real.any():
        return known, places
    absent, founders = absent[real], spelled[real]
    numbers = recast(founders, "number")
    if kind_of(known) == "number" and numbers.notna().all():
        founders = _whole(numbers)
    else:
        known = recast(known, "text")
    known = known.append(founders).unique()
    places[absent] = known.get_indexer(founders)
    return known, places


def _refuse_row_as_header(names: list[Any], columns: list[Labels]) -> None:
    """A file without a header would lose its first animal's parents."""
    headings = pd.Index([name for name in names if isinstance(name, str)], dtype=object)
    marks = headings.str.fullmatch(r"\d+") | headings.str.lower().isin(UNKNOWN)
    if marks.sum() >= 2 or any(names[0] in parents.levels for parents in columns[1:] if len(headings)):
        raise ShrinkageError(
            f"The pedigree's headings ({listing(names)}) look like an animal's row. "
            "Put a row above it that reads animal, sire, dam."
        )
