"""Terms and their variables' values -> the columns of R's model.matrix."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from math import prod
from typing import Any

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError
from shrinkage.core.sparse import SparseColumns
from shrinkage.formula.coding.contrasts import Contrast
from shrinkage.formula.syntax import Node
from shrinkage.formula.terms import Terms
from shrinkage.tables.labels import Labels, spell

MAX_COLUMNS = 5_000
INTERCEPT = "(Intercept)"
MANY_COLUMNS, MANY_CELLS, MOSTLY_ZERO = 64, 500_000, 0.1  # past all of which a matrix is held as sparse


@dataclass(frozen=True)
class CodedVariable:
    """A variable within a term. A factor coded by contrasts skips its first level, unless it has others."""

    variable: Node
    width: int
    skipped: int
    contrast: Contrast | None = None
    factor: bool = False


@dataclass(frozen=True)
class MatrixColumns:
    """The columns of one model matrix. The intercept is the term with no parts."""

    terms: tuple[tuple[CodedVariable, ...], ...]
    names: tuple[str, ...]
    assign: tuple[str, ...]

    def identities(self) -> list[frozenset[tuple[Node, int]]]:
        """What each column is, however it is spelled: x:w and w:x are one column."""
        found: list[frozenset[tuple[Node, int]]] = []
        for term in self.terms:
            pieces = [[(part.variable, part.skipped + k) for k in range(part.width)] for part in term]
            found += map(frozenset, product(*reversed(pieces)))
        return found

    def fill(self, out: Floats, values: Mapping[Node, Any]) -> None:
        """Write the columns into `out`, which holds zeros."""
        start = 0
        for term in self.terms:
            stop = start + _width(term)
            for cells, rows, numbers in _entries(term, values):
                out[start:stop][cells, rows] = numbers
            start = stop

    def sparse_size(self, rows: int) -> float | None:
        """About how many entries are not zero, if the matrix is better held as sparse."""
        if len(self.names) < MANY_COLUMNS or len(self.names) * rows < MANY_CELLS:
            return None
        in_row = sum(prod(map(_in_row, term)) for term in self.terms)
        return in_row * rows if in_row <= MOSTLY_ZERO * len(self.names) else None

    def sparse(self, values: Mapping[Node, Any], rows: int) -> SparseColumns:
        from scipy.sparse import hstack

        return SparseColumns(hstack([_sparse_term(term, values, rows) for term in self.terms], "csr"))


def code_terms(
    terms: Terms, values: Mapping[Node, Any], contrasts: Mapping[Node, Contrast] | None = None
) -> MatrixColumns:
    coded: list[tuple[CodedVariable, ...]] = [()] if terms.intercept else []
    owes_intercept = not terms.intercept
    containing: dict[Node, set[int]] = {variable: set() for variable in terms.variables}
    for place, term in enumerate(terms.terms):
        parts = []
        for variable in term:
            value = values[variable]
            if not isinstance(value, Labels):
                parts.append(CodedVariable(variable, 1 if value.ndim == 1 else len(value), 0))
                continue
            # R's rule: contrasts if an earlier term holds the rest of this one, and with no
            # intercept, every level of the first factor.
            rest = [containing[other] for other in term if other != variable]
            has_margin = not rest or set.intersection(*rest)
            skipped = 1 if has_margin and not owes_intercept else 0
            owes_intercept = False
            contrast = contrasts.get(variable) if contrasts and skipped else None
            parts.append(CodedVariable(variable, len(value.levels) - skipped, skipped, contrast, True))
        coded.append(tuple(parts))
        for variable in term:
            containing[variable].add(place)
    _check_width(coded)
    names = tuple(name for term in coded for name in _names(term, values))
    assign = tuple(label for term in coded for label in [_label(term)] * _width(term))
    return MatrixColumns(tuple(coded), names, assign)


def _width(term: tuple[CodedVariable, ...]) -> int:
    return prod(part.width for part in term)


def _label(term: tuple[CodedVariable, ...]) -> str:
    return ":".join(part.variable.label for part in term) or INTERCEPT


def _check_width(terms: list[tuple[CodedVariable, ...]]) -> None:
    if sum(map(_width, terms)) > MAX_COLUMNS:
        widest = max(terms, key=_width)
        count = f"{_width(widest):,}" if _width(widest) < 10**15 else "far more"
        raise ShrinkageError(
            f"The formula is past the limit of {MAX_COLUMNS:,} columns: {_label(widest)!r} makes {count}. "
            "Put a factor with many levels after a bar, as in (1 | id), or store numbers as numbers."
        )


def _names(term: tuple[CodedVariable, ...], values: Mapping[Node, Any]) -> list[str]:
    """The first variable varies fastest."""
    pieces = []
    for part in reversed(term):
        value = values[part.variable]
        if part.contrast:
            suffixes = part.contrast.suffixes
        elif isinstance(value, Labels):
            suffixes = [spell(level) for level in value.levels.tolist()[part.skipped :]]
        else:
            suffixes = [""] if value.ndim == 1 else [str(k + 1) for k in range(part.width)]
        pieces.append([part.variable.label + suffix for suffix in suffixes])
    return [":".join(reversed(piece)) for piece in product(*pieces)] if term else [INTERCEPT]


def _in_row(part: CodedVariable) -> float:
    """How many of a variable's columns are not zero in a typical row."""
    if part.contrast:
        return np.count_nonzero(part.contrast.matrix()) / len(part.contrast.levels)
    return 1 if part.factor else part.width


def _sparse_term(term: tuple[CodedVariable, ...], values: Mapping[Node, Any], count: int) -> Any:
    """A factor with contrasts gets a dummy for every level, and those are then combined."""
    from scipy.sparse import csr_array, eye_array, kron

    plain = tuple(
        replace(part, width=part.width + 1, skipped=0, contrast=None) if part.contrast else part
        for part in term
    )
    pieces = [
        np.broadcast_arrays(numbers, cells, np.arange(count)[rows])
        for cells, rows, numbers in _entries(plain, values)
    ]
    numbers, cells, rows = map(np.concatenate, zip(*pieces, strict=True))
    entries = SparseColumns.of(numbers, cells, rows, (_width(plain), count)).entries
    if plain == term:
        return entries
    codings = [csr_array(part.contrast.matrix()) if part.contrast else eye_array(part.width) for part in term]
    return entries @ reduce(kron, reversed(codings)).T.tocsr()


def _entries(term: tuple[CodedVariable, ...], values: Mapping[Node, Any]) -> Iterator[tuple[Any, Any, Any]]:
    """Columns, rows and numbers. The factors pick one cell for each row, so no dummy is ever multiplied."""
    cells: Any = 0
    present: Any = True
    numeric, stride = [], 1
    for part in term:
        value = values[part.variable]
        if part.contrast:
            value = part.contrast.matrix()[:, value.codes]
        if isinstance(value, Labels):
            cells = cells + (value.codes - part.skipped) * stride
            present = present & (value.codes >= part.skipped)
        else:
            numeric.append([(k * stride, column) for k, column in enumerate(np.atleast_2d(value))])
        stride *= part.width
    rows: Any = slice(None)
    if present is not True:
        rows = np.flatnonzero(present)
        cells = cells[rows]
    for choice in product(*numeric):
        yield cells + sum(shift for shift, _ in choice), rows, _product([c[rows] for _, c in choice], term)


def _product(columns: list[Floats], term: tuple[CodedVariable, ...]) -> Any:
    if len(columns) < 2:
        return columns[0] if columns else 1.0
    try:
        with np.errstate(over="raise", under="ignore"):
            return prod(columns[1:], start=columns[0])
    except FloatingPointError:
        raise ShrinkageError(
            f"The product {_label(term)!r} is too large to hold. Rescale its columns."
        ) from None
