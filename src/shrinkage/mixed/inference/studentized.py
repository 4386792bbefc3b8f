"""The studentized range, for many statistics at once, each with its own degrees of freedom."""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import gammaln, log_ndtr, logsumexp, stdtrit

from shrinkage.core.arrays import Floats

WIDEST = 52.0  # the normal range is past this with a chance under 1e-280
MOST_DF = 1e8
NODES = np.linspace(0, 1, 256)
BLOCK = 512


class Studentized:
    """The largest of some differences between standard normals, over an estimate s of their deviation.

    The tail of that largest difference itself is tabulated once, which leaves a single integral, over log s.
    """

    def __init__(self, log_tail: Callable[[Floats], Floats], pairs: float) -> None:
        self._log_tail, self._pairs = log_tail, pairs

    def tail(self, q: Floats, df: Floats) -> Floats:
        """The chance of exceeding each `q`."""
        df = np.minimum(df, MOST_DF)
        blocks = [slice(start, start + BLOCK) for start in range(0, len(q), BLOCK)]
        return np.concatenate([self._tail(q[block, None], df[block, None]) for block in blocks])

    def _tail(self, q: Floats, df: Floats) -> Floats:
        # A large q draws the integrand's peak towards small s, by no more than it would for two means.
        high = np.sqrt(25 / df)
        low = -np.log1p(q**2 / (2 * df)) / 2 - high - high**2
        log_s = low + (high - low) * NODES
        constant = np.log(2) + df / 2 * (np.log(df / 2) - 1) - gammaln(df / 2)
        logs = df * (log_s - np.expm1(2 * log_s) / 2) + self._log_tail(np.minimum(q * np.exp(log_s), WIDEST))
        total = logsumexp(logs, axis=1, keepdims=True) + constant + np.log((high - low) * NODES[1])
        return np.exp(np.minimum(total[:, 0], 0))

    def critical(self, alpha: float, df: Floats) -> Floats:
        """The q that is exceeded with chance `alpha`. It is smooth in df, so a few values serve all."""
        inverse = np.minimum(df, MOST_DF) ** -0.5
        knots = np.linspace(inverse.min(), inverse.max() + 1e-6, 25)
        # It lies between the value for one pair and Bonferroni's for all.
        low, high = (np.log(-np.sqrt(2) * stdtrit(knots**-2, alpha / 2 / n)) for n in (1, self._pairs))
        for _ in range(28):
            middle = (low + high) / 2
            beyond = self.tail(np.exp(middle), knots**-2) < alpha
            low, high = np.where(beyond, low, middle), np.where(beyond, middle, high)
        return np.exp(CubicSpline(knots, (low + high) / 2)(inverse))


def studentized_range(means: float) -> Studentized:
    """Over every pair of `means` independent ones."""
    widths = np.concatenate([np.arange(0, 10, 0.05), np.linspace(10, WIDEST, 85)])
    largest, step = np.linspace(-8, 34, 421, retstep=True)
    below = log_ndtr(largest)
    density = means * np.exp((means - 1) * below - largest**2 / 2) / np.sqrt(2 * np.pi)
    far_below = np.exp(log_ndtr(largest - widths[:, None]) - below)
    with np.errstate(divide="ignore"):
        any_far_below = -np.expm1((means - 1) * np.log1p(-far_below))
    return Studentized(CubicSpline(widths, np.log(step * any_far_below @ density)), means * (means - 1) / 2)
