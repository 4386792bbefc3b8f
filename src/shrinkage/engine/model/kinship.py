"""A dense relationship matrix, which may be singular, through its Cholesky factor."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy  # its subpackages load on first use

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.records import Record, remembered
from shrinkage.core.threads import all_threads

# What each level is given of its own, as a share of the mean variance, so that even a singular K has
# an inverse. More would move the estimates, and less would lose the criterion in rounding.
OWN_VARIANCE = 1e-8

STRIP = 64  # rows that are transposed at a time, so that they stay in the cache
PROBES = 8
NANOSECONDS_PER_PRODUCT = 0.05


class Asymmetric(ValueError):
    """The entry at `row` and `column` is not its mirror image."""

    def __init__(self, row: int, column: int) -> None:
        super().__init__(row, column)
        self.row, self.column = row, column


class Indefinite(ValueError):
    """The matrix has this negative `eigenvalue`, mostly through these `levels`."""

    def __init__(self, eigenvalue: float, levels: Integers) -> None:
        super().__init__(eigenvalue, levels)
        self.eigenvalue, self.levels = eigenvalue, levels


@dataclass(frozen=True, eq=False)
class Kinship(Record):
    """A `Relationship` whose L is triangular once the levels are put in `order`."""

    factor: Floats  # in Fortran's order; what lies above the diagonal is not read
    order: Integers
    variances: Floats

    @classmethod
    def of(cls, matrix: Floats) -> "Kinship":
        """From a finite matrix, which is left as it is. May raise `Asymmetric` or `Indefinite`.

        One that is positive semidefinite but for its rounding gives way to the nearest that is.
        """
        matrix = _symmetric(matrix if matrix.flags.c_contiguous else matrix.T)
        with all_threads(NANOSECONDS_PER_PRODUCT * len(matrix) ** 3 / 6):
            found = _factorised(matrix) or _factorised(_nearest(matrix))
        if found is None:
            raise Indefinite(0.0, np.arange(len(matrix)))
        return found

    def renumbered(self, places: Integers) -> "Kinship":
        """With each level moved to its place."""
        return Kinship(self.factor, places[self.order], self.variances[np.argsort(places)])

    @property
    @remembered
    def precision(self) -> Floats:
        size = len(self.order)
        with all_threads(NANOSECONDS_PER_PRODUCT * size**3 / 3):
            upper = scipy.linalg.lapack.dpotri(self.factor, lower=True)[0].T
        for start in range(0, size, STRIP):
            stop = start + STRIP
            corner = upper[start:stop, start:stop]
            corner[:] = np.triu(corner) + np.triu(corner, 1).T
            upper[stop:, start:stop] = upper[start:stop, stop:].T
        result = np.empty((size, size))
        for level, row in zip(self.order, upper, strict=True):
            result[level][self.order] = row
        return result

    @property
    def log_determinant(self) -> float:
        return 2 * float(np.log(self.factor.diagonal()).sum())

    @property
    @remembered
    def rounding(self) -> float:
        probes = np.random.default_rng(0).standard_normal((PROBES, len(self.order)))
        diagonal = (self.whiten(probes, transposed=True) ** 2).mean(axis=0)  # near enough to K^-1's
        return rounding_of(diagonal * self.variances.mean())

    def colour(self, vectors: Floats, transposed: bool = False) -> Floats:
        return self._apply(scipy.linalg.blas.dtrmm, vectors, transposed)

    def whiten(self, vectors: Floats, transposed: bool = False) -> Floats:
        return self._apply(scipy.linalg.blas.dtrsm, vectors, transposed)

    def _apply(self, routine: Callable[..., Floats], vectors: Floats, transposed: bool) -> Floats:
        columns = vectors.take(self.order, axis=1).T
        with all_threads(NANOSECONDS_PER_PRODUCT * columns.size * len(self.order) / 2):
            product = routine(1.0, self.factor, columns, lower=True, trans_a=transposed, overwrite_b=True)
        return product.T.take(np.argsort(self.order), axis=1)


def rounding_of(diagonal: Floats) -> float:
    """`Relationship.rounding`, from K^-1's diagonal: each pivot errs in its last digit, independently.

    With the 4, the errors for singular kinships of 100 to 1,000 lines were within twice this.
    """
    return float(4 * np.finfo(np.float64).eps * np.linalg.norm(diagonal))


def _factorised(matrix: Floats) -> Kinship | None:
    """None unless the matrix is positive semidefinite."""
    variances = matrix.diagonal().copy()
    own = OWN_VARIANCE * variances.mean()
    if own <= 0:
        return None
    raised = np.array(matrix.T, order="F")
    np.fill_diagonal(raised, variances + own)
    factor, failed = scipy.linalg.lapack.dpotrf(raised, lower=True, overwrite_a=True, clean=False)
    return None if failed else Kinship(factor, np.arange(len(matrix)), variances + own)


def _symmetric(matrix: Floats) -> Floats:
    """The matrix or, where its halves were rounded differently, their mean."""
    size = len(matrix)
    worst = max(
        np.abs(matrix[start:, start : start + STRIP] - matrix[start : start + STRIP, start:].T).max()
        for start in range(0, size, STRIP)
    )
    if worst <= 1e-12 * matrix.diagonal().max():
        return matrix
    if worst > 1.5 * _last_digit(matrix):
        raise Asymmetric(*divmod(int(np.abs(matrix - matrix.T).argmax()), size))
    return (matrix + matrix.T) / 2


def _nearest(matrix: Floats) -> Floats:
    """The matrix without its negative eigenvalues (Higham 1988), if rounding can explain them."""
    values, vectors = scipy.linalg.eigh(matrix, subset_by_value=(-np.inf, 0.0), check_finite=False)
    lacking = vectors * np.sqrt(np.abs(values))
    by_level = (lacking**2).sum(axis=1)
    # Errors of half a digit in every entry have this norm in a row, and root n times as much in all.
    in_a_row = np.sqrt(len(matrix)) * _last_digit(matrix) / 2
    if by_level.max() > in_a_row or np.linalg.norm(values) > np.sqrt(len(matrix)) * in_a_row:
        levels = np.argsort(-by_level, kind="stable")
        raise Indefinite(float(values[0]), levels[by_level[levels] >= by_level.max() / 4])
    return matrix + lacking @ lacking.T


def _last_digit(matrix: Floats) -> float:
    """The unit to which the large entries seem to be rounded: from 3 decimals to 6 or 7 figures."""
    sizes = np.abs(matrix)
    largest = float(sizes.max())
    large = sizes[sizes >= largest / 10]
    for decimals in range(3, 7):
        if np.allclose(large.round(decimals), large, rtol=1e-7, atol=0):  # also in single precision
            return max(10.0**-decimals, 1e-6 * largest)
    return 1e-6 * largest
