"""`Pedigree`: who descends from whom."""

from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core import memory
from shrinkage.core.errors import ShrinkageError, counted, listing
from shrinkage.display.summary import Summarised, Summary
from shrinkage.engine.model.ancestry import Ancestry, OwnAncestor
from shrinkage.relationships.headings import pedigree_columns
from shrinkage.relationships.parentage import parentage
from shrinkage.tables.columns import Columns

ROWS_AT_ONCE = 256


class Pedigree(Summarised):
    """The additive relationships between animals or plants, from their parents.

    Parameters
    ----------
    table
        A row for each animal, in any order. An unknown parent is empty, "NA", "." or, unless an animal
        has that number, 0 or negative. A parent without a row is a founder. A sire may also be the dam.
    animal, sire, dam
        The columns. By default they are found by these names or the like, such as id, father and
        mother; or else a table of three columns is taken in this order.
    """

    def __init__(self, table: Any, animal: Any = None, sire: Any = None, dam: Any = None) -> None:
        columns = Columns(table)
        self._levels, parents = parentage(columns, pedigree_columns(columns.names, animal, sire, dam))
        try:
            self._ancestry = Ancestry.of(*parents.T)
        except OwnAncestor as error:
            first, *others = self._levels[error.loop]
            how = f"ancestor, through {listing(others)}" if others else "parent"
            raise ShrinkageError(
                f"In the pedigree, {listing([first])} is its own {how}. "
                "Correct the parents, or look for two animals with one label."
            ) from None

    @property
    def inbreeding(self) -> pd.Series:
        """Each animal's coefficient of inbreeding. Founders are unrelated, and not inbred."""
        return pd.Series(self._ancestry.inbreeding, self._levels.copy(), name="inbreeding", copy=True)

    def matrix(self) -> pd.DataFrame:
        """The additive relationship matrix, with 1 plus the inbreeding on its diagonal."""
        size = len(self._levels)
        memory.require(
            8.0 * size * (size + 3 * ROWS_AT_ONCE),
            f"The relationship matrix of {size:,} animals",
            "A model does not need it: pass the Pedigree itself.",
        )
        matrix = np.empty((size, size))
        for start in range(0, size, ROWS_AT_ONCE):
            units = np.eye(min(ROWS_AT_ONCE, size - start), size, start)
            halfway = self._ancestry.colour(units, transposed=True)
            matrix[start : start + ROWS_AT_ONCE] = self._ancestry.colour(halfway)
        return pd.DataFrame(matrix, self._levels.copy(), self._levels.rename(None), copy=False)

    def summary(self) -> Summary:
        inbreeding = self._ancestry.inbreeding
        founders = int((self._ancestry.parents < 0).all(axis=1).sum())
        facts = [
            f"{counted(founders, 'founder')}, {np.count_nonzero(inbreeding):,} inbred",
            f"Inbreeding: mean {inbreeding.mean():.4f}, highest {inbreeding.max():.4f}",
        ]
        return Summary(f"Pedigree of {counted(len(inbreeding), 'animal')}", facts)
