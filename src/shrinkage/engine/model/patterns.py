"""Blocks of S that follow a pattern: one variance or one for each column, and at most one correlation."""

from typing import NamedTuple

import numpy as np

from shrinkage.core.arrays import Floats

# Where columns have variances of their own, a covariance has no slope in one that is zero. So that one is
# evaluated as this share of the largest.
LEAST_SHARE = 1e-14


class CovariancePattern(NamedTuple):
    """Two columns have the correlation rho^lag. With no `lags` they have none."""

    width: int
    homogeneous: bool
    lags: Floats | None  # (k, k)

    @classmethod
    def autoregressive(cls, steps: Floats, homogeneous: bool) -> "CovariancePattern":
        return cls(len(steps), homogeneous, np.abs(steps[:, None] - steps))

    @classmethod
    def exchangeable(cls, width: int, homogeneous: bool) -> "CovariancePattern":
        return cls(width, homogeneous, 1 - np.eye(width))

    @property
    def least_correlation(self) -> float:
        assert self.lags is not None
        return -1.0 if self.lags.max() > 1 else -1 / (self.width - 1)

    def evaluate(self, variances: Floats, rho: Floats) -> tuple[Floats, Floats, Floats]:
        """The block (B, k, k), its slope in each of `variances` (B, n), and its slope in `rho` (B,)."""
        correlations, bends = np.eye(self.width)[None], np.zeros((1, 1, 1))
        if self.lags is not None:
            correlations = rho[:, None, None] ** self.lags
            bends = self.lags * rho[:, None, None] ** np.maximum(self.lags - 1, 0)
        if self.homogeneous:
            scale = variances[..., None]
            return scale * correlations, correlations[:, None], scale * bends
        exact = np.sqrt(variances[:, None] * variances[..., None])
        deviations = np.sqrt(np.maximum(variances, LEAST_SHARE * variances.max(1, keepdims=True) + 1e-100))
        # Row j holds the slopes in variance j of that column's covariances.
        rows = correlations * deviations[:, None] / (2 * deviations[..., None])
        half = np.eye(self.width)[..., None] * rows[:, :, None]
        return exact * correlations, half + half.mT, exact * bends
