"""The sparse cross-products of a large remainder, which the exact and the iterative solver share."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from shrinkage.core.arrays import Floats, Integers
from shrinkage.engine.model.layout import Layout, Root, TermSpan
from shrinkage.engine.model.levels import level_pairs, level_sums
from shrinkage.engine.solve.remainder.protocol import Factors


class CrossTable(NamedTuple):
    """The pairs of levels of two terms that share rows."""

    terms: tuple[int, int]
    codes: Integers  # each row's pair
    first: Integers  # each pair's level of either term
    second: Integers

    @property
    def own(self) -> bool:
        return self.terms[0] == self.terms[1]


def columns_of(term: TermSpan, levels: Integers) -> Integers:
    """The remainder's columns for these levels of a term, (k, len(levels))."""
    return (term.remainder.start + term.levels * np.arange(term.width, dtype=np.int32))[:, None] + levels


def flat(arrays: Sequence[Any]) -> Any:
    return arrays[0].ravel() if len(arrays) == 1 else np.concatenate([array.ravel() for array in arrays])


class CrossTabulation:
    """Which levels share rows: the first term against each other term, and the `others` pairwise.

    `incidence` has a row for each of the first term's levels and a column for each of H's. Its values say
    where each entry lies in the couplings' values, laid end to end.
    """

    def __init__(
        self,
        layout: Layout,
        codes: Sequence[Integers],
        known: Mapping[tuple[int, int], CrossTable] | None = None,
    ) -> None:
        """Tables that are all `known` need no `codes`."""
        self.layout, terms = layout, layout.terms

        def cross_table(a: int, b: int) -> CrossTable:
            if known:
                return known[a, b]
            if a == b:
                levels = np.arange(terms[a].levels, dtype=np.int32)
                return CrossTable((a, b), codes[a], levels, levels)
            return CrossTable((a, b), *level_pairs(codes[a], codes[b], (terms[a].levels, terms[b].levels)))

        self.couplings = [cross_table(0, b) for b in range(1, len(terms))]
        self.others = [cross_table(a, b) for a in range(1, len(terms)) for b in range(1, a + 1)]
        self.pairs = [
            np.broadcast_arrays(columns_of(terms[a], first)[:, None], columns_of(terms[b], second))
            for (a, b), _, first, second in self.others
        ]
        levels = flat([np.tile(table.first, terms[table.terms[1]].width) for table in self.couplings])
        columns = flat([columns_of(terms[table.terms[1]], table.second) for table in self.couplings])
        shape = layout.first.levels, layout.remaining
        self.incidence = sp.csr_array((np.arange(len(levels), dtype=np.int32), (levels, columns)), shape)

    @cached_property
    def templates(self) -> tuple[Any, Any, Any, Any]:
        """Q'Z, half of Z'Z and their transposes, as patterns. SciPy is slow to make small matrices afresh."""
        entries, layout, width = self.incidence, self.layout, self.layout.first.width
        starts = np.append(np.arange(width)[:, None] * entries.nnz + entries.indptr[:-1], width * entries.nnz)
        indices = np.tile(entries.indices, width) if width > 1 else entries.indices
        values, shape = np.empty(len(indices), np.bool_), (layout.eliminated, layout.remaining)
        coupling = sp.csr_array((values, indices, starts.astype(indices.dtype)), shape)
        where = tuple(flat(side) for side in zip(*self.pairs, strict=True))
        half = sp.csr_array((np.arange(len(where[0])), where), (layout.remaining, layout.remaining))
        return coupling, half, coupling.T, half.T

    def cliques(self) -> Any:
        """Levels that share a row also share its level of the first term, so these are all that H has."""
        incidence = self.incidence
        present = np.ones(incidence.nnz, np.bool_)
        return sp.csr_array((present, incidence.indices, incidence.indptr), incidence.shape)


def in_order(couplings: Sequence[Floats], entries: Any) -> Floats:
    """The couplings' values (k, k', pairs) as (k, entries), in the order of a matrix of their positions."""
    joined = np.concatenate([sums.reshape(len(sums), -1) for sums in couplings], axis=1)
    return joined.take(entries.data, axis=1)


class SparseProducts:
    """Q'Z and Z'Z of the remainder, by pair of levels and as matrices. The suffix _t marks a transpose."""

    @classmethod
    def of(cls, crosstab: CrossTabulation, factors: Factors) -> "SparseProducts":
        def summed(table: CrossTable) -> Floats:
            a, b = table.terms
            return level_sums(table.codes, len(table.first), factors.left[a], factors.right[b])

        return cls(crosstab, summed, factors.orthonormal)

    def __init__(
        self, crosstab: CrossTabulation, summed: Callable[[CrossTable], Floats], orthonormal: bool
    ) -> None:
        self.crosstab, self.orthonormal = crosstab, orthonormal
        self.couplings = [summed(table) for table in crosstab.couplings]
        self.others = [summed(table) for table in crosstab.others]
        self.coupling, self.half, self.coupling_t, self.half_t = map(copy, crosstab.templates)
        self.coupling.data = self.coupling_t.data = in_order(self.couplings, crosstab.incidence).ravel()
        # Z'Z is `half` plus its transpose.
        others = zip(self.others, crosstab.others, strict=True)
        halves = [sums / 2 if table.own else sums for sums, table in others]
        self.half.data = self.half_t.data = flat(halves).take(self.half.data)


class SparseOperator:
    """Products with C and with H - I at one parameter value, which need no factorisation."""

    hidden = 0

    def __init__(self, products: SparseProducts, whitener: Floats, root: Root) -> None:
        self.products, self.whitener, self.root, self.layout = products, whitener[0], root, root.layout
        self.roots = [root.block(term)[0] for term in self.layout.terms]
        # H - I is T'Z'Z T plus one pass through Q'Z T with this in the middle.
        squared = np.einsum("aiq,ajq->ijq", self.whitener, self.whitener)
        loss = squared - np.eye(len(squared))[..., None] if products.orthonormal else -squared
        self.loss = np.ascontiguousarray(loss)

    def scaled_couplings(self) -> list[Floats]:
        """Q'Z T, by pair of levels."""
        couplings = zip(self.roots[1:], self.products.couplings, strict=True)
        return [np.einsum("ji,ajp->aip", root, sums) for root, sums in couplings]

    def scaled_others(self) -> list[Floats]:
        """T'Z'Z T, by pair of levels."""
        scaled = []
        for table, sums in zip(self.products.crosstab.others, self.products.others, strict=True):
            left, right = (self.roots[term] for term in table.terms)
            scaled.append(np.einsum("jl,ijp->ilp", right, np.einsum("hi,hjp->ijp", left, sums)))
        return scaled

    def data_times(self, vectors: Floats) -> Floats:
        products, effects = self.products, np.ascontiguousarray(self.root.times(vectors)[0].T)
        levels = (products.coupling @ effects).reshape(len(self.loss), -1, effects.shape[1])
        levels = np.einsum("ijq,jqc->iqc", self.loss, levels).reshape(-1, effects.shape[1])
        out = products.half @ effects + products.half_t @ effects + products.coupling_t @ levels
        return self.root.transposed_times(np.ascontiguousarray(out.T)[None])

    def gather(self, levels: Floats, among: Integers | None = None) -> Floats:
        whitener, coupling = self._rows(among)
        transposed = self.products.coupling_t if among is None else coupling.T
        unwhitened = np.einsum("ijq,ciq->jqc", whitener, levels[0]).reshape(-1, levels.shape[1])
        return self.root.transposed_times(np.ascontiguousarray((transposed @ unwhitened).T)[None])

    def spread(self, vectors: Floats, among: Integers | None = None) -> Floats:
        whitener, coupling = self._rows(among)
        levels = np.ascontiguousarray((coupling @ self.root.times(vectors)[0].T).T)
        return np.einsum("ijq,cjq->ciq", whitener, levels.reshape(len(levels), len(whitener), -1))[None]

    def _rows(self, among: Integers | None) -> tuple[Floats, Any]:
        """W and Q'Z, for all of the first term's levels or some."""
        if among is None:
            return self.whitener, self.products.coupling
        return self.whitener.take(among, 2), self.products.coupling[self.layout.first.positions(among)]
