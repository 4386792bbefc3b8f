"""A large remainder: a sparse coupling, and a Cholesky factor with a sparse head and a dense tail."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.linalg import blas, lapack

from shrinkage.engine.arrays import Floats, Integers
from shrinkage.engine.layout import Layout, Root, Term
from shrinkage.engine.levels import level_pairs, level_sums
from shrinkage.engine.remainder import loops
from shrinkage.engine.remainder.pattern import Pattern, touches
from shrinkage.engine.remainder.protocol import Crossing, Inverse
from shrinkage.engine.threads import all_threads, parts_for, share


class Meeting(NamedTuple):
    """The pairs of levels of two terms that share rows."""

    terms: tuple[int, int]
    codes: Integers  # each row's pair
    first: Integers  # each pair's level of either term
    second: Integers


def _meeting(layout: Layout, codes: Sequence[Integers], a: int, b: int) -> Meeting:
    sizes = layout.terms[a].levels, layout.terms[b].levels
    if a == b:
        return Meeting((a, b), codes[a], np.arange(sizes[0]), np.arange(sizes[0]))
    return Meeting((a, b), *level_pairs(codes[a], codes[b], sizes))


def _columns(term: Term, levels: Integers) -> Integers:
    """The remainder's columns for these levels of a term, (k, len(levels))."""
    return term.remainder.start + term.levels * np.arange(term.width)[:, None] + levels


def _flat(arrays: Sequence[Any]) -> Any:
    return np.concatenate([array.ravel() for array in arrays])


class SparseSolver:
    batch = 1

    def __init__(self, layout: Layout, codes: Sequence[Integers]) -> None:
        self.layout, terms = layout, layout.terms
        rest = range(1, len(terms))
        self.links = [_meeting(layout, codes, 0, b) for b in rest]
        self.meetings = [_meeting(layout, codes, a, b) for a in rest for b in range(1, a + 1)]

        # Levels that share a row also share that row's level of the first term, so the coupling's
        # rows are all the cliques that H has.
        levels = _flat([np.tile(link.first, terms[link.terms[1]].width) for link in self.links])
        columns = _flat([_columns(terms[link.terms[1]], link.second) for link in self.links])
        shape = layout.first.levels, layout.remaining
        coupling = sp.csr_array((np.arange(len(levels)), (levels, columns)), shape)
        self.pattern = Pattern(
            sp.csr_array((np.ones(len(levels), np.bool_), coupling.indices, coupling.indptr), shape)
        )
        if self.pattern.head:
            coupling = coupling[:, self.pattern.order].sorted_indices()
        self.sorter, self.pointer = coupling.data, coupling.indptr
        self.columns = coupling.indices.astype(np.uint32)
        self.touches = touches(self.pointer, self.columns, layout.remaining)
        reach = np.diff(self.pointer)
        self.owner = np.arange(len(reach)).repeat(reach)

        self.pairs = [
            np.broadcast_arrays(
                _columns(terms[m.terms[0]], m.first)[:, None], _columns(terms[m.terms[1]], m.second)
            )
            for m in self.meetings
        ]
        self.slots = [self.pattern.slots(*pair) for pair in self.pairs]
        scatter = 0.3 * layout.first.width * (reach.astype(np.float64) ** 2).sum()
        self.parts = parts_for(scatter)
        self.cost = 4e5 + 2 * scatter + 20 * layout.first.width * len(levels) + self.pattern.cost

    def reduce(self, basis: Floats, z: Sequence[Floats]) -> "SparseRemainder":
        columns = [basis, *z]

        def sums(meeting: Meeting) -> Floats:
            a, b = meeting.terms
            return level_sums(meeting.codes, len(meeting.first), columns[a], columns[b])

        return SparseRemainder(self, [sums(link) for link in self.links], [sums(m) for m in self.meetings])

    def by_level(self, links: Sequence[Floats]) -> Floats:
        """The coupling's values (k, entries), sorted by level and then by column."""
        joined = np.concatenate([link.reshape(len(link), -1) for link in links], axis=1)
        return joined.take(self.sorter, axis=1)


class SparseRemainder:
    def __init__(self, solver: SparseSolver, links: list[Floats], own: list[Floats]) -> None:
        self.solver, self.links, self.own = solver, links, own
        layout, values = solver.layout, solver.by_level(links)
        starts = np.arange(len(values))[:, None] * values.shape[1] + solver.pointer[:-1]
        indices = np.tile(solver.pattern.order[solver.columns], len(values))
        shape = layout.eliminated, layout.remaining
        self.coupling = sp.csr_array((values.ravel(), indices, np.append(starts, values.size)), shape)
        # Z'Z is this plus its transpose.
        halves = [
            sums / (1 + (m.terms[0] == m.terms[1])) for sums, m in zip(own, solver.meetings, strict=True)
        ]
        where = tuple(_flat(side) for side in zip(*solver.pairs, strict=True))
        self.half = sp.coo_array((_flat(halves), where), (layout.remaining, layout.remaining))

    def factor(self, whitener: Floats, root: Root) -> "SparseFactor":
        return SparseFactor(self, whitener[0], root)


class SparseFactor:
    def __init__(self, remainder: SparseRemainder, whitener: Floats, root: Root) -> None:
        self.remainder, self.solver, self.whitener, self.root = remainder, remainder.solver, whitener, root
        self.pattern = pattern = self.solver.pattern
        self.roots = [root.block(term)[0] for term in root.layout.terms]
        self.scaled = self.solver.by_level(
            [
                np.einsum("ji,ajp->aip", r, link)
                for r, link in zip(self.roots[1:], remainder.links, strict=True)
            ]
        )
        # Z'QQ'Z is taken out of Z'Z in the same pass that puts C'C in.
        self.loss = np.einsum("aiq,ajq->ijq", whitener, whitener) - np.eye(len(whitener))[..., None]
        self.values = self._assemble()
        self.values[pattern.lines.value_start] += 1
        if pattern.head:
            loops.factor_head(pattern.head, pattern.lines, pattern.updates, self.values)
        self.tail = pattern.tail_of(self.values)
        with all_threads(pattern.tail**3 / 300):
            failed = pattern.tail and lapack.dpotrf(self.tail, lower=True, overwrite_a=True, clean=False)[1]
        pivots = self.values[pattern.lines.value_start]
        self.log_determinant = np.array([np.nan if failed else 2 * np.log(pivots).sum()])

    def _assemble(self) -> Floats:
        """H - I."""
        solver, values = self.solver, self.pattern.empty()
        left = np.einsum("ije,je->ie", self.loss.take(solver.owner, axis=2), self.scaled)
        structure = self.pattern.lines, solver.touches, solver.columns
        share(loops.assemble, solver.parts, *structure, np.ascontiguousarray(left), self.scaled, values)
        for meeting, slots, sums in zip(solver.meetings, solver.slots, self.remainder.own, strict=True):
            a, b = (self.roots[t] for t in meeting.terms)
            values[slots] += np.einsum("jl,ijp->ilp", b, np.einsum("hi,hjp->ijp", a, sums))
        return values

    def solve(self, vectors: Floats) -> Floats:
        ordered = vectors[0].take(self.pattern.order, axis=1)
        self._substitute(ordered, backward=False)
        self._substitute(ordered, backward=True)
        return ordered.take(self.pattern.position, axis=1)[None]

    def colour(self, noise: Floats) -> Floats:
        ordered = noise[0].copy()
        self._substitute(ordered, backward=True)
        return ordered.take(self.pattern.position, axis=1)[None]

    def _substitute(self, vectors: Floats, backward: bool) -> None:
        pattern = self.pattern
        if pattern.head and not backward:
            loops.substitute(False, pattern.pointer, pattern.head_rows, self.values, vectors)
        if pattern.tail:
            tail = vectors[:, pattern.head :]
            tail[:] = blas.dtrsm(1.0, self.tail, tail.T, lower=True, trans_a=backward).T
        if pattern.head and backward:
            loops.substitute(True, pattern.pointer, pattern.head_rows, self.values, vectors)

    def data_times(self, vectors: Floats) -> Floats:
        effects, half = self.root.times(vectors)[0].T, self.remainder.half
        through = self._from_levels(np.einsum("ijq,cjq->ciq", self.loss, self._to_levels(vectors)))
        return self.root.transposed_times((half @ effects + half.T @ effects).T[None]) + through

    def gather(self, levels: Floats) -> Floats:
        return self._from_levels(np.einsum("ijq,ciq->cjq", self.whitener, levels[0]))

    def spread(self, vectors: Floats) -> Floats:
        return np.einsum("ijq,cjq->ciq", self.whitener, self._to_levels(vectors))[None]

    def _to_levels(self, vectors: Floats) -> Floats:
        products = self.remainder.coupling @ self.root.times(vectors)[0].T
        return self.root.layout.first.unfold(np.ascontiguousarray(products.T))

    def _from_levels(self, levels: Floats) -> Floats:
        products = self.remainder.coupling.T @ levels.reshape(len(levels), -1).T
        return self.root.transposed_times(np.ascontiguousarray(products.T)[None])

    @cached_property
    def _inverse(self) -> Floats:
        """H^-1, on the factor's entries."""
        pattern, inverse = self.pattern, self.values.copy()
        if pattern.tail:
            with all_threads(pattern.tail**3 / 150):
                lapack.dpotri(pattern.tail_of(inverse), lower=True, overwrite_c=True)
        if pattern.head:
            loops.invert_head(pattern.head, pattern.lines, self.values, inverse)
        return inverse

    def crossings(self) -> list[Crossing]:
        solver, width = self.solver, len(self.scaled)
        products = np.zeros((solver.parts, *self.scaled.shape))
        structure = self.pattern.lines, solver.touches, solver.columns
        share(loops.multiply, solver.parts, *structure, self.scaled, self._inverse, products)
        unsorted = np.empty(self.scaled.shape)
        unsorted[:, solver.sorter] = np.einsum(
            "ije,je->ie", self.whitener.take(solver.owner, 2), products.sum(0)
        )
        parts = np.split(unsorted, np.cumsum([sums[0].size for sums in self.remainder.links])[:-1], axis=1)
        blocks = [
            part.reshape(width, -1, len(link.first)) for part, link in zip(parts, solver.links, strict=True)
        ]
        blocks += [self._inverse[slots] for slots in solver.slots]
        pairs = zip([*solver.links, *solver.meetings], blocks, strict=True)
        return [Crossing(m.terms, m.codes, m.first, block) for m, block in pairs if m.terms[0] != m.terms[1]]

    def inverse(self) -> Inverse:
        solver, pattern, inverse = self.solver, self.pattern, self._inverse
        halves = np.zeros((solver.parts, *self.whitener.shape))
        structure = pattern.lines, solver.touches, solver.columns
        share(loops.sandwich, solver.parts, *structure, self.scaled, inverse, halves)
        half = np.einsum("iaq,abq->ibq", self.whitener, halves.sum(0))
        half = np.einsum("ibq,jbq->ijq", half, self.whitener)
        own = [
            slots for slots, m in zip(solver.slots, solver.meetings, strict=True) if m.terms[0] == m.terms[1]
        ]
        gain = 1 - inverse[pattern.lines.value_start[pattern.position]]
        if any(term.unfold(gain[term.remainder]).mean(1).min() < 1e-6 for term in solver.layout.rest):
            gain = pattern.row_products(self._assemble(), inverse)
        return Inverse(
            (half + half.swapaxes(0, 1))[None], [inverse[slots][None] for slots in own], gain[None]
        )
