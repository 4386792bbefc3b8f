"""Treatments on a grid of plots, and the efficiency factor of that arrangement."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import linalg, sparse

from shrinkage.core.arrays import Floats, Integers

SINGULAR = 1e-9  # a squared Cholesky pivot that is zero but for rounding
COLUMN_PRECISION = 0.01  # relative to the error's: random columns are nearly fixed wherever they can be


@dataclass(frozen=True)
class Allocation:
    """Each plot's place and treatment, numbered from 0, in order of replicate, row and column.

    A row of the field is a block, and rows are numbered through the replicates. `columns` says how the
    columns within a replicate count: not at all, as fixed effects, or as random effects with a large
    variance, which suits a field with too few repeated plots to estimate them all.
    """

    replicate: Integers
    row: Integers
    column: Integers
    treatment: Integers
    columns: Literal["ignored", "fixed", "random"] = "ignored"

    @cached_property
    def groups(self) -> Integers:
        """For each plot, the number of its row and, if columns count, of its column after all the rows."""
        if self.columns == "ignored":
            return np.column_stack([self.row])
        nested = self.replicate * (self.column.max() + 1) + self.column
        return np.column_stack([self.row, self.row.max() + 1 + nested])

    @property
    def complete(self) -> bool:
        """Whether there are several replicates, each of which then holds every treatment once."""
        return bool(self.replicate.any())

    @property
    def home(self) -> Integers:
        """The replicate or block in which a plot's treatment may not appear again."""
        return self.replicate if self.complete else self.row

    @property
    def error_df(self) -> int:
        effects = self.row.max() + 1 + self.treatment.max()
        if self.columns == "fixed":
            effects += (self.replicate.max() + 1) * self.column.max()
        return int(len(self.row) - effects)

    @property
    def bound(self) -> float:
        """On the efficiency of complete replicates: their loss, spread over all the contrasts it can be."""
        contrasts, replicates = self.treatment.max(), self.replicate.max() + 1
        groups = (replicates - 1) * contrasts - self.error_df  # their degrees of freedom within replicates
        affected = min(contrasts, groups)
        return float(contrasts / (contrasts - affected + affected / (1 - groups / replicates / affected)))

    def precisions(self) -> Floats:
        """P. On one of a set of aliased groups, a precision only fixes their origin."""
        found = np.zeros(self.groups.max() + 1)
        found[0] = 1
        if self.columns == "fixed":
            found[self.groups[self.column == 0, 1]] = 1
        elif self.columns == "random":
            found[self.groups[:, 1]] = COLUMN_PRECISION
        return found

    def matrices(self) -> tuple[Floats, Floats] | None:
        """G and L, or None if some treatments cannot be compared."""
        plots, factors = self.groups.shape
        ones, plot = np.ones(plots * factors), np.repeat(np.arange(plots), factors)
        z = sparse.csr_array((ones, (plot, self.groups.ravel())))
        scale = np.bincount(self.treatment)[self.treatment[plot]] ** -0.5
        scaled = sparse.csr_array((scale, (self.treatment[plot], self.groups.ravel())))
        whole, sizes = (z.T @ z).toarray() + np.diag(self.precisions()), z.sum(axis=0)
        factor, failed = linalg.lapack.dpotrf(whole - (scaled.T @ scaled).toarray(), lower=True)
        if failed or factor.diagonal().min() ** 2 < SINGULAR:
            return None
        lower = linalg.lapack.dpotri(factor, lower=True)[0]
        return np.ascontiguousarray(lower + np.tril(lower, -1).T), whole - np.outer(sizes, sizes) / plots

    @cached_property
    def efficiency(self) -> float:
        """The harmonic mean of the canonical efficiency factors."""
        if (found := self.matrices()) is None:
            return 0.0
        inverse, weights = found
        contrasts = self.treatment.max()
        return float(contrasts / (contrasts + np.vdot(inverse, weights) - len(inverse)))
