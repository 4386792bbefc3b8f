"""The solver for a dense kinship that is a linear model's only term.

There H = I + s L'Z'ZL, in which only the variance s changes. So L'Z'ZL is turned once, by reflections, to a
matrix B that is block tridiagonal (Bischof, Lang and Sun, 2000). That is a third of the work of its
eigenvectors, all in matrix products, and each evaluation then factors I + sB at almost no cost.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.threads import all_threads
from shrinkage.engine.model.cholesky import whiten
from shrinkage.engine.model.kinship import NANOSECONDS_PER_PRODUCT, Kinship
from shrinkage.engine.model.layout import Root
from shrinkage.engine.solve.remainder.protocol import Factors, Inverse, Uncoupled

WIDEST, NARROWEST = 128, 32  # blocks. Wide ones make the reduction quick, and narrow ones the evaluations.
OVERHEAD = 3e5  # nanoseconds per evaluation


class TridiagonalSolver:
    """Vectors are (levels, c), in the kinship's own order. `sizes` is the diagonal of Z'Z."""

    batch, approximate = 1, False

    def __init__(self, kinship: Kinship, sizes: Floats) -> None:
        self.kinship, size = kinship, len(sizes)
        width = int(np.clip(size // 24, NARROWEST, WIDEST))
        self.spans = [slice(start, start + width) for start in range(0, size, width)]
        self.cost = OVERHEAD + 3 * size**2 + size * (0.3 * width**2 + 2000)
        self.diagonal: list[Floats] = []
        self.below: list[Floats] = []
        self.reflections: list[tuple[Floats, Floats]] = []  # V and T, for I - VTV'
        scaled = np.multiply(kinship.factor, np.sqrt(sizes[kinship.order])[:, None], order="F")
        with all_threads(NANOSECONDS_PER_PRODUCT * size**3):
            self._reduce(lapack.dlauum(scaled, lower=True, overwrite_c=True)[0], width)

    def _reduce(self, matrix: Floats, width: int) -> None:
        """Only the lower triangle is read. SciPy's BLAS does it all, lest two pools of threads compete."""
        store = matrix.ravel("F")
        while True:
            corner = np.tril(matrix[:width, :width])
            self.diagonal.append(corner + np.tril(corner, -1).T)
            if (left := len(matrix) - width) <= 0:
                return
            count = min(width, left)
            panel, t, _ = lapack.dgeqrt(count, matrix[width:, :width])
            self.below.append(np.triu(panel[:count]))
            v = panel[:, :count]
            v[:count] = np.tril(v[:count], -1) + np.eye(count)
            self.reflections.append((v, t := np.triu(t)))
            # The rest moves up within its own memory, since LAPACK takes it only without gaps.
            rest = store[: left * left].reshape(left, left).T
            for j in range(0, left, width):
                rest[j:, j : j + width] = matrix[width + j :, width + j : 2 * width + j]
            x = blas.dsymm(1.0, rest, blas.dtrmm(1.0, t, v, side=1), lower=True)
            inner = blas.dtrmm(1.0, t, blas.dgemm(1.0, v, x, trans_a=True), trans_a=True)
            w = blas.dgemm(-0.5, v, inner, 1.0, x, overwrite_c=True)
            matrix = blas.dsyr2k(-1.0, v, w, 1.0, rest, lower=True, overwrite_c=True)

    def turn(self, vectors: Floats) -> Floats:
        """To B's basis, in place."""
        for v, t in self.reflections:
            vectors[-len(v) :] -= v @ (t.T @ (v.T @ vectors[-len(v) :]))
        return vectors

    def turn_back(self, vectors: Floats) -> Floats:
        for v, t in reversed(self.reflections):
            vectors[-len(v) :] -= v @ (t @ (v.T @ vectors[-len(v) :]))
        return vectors

    @cached_property
    def turned_root(self) -> Floats:
        """L' in B's basis, which only the errors of the effects need."""
        with all_threads(NANOSECONDS_PER_PRODUCT * len(self.kinship.order) ** 3):
            return self.turn(np.triu(self.kinship.factor.T))

    def reduce(self, factors: Factors) -> "TridiagonalSolver":
        return self

    def factor(self, whitener: Floats, root: Root) -> "TridiagonalFactor":
        return TridiagonalFactor(self, root)


class TridiagonalFactor(Uncoupled):
    """I + sB = CC', where C has the inverses of `whiteners` on its diagonal, and `links` below."""

    def __init__(self, solver: TridiagonalSolver, root: Root) -> None:
        self.solver, self.layout, self.variance = solver, root.layout, float(root.deviations[0, 1]) ** 2
        self.whiteners: list[Floats] = []
        self.links: list[Floats] = []
        for at, block in enumerate(solver.diagonal):
            left = self.variance * block + np.eye(len(block))
            if at:
                self.links.append(self.variance * solver.below[at - 1] @ self.whiteners[-1].T)
                left -= self.links[-1] @ self.links[-1].T
            self.whiteners.append(whiten(left[None])[0])
        self.log_determinant = np.array([-2 * sum(np.log(own.diagonal()).sum() for own in self.whiteners)])

    def _turned(self, vectors: Floats) -> Floats:
        return self.solver.turn(np.ascontiguousarray(vectors[0].take(self.solver.kinship.order, 1).T))

    def _turned_back(self, vectors: Floats) -> Floats:
        positions: Integers = np.argsort(self.solver.kinship.order)
        return self.solver.turn_back(vectors).T.take(positions, 1)[None]

    def _forward(self, vectors: Floats) -> Iterator[Floats]:
        """The blocks of C^-1 times the vectors."""
        solved = vectors[:0]
        for at, (span, whitener) in enumerate(zip(self.solver.spans, self.whiteners, strict=True)):
            yield (
                solved := whitener @ (vectors[span] - self.links[at - 1] @ solved if at else vectors[span])
            )

    def _backward(self, vectors: Floats) -> Floats:
        spans = self.solver.spans
        for at in reversed(range(len(spans))):
            if at < len(self.links):
                vectors[spans[at]] -= self.links[at].T @ vectors[spans[at + 1]]
            vectors[spans[at]] = self.whiteners[at].T @ vectors[spans[at]]
        return vectors

    def solve(self, vectors: Floats) -> Floats:
        return self._turned_back(self._backward(np.concatenate(list(self._forward(self._turned(vectors))))))

    def colour(self, noise: Floats) -> Floats:
        return self._turned_back(self._backward(noise[0].T.copy()))

    def data_times(self, vectors: Floats) -> Floats:
        solver, turned = self.solver, self._turned(vectors)
        out = np.concatenate(
            [own @ turned[at] for own, at in zip(solver.diagonal, solver.spans, strict=True)]
        )
        for block, upper, lower in zip(solver.below, solver.spans, solver.spans[1:], strict=False):
            out[lower] += block @ turned[upper]
            out[upper] += block.T @ turned[lower]
        return self._turned_back(self.variance * out)

    def inverse(self) -> Inverse:
        """tr(H^-1 sB), by Takahashi's recurrence on the blocks. Only that sum of the gains is ever used."""
        solver, total, own = self.solver, 0.0, np.empty(0)
        for at in reversed(range(len(self.whiteners))):
            later, own = own, self.whiteners[at].T @ self.whiteners[at]
            if at < len(self.links):
                pull = self.links[at] @ self.whiteners[at]
                across = later @ pull
                own += pull.T @ across
                total -= 2 * float(np.vdot(across, solver.below[at]))
            total += float(np.vdot(own, solver.diagonal[at]))
        gain = np.full((1, self.layout.remaining), self.variance * total / self.layout.remaining)
        return Inverse(np.zeros((1, 1, 1, 1)), _LevelVariances(self), gain, [np.zeros((1, 1, 1))])

    @cached_property
    def level_variances(self) -> Floats:
        """The diagonal of L H^-1 L'."""
        variances = np.zeros(self.layout.remaining)
        for block in self._forward(self.solver.turned_root):
            variances[self.solver.kinship.order] += np.einsum("ij,ij->j", block, block)
        return variances


class _LevelVariances:
    """The one term's blocks, worked out only if they are read, as a search does not."""

    def __init__(self, factor: TridiagonalFactor) -> None:
        self.factor = factor

    def __iter__(self) -> Iterator[Floats]:
        yield self.factor.level_variances[None, None, None]
