"""The covariance between a term's levels, where it is known up to a variance."""

from typing import Any, Protocol

from shrinkage.core.arrays import Floats


class Relationship(Protocol):
    """A positive definite K = LL', with L square. Each method takes and returns new arrays (c, levels)."""

    @property
    def precision(self) -> Any:
        """K^-1, whole and symmetric: a SciPy sparse array, or a NumPy one if it is dense."""

    @property
    def log_determinant(self) -> float:
        """Of K."""

    @property
    def variances(self) -> Floats:
        """The diagonal of K."""

    @property
    def rounding(self) -> float:
        """The error to expect in the log determinant of K^-1 plus a matrix of ordinary size."""

    def colour(self, vectors: Floats, transposed: bool = False) -> Floats:
        """L, or L', times each vector."""

    def whiten(self, vectors: Floats, transposed: bool = False) -> Floats:
        """L^-1, or its transpose, times each vector."""
