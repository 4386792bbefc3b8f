"""What is left of a response after fixed effects of some factors: the textbook's analysis of variance."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, sparse
from scipy.special import fdtrc

from shrinkage.core.arrays import Floats, Integers
from shrinkage.core.memory import require
from shrinkage.trials.plots import tally

ROUNDING = 1e-9


class ErrorLine(NamedTuple):
    squares: float
    df: int

    @property
    def mean_square(self) -> float:
        return self.squares / self.df if self.df > 0 else np.nan


def error_line(y: Floats, factors: list[Integers], covariates: Floats | None = None) -> ErrorLine:
    """The largest factor is absorbed, and a pivoted Cholesky factor finds the rank of the rest."""
    rows, y = np.arange(len(y)), y - y.mean()
    columns = [tally(rows, pd.factorize(codes)[0]).astype(float) for codes in factors]
    largest, *rest = sorted(columns, key=lambda matrix: -matrix.shape[1])
    if covariates is not None and covariates.size:
        rest.append(sparse.csr_array(covariates))
    counts = largest.sum(0)
    y = y - largest @ (largest.T @ y / counts)
    squares, df = float(y @ y), len(y) - len(counts)
    if not rest:
        return ErrorLine(squares, df)
    others = sparse.csr_array(sparse.hstack(rest))
    require(24.0 * others.shape[1] ** 2, "The analysis of variance", "Use a mixed model (lmer, or fit).")
    across = largest.T @ others
    whole = others.T @ others
    reduced = (whole - across.T @ sparse.diags(1 / counts) @ across).toarray()
    tolerance = ROUNDING * whole.diagonal().max(initial=0)
    if reduced.diagonal().max(initial=0) <= tolerance:
        return ErrorLine(squares, df)
    root, order, rank, _ = linalg.lapack.dpstrf(reduced, tol=tolerance, lower=1)
    along = linalg.solve_triangular(root[:rank, :rank], (others.T @ y)[order[:rank] - 1], lower=True)
    return ErrorLine(max(squares - float(along @ along), 0.0), df - rank)


def p_value(without: ErrorLine, full: ErrorLine) -> float:
    """Of the F test for what the full model adds, or 1 if there is no such test."""
    added, df = without.squares - full.squares, without.df - full.df
    if df < 1 or full.df < 1 or added <= 0:
        return 1.0
    return float(fdtrc(df, full.df, added / df / full.mean_square)) if full.squares else 0.0
