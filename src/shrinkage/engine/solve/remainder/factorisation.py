"""A Cholesky factor with a sparse head and a dense tail, and the inverse on the factor's entries."""

from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from shrinkage.core.arrays import Floats
from shrinkage.core.threads import all_threads
from shrinkage.engine.model.cholesky import invert_triangle
from shrinkage.engine.solve.remainder import loops
from shrinkage.engine.solve.remainder.pattern import Pattern

FLOPS_PER_NANOSECOND = 100
FEW_VECTORS = 3  # for which BLAS should not first rearrange the whole triangle


class Factorisation:
    """Of the matrix with these `values`, which are overwritten. Vectors are (c, size), in its own order."""

    def __init__(self, pattern: Pattern, values: Floats) -> None:
        self.pattern, self.values = pattern, values
        if pattern.head:
            loops.factor_head(pattern.head, pattern.triangle, pattern.updates, values)
        self.tail = pattern.tail_of(values)
        with all_threads(pattern.tail**3 / 3 / FLOPS_PER_NANOSECOND):
            failed = pattern.tail and lapack.dpotrf(self.tail, lower=True, overwrite_a=True, clean=False)[1]
        pivots = values[pattern.triangle.value_start]
        self.log_determinant = np.array([np.nan if failed else 2 * np.log(pivots).sum()])

    def solve(self, vectors: Floats) -> Floats:
        ordered = vectors.take(self.pattern.order, axis=1)
        self._substitute(ordered, backward=False)
        self._substitute(ordered, backward=True)
        return ordered.take(self.pattern.position, axis=1)

    def colour(self, noise: Floats) -> Floats:
        ordered = noise.copy()
        self._substitute(ordered, backward=True)
        return ordered.take(self.pattern.position, axis=1)

    def _substitute(self, vectors: Floats, backward: bool) -> None:
        pattern = self.pattern
        if pattern.head and not backward:
            loops.substitute(False, pattern.pointer, pattern.head_rows, self.values, vectors)
        tail = vectors[:, pattern.head :]
        if pattern.tail and len(vectors) <= FEW_VECTORS:
            for vector in tail:
                vector[:] = blas.dtrsv(self.tail, vector, lower=True, trans=backward)
        elif pattern.tail:
            tail[:] = blas.dtrsm(1.0, self.tail, tail.T, lower=True, trans_a=backward).T
        if pattern.head and backward:
            loops.substitute(True, pattern.pointer, pattern.head_rows, self.values, vectors)

    @cached_property
    def inverse(self) -> Floats:
        pattern, inverse = self.pattern, self.values.copy()
        if pattern.tail:
            with all_threads(2 * pattern.tail**3 / 3 / FLOPS_PER_NANOSECOND):
                lapack.dlauum(invert_triangle(pattern.tail_of(inverse)), lower=True, overwrite_c=True)
        if pattern.head:
            loops.invert_head(pattern.head, pattern.triangle, self.values, inverse)
        return inverse
