"""A model's columns where most entries are zero, as a factor's many dummies are."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from shrinkage.core.arrays import Floats, Integers, Mask, triangular_times
from shrinkage.core.jit import kernel
from shrinkage.core.memory import require

Rows = tuple[Integers, Integers, Floats]  # the three arrays of a CSR matrix

CELLS_AT_ONCE = 1_000_000  # of columns that are made dense a few at a time


@dataclass(frozen=True, eq=False)
class SparseColumns:
    """Stands for the array `basis @ entries.T`, (p, rows), in the few operations that need not form it."""

    entries: Any  # SciPy's CSR array, (rows, stored columns)
    basis: Floats | None = None  # None is the identity

    __array_ufunc__ = None  # so that NumPy leaves `array @ columns` to this class

    @classmethod
    def of(cls, values: Floats, columns: Integers, rows: Integers, shape: tuple[int, int]) -> "SparseColumns":
        """Values in the same place add up."""
        from scipy.sparse import csr_array

        return cls(csr_array((values, (rows, columns)), shape[::-1]))

    def __len__(self) -> int:
        return int(self.entries.shape[1] if self.basis is None else len(self.basis))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.entries.shape[0]

    def __getitem__(self, key: Any) -> "SparseColumns":
        """Some columns, as in x[kept], or some rows, as in x[:, rows]."""
        if isinstance(key, tuple):
            return SparseColumns(self.entries[key[1]], self.basis)[key[0]]
        if self.basis is None:
            return SparseColumns(self.entries[:, key])
        return SparseColumns(self.entries, self.basis[key])

    def __mul__(self, by_row: Floats) -> "SparseColumns":
        entries = self.entries.copy()
        entries.data = entries.data * by_row.repeat(np.diff(entries.indptr))
        return SparseColumns(entries, self.basis)

    def __matmul__(self, other: Floats) -> Floats:
        sums = self.entries.T @ other
        return np.asarray(sums if self.basis is None else self.basis @ sums)

    def __rmatmul__(self, weights: Floats) -> Floats:
        sums = self.by_row(weights.reshape(prod(weights.shape[:-1]), len(self)))
        return np.ascontiguousarray(sums.T).reshape(*weights.shape[:-1], self.shape[1])

    def by_row(self, weights: Floats) -> Floats:
        """The transpose of `weights @ self`, which is the quicker to make: (rows, c)."""
        return np.asarray(self.entries @ (weights if self.basis is None else weights @ self.basis).T)

    def stored_with(self, column: Floats) -> "SparseColumns":
        """The stored columns, and then one more."""
        from scipy.sparse import csr_array, hstack

        return SparseColumns(hstack([self.entries, csr_array(column[:, None])], "csr"))

    def products(self, other: "SparseColumns") -> Floats:
        """These columns times the other's, (p, the other's p)."""
        sums = _entry_products(self.entries, other.entries)
        if other.basis is not None:
            return combined_rows(self.basis, sums @ other.basis.T)
        return combined_rows(self.basis, sums)


ModelColumns = Floats | SparseColumns


def _entry_products(one: Any, other: Any) -> Any:
    """`one.T @ other`. Where that is mostly full, SciPy spends ten times as long on finding its pattern."""
    shape = one.shape[1], other.shape[1]
    if prod(shape) * one.shape[0] > one.nnz * other.nnz:
        return one.T @ other
    sums = np.zeros(shape)
    _add_products(_rows(one), _rows(other), sums)
    return sums


def _rows(matrix: Any) -> Rows:
    """In fixed types, so that one compilation serves."""
    starts, columns = matrix.indptr.astype(np.intp, copy=False), matrix.indices.astype(np.uint32)
    return starts, columns, matrix.data.astype(np.float64, copy=False)


@kernel
def _add_products(one: Rows, other: Rows, out: Floats) -> None:
    (starts, columns, values), (other_starts, other_columns, other_values) = one, other
    for row in range(len(starts) - 1):
        for a in range(starts[row], starts[row + 1]):
            for b in range(other_starts[row], other_starts[row + 1]):
                out[columns[a], other_columns[b]] += values[a] * other_values[b]


def combined_rows(basis: Floats | None, matrix: Any) -> Floats:
    """`basis @ matrix`. One that is sparse stays so only where that is quicker."""
    if not isinstance(matrix, np.ndarray) and (basis is None or 30 * matrix.nnz > prod(matrix.shape)):
        matrix = matrix.toarray(order="C")
        if basis is not None and matrix.size and len(basis) == len(matrix) and not np.triu(basis, 1).any():
            return triangular_times(basis[None], matrix[None].astype(np.float64, copy=False))[0]
    return np.ascontiguousarray(matrix if basis is None else basis @ matrix)


def combined(basis: Floats, columns: ModelColumns) -> ModelColumns:
    """`basis @ columns`, which stays sparse if they are."""
    if isinstance(columns, SparseColumns):
        return SparseColumns(columns.entries, basis if columns.basis is None else basis @ columns.basis)
    return basis @ columns


def cross_products(one: ModelColumns, other: ModelColumns) -> Floats:
    """`one @ other.T`."""
    if not isinstance(other, SparseColumns):
        return one @ other.T
    return one.products(other) if isinstance(one, SparseColumns) else (other @ one.T).T


def dense(columns: ModelColumns) -> Floats:
    if not isinstance(columns, SparseColumns):
        return columns
    require_dense(columns)
    return combined_rows(columns.basis, columns.entries.T)


def require_dense(columns: SparseColumns) -> None:
    """Refuse work on them at their full size, if it would not fit."""
    count, rows = columns.shape
    require(
        32.0 * count * rows,  # with the copies that any work on them makes
        f"This, with {rows:,} rows and {count:,} fixed columns,",
        "Put a factor with many levels after a bar, as in (1 | id).",
    )


def zeros_like(columns: ModelColumns, rows: int) -> ModelColumns:
    """As many columns, held in the same way."""
    if not isinstance(columns, SparseColumns):
        return np.broadcast_to(0.0, (len(columns), rows))
    nowhere = np.zeros(0, np.intp)
    return SparseColumns.of(np.zeros(0), nowhere, nowhere, (len(columns), rows))


def dense_columns(columns: ModelColumns) -> Iterator[tuple[slice, Floats]]:
    """A few at a time."""
    for some in _pieces(*columns.shape):
        yield some, dense(columns[some])


def dense_rows(columns: ModelColumns) -> Iterator[tuple[slice, Floats]]:
    """All the columns, on a few rows at a time."""
    for some in _pieces(*columns.shape[::-1]):
        yield some, dense(columns[:, some])


def indicators(columns: ModelColumns) -> Mask:
    """Which columns hold only 0 and 1."""
    found = np.empty(len(columns), np.bool_)
    for some, part in dense_columns(columns):
        found[some] = ((part == 0) | (part == 1)).all(1)
    return found


def _pieces(count: int, size: int) -> list[slice]:
    step = 1 + CELLS_AT_ONCE // max(size, 1)
    return [slice(start, start + step) for start in range(0, count, step)]
