"""The arrays that a formula makes of a table. Every matrix holds one model column per row."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.sparse import ModelColumns


class BlockPattern(NamedTuple):
    """The covariance of a block that is not free. `steps` is each column's place in time, for ar1."""

    kind: Literal["ar1", "cs", "diag"]
    homogeneous: bool  # one variance for all the columns
    steps: tuple[int, ...]


@dataclass(frozen=True)
class Grouping:
    """A grouping factor, with all of the formula's random terms on it merged.

    `name` is lme4's ("g", "a:b"; the inner factor of a/b is "b:a") and `factors` holds its parts in
    that order. `levels` has the user's labels, as a MultiIndex for several factors. `blocks` splits
    `columns` into runs whose effects are correlated: (1 + x | g) is (2,) and (1 + x || g) is (1, 1).
    For mm(), `factors` holds the members' columns, and `levels` the labels in any of them.
    """

    name: str
    factors: tuple[str, ...]
    levels: pd.Index
    columns: tuple[str, ...]
    blocks: tuple[int, ...]
    patterns: tuple[BlockPattern | None, ...]  # per block; None if it is free
    members: int = 0  # in a row, for mm()
    related: bool = False  # the levels are those of a relationship, and some may have no rows


@dataclass(frozen=True)
class Design:
    """The right side of a formula, on some rows.

    For mm(), the codes are (members, rows), and so are the shares, which are the members' weights. An empty
    place has code 0 and share 0. A row may have one level in several places.
    """

    x: ModelColumns  # (fixed columns, rows)
    offset: Floats | None  # (rows,)
    codes: tuple[Integers, ...]  # per grouping, (rows,); -1 marks a level that the fit never saw
    z: tuple[Floats, ...]  # per grouping, (its columns, rows)
    shares: tuple[Floats | None, ...] = ()  # per grouping; None, the default, if a row has one level

    def __post_init__(self) -> None:
        if not self.shares:
            object.__setattr__(self, "shares", tuple(None for _ in self.codes))

    def take(self, rows: Integers) -> "Design":
        offset = None if self.offset is None else self.offset[rows]
        codes = tuple(own.take(rows, -1) for own in self.codes)
        z = tuple(own.take(rows, -1) for own in self.z)
        shares = tuple(None if own is None else own.take(rows, -1) for own in self.shares)
        x = self.x.take(rows, -1) if isinstance(self.x, np.ndarray) else self.x[:, rows]
        return Design(x, offset, codes, z, shares)
