"""Sums over the rows of each level: the only loops that touch the data's rows."""

import numpy as np

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.jit import light_kernel

SAMPLED_ROWS = 5000


def level_sums(codes: Integers, levels: int, left: Floats, right: Floats) -> Floats:
    """Each level's own left @ right.T, as (len(left), len(right), levels)."""
    out = np.zeros((len(left), len(right), levels))
    _accumulate(codes.view(np.uint32), left, right, out)
    return out


def subtract_effects(columns: Floats, codes: Integers, effects: Floats, z: Floats) -> None:
    """Take from each of `columns` (c, n), in place, its `effects` (c, k, levels) times `z` (k, n)."""
    _subtract(codes.view(np.uint32), effects, z, columns)


def level_basis(codes: Integers, levels: int, z: Floats) -> tuple[Floats, Floats]:
    """Modified Gram-Schmidt within every level at once: Q (k, rows), and z in that basis (k, k, q)."""
    basis, own = z.copy(), np.zeros((len(z), len(z), levels))
    for j in range(len(z)):
        column, later = basis[j : j + 1], basis[j + 1 :]
        sums = level_sums(codes, levels, basis[j:], column)[:, 0]
        # A level with too few distinct rows has nothing but rounding left in this column.
        present = sums[0] > 1e-20 * (own[j] ** 2).sum(0)
        scale = present / np.sqrt(np.where(present, sums[0], 1))
        own[j:, j] = sums * scale
        _rescale(codes.view(np.uint32), scale, basis[j])
        if len(later):
            subtract_effects(later, codes, own[j + 1 :, j : j + 1].copy(), column)
    return basis, own


def pair_products(first: Integers, second: Integers, left: Floats, right: Floats) -> Floats:
    """For each pair of levels, its columns of `left` (c, a, levels) times those of `right`: (a, b, pairs)."""
    out = np.zeros((left.shape[1], right.shape[1], len(first)))
    _pair_products(first, second, left.transpose(2, 1, 0).copy(), right.transpose(2, 1, 0).copy(), out)
    return out


def add_forms(out: Floats, codes: Integers, blocks: Floats, left: Floats, right: Floats) -> None:
    """Add to each row of `out` left' block right, with its level's one of `blocks` (a, b, levels)."""
    _forms(codes.view(np.uint32), np.ascontiguousarray(blocks), left, right, out)


def level_pairs(first: Integers, second: Integers, sizes: tuple[int, int]) -> tuple[Integers, ...]:
    """Number the pairs of levels that occur: each row's pair, then each pair's two levels."""
    partner = partners(first, second, sizes[0])
    if partner is not None and (partner >= 0).all():  # nested: the pairs are the levels
        return first, np.arange(sizes[0], dtype=np.int32), partner
    keys = np.multiply(first, sizes[1], dtype=np.int64)
    keys += second
    pairs, codes = _distinct(keys, sizes[0] * sizes[1])
    return tuple(part.astype(np.int32, copy=False) for part in (codes, *np.divmod(pairs, sizes[1])))


def partners(first: Integers, second: Integers, levels: int) -> Integers | None:
    """If each level of `first` meets only one of `second`, which that is, or -1 if it has no row."""
    partner = np.full(levels, -1, np.int32)
    for rows in (slice(SAMPLED_ROWS), slice(None)):  # a few rows show that most crossed factors are so
        partner[first[rows]] = second[rows]
        if not np.array_equal(partner.take(first[rows]), second[rows]):
            return None
    return partner


def _distinct(keys: Integers, bound: int) -> tuple[Integers, Integers]:
    """`np.unique` with its inverse, several times as quickly, for keys below `bound`."""
    if bound <= 8 * len(keys):  # a table of every key is quicker than a sort
        seen = np.zeros(bound, np.bool_)
        seen[keys] = True
        found, number = np.flatnonzero(seen), np.empty(bound, np.int32)
        number[found] = np.arange(len(found))
        return found, number.take(keys)
    bits = len(keys).bit_length()
    if int(bound).bit_length() + bits > 63:
        return np.unique(keys, return_inverse=True)
    packed = keys << bits  # each key carries its row, since an indirect sort is slow
    packed |= np.arange(len(keys))
    packed.sort()
    ordered, new = packed >> bits, np.ones(len(keys), np.bool_)
    np.not_equal(ordered[1:], ordered[:-1], out=new[1:])
    packed &= 2**bits - 1
    codes = np.empty(len(keys), np.int32)
    codes[packed] = new.cumsum(dtype=np.int32) - 1
    return ordered[new], codes


@light_kernel(lambda codes, left, right, out: 0.7 * left.size * len(right))
def _accumulate(codes: Integers, left: Floats, right: Floats, out: Floats) -> None:
    # In sorted rows each sum would wait for the last, so four stretches of them take turns.
    quarter = len(codes) // 4
    for a in range(len(left)):
        for b in range(len(right)):
            for start in range(quarter):
                for stretch in range(4):
                    row = np.uint64(start + stretch * quarter)
                    out[a, b, codes[row]] += left[a, row] * right[b, row]
            for last in range(4 * quarter, len(codes)):
                out[a, b, codes[last]] += left[a, last] * right[b, last]


@light_kernel(lambda codes, scale, column: 0.5 * len(codes))
def _rescale(codes: Integers, scale: Floats, column: Floats) -> None:
    for row in range(len(codes)):
        column[row] *= scale[codes[row]]


@light_kernel(lambda codes, effects, z, columns: 0.7 * columns.size * len(z))
def _subtract(codes: Integers, effects: Floats, z: Floats, columns: Floats) -> None:
    for a in range(len(columns)):
        for b in range(len(z)):
            for row in range(len(codes)):
                columns[a, row] -= effects[a, b, codes[row]] * z[b, row]


@light_kernel(lambda codes, blocks, left, right, out: 0.7 * left.size * len(right))
def _forms(codes: Integers, blocks: Floats, left: Floats, right: Floats, out: Floats) -> None:
    for a in range(len(left)):
        for b in range(len(right)):
            for row in range(len(codes)):
                out[row] += blocks[a, b, codes[row]] * left[a, row] * right[b, row]


@light_kernel(lambda first, second, left, right, out: 0.7 * out.size * left.shape[2])
def _pair_products(first: Integers, second: Integers, left: Floats, right: Floats, out: Floats) -> None:
    for pair in range(len(first)):
        for a in range(len(out)):
            for b in range(out.shape[1]):
                total = 0.0
                for c in range(left.shape[2]):
                    total += left[first[pair], a, c] * right[second[pair], b, c]
                out[a, b, pair] = total
