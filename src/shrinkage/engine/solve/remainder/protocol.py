"""What the engine asks of the remainder's solver.

With Q the first term's orthonormal columns in each level, W its levels' whitener and Z the remainder's
columns, the coupling is C = W Q'Z T, and H = I + T'Z'(I - QQ')Z T + C'C. Where Q is the first term's
weighted columns as they stand, H = I + T'Z'Z T - C'C instead, with the weights inside Z'Z.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from shrinkage.core.arrays import Floats, Integers
from shrinkage.engine.model.layout import Layout, Root


class Factors(NamedTuple):
    """Each term's columns, (k, rows), Q first. A cross-product is one's left by another's right."""

    left: Sequence[Floats]
    right: Sequence[Floats]
    orthonormal: bool  # whether Q is
    weights: Floats | None = None  # of the rows, which the left side already holds


class Inverse(NamedTuple):
    """The few parts of H^-1 that gradients and standard errors need."""

    coupled: Floats  # C H^-1 C' within each of the first term's levels, (B, k, k, q)
    blocks: Iterable[Floats]  # H^-1 within each level of each remaining term, (B, k, k, q)
    gain: Floats  # the diagonal of I - H^-1, (B, m), accurate even where it is tiny
    sums: list[Floats] | None = None  # of `blocks` over spherical levels, if the terms' own are not


class Crossing(NamedTuple):
    """A block for each pair of levels of two terms that share a row: of H^-1, or for term 0 of C H^-1."""

    terms: tuple[int, int]
    cells: Integers  # each row's pair
    levels: Integers  # each pair's level of the first of the two terms
    blocks: Floats  # (k, k', pairs)


class Factor(Protocol):
    """H, factored at a batch of parameter values. Vectors are (B, c, m), level values (B, c, k, q)."""

    hidden: int  # unknowns beside the effects, for which `colour` also takes noise

    @property
    def log_determinant(self) -> Floats: ...

    @property
    def error(self) -> float:
        """The Monte Carlo standard error of the log determinant."""

    def solve(self, vectors: Floats) -> Floats:
        """H^-1 v."""

    def data_times(self, vectors: Floats) -> Floats:
        """(H - I) v."""

    def colour(self, noise: Floats) -> Floats:
        """Standard normal vectors, given the covariance H^-1."""

    def gather(self, levels: Floats, among: Integers | None = None) -> Floats:
        """C' e, where e may be given only `among` some levels and be zero in the rest."""

    def spread(self, vectors: Floats, among: Integers | None = None) -> Floats:
        """C v, in all of the first term's levels or `among` some."""

    def inverse(self) -> Inverse: ...

    def crossings(self) -> list[Crossing]:
        """For every two terms, at the first parameter value."""


class Uncoupled:
    """The part of an exact `Factor` that is trivial where the first term is idle, so that C is zero."""

    layout: Layout
    error, hidden = 0.0, 0

    def gather(self, levels: Floats, among: Integers | None = None) -> Floats:
        return np.zeros((*levels.shape[:2], self.layout.remaining))

    def spread(self, vectors: Floats, among: Integers | None = None) -> Floats:
        return np.zeros((*vectors.shape[:2], 1, 1))

    def crossings(self) -> list[Crossing]:
        return []


class Remainder(Protocol):
    """The cross-products that H is made from."""

    def factor(self, whitener: Floats, root: Root) -> Factor: ...


class Solver(Protocol):
    """What follows from the levels alone, and so outlasts a change of weights."""

    cost: float  # rough nanoseconds per evaluation
    approximate: bool
    batch: int  # how many parameter values to factor at once

    def reduce(self, factors: Factors) -> Remainder:
        """Sum over the rows."""
