"""The columns that a formula reads, each converted once, under one row mask."""

from collections import Counter
from collections.abc import Iterable
from enum import Enum
from typing import Any

import numpy as np
import pandas as pd

from shrinkage.core.arrays import Integers, Mask
from shrinkage.core.errors import ShrinkageError, counted, listing
from shrinkage.tables.column_types import has_stray_words
from shrinkage.tables.columns import Columns
from shrinkage.tables.labels import Labels, factorize, kind_of, recast


class Role(Enum):
    """What an expression wants of a column."""

    NUMBERS = "numbers"
    LABELS = "labels"
    COMPARED = "compared"  # read as labels, which keep the column's type and precision
    EITHER = "either"  # a bare covariate: its type decides


Read = tuple[str, Role]


class ModelData:
    """`roles` records what each bare covariate turned out to be, so that new data is read alike."""

    def __init__(self, data: Any, roles: dict[str, Role] | None = None) -> None:
        self.columns = Columns(data)
        self.roles = dict(roles or {})
        self.reasons: Counter[str] = Counter()  # with the zeros, so that all parts list them in one order
        self._dropped: Mask | None = None
        self._rows: Integers | None = None
        self._read: dict[tuple[str, bool], Any] = {}

    def __len__(self) -> int:
        return len(self.columns if self._dropped is None else self.rows)

    @property
    def rows(self) -> Integers:
        """The positions of the rows kept."""
        if self._rows is None:
            self._rows = np.arange(len(self)) if self._dropped is None else np.flatnonzero(~self._dropped)
        return self._rows

    @property
    def index(self) -> pd.Index:
        return self.columns.index if self._dropped is None else self.columns.index[self.rows]

    @property
    def left_out(self) -> dict[str, int]:
        return {reason: count for reason, count in self.reasons.items() if count}

    def name_rows(self, where: Mask) -> str:
        """Name the rows that a mask over the kept rows picks."""
        return self.columns.rows(self.rows[where])

    def drop(self, where: Mask, reason: str) -> None:
        if self._dropped is not None:
            where = where & ~self._dropped
        count = int(np.count_nonzero(where))
        self.reasons[reason] += count
        if count:
            self._dropped = where if self._dropped is None else where | self._dropped
            self._rows = None

    def drop_missing(self, reads: Iterable[Read]) -> None:
        for name, role in reads:
            self.drop(self.missing(name, role), f"missing {name!r}")

    def missing(self, name: str, role: Role) -> Mask:
        """On every row."""
        values = self.whole(name, role)
        return values.codes < 0 if isinstance(values, Labels) else np.isnan(values)

    def require_labels(self, labels: Labels, name: str) -> None:
        if (missing := labels.codes < 0).any():
            raise ShrinkageError(f"{name!r} is missing in {self.name_rows(missing)}. Fill it in.")

    def require_rows(self) -> None:
        if len(self) == 0:
            reasons = ", ".join(f"{counted(n, 'row')} with {reason}" for reason, n in self.left_out.items())
            raise ShrinkageError(
                f"No rows are left after leaving out {reasons}." if reasons else "The data has no rows."
            )

    def kept(self, name: str, role: Role) -> Any:
        """A column on the rows kept. Numbers may be a view of the user's data."""
        values = self.whole(name, role)
        return values if self._dropped is None else values.take(self.rows)

    def whole(self, name: str, role: Role) -> Any:
        """A column on every row, as floats or as `Labels`."""
        if role is Role.EITHER:
            if name not in self.roles:
                self.roles[name] = self.natural_role(name)
            role = self.roles[name]
        key = name, role is Role.NUMBERS
        if key not in self._read:
            self._read[key] = self.columns.numbers(name) if key[1] else factorize(self.columns[name], name)
        return self._read[key]

    def natural_role(self, name: str, repeats: Any = None) -> Role:
        """What a bare covariate is. `repeats` counts the rows that each of these stands for."""
        dtype = self.columns[name].dtype
        if dtype.kind in "fiu":
            return Role.NUMBERS
        if dtype.kind == "b" or isinstance(dtype, pd.CategoricalDtype):
            return Role.LABELS
        labels = self.whole(name, Role.LABELS)
        kind = kind_of(labels.levels)
        if kind in ("date", "time"):
            raise ShrinkageError(
                f"Column {name!r} holds dates or times. Turn it into a number, such as days since the "
                "first, or put it in factor() for one effect each."
            )
        if kind in ("text", "mixed"):
            is_word = np.asarray(recast(labels.levels, "number").isna())
            if has_stray_words(labels, is_word, repeats):
                raise ShrinkageError(
                    f"Column {name!r} holds numbers but for {listing(labels.levels[is_word], 3)} in "
                    f"{self.columns.rows(labels.spread(is_word, False))}. "
                    "Correct it, or put the column in factor() if these are labels."
                )
            if kind == "mixed" and not is_word.any():  # a spreadsheet's numbers, some stored as text
                return Role.NUMBERS
        return Role.NUMBERS if kind == "number" else Role.LABELS
