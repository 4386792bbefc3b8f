"""Henderson's mixed-model equations for a block design, at given variances.

The treatments' part is diagonal, so it is absorbed. Their errors' covariance is then a diagonal plus
F F', where F has a column for each block and replicate.
"""

import numpy as np
from scipy import linalg, sparse

from shrinkage.designs.layout import Layout, tally
from shrinkage.designs.models import Variances
from shrinkage.engine.arrays import Floats
from shrinkage.memory import require


class Equations:
    """With an infinite treatment variance, the effects are the GLS estimates of the treatment means."""

    def __init__(self, layout: Layout, variances: Variances) -> None:
        t, q = len(layout.labels), layout.blocks + layout.replicates
        require(24.0 * q * (q + t), f"A trial of {t:,} treatments in {q:,} blocks", "Use lmer directly.")
        plots, fixed = np.arange(len(layout.block)), np.isinf(variances.treatment)
        # Contrasts that sum to zero leave the treatments at the mean of the replicates.
        coding = np.eye(layout.replicates)
        coding = coding[:, 1:] - coding[:, :1] if fixed else coding
        blocks = tally(plots, layout.block) * np.sqrt(variances.block / variances.residual)
        self._others = sparse.hstack([tally(plots, layout.replicate) @ sparse.csr_array(coding), blocks])
        self._treatments = tally(layout.treatment, plots)
        ratio = variances.treatment / variances.residual
        self._inverse = 1 / layout.counts if fixed else ratio / (1 + ratio * layout.counts)
        shared = self._treatments @ self._others
        scaled = sparse.diags(self._inverse) @ shared
        reduced = (self._others.T @ self._others - shared.T @ scaled).toarray()
        reduced[np.diag_indices_from(reduced)] += np.arange(len(reduced)) >= coding.shape[1]
        self._root = linalg.cholesky(reduced, lower=True)
        self._factor = linalg.solve_triangular(self._root, scaled.T.toarray(), lower=True).T
        self._residual = variances.residual

    def effects(self, y: Floats) -> Floats:
        """For a response (plots,), or a row for each column of (plots, B)."""
        totals = (self._treatments @ y).T
        others = linalg.solve_triangular(self._root, self._others.T @ y, lower=True).T - totals @ self._factor
        return self._inverse * totals - others @ self._factor.T

    def errors(self) -> Floats:
        return np.sqrt(self._residual * (self._inverse + (self._factor**2).sum(1)))

    def mean_difference_variance(self) -> float:
        """Over all pairs of treatments."""
        return float(2 * self._residual * (self._inverse.mean() + self._factor.var(0, ddof=1).sum()))

    def difference_errors(self) -> Floats:
        t = len(self._inverse)
        require(32.0 * t * t, f"A table of {t:,} by {t:,} differences", "Use average_sed or compare.")
        centred = self._factor - self._factor.mean(0)
        covariance = centred @ centred.T + np.diag(self._inverse)
        own = covariance.diagonal()
        return np.sqrt(self._residual * np.maximum(own[:, None] + own - 2 * covariance, 0))
