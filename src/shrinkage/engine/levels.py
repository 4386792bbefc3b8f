"""Sums over the rows of each level: the only loops that touch the data's rows."""

import numpy as np

from shrinkage.engine.arrays import Floats, Integers
from shrinkage.jit import kernel


def level_sums(codes: Integers, levels: int, left: Floats, right: Floats) -> Floats:
    """Each level's own left @ right.T, as (len(left), len(right), levels)."""
    out = np.zeros((len(left), len(right), levels))
    _accumulate(codes.view(np.uint32), left, right, out)
    return out


def subtract_effects(columns: Floats, codes: Integers, effects: Floats, z: Floats) -> None:
    """Take from each of `columns` (c, n), in place, its `effects` (c, k, levels) times `z` (k, n)."""
    _subtract(codes.view(np.uint32), effects, z, columns)


def add_forms(out: Floats, codes: Integers, blocks: Floats, left: Floats, right: Floats) -> None:
    """Add to each row of `out` left' block right, with its level's one of `blocks` (a, b, levels)."""
    _forms(codes.view(np.uint32), np.ascontiguousarray(blocks), left, right, out)


def level_pairs(first: Integers, second: Integers, sizes: tuple[int, int]) -> tuple[Integers, ...]:
    """Number the pairs of levels that occur: each row's pair, then each pair's two levels."""
    keys = first.astype(np.int64) * sizes[1] + second
    if sizes[0] * sizes[1] <= 8 * len(keys):  # a table of every pair is quicker than a sort
        seen = np.zeros(sizes[0] * sizes[1], np.bool_)
        seen[keys] = True
        pairs = np.flatnonzero(seen)
        number = np.empty(len(seen), np.int32)
        number[pairs] = np.arange(len(pairs))
        codes = number[keys]
    else:
        pairs, codes = np.unique(keys, return_inverse=True)
    return codes.astype(np.int32, copy=False), *np.divmod(pairs, sizes[1])


@kernel
def _accumulate(codes: Integers, left: Floats, right: Floats, out: Floats) -> None:
    for a in range(len(left)):
        for b in range(len(right)):
            for row in range(len(codes)):
                out[a, b, codes[row]] += left[a, row] * right[b, row]


@kernel
def _subtract(codes: Integers, effects: Floats, z: Floats, columns: Floats) -> None:
    for a in range(len(columns)):
        for b in range(len(z)):
            for row in range(len(codes)):
                columns[a, row] -= effects[a, b, codes[row]] * z[b, row]


@kernel
def _forms(codes: Integers, blocks: Floats, left: Floats, right: Floats, out: Floats) -> None:
    for a in range(len(left)):
        for b in range(len(right)):
            for row in range(len(codes)):
                out[row] += blocks[a, b, codes[row]] * left[a, row] * right[b, row]
