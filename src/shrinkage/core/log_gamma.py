"""What Stirling's formula leaves of the log-gamma function, once its large parts have cancelled on paper."""

import math
from collections.abc import Callable

import numpy as np

from shrinkage.core.arrays import Floats
from shrinkage.core.jit import kernel

Triple = tuple[float, float, float]
Quadruple = tuple[float, float, float, float]

SMALL_COUNTS = 256


@kernel
def stirling(x: float) -> Triple:
    """The remainder of Stirling's formula, digamma(x) - log x, and trigamma(x) - 1 / x."""
    y, product, first, second = x, 1.0, 0.0, 0.0
    while y < 8:
        r = 1 / y
        product, first, second, y = product * y, first - r, second + r * r, y + 1
    r = 1 / y
    t = r * r
    value = r * (1 / 12 - t * (1 / 360 - t * (1 / 1260 - t * (1 / 1680 - t / 1188))))
    first -= r / 2 + t * (1 / 12 - t * (1 / 120 - t * (1 / 252 - t * (1 / 240 - t / 132))))
    second += t * (0.5 + r * (1 / 6 - t * (1 / 30 - t * (1 / 42 - t * (1 / 30 - t * 5 / 66)))))
    if x < 8:
        log_x, log_y = math.log(x), math.log(y)
        value += (y - 0.5) * log_y - (x - 0.5) * log_x + x - y - math.log(product)
        first, second = first + log_y - log_x, second + r - 1 / x
    return value, first, second


@kernel
def _gamma_norm(a: float) -> Quadruple:
    value, first, second = stirling(a)
    y, third = a, 0.0  # a^3 (tetragamma(a) + 1 / a^2)
    while y < 8:
        third, y = third - 2 * (a / y) ** 3, y + 1
    r = 1 / y
    t = r * r
    third -= (a * r) ** 3 * (1 + r * (0.5 - t * (1 / 6 - t * (1 / 6 - t * (3 / 10 - t * 5 / 6)))))
    if a < 8:
        third += a - a**3 * t
    first, second = a * first, a * a * second
    return math.log(a) / 2 - value, -first, -first - second, -first - 3 * second - third


@kernel
def _log1p_ratio(u: float) -> Quadruple:
    """Near zero the derivatives are found from the last, by its series."""
    r = 1 / (1 + u)
    if abs(u) > 0.05:
        value = math.log1p(u) / u
        first = (r - value) / u
        second = -(r * r + 2 * first) / u
        return value, first, second, (2 * r**3 - 3 * second) / u
    third = 0.0
    for m in range(14, 2, -1):
        third = -u * third - m * (m - 1) * (m - 2) / (m + 1)
    second = (2 * r**3 - u * third) / 3
    first = -(r * r + u * second) / 2
    return r - u * first, first, second, third


@kernel
def _remainder_at_inverse(r: float) -> Quadruple:
    """The remainder of Stirling's formula at 1 / r, and three derivatives in r."""
    t = r * r
    return (
        r * (1 / 12 - t * (1 / 360 - t * (1 / 1260 - t * (1 / 1680 - t / 1188)))),
        1 / 12 - t * (1 / 120 - t * (1 / 252 - t * (1 / 240 - t / 132))),
        -r * (1 / 60 - t * (1 / 63 - t * (1 / 40 - t * 2 / 33))),
        -1 / 60 + t * (1 / 21 - t * (1 / 8 - t * 14 / 33)),
    )


@kernel
def _norm_gap(t: float, count: float) -> Quadruple:
    if count == 0:
        return 0.0, 0.0, 0.0, 0.0
    w = 1 / (1 + count * t)
    c = count * w
    if t < 1 / 16:
        near, far = _remainder_at_inverse(t), _remainder_at_inverse(t * w)
        return (
            far[0] - near[0] + math.log(w) / 2,
            w**2 * far[1] - near[1] - c / 2,
            w**2 * (w**2 * far[2] - 2 * c * far[1]) - near[2] + c**2 / 2,
            w**2 * (w**4 * far[3] - 6 * c * (w**2 * far[2] - c * far[1])) - near[3] - c**3,
        )
    x, v = 1 / t, c * t
    near, far = _gamma_norm(x), _gamma_norm(x + count)
    # In log x first.
    first = near[1] - w * far[1]
    second = near[2] - w * (w * far[2] + v * far[1])
    third = near[3] - w * (w * w * far[3] + 3 * w * v * far[2] + v * (v - w) * far[1])
    return near[0] - far[0], -x * first, x * x * (second + first), -(x**3) * (third + 3 * second + 2 * first)


@kernel
def _fill_gamma_norms(a: Floats, out: Floats) -> None:
    for i in range(len(a)):
        out[0, i], out[1, i], out[2, i], out[3, i] = _gamma_norm(a[i])


@kernel
def _fill_log1p_ratios(u: Floats, out: Floats) -> None:
    for i in range(len(u)):
        out[0, i], out[1, i], out[2, i], out[3, i] = _log1p_ratio(u[i])


@kernel
def _fill_norm_gaps(t: Floats, counts: Floats, out: Floats) -> None:
    known = np.full((SMALL_COUNTS, 5), np.nan)  # most rows repeat the t and the count of an earlier one
    for i in range(len(t)):
        k = int(min(counts[i], SMALL_COUNTS - 1))
        if k != counts[i]:
            out[0, i], out[1, i], out[2, i], out[3, i] = _norm_gap(t[i], counts[i])
            continue
        if known[k, 4] != t[i]:
            known[k, 0], known[k, 1], known[k, 2], known[k, 3] = _norm_gap(t[i], counts[i])
            known[k, 4] = t[i]
        for order in range(4):
            out[order, i] = known[k, order]


def _each(fill: Callable[..., None], *arguments: Floats) -> Floats:
    shape = np.broadcast_shapes(*(argument.shape for argument in arguments))
    out = np.empty((4, math.prod(shape)))
    fill(*(np.broadcast_to(argument, shape).astype(np.float64).ravel() for argument in arguments), out)
    return out.reshape(4, *shape)


def gamma_norm(a: Floats) -> Floats:
    """a log a - a - log Gamma(a) + log(2 pi) / 2, and three derivatives in log a: (4, ...)."""
    return _each(_fill_gamma_norms, a)


def log1p_ratio(u: Floats) -> Floats:
    """log(1 + u) / u, and three derivatives: (4, ...)."""
    return _each(_fill_log1p_ratios, u)


def norm_gap(t: Floats, counts: Floats) -> Floats:
    """`gamma_norm` at 1 / t less that at 1 / t + count, and three derivatives in t >= 0: (4, ...)."""
    return _each(_fill_norm_gaps, t, counts)


def log_rising(t: Floats, counts: Floats) -> Floats:
    """The sum of log(1 + j t) over j from 0 to count - 1, and three derivatives in t >= 0: (4, ...)."""
    u = t * counts
    out, r, power = log1p_ratio(u), 1 / (1 + u), counts
    for order, of_log in enumerate((np.log1p(u) - 1, r, -r * r, 2 * r * r * r)):
        out[order] += of_log
        out[order] *= power
        power = power * counts
    out += norm_gap(t, counts)
    return out
