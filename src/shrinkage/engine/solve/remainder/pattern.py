"""Where the Cholesky factor of a large remainder has entries.

The columns are ordered to limit fill. The first ones, the head, stay sparse; the last ones, the tail,
fill in and go to LAPACK. Crossed factors are all tail, and nested ones nearly all head.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.linalg import blas
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import spilu

from shrinkage.core.arrays import Floats, Integers, Mask
from shrinkage.core.jit import kernel

LARGEST_COST = 4e10  # nanoseconds per evaluation, for a tail of 15,000
MOST_ENTRIES = 400_000_000  # counting stops here: a sparse factor of this size is no better than a dense one
# Rough nanoseconds to factor and invert: a tail by its size, and a head by each column's count of entries.
TAIL_CUBIC, TAIL_SQUARE, HEAD_SQUARE, HEAD_COLUMN = 0.012, 4, 1.5, 50
TAIL_BYTES, HEAD_BYTES = 18.0, 60.0  # per entry, for the factor, its inverse and their indices
GRAPH_ENTRY_COST = 8  # nanoseconds
SMALLEST_SPARSE = 100  # columns
SAMPLED_COLUMNS = 48
DENSE_SHARE = 1 / 8  # the factor fills in if a typical column interacts with this share of the others
FIRST_NEIGHBOURHOOD = 400  # columns
# In a large graph, columns of this many times the median degree are slow to order. A few may all go last.
BUSY, FEW_BUSY = 8, 2500


class Triangle(NamedTuple):
    """A lower triangle by columns, in one flat array: the head's entries, then the tail as a square."""

    rows: Integers  # the head's row numbers, then one run of the tail's that all its columns share
    row_start: Integers
    value_start: Integers
    length: Integers


class Transpose(NamedTuple):
    """A sparse matrix by columns: each entry's place in the storage by rows, its row's end, and its row."""

    pointer: Integers
    entry: Integers
    stop: Integers
    owner: Integers


def transposed(pointer: Integers, indices: Integers, size: int) -> Transpose:
    entries = np.arange(len(indices), dtype=np.uint32)
    by_column = sp.csr_array(
        (entries, indices.view(np.int32), pointer.astype(np.int32)), (len(pointer) - 1, size)
    ).tocsc()
    owner = by_column.indices.astype(np.uint32)
    return Transpose(
        by_column.indptr.astype(np.uint32), by_column.data, pointer[1:].astype(np.uint32)[owner], owner
    )


class Ordering:
    """An order for H's columns, where its head ends, and what the factor will cost in time and memory.

    `cliques` is a sparse matrix with a column for each of H's; two columns interact if they share a row.
    Ordering is slow where the factor fills in, so it is left out if that would plainly cost over `budget`.
    The columns that are `last` go to the tail, in their own order.
    """

    def __init__(self, cliques: Any, budget: float = LARGEST_COST, last: Mask | None = None) -> None:
        self.size = size = cliques.shape[1]
        self.order, self.head, self.cost = np.arange(size), 0, _tail_cost(size)
        counts: Integers = np.zeros(size, np.int64)
        graph = _sparse_graph(cliques, budget)
        if graph is not None and not _fills_in(graph, budget):
            last = np.zeros(size, np.bool_) if last is None else last
            # More than a few busy columns go unordered only if they prove to fill in anyway.
            for most_busy in (size - 1, FEW_BUSY):
                order = _minimum_degree(graph, (hubs := _hubs(graph, most_busy)) | last)
                longest_head = int(last[order].argmax()) if last.any() else size
                self.lower, counts, head, cost = _fill(graph, order, longest_head)
                if hubs.sum() <= FEW_BUSY or _start_full(counts[-hubs.sum() :]):
                    break
            if head:
                self.order, self.head, self.cost = order, head, cost
        self.counts = counts[: self.head]
        self.memory = TAIL_BYTES * (size - self.head) ** 2 + HEAD_BYTES * self.counts.sum()


def allowance(size: int, tail: float) -> float:
    """How many times its usual budget a factor is worth.

    Where little fills in, the levels barely connect, and iterating instead is both slow and inaccurate.
    """
    return max(1, size / (2 * tail + 1))


class Pattern:
    """The entries of the factor."""

    def __init__(self, ordering: Ordering) -> None:
        self.order, self.head, counts = ordering.order, ordering.head, ordering.counts
        self.size = size = ordering.size
        self.tail, self.head_entries = size - self.head, int(counts.sum())
        self.entries = self.head_entries + self.tail**2
        self.pointer = np.append(0, np.cumsum(counts))
        head_rows = np.empty(self.head_entries, np.uint32)
        if self.head:
            _trace_fill(*ordering.lower, self.pointer[:-1].copy(), head_rows)
        self.position = np.argsort(self.order)
        self.head_rows, self.head_columns = head_rows, np.arange(self.head).repeat(counts)
        self.updates = transposed(self.pointer, head_rows, size)
        steps = np.arange(self.tail)
        self.triangle = Triangle(
            np.concatenate([head_rows, self.head + steps]).astype(np.uint32),
            np.concatenate([self.pointer[:-1], self.head_entries + steps]),
            np.concatenate([self.pointer[:-1], self.head_entries + steps * (self.tail + 1)]),
            np.concatenate([counts, self.tail - steps]),
        )

    def empty(self) -> Floats:
        # np.zeros leaves its pages unmapped, and threads that then add to them stall each other.
        return np.full(self.entries, 0.0)

    def tail_of(self, values: Floats) -> Floats:
        """The tail's lower triangle, as the column-major view that LAPACK works on in place."""
        return values[self.head_entries :].reshape(self.tail, self.tail).T

    def slots(self, first: Integers, second: Integers) -> Integers:
        """Where the entries between these columns, in their original numbering, are stored."""
        a, b = self.position[first], self.position[second]
        row, column = np.maximum(a, b), np.minimum(a, b)
        slots = self.triangle.value_start[column] + row - column
        sparse = column < self.head
        keys = self.head_columns * self.size + self.head_rows
        slots[sparse] = np.searchsorted(keys, column[sparse] * self.size + row[sparse])
        return slots

    def scaled(self, values: Floats, scale: Floats) -> Floats:
        """D M D, for a diagonal D in the original numbering."""
        out, scale = np.empty(self.entries), scale[self.order]
        head, tail = slice(self.head_entries), self.tail_of(out)
        out[head] = values[head] * scale[self.head_rows] * scale[self.head_columns]
        np.multiply(self.tail_of(values), scale[self.head :], out=tail)
        tail *= scale[self.head :, None]
        return out

    def times(self, values: Floats, vectors: Floats) -> Floats:
        """A symmetric matrix times `vectors` (c, size), in the original numbering."""
        ordered, head = vectors.take(self.order, 1).T, self.head
        out = np.zeros(ordered.shape)
        if head:
            lower = sp.csc_array(
                (values[: self.head_entries], self.head_rows, self.pointer), (self.size, head)
            )
            out += lower @ ordered[:head]
            out[:head] += lower.T @ ordered - values[self.pointer[:-1], None] * ordered[:head]
        if self.tail and len(vectors):
            out[head:] += blas.dsymm(1.0, self.tail_of(values), ordered[head:], lower=True)
        return out.T.take(self.position, 1)

    def row_products(self, first: Floats, second: Floats) -> Floats:
        """The diagonal of the product of two symmetric matrices, in the original numbering."""
        head, diagonal = first[: self.head_entries] * second[: self.head_entries], self.triangle.value_start
        sums = -first[diagonal] * second[diagonal]
        sums += np.bincount(self.head_rows, head, self.size) + np.bincount(self.head_columns, head, self.size)
        tails = self.tail_of(first), self.tail_of(second)
        sums[self.head :] += np.einsum("ij,ij->i", *tails) + np.einsum("ij,ij->j", *tails)
        return sums[self.position]


def _tail_cost(size: Any) -> Any:
    return (TAIL_CUBIC * size + TAIL_SQUARE) * size * size


def _start_full(counts: Integers) -> bool:
    """Whether the first of these last columns of a factor already reach most of the others."""
    return bool(np.median(counts[:SAMPLED_COLUMNS]) > len(counts) / 2)


def _sparse_graph(cliques: Any, budget: float) -> Any:
    """Which columns interact, or None if a sample shows that too many do for sparsity to pay."""
    size = cliques.shape[1]
    if size < SMALLEST_SPARSE or np.diff(cliques.indptr).max() > size / 2:
        return None
    by_column = cliques.T.tocsr()
    sample = np.random.default_rng(0).integers(size, size=SAMPLED_COLUMNS)
    degrees = np.diff((by_column[sample] @ cliques).indptr)
    affordable = min(MOST_ENTRIES / 4, budget / GRAPH_ENTRY_COST)
    if np.median(degrees) > DENSE_SHARE * size or degrees.mean() * size > affordable:
        return None
    return by_column @ cliques


def _fill(
    graph: Any, order: Integers, longest_head: int | None = None
) -> tuple[tuple[Integers, Integers], Integers, int, float]:
    """In this order: the graph's lower triangle, the factor's column counts, the best head and its cost."""
    lower, size = sp.tril(graph[order][:, order], format="csr"), len(order)
    structure = lower.indptr.astype(np.int64), lower.indices.astype(np.int64)
    counts = np.zeros(size, np.int64)
    if not _trace_fill(*structure, counts, np.zeros(0, np.uint32)):
        return structure, counts, 0, _tail_cost(size)
    head_costs = np.append(0, np.cumsum(HEAD_SQUARE * counts**2 + HEAD_COLUMN))
    costs = head_costs + _tail_cost(size - np.arange(size + 1))
    costs = costs[: None if longest_head is None else longest_head + 1]
    return structure, counts, int(costs.argmin()), float(costs.min())


def _fills_in(graph: Any, budget: float) -> bool:
    """Whether growing neighbourhoods show that the tail will cost more than it is worth."""
    size, part, last = graph.shape[0], FIRST_NEIGHBOURHOOD, 0
    if _tail_cost(size) <= budget:
        return False
    ordinary = np.flatnonzero(~_hubs(graph))
    outwards = ordinary[reverse_cuthill_mckee(graph[ordinary][:, ordinary], symmetric_mode=True)[::-1]]
    while 1.5 * part < len(outwards):
        near = graph[outwards[:part]][:, outwards[:part]]
        tail = part - _fill(near, _minimum_degree(near, _hubs(near)))[2]
        # A sparse neighbourhood is quick to order and says less, so it may grow further before it is judged.
        if last and _tail_cost(tail) > budget / (100 if 2 * tail > part else 10):
            # A tail grows as the root of the size where only neighbouring levels interact, else faster.
            whole = min(tail * (size / part) ** np.clip(np.log2(tail / last), 0.5, 1.5), size)
            if _tail_cost(whole) > budget * allowance(size, whole):
                return True
        part, last = 2 * part, tail
    return False


def _hubs(graph: Any, most_busy: int = FEW_BUSY) -> Mask:
    """Columns of very high degree. They belong last anyway, and make the ordering quadratic."""
    degree = np.diff(graph.indptr)
    least = max(10 * np.sqrt(len(degree)), np.median(degree))
    if len(degree) > 10 * FEW_BUSY:  # such as a pedigree's sires
        least = min(least, max(BUSY * np.median(degree), np.partition(degree, -most_busy)[-most_busy]))
    return np.asarray(degree > least)


def _minimum_degree(graph: Any, last: Mask) -> Integers:
    """SuperLU's ordering of the columns that are not `last`, from a factorisation that keeps nothing."""
    if not len(others := np.flatnonzero(~last)):
        return np.arange(len(last))
    rest = graph[others][:, others].astype(np.float64)
    dominant = (rest + 1e6 * sp.eye_array(len(others))).tocsc()
    options = {"SymmetricMode": True}
    position = spilu(
        dominant, 1.0, 1, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options
    ).perm_c
    return np.concatenate([others[np.argsort(position)], np.flatnonzero(last)])


@kernel
def _trace_fill(pointer: Integers, indices: Integers, cursor: Integers, rows: Integers) -> bool:
    """Walk each row's subtree of the elimination tree, over the first len(cursor) columns.

    Advances each column's cursor once per entry, and records the entry's row if there is room.
    """
    size, head, total = len(pointer) - 1, len(cursor), 0
    parent, visited = np.full(size, size), np.full(size, size)
    for i in range(size):
        for at in range(pointer[i], pointer[i + 1]):
            j = indices[at]
            while j < head and j <= i and visited[j] != i:
                visited[j] = i
                if len(rows):
                    rows[cursor[j]] = i
                cursor[j] += 1
                total += 1
                if j < i and parent[j] == size:
                    parent[j] = i
                j = parent[j]
        if total > MOST_ENTRIES:
            return False
    return True
