"""Loops over the effects that meet in a row, or in two rows whose residuals are correlated.

A design A is held as `columns` and `values`, (width, rows): where each row has entries, and what they are.
"""

import numpy as np

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.jit import kernel
from shrinkage.engine.solve.remainder.pattern import Triangle


@kernel
def add_products(
    head: int,
    triangle: Triangle,
    columns: Integers,
    values: Floats,
    first: Integers,
    second: Integers,
    weights: Floats,
    out: Floats,
) -> None:
    """Add A'QA to `out`, where Q's lower triangle has `weights` between the rows `first` and `second`."""
    starts, rows, lengths = triangle.value_start, triangle.rows, triangle.length
    for entry in range(len(weights)):
        a, b = first[entry], second[entry]
        for x in range(len(columns)):
            one, weight = columns[x, a], weights[entry] * values[x, a]
            if a == b:
                out[starts[one]] += weight * values[x, a]
            for y in range(x if a == b else len(columns)):
                other = columns[y, b]
                column, row = min(one, other), max(one, other)
                slot = starts[column] + row - column
                if column < head:
                    slot = _search(rows, starts[column], lengths[column], row)
                # An entry and its mirror image both land on the diagonal.
                out[np.uintp(slot)] += weight * values[y, b] * (2.0 if one == other else 1.0)


@kernel
def read_products(
    head: int,
    triangle: Triangle,
    columns: Integers,
    values: Floats,
    first: Integers,
    second: Integers,
    inner: Floats,
    out: Floats,
) -> None:
    """Write into `out` the entries of A `inner` A' between the rows `first` and `second`."""
    starts, rows, lengths = triangle.value_start, triangle.rows, triangle.length
    for entry in range(len(out)):
        a, b, total = first[entry], second[entry], 0.0
        for x in range(len(columns)):
            one = columns[x, a]
            for y in range(x + 1 if a == b else len(columns)):
                other = columns[y, b]
                column, row = min(one, other), max(one, other)
                slot = starts[column] + row - column
                if column < head:
                    slot = _search(rows, starts[column], lengths[column], row)
                total += inner[slot] * values[x, a] * values[y, b] * (2.0 if a == b and x != y else 1.0)
        out[entry] = total


@kernel
def _search(rows: Integers, start: int, length: int, row: int) -> int:
    """Where a row lies in a column of the head, which has it."""
    while length > 1:
        half = length // 2
        if rows[start + half] <= row:
            start += half
        length -= half
    return start
