"""The scatter loops of the sparse solver. Each builds one column at a time, so that it stays in cache.

So do the levels' values, which come a block at a time: `transpose` lists all the columns once for each block.
"""

import numpy as np

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.jit import kernel
from shrinkage.engine.solve.remainder.pattern import Transpose, Triangle


@kernel
def assemble(
    part: int,
    parts: int,
    triangle: Triangle,
    transpose: Transpose,
    columns: Integers,
    values: Floats,
    inner: Floats,
    out: Floats,
) -> None:
    """Add to `out` every `parts`-th column of the sum over levels of values' @ inner @ values."""
    work = np.zeros(len(triangle.length))
    for block in range(0, len(transpose.pointer) - 1, len(work)):
        for j in range(part, len(work), parts):
            for at in range(transpose.pointer[block + j], transpose.pointer[block + j + 1]):
                entry = transpose.entry[at]
                for a in range(len(values)):
                    weight = 0.0
                    for b in range(len(values)):
                        weight += inner[a, b, transpose.owner[at]] * values[b, entry]
                    for other in range(entry, transpose.stop[at]):
                        work[columns[other]] += weight * values[a, other]
            for i in range(triangle.length[j]):
                row = triangle.rows[triangle.row_start[j] + i]
                out[triangle.value_start[j] + i] += work[row]
                work[row] = 0


@kernel
def sandwich(
    part: int,
    parts: int,
    triangle: Triangle,
    transpose: Transpose,
    columns: Integers,
    values: Floats,
    inner: Floats,
    out: Floats,
) -> None:
    """Add to out[part] its share of each level's values @ inner @ values', counting one triangle of inner."""
    work = np.zeros(len(triangle.length))
    for block in range(0, len(transpose.pointer) - 1, len(work)):
        for j in range(part, len(work), parts):
            _unpack(triangle, j, inner, work)
            for at in range(transpose.pointer[block + j], transpose.pointer[block + j + 1]):
                entry = transpose.entry[at]
                for b in range(len(values)):
                    total = 0.0
                    for other in range(entry, transpose.stop[at]):
                        total += work[columns[other]] * values[b, other]
                    for a in range(len(values)):
                        out[part, a, b, transpose.owner[at]] += values[a, entry] * total


@kernel
def multiply(
    part: int,
    parts: int,
    triangle: Triangle,
    transpose: Transpose,
    columns: Integers,
    values: Floats,
    inner: Floats,
    out: Floats,
) -> None:
    """Add to out[part] its share of values @ inner, on the entries that `values` has."""
    work = np.zeros(len(triangle.length))
    for block in range(0, len(transpose.pointer) - 1, len(work)):
        for j in range(part, len(work), parts):
            _unpack(triangle, j, inner, work)
            for at in range(transpose.pointer[block + j], transpose.pointer[block + j + 1]):
                entry = transpose.entry[at]
                for a in range(len(values)):
                    total, weight = 0.0, values[a, entry]
                    for other in range(entry, transpose.stop[at]):
                        total += work[columns[other]] * values[a, other]
                        out[part, a, other] += work[columns[other]] * weight
                    out[part, a, entry] += total


@kernel
def _unpack(triangle: Triangle, j: int, values: Floats, work: Floats) -> None:
    """Column j of a triangle that, with its transpose, adds up to the symmetric matrix."""
    for i in range(triangle.length[j]):
        work[triangle.rows[triangle.row_start[j] + i]] = values[triangle.value_start[j] + i]
    work[j] /= 2


@kernel
def factor_head(head: int, triangle: Triangle, updates: Transpose, values: Floats) -> None:
    """A left-looking Cholesky factorisation of the head, which leaves the tail's Schur complement."""
    work = np.zeros(len(triangle.length))
    for j in range(len(work)):
        # A head column's last update is its own diagonal.
        for at in range(updates.pointer[j], updates.pointer[j + 1] - (j < head)):
            weight = values[updates.entry[at]]
            for other in range(updates.entry[at], updates.stop[at]):
                work[triangle.rows[other]] += weight * values[other]
        start = triangle.value_start[j]
        scale = 1 / np.sqrt(values[start] - work[j]) if j < head else 1.0
        for i in range(triangle.length[j]):
            row = triangle.rows[triangle.row_start[j] + i]
            values[start + i] = (values[start + i] - work[row]) * scale
            work[row] = 0


@kernel
def invert_head(head: int, triangle: Triangle, factor: Floats, inverse: Floats) -> None:
    """Takahashi's recurrence: the inverse on the head's entries, given the inverse of the tail."""
    sums = np.zeros(len(triangle.length))
    for j in range(head - 1, -1, -1):
        start, count = triangle.value_start[j], triangle.length[j]
        for s in range(1, count):
            column = triangle.rows[start + s]
            at = triangle.value_start[column]
            weight = factor[start + s]
            total = inverse[at] * weight
            for t in range(s + 1, count):
                if column < head:
                    while triangle.rows[at] < triangle.rows[start + t]:
                        at += 1
                    entry = inverse[at]
                else:
                    entry = inverse[at + triangle.rows[start + t] - column]
                total += entry * factor[start + t]
                sums[t] += entry * weight
            sums[s] += total
        pivot, total = factor[start], 0.0
        for s in range(1, count):
            inverse[start + s] = -sums[s] / pivot
            total += inverse[start + s] * factor[start + s]
            sums[s] = 0
        inverse[start] = (1 / pivot - total) / pivot


@kernel
def substitute(backward: bool, pointer: Integers, rows: Integers, factor: Floats, vectors: Floats) -> None:
    """The head's part of a triangular solve, in place on `vectors` (c, m)."""
    head = len(pointer) - 1
    for c in range(len(vectors)):
        for step in range(head):
            j = head - 1 - step if backward else step
            value = vectors[c, j]
            if backward:
                for at in range(pointer[j] + 1, pointer[j + 1]):
                    value -= factor[at] * vectors[c, rows[at]]
            vectors[c, j] = value = value / factor[pointer[j]]
            if not backward:
                for at in range(pointer[j] + 1, pointer[j + 1]):
                    vectors[c, rows[at]] -= factor[at] * value
