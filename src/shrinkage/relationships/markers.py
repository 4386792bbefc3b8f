"""`kinship`: genomic relationships from markers."""

from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core import memory
from shrinkage.core.arguments import true_or_false
from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError, named_rows
from shrinkage.core.progress import progress
from shrinkage.relationships import wide
from shrinkage.relationships.headings import heading_for
from shrinkage.tables.column_types import parsed_numbers

WHAT = "the table of markers"


@progress("Kinship")
def kinship(markers: Any, *, standardise: bool = False) -> pd.DataFrame:
    """VanRaden's (2008) genomic relationship matrix, labelled on both axes.

    Parameters
    ----------
    markers
        A row for each line, labelled by the index or the first column, and a column for each marker.
        Calls are 0, 1 and 2; or -1, 0 and 1; or, for inbred lines, 0 and 1. They may be dosages in
        between. A missing call takes its marker's mean, and a marker with one allele counts for nothing.
    standardise
        Give ZZ'/m, where each of the m markers in Z has mean 0 and standard deviation 1. Rare alleles
        then count for more.
    """
    true_or_false(standardise, "standardise")
    frame = _by_line(markers)
    lines, count = frame.shape
    memory.require(8.0 * lines * (lines + 3 * count), f"The kinship of {lines:,} lines", "Use fewer of them.")
    copies = _allele_counts(frame)
    wide.distinct(frame.index, WHAT, "row")
    varies = np.fmax.reduce(copies) > np.fmin.reduce(copies)
    if not varies.any():
        raise ShrinkageError("No marker differs between the lines, so they say nothing of kinship.")
    missing = np.isnan(copies)
    if (blank := missing.all(axis=1)).any():
        raise ShrinkageError(
            f"In {WHAT}, there is no call in {named_rows(frame.index[blank])}. Leave it out."
        )
    copies[missing] = 0
    means = copies.sum(axis=0) / np.maximum(lines - missing.sum(axis=0), 1)
    copies -= means
    copies[missing] = 0
    if standardise:
        squares = np.einsum("ij,ij->j", copies, copies)
        copies *= np.sqrt((lines - 1) / np.where(varies, squares, np.inf))
        divisor = varies.sum()
    else:
        divisor = (means * (1 - means / 2)).sum()  # 2 p (1 - p)
    matrix = copies @ copies.T
    matrix /= divisor
    return pd.DataFrame(matrix, frame.index.copy(), frame.index.set_names(None), copy=False)


def _by_line(markers: Any) -> pd.DataFrame:
    """The calls alone, with the lines' labels as the index."""
    if isinstance(markers, np.ndarray) and markers.ndim == 2:
        frame = pd.DataFrame(markers, copy=False)
    else:
        frame = wide.as_frame(markers)
        if frame.size and _holds_labels(frame.iloc[:, 0]):
            frame = wide.labelled_by(frame, 0)
    if not frame.size:
        raise ShrinkageError(
            "The table of markers is empty. It needs a row per line and a column per marker."
        )
    return frame


def _holds_labels(column: pd.Series) -> bool:
    if column.name in ("", "Unnamed: 0") or heading_for("animal", [column.name]) is not None:
        return True
    present = column.dropna()
    no_call = ~parsed_numbers(present).between(-1, 2)
    return bool(no_call.any() and (present.is_unique or present[no_call].nunique() > 3))


def _allele_counts(frame: pd.DataFrame) -> Floats:
    """A new array of calls from 0 to 2."""
    calls = wide.numbers(frame, WHAT)
    low, high = np.fmin.reduce(calls, axis=None), np.fmax.reduce(calls, axis=None)
    if low < -1 or high > 2 or (low < 0 and high > 1):
        odd = (calls < -1) | (calls > 2)
        if not odd.any():
            odd = min(calls < 0, calls > 1, key=np.count_nonzero)
        row, column = np.argwhere(odd)[0]
        raise ShrinkageError(
            f"In {WHAT}, {wide.cell(frame, row, column)} is {calls[row, column]:g}. Code all calls as 0, 1 "
            "and 2, or as -1, 0 and 1, with a row for each line, and leave missing ones empty."
        )
    if low < 0:
        return calls + 1
    return calls * 2 if high <= 1 else calls.copy()
