"""The noise behind published means that come with their counts, and with no standard deviations.

A mean of n values varies about the prior's mean by sd^2 + sigma^2 / n, so unequal counts tell the two apart.
The posterior of sigma is under flat priors on both, as elsewhere, and intervals follow it. But large
counts only put a ceiling on sigma, and to shrink by a value near that is worse than not to shrink. So for the
estimates, sigma / sd is also taken to fall off as a half t on 2 df does, until the counts can show it.
"""

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.core.errors import ShrinkageError
from shrinkage.empirical_bayes.units.moments import Moments
from shrinkage.engine.model.conditioning import independent_columns
from shrinkage.populations.quadrature import midpoints

MOST_FITTED = 50_000  # units, which fix sigma to about a hundredth
LEAST_CONTRAST = 0.1  # the sum of squares of the shares of noise in the means, if a typical share is a half
USUAL_RATIO = 3.0  # of sigma to sd, beyond which that fall sets in


def unseen_noise(moments: Moments, x: Floats, count: str) -> tuple[float, float, float]:
    """Sigma, its degrees of freedom, and its multiple for intervals. Rows of one unit also show it."""
    spare, within = float(np.sum(moments.counts - 1)), float(moments.powers[0].sum())
    some = np.argsort(moments.weight, kind="stable")[:: 1 + len(moments.mean) // MOST_FITTED]
    n, mean, x = moments.weight[some], moments.mean[some], x[:, some]
    x = independent_columns(x)[0] @ x
    residuals, typical = mean - (x @ mean) @ x, float(np.exp(np.log(n).mean()))
    if not spare and np.var(typical / (typical + n)) * len(n) < LEAST_CONTRAST:
        raise ShrinkageError(
            f"The counts in {count!r} are too few or too alike to tell noise from real differences. "
            "Give sd, a column of standard deviations; a typical value in every row will do."
        )
    if (scale := residuals @ residuals + within / typical) <= 1e-26 * (mean @ mean):
        raise ShrinkageError("The means are all equal, so their noise cannot be estimated. Give sd.")
    df = max(len(n) - len(x) + spare - 2, 3)  # less one for each flat prior

    def fits(angles: Floats) -> tuple[Floats, Floats]:
        """The log density, and a typical mean's noise. The standard deviations are in polar form."""
        noise = np.sin(angles) ** 2
        weights = 1 / (np.cos(angles) ** 2 + noise * typical / n)
        information = np.array([(row * x) @ x.T for row in weights])
        scores = (weights * residuals) @ x.T
        explained = np.sum(scores * np.linalg.solve(information, scores[..., None])[..., 0], axis=1)
        squares = (weights @ residuals**2 - explained + within / (typical * noise[:, 0])) / scale
        logs = np.log(weights).sum(1) - np.linalg.slogdet(information)[1] - spare * np.log(noise[:, 0])
        return (logs - df * np.log(squares)) / 2, noise[:, 0] * squares * scale / df

    angles, weights = midpoints(lambda angles: fits(angles)[0], 0, np.pi / 2, 100)
    variances, noise = fits(angles)[1], np.sin(angles[:, 0]) ** 2
    wary = weights / (min(USUAL_RATIO**2, typical) * (1 - noise) + typical * noise) ** 1.5
    variance, mean_variance = np.exp(wary @ np.log(variances) / wary.sum()), weights @ variances
    doubt = weights @ (variances / mean_variance - 1) ** 2 + 2 / df
    return float(np.sqrt(variance * typical)), float(2 / doubt), float(np.sqrt(mean_variance / variance))
