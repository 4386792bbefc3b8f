"""What a user gives as a grouping's relationships, as its levels and the engine's `Relationship`."""

from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core import memory
from shrinkage.core.errors import ShrinkageError, counted, listing
from shrinkage.core.progress import progress
from shrinkage.engine.model.kinship import Asymmetric, Indefinite, Kinship
from shrinkage.engine.model.relationship import Relationship
from shrinkage.relationships import wide
from shrinkage.relationships.pedigree import Pedigree
from shrinkage.tables.labels import match

COPIES = 4  # of the matrix, while it is put in order, factorised and inverted


@progress("Checking the relationships")
def related_levels(given: Any, name: str) -> tuple[pd.Index, Relationship]:
    """The sorted labels of a `Pedigree` or of a labelled square frame, and their relationships."""
    if isinstance(given, Pedigree):
        return given._levels.rename(name), given._ancestry
    what = f"the relationship matrix of {name!r}"
    frame = _square(given, name)
    memory.require(8.0 * COPIES * frame.size, f"Using {what}", "Keep only the levels that you need.")
    frame = _aligned(frame, what)
    rows = wide.distinct(frame.index, what, "row")
    matrix = wide.numbers(frame, what)
    if not (finite := np.isfinite(matrix)).all():
        raise ShrinkageError(
            f"In {what}, {wide.cell(frame, *np.argwhere(~finite)[0])} is missing or infinite. "
            "Fill in both halves, with 0 for levels that are unrelated."
        )
    try:
        return rows.levels.rename(name), Kinship.of(matrix).renumbered(rows.codes)
    except Asymmetric as error:
        one, other = sorted([error.row, error.column])
        raise ShrinkageError(
            f"The relationship matrix of {name!r} is not symmetric: {wide.cell(frame, one, other)} is "
            f"{matrix[one, other]:.6g}, but {wide.cell(frame, other, one)} is {matrix[other, one]:.6g}. "
            "Check its labels, and that both halves are filled in."
        ) from None
    except Indefinite as error:
        if not matrix.diagonal().any():
            raise ShrinkageError(
                f"The relationship matrix of {name!r} has only zeros on its diagonal, so it is not positive "
                "semidefinite or is empty. Give similarities, not distances."
            ) from None
        raise ShrinkageError(
            f"The relationship matrix of {name!r} is not positive semidefinite: it has an eigenvalue of "
            f"{error.eigenvalue:.3g}, mostly through {listing(frame.index[error.levels], 3)}. Check their "
            "entries, save it with more decimals, or make it from markers with sh.kinship."
        ) from None


def _square(given: Any, name: str) -> pd.DataFrame:
    """The frame, with any column of labels as its index."""
    wanted = f"The relationships of {name!r} must be a sh.Pedigree or a square frame labelled on both axes"
    try:
        frame = wide.as_frame(given)
    except ShrinkageError:
        raise ShrinkageError(
            f"{wanted}, not a {type(given).__name__}. For an array, give pd.DataFrame(array, labels, labels)."
        ) from None
    rows, columns = frame.shape
    if rows and columns == rows + 1:
        text = [at for at, dtype in enumerate(frame.dtypes) if dtype.kind not in "fiub"]
        return wide.labelled_by(frame, text[0] if len(text) == 1 else 0)
    if not rows or rows != columns:
        raise ShrinkageError(
            f"{wanted}, not {counted(rows, 'row')} by {counted(columns, 'column')}. "
            "For a table of parents give sh.Pedigree(table), and for markers sh.kinship(table)."
        )
    return frame


def _aligned(frame: pd.DataFrame, what: str) -> pd.DataFrame:
    """With its columns in the order of its rows."""
    rows = wide.distinct(frame.index, what, "row")
    columns = wide.distinct(frame.columns, what, "column")
    places = match(columns.levels, rows.levels, what)[rows.codes]
    in_place = np.arange(len(frame))
    if (places < 0).any():
        if frame.index.equals(pd.RangeIndex(len(frame))) and frame.index.name is None:
            return frame.set_axis(frame.columns)  # Rows in any other order would not be symmetric.
        unmatched = columns.levels.delete(places[places >= 0])
        raise ShrinkageError(
            f"In {what}, there is a row but no column for {listing(frame.index[places < 0], 3)}, and a "
            f"column but no row for {listing(unmatched, 3)}. Label both alike."
        )
    positions = np.argsort(columns.codes)[places]
    return frame if np.array_equal(positions, in_place) else frame.iloc[:, positions]
