"""The additive relationships of a pedigree, without forming their matrix.

An animal's value is the mean of its parents' plus a Mendelian deviation of variance D. So A = T D T',
where T^-1 = I - P and P holds a half for each known parent (Henderson 1976).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy  # its subpackages load on first use

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.jit import kernel
from shrinkage.core.progress import progress
from shrinkage.core.records import Record, remembered
from shrinkage.engine.model.kinship import OWN_VARIANCE, rounding_of


class OwnAncestor(ValueError):
    """`loop` lists animals of which each is a child of the next, and the last a child of the first."""

    def __init__(self, loop: list[int]) -> None:
        super().__init__(loop)
        self.loop = loop


@dataclass(frozen=True, eq=False)
class Ancestry(Record):
    """A `Relationship` with L = T D^1/2."""

    parents: Integers  # (animals, 2), with -1 for an unknown one
    order: Integers  # parents before their children
    inbreeding: Floats

    @classmethod
    def of(cls, sires: Integers, dams: Integers) -> "Ancestry":
        """From the position of each animal's parents, in any order. May raise `OwnAncestor`."""
        parents = np.column_stack([sires, dams]).astype(np.int64)
        size = len(parents)
        order, path = np.empty((2, size), np.int64)
        count = _list_ancestors(parents, np.arange(size), np.zeros(size, np.int8), order, 0, path)
        if count < 0:
            walked = path[:-count].tolist()
            start = max(walked.index(parent) for parent in parents[walked[-1]] if parent in walked)
            raise OwnAncestor(walked[start:])
        return cls(parents, order, _inbreeding(parents, order))

    @property
    @remembered
    def mendelian(self) -> Floats:
        """D. It would vanish in a line that has been inbred for long."""
        from_parents = np.where(self.parents < 0, 0, 1 + self.inbreeding[self.parents]).sum(axis=1) / 4
        return np.maximum(1 - from_parents, OWN_VARIANCE)

    @property
    @remembered
    def _whitener(self) -> Any:
        """D^-1/2 (I - P). A selfed parent's two halves add up."""
        size = len(self.parents)
        children, side = np.nonzero(self.parents >= 0)
        rows = np.r_[np.arange(size), children]
        columns = np.r_[np.arange(size), self.parents[children, side]]
        values = np.r_[np.ones(size), np.full(len(children), -0.5)] / np.sqrt(self.mendelian[rows])
        return scipy.sparse.csr_array((values, (rows, columns)), shape=(size, size))

    @property
    @remembered
    def precision(self) -> Any:
        return scipy.sparse.csr_array(self._whitener.T @ self._whitener)

    @property
    def log_determinant(self) -> float:
        return float(np.log(self.mendelian).sum())

    @property
    def variances(self) -> Floats:
        return 1 + self.inbreeding

    @property
    def rounding(self) -> float:
        return rounding_of(self.precision.diagonal())

    def colour(self, vectors: Floats, transposed: bool = False) -> Floats:
        result = np.array(vectors, np.float64, order="C")
        if not transposed:
            result *= np.sqrt(self.mendelian)
        for vector in result:
            (_to_parents if transposed else _to_children)(self.parents, self.order, vector)
        if transposed:
            result *= np.sqrt(self.mendelian)
        return result

    def whiten(self, vectors: Floats, transposed: bool = False) -> Floats:
        return np.ascontiguousarray(vectors @ (self._whitener if transposed else self._whitener.T))


def _inbreeding(parents: Integers, order: Integers) -> Floats:
    """Exact coefficients. Sires go oldest first, so that the inbreeding of their ancestors is known."""
    age = np.argsort(order)
    children = np.flatnonzero((parents >= 0).all(axis=1))
    children = children[np.argsort(age[parents[children, 0]], kind="stable")]
    bounds = np.flatnonzero(np.diff(parents[children, 0], prepend=-1, append=-1))
    size = len(parents)
    inbreeding, column = np.zeros((2, size))
    listed, path = np.empty((2, size), np.int64)
    sires, dams = np.ascontiguousarray(parents[children].T)
    state = np.zeros(size, np.int8)
    # A family may have every animal as an ancestor, and compiled code cannot be interrupted.
    families, step = len(bounds) - 1, 1 + VISITS_AT_ONCE // max(size, 1)
    with progress("Inbreeding", families) as advance:
        for start in range(0, families, step):
            some = bounds[start : start + step + 1]
            _by_sire(parents, children, sires, dams, some, inbreeding, column, state, listed, path)
            advance(len(some) - 1)
    return inbreeding


VISITS_AT_ONCE = 20_000_000
_ON_PATH, _LISTED = 1, 2


@kernel
def _by_sire(
    parents: Integers,
    children: Integers,
    sires: Integers,
    dams: Integers,
    bounds: Integers,
    inbreeding: Floats,
    column: Floats,
    state: Integers,
    listed: Integers,
    path: Integers,
) -> None:
    """A sire's column of A is T D T' e (Colleau 2002), which needs only his and his mates' ancestors."""
    none: Any = np.int64(0)  # with a bare 0, Numba would compile the search a second time
    for family in range(len(bounds) - 1):
        start, stop = bounds[family], bounds[family + 1]
        own = _list_ancestors(parents, sires[start : start + 1], state, listed, none, path)
        count = _list_ancestors(parents, dams[start:stop], state, listed, own, path)
        column[sires[start]] = 1.0
        _to_parents(parents, listed[:own], column)
        for animal in listed[:own]:
            mendelian = 1.0
            for side in range(2):
                if parents[animal, side] >= 0:
                    mendelian -= (1 + inbreeding[parents[animal, side]]) / 4
            column[animal] *= mendelian
        _to_children(parents, listed[:count], column)
        for at in range(start, stop):
            inbreeding[children[at]] = column[dams[at]] / 2
        for animal in listed[:count]:
            column[animal] = 0.0
            state[animal] = 0


@kernel
def _list_ancestors(
    parents: Integers, animals: Integers, state: Integers, listed: Integers, count: int, path: Integers
) -> int:
    """Add these animals and their ancestors to the `count` that are listed, parents first.

    Returns the new count or, on meeting a loop, minus the length of the `path` that leads round it.
    """
    for first in animals:
        if state[first] == _LISTED:
            continue
        path[0], depth = first, 1
        while depth:
            animal = path[depth - 1]
            state[animal] = _ON_PATH
            parent = parents[animal, 0]
            if parent < 0 or state[parent] == _LISTED:
                parent = parents[animal, 1]
            if parent < 0 or state[parent] == _LISTED:
                state[animal], listed[count] = _LISTED, animal
                count += 1
                depth -= 1
            elif state[parent] == _ON_PATH:
                return -depth
            else:
                path[depth] = parent
                depth += 1
    return count


@kernel
def _to_children(parents: Integers, order: Integers, vector: Floats) -> None:
    """Multiply by T, in place."""
    for animal in order:
        for side in range(2):
            if parents[animal, side] >= 0:
                vector[animal] += vector[parents[animal, side]] / 2


@kernel
def _to_parents(parents: Integers, order: Integers, vector: Floats) -> None:
    """Multiply by T', in place."""
    for at in range(len(order) - 1, -1, -1):
        animal = order[at]
        for side in range(2):
            if parents[animal, side] >= 0:
                vector[parents[animal, side]] += vector[animal] / 2
