"""The beta-binomial and gamma-Poisson log likelihoods, with their derivatives.

Differences of log-gamma functions lose every digit when counts are huge or the dispersion is nearly
zero. Here Stirling's formula cancels their large parts on paper, which leaves logarithms of ratios to
the posterior mean and small remainders.
"""

import math

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.core.jit import inlined, kernel, light_kernel
from shrinkage.core.log_gamma import Triple, stirling

Terms = tuple[float, float, float, float, float, float]
Rows = tuple[Floats, Floats, Floats, Floats, Floats]  # k, n, weight, leverage and the linear predictor


@kernel
def _remainder(x: float, count: float, at_x: Triple) -> Triple:
    """What Stirling's formula leaves of log Gamma(x + count) / Gamma(x), with two derivatives in log x."""
    if count == 0:
        return 0.0, 0.0, 0.0
    value, first, second = stirling(x + count)
    slope = x * (first - at_x[1])
    return value - at_x[0], slope, slope + x * x * (second - at_x[2])


@kernel
def _log_ratio(top: float, bottom: float, gap: float) -> float:
    """log(top / bottom), given top - bottom without rounding. It is only ever multiplied by `bottom`."""
    if bottom == 0:
        return 0.0
    t = gap / (top + bottom)
    if abs(t) > 0.05:
        return math.log(top / bottom)
    u = t * t
    return 2 * t * (1 + u * (1 / 3 + u * (1 / 5 + u * (1 / 7 + u * (1 / 9 + u / 11)))))


@kernel
def _binomial(k: float, n: float, mu: float, nu: float, s: float, at: tuple[Triple, Triple, Triple]) -> Terms:
    """The value; its slopes in logit mu and log phi; its curvatures in the first, both and the second."""
    a, b, v, share = s * mu, s * nu, mu * nu, 1 / (s + n)
    p, q, d, w = (a + k) * share, (b + (n - k)) * share, (k * nu - (n - k) * mu) * share, s * share
    up, down = _log_ratio(p, mu, d), _log_ratio(q, nu, -d)
    a0, a1, a2 = _remainder(a, k, at[0])
    b0, b1, b2 = _remainder(b, n - k, at[1])
    s0, s1, s2 = _remainder(s, n, at[2])
    distance, pull, scale = -(a * up + b * down), s * v * (up - down), s / (p * q)
    fit = k * _log_ratio(n * p, k, -s * d) + (n - k) * _log_ratio(n * q, n - k, s * d)
    bend = (nu - mu) * pull + scale * v * (d * (d + mu - nu) - n * share * v)
    return (
        fit - distance - (up + down - math.log(w)) / 2 + a0 + b0 - s0,
        pull + nu * a1 - mu * b1,
        distance - a1 - b1 + s1,
        bend + nu * nu * a2 + mu * mu * b2 - v * (a1 + b1),
        scale * v * d * w - pull - nu * a2 + mu * b2,
        scale * d * d * w - distance + a2 + b2 - s2,
    )


@kernel
def _poisson(k: float, n: float, mu: float, a: float, at: Triple) -> Terms:
    """As `_binomial`, with log mu for logit mu."""
    s = a / mu
    share = 1 / (s + n)
    p, d, w = (a + k) * share, (k - n * mu) * share, s * share
    up = _log_ratio(p, mu, d)
    a0, a1, a2 = _remainder(a, k, at)
    distance = s * d - a * up
    return (
        a * up + k * _log_ratio(n * p, k, -s * d) - _log_ratio(a + k, a, k) / 2 + a0,
        s * d,
        distance - a1,
        -n * w * p,
        -n * w * d,
        s * d * d * w / p - distance + a2,
    )


@light_kernel(lambda rows, *_: 30 * len(rows[0]))
def binomial_sums(rows: Rows, x: Floats, s: float, highest: float, out: Floats) -> float:
    """The total, with s = 1 / phi. The Hessian's lower triangle, and under it the gradient, go to `out`."""
    k, n, weight, leverage, linear = rows
    total, eta, mu, nu, prior = 0.0, np.inf, 0.5, 0.5, (0.0, 0.0, 0.0)
    at_a = at_b = at_s = stirling(s)
    for i in range(len(k)):
        if linear[i] != eta:
            eta = min(max(linear[i], -100.0), 100.0)
            odds = math.exp(eta)
            mu, nu = odds / (1 + odds), 1 / (1 + odds)
            at_a, at_b = stirling(s * mu), stirling(s * nu)
            prior = (math.log(mu * nu) if len(leverage) else 0.0, nu - mu, -2 * mu * nu)
        terms = _binomial(k[i], n[i], mu, nu, s, (at_a, at_b, at_s))
        total += _add(terms, weight[i], prior, leverage[i] if len(leverage) else 0.0, x, i, out)
    return total


@light_kernel(lambda rows, *_: 30 * len(rows[0]))
def poisson_sums(rows: Rows, x: Floats, s: float, highest: float, out: Floats) -> float:
    """As `binomial_sums`. The mean has no upper limit, so its flat prior tails off past `highest`."""
    k, n, weight, leverage, linear = rows
    total, eta, mu, prior, at_s = 0.0, np.inf, 0.5, (0.0, 0.0, 0.0), stirling(s)
    for i in range(len(k)):
        if linear[i] != eta:
            eta = min(max(linear[i], -100.0), 100.0)
            mu = math.exp(eta)
            prior = (eta - mu / highest, 1 - mu / highest, -mu / highest)
        terms = _poisson(k[i], n[i], mu, s, at_s)
        total += _add(terms, weight[i], prior, leverage[i] if len(leverage) else 0.0, x, i, out)
    return total


@inlined  # as a call, it costs a tenth of the whole sum
def _add(terms: Terms, weight: float, prior: Triple, share: float, x: Floats, i: int, out: Floats) -> float:
    """Row i's terms, and its share of the prior on the mean."""
    last = len(x)
    slope, bend = weight * terms[1] + share * prior[1], weight * terms[3] + share * prior[2]
    out[last + 1, last] += weight * terms[2]
    out[last, last] += weight * terms[5]
    for row in range(last):
        out[last + 1, row] += slope * x[row, i]
        out[last, row] += weight * terms[4] * x[row, i]
        for column in range(row + 1):
            out[row, column] += bend * x[row, i] * x[column, i]
    return weight * terms[0] + share * prior[0]
